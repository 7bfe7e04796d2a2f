CREATE TEMP TABLE guard (
    stored INTEGER CONSTRAINT "tasks follow other tasks, which the older format cannot say; remove --after first"
        CHECK (stored = 0)
);
INSERT INTO guard SELECT count(*) FROM triggers WHERE event GLOB 'after:*';
DROP TABLE guard;

ALTER TABLE revisions RENAME TO new_revisions;

CREATE TABLE revisions (
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    saved_at_ms INTEGER NOT NULL,
    saved_by TEXT NOT NULL,
    mutation_id TEXT NOT NULL,
    definition BLOB NOT NULL,
    triggers BLOB, -- as they stood when the revision stopped being current
    UNIQUE (project, task_id, revision)
) STRICT;

-- A revision keeps its first author, and the triggers of its last amendment.
INSERT INTO revisions (project, task_id, revision, saved_at_ms, saved_by, mutation_id, definition, triggers)
SELECT project, task_id, revision, saved_at_ms, saved_by, mutation_id, definition, (
    SELECT triggers FROM new_revisions
    WHERE project = r.project AND task_id = r.task_id AND revision = r.revision ORDER BY amendment DESC LIMIT 1
)
FROM new_revisions r
WHERE amendment = (
    SELECT min(amendment) FROM new_revisions
    WHERE project = r.project AND task_id = r.task_id AND revision = r.revision
);

UPDATE revisions SET triggers = NULL
WHERE (project, task_id, revision) IN (SELECT project, id, revision FROM tasks);

DROP TABLE new_revisions;

-- Each row becomes a whole task, triggers included, and a change to one trigger gets a row of its own.

-- The rows wait in memory, so that the new table takes the old one's pages and the file hardly grows.
CREATE TEMP TABLE old_revisions AS
SELECT project, task_id, revision, saved_at_ms, saved_by, mutation_id, definition, triggers FROM revisions;
CREATE INDEX old_revisions_by_task ON old_revisions (project, task_id, revision);
DROP TABLE revisions;

-- Revisions outlive a deleted task, so that its numbers continue and it can be rolled back.
CREATE TABLE revisions (
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    amendment INTEGER NOT NULL, -- counts the changes to single triggers within a revision
    is_edit INTEGER NOT NULL, -- false if it only switched the task or its triggers on or off
    saved_at_ms INTEGER NOT NULL,
    saved_by TEXT NOT NULL,
    deleted_at_ms INTEGER,
    deleted_by TEXT,
    mutation_id TEXT NOT NULL,
    definition BLOB NOT NULL,
    triggers BLOB NOT NULL,
    UNIQUE (project, task_id, revision, amendment)
) STRICT;

UPDATE old_revisions SET triggers = (
    SELECT CAST(json_group_array(json_object(
        'triggerId', id,
        'spec', json_object('schema', spec ->> 'schema', 'config', spec -> 'config'),
        'enabled', json(iif(enabled, 'true', 'false'))
    )) AS BLOB)
    FROM (
        SELECT id, CAST(spec AS TEXT) AS spec, enabled FROM triggers INDEXED BY triggers_by_task
        WHERE project = old_revisions.project AND task_id = old_revisions.task_id ORDER BY id
    )
) WHERE triggers IS NULL;

INSERT INTO revisions (
    project, task_id, revision, amendment, is_edit, saved_at_ms, saved_by, mutation_id, definition, triggers
)
SELECT project, task_id, revision, 0,
    NOT EXISTS (
        SELECT 1 FROM old_revisions earlier
        WHERE earlier.project = r.project AND earlier.task_id = r.task_id AND earlier.revision = r.revision - 1
            AND earlier.triggers = r.triggers
            AND json_remove(CAST(earlier.definition AS TEXT), '$.enabled')
                = json_remove(CAST(r.definition AS TEXT), '$.enabled')
    ),
    saved_at_ms, saved_by, mutation_id, definition, triggers
FROM old_revisions r;

DROP TABLE old_revisions;

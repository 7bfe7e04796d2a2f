CREATE TEMP TABLE guard (
    stored INTEGER CONSTRAINT "pauses, groups or held events exist, and this step would destroy them"
        CHECK (stored = 0)
);
INSERT INTO guard SELECT count(*) FROM run_groups;
INSERT INTO guard SELECT count(*) FROM tasks WHERE paused_until_ms IS NOT NULL;
INSERT INTO guard SELECT count(paused_until_ms) FROM scheduler;
INSERT INTO guard SELECT count(*) FROM events WHERE due_ms IS NOT NULL;
DROP TABLE guard;

-- Format 2 has no words for these entries, which stand for no run.
DELETE FROM runs WHERE status IN ('missed', 'unknown');

ALTER TABLE runs RENAME TO kept_runs;
CREATE TABLE runs (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    created_at_ms INTEGER NOT NULL,
    status TEXT NOT NULL,
    exit_code INTEGER,
    finished_at_ms INTEGER,
    state BLOB NOT NULL
) STRICT;
INSERT INTO runs SELECT * FROM kept_runs;
DROP TABLE kept_runs;
CREATE INDEX runs_by_time ON runs (project, created_at_ms);
CREATE INDEX runs_by_task ON runs (project, task_id);
CREATE INDEX runs_live ON runs (sequence) WHERE finished_at_ms IS NULL;

DROP TABLE task_results;
DROP TABLE notes_taken;
DROP TABLE run_groups;

DROP INDEX events_by_key;
ALTER TABLE events DROP COLUMN key;
ALTER TABLE events DROP COLUMN due_ms;

DROP INDEX tasks_by_pause;
ALTER TABLE tasks DROP COLUMN paused_until_ms;
ALTER TABLE tasks DROP COLUMN ignores_box_pause;

ALTER TABLE triggers ADD COLUMN last_due_ms INTEGER;
UPDATE triggers SET last_due_ms = (SELECT nullif(claim ->> 1, 0) FROM scheduler) WHERE event IS NULL;
ALTER TABLE triggers DROP COLUMN jitter_ms;
ALTER TABLE triggers DROP COLUMN since_ms;

CREATE TEMP TABLE kept AS SELECT planned_at_ms, claim ->> 3, local_zone FROM scheduler;
DROP TABLE scheduler;
CREATE TABLE scheduler (
    planned_at_ms INTEGER NOT NULL,
    boot_id TEXT,
    local_zone TEXT
) STRICT;
INSERT INTO scheduler SELECT * FROM kept;
DROP TABLE kept;

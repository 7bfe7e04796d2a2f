-- plan_generation is that of the plan file's last record, and plan_bytes its size when it was last written
-- whole. claim and concerns are the runner's, as JSON.
ALTER TABLE scheduler ADD COLUMN plan_generation BLOB;
ALTER TABLE scheduler ADD COLUMN plan_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE scheduler ADD COLUMN claim TEXT;
ALTER TABLE scheduler ADD COLUMN concerns TEXT;
ALTER TABLE scheduler ADD COLUMN paused_until_ms INTEGER;
ALTER TABLE scheduler ADD COLUMN resumed_at_ms INTEGER NOT NULL DEFAULT 0;
UPDATE scheduler SET plan_generation = randomblob(8), concerns = '[]',
    claim = json_array(0, coalesce((SELECT max(last_due_ms) FROM triggers), 0), json_array(), boot_id);
ALTER TABLE scheduler DROP COLUMN boot_id;

-- A schedule counts from since_ms, which is null unless it is in force. Its next_due_ms is brought up to date
-- only when the runner's notes are taken in.
ALTER TABLE triggers ADD COLUMN since_ms INTEGER;
ALTER TABLE triggers ADD COLUMN jitter_ms INTEGER NOT NULL DEFAULT 0;
UPDATE triggers SET since_ms = next_due_ms;
ALTER TABLE triggers DROP COLUMN last_due_ms;

-- Alerts and heartbeats go on in the box's pause.
ALTER TABLE tasks ADD COLUMN ignores_box_pause INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET ignores_box_pause = 1 WHERE EXISTS (
    SELECT 1 FROM (SELECT CAST(definition AS TEXT) -> '$.spec.config.command' AS command FROM revisions r
        WHERE r.project = tasks.project AND r.task_id = tasks.id AND r.revision = tasks.revision)
    WHERE command ->> 'file' = '/usr/bin/edgeconsole'
        AND command ->> '$.args[0]' = 'notify' AND command ->> '$.args[1]' = 'send'
);
ALTER TABLE tasks ADD COLUMN paused_until_ms INTEGER;
CREATE INDEX tasks_by_pause ON tasks (paused_until_ms) WHERE paused_until_ms IS NOT NULL;

ALTER TABLE events ADD COLUMN due_ms INTEGER;
ALTER TABLE events ADD COLUMN key TEXT;
CREATE UNIQUE INDEX events_by_key ON events (key) WHERE key IS NOT NULL;

-- In an index of whole random ids, each run stored or pruned would rewrite a page of its own. The last group of a
-- new id follows the time, so an hour's runs share a few.
ALTER TABLE runs RENAME TO kept_runs;
CREATE TABLE runs (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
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
CREATE INDEX runs_by_id ON runs (substr(id, 25));

CREATE TABLE run_groups (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    run_limit INTEGER NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- For each of the latest servers, the number of its last note that has been taken in.
CREATE TABLE notes_taken (
    sequence INTEGER PRIMARY KEY,
    writer BLOB NOT NULL,
    number INTEGER NOT NULL
) STRICT;

CREATE TABLE task_results (
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    failures_in_a_row INTEGER NOT NULL,
    has_raised_failure INTEGER NOT NULL,
    usual_ms INTEGER,
    last_duration_ms INTEGER NOT NULL,
    last_ended_ms INTEGER NOT NULL,
    PRIMARY KEY (project, task_id),
    FOREIGN KEY (project, task_id) REFERENCES tasks ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
INSERT INTO task_results
SELECT t.project, t.id, t.failing, t.failing, max(0, r.finished_at_ms - r.created_at_ms),
    max(0, r.finished_at_ms - r.created_at_ms), r.finished_at_ms
FROM tasks t JOIN runs r ON r.sequence = (
    SELECT max(sequence) FROM runs
    WHERE project = t.project AND task_id = t.id AND status IN ('succeeded', 'failed', 'timed_out')
);

CREATE TEMP TABLE guard (
    stored INTEGER CONSTRAINT "pauses, groups or held events exist, and this step would destroy them"
        CHECK (stored = 0)
);
INSERT INTO guard SELECT count(*) FROM run_groups;
INSERT INTO guard SELECT count(*) FROM tasks WHERE paused_until_ms IS NOT NULL;
INSERT INTO guard SELECT count(*) FROM events WHERE due_ms IS NOT NULL;
DROP TABLE guard;

-- Format 2 has no words for these entries, which stand for no run.
DELETE FROM runs WHERE status IN ('missed', 'unknown');

DROP TABLE task_results;
DROP TABLE notes_taken;
DROP TABLE run_groups;

DROP INDEX events_by_key;
ALTER TABLE events DROP COLUMN key;
ALTER TABLE events DROP COLUMN due_ms;

DROP INDEX tasks_by_pause;
ALTER TABLE tasks DROP COLUMN paused_until_ms;
ALTER TABLE tasks DROP COLUMN own_pause_until_ms;

ALTER TABLE triggers ADD COLUMN last_due_ms INTEGER;
UPDATE triggers SET last_due_ms = (SELECT nullif(claim ->> 1, 0) FROM scheduler) WHERE event IS NULL;
ALTER TABLE triggers DROP COLUMN jitter_ms;
ALTER TABLE triggers DROP COLUMN since_ms;

ALTER TABLE scheduler ADD COLUMN boot_id TEXT;
UPDATE scheduler SET boot_id = claim ->> 3;
ALTER TABLE scheduler DROP COLUMN paused_until_ms;
ALTER TABLE scheduler DROP COLUMN concerns;
ALTER TABLE scheduler DROP COLUMN claim;
ALTER TABLE scheduler DROP COLUMN plan_generation;

CREATE TEMP TABLE guard (
    stored INTEGER CONSTRAINT "tasks, secrets, tokens or audit entries exist, and this step would destroy them"
        CHECK (stored = 0)
);
INSERT INTO guard SELECT count(*) FROM audit;
DROP TABLE guard;

DROP TABLE runs;
DROP TABLE secret_uses;
DROP TABLE secrets;
DROP TABLE scheduler;
DROP TABLE triggers;
DROP TABLE deletions;
DROP TABLE revisions;
DROP TABLE tasks;
DROP TABLE events;
DROP TABLE idempotency;
DROP TABLE audit;
DROP TABLE roles;
DROP TABLE credentials;

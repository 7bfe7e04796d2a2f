CREATE TEMP TABLE guard (
    decisions INTEGER CONSTRAINT "order authorizations or reviews exist, and this step would destroy them"
        CHECK (decisions = 0),
    stored INTEGER CONSTRAINT "purchases or devices exist, and this step would destroy them" CHECK (stored = 0)
);
INSERT INTO guard SELECT
    (SELECT count(*) FROM authorizations) + (SELECT count(*) FROM reviews),
    (SELECT count(*) FROM purchases) + (SELECT count(*) FROM devices WHERE revoked_at IS NULL);
DROP TABLE guard;

DROP TABLE evidence_uses;
DROP TABLE evidence;
DROP TABLE purchase_events;
DROP TABLE authorizations;
DROP TABLE reviews;
DROP TABLE observations;
DROP TABLE executions;
DROP TABLE purchases;
DROP TABLE devices;

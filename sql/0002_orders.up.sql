-- A device's key is derived from its id and the folder's key, so it is not stored.
CREATE TABLE devices (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    revoked_at TEXT
) STRICT, WITHOUT ROWID;

-- execution_id names the latest execution, live or not.
CREATE TABLE purchases (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    sku TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    currency TEXT NOT NULL,
    max_total_minor INTEGER,
    description TEXT,
    content_sha256 TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at TEXT NOT NULL,
    status TEXT NOT NULL,
    version INTEGER NOT NULL,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    order_reference TEXT,
    execution_id TEXT
) STRICT;
CREATE INDEX purchases_by_status ON purchases (status, sequence);
CREATE INDEX purchases_to_stop ON purchases (status) WHERE cancel_requested;

-- An execution is live while it has no outcome.
CREATE TABLE executions (
    id TEXT PRIMARY KEY,
    purchase_id TEXT NOT NULL REFERENCES purchases (id),
    device_id TEXT NOT NULL REFERENCES devices,
    created_at TEXT NOT NULL,
    expires_at_ms INTEGER NOT NULL,
    outcome TEXT
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX executions_one_live ON executions (purchase_id) WHERE outcome IS NULL;
CREATE INDEX executions_by_expiry ON executions (expires_at_ms) WHERE outcome IS NULL;

CREATE TABLE observations (
    sequence INTEGER PRIMARY KEY,
    purchase_id TEXT NOT NULL REFERENCES purchases (id),
    execution_id TEXT NOT NULL REFERENCES executions,
    ordinal INTEGER NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (purchase_id, execution_id, ordinal)
) STRICT;

CREATE TABLE reviews (
    sequence INTEGER PRIMARY KEY,
    purchase_id TEXT NOT NULL REFERENCES purchases (id),
    execution_id TEXT NOT NULL REFERENCES executions,
    version INTEGER NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (purchase_id, execution_id, version)
) STRICT;

-- attempt_id is set by the one go-ahead, and from then on an order may exist.
CREATE TABLE authorizations (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    purchase_id TEXT NOT NULL,
    execution_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    review_version INTEGER NOT NULL,
    status TEXT NOT NULL,
    attempt_id TEXT,
    snapshot BLOB NOT NULL,
    UNIQUE (purchase_id, execution_id, version),
    FOREIGN KEY (purchase_id, execution_id, review_version) REFERENCES reviews (purchase_id, execution_id, version),
    CHECK ((attempt_id IS NOT NULL) = (status IN ('EXECUTING', 'CONSUMED', 'FAILED')))
) STRICT;
CREATE UNIQUE INDEX authorizations_one_active ON authorizations (execution_id)
    WHERE status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING');

-- One event for each version of a purchase.
CREATE TABLE purchase_events (
    purchase_id TEXT NOT NULL REFERENCES purchases (id),
    version INTEGER NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (purchase_id, version)
) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
    sequence INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    extension TEXT NOT NULL,
    bytes INTEGER NOT NULL
) STRICT;

CREATE TABLE evidence_uses (
    execution_id TEXT NOT NULL REFERENCES executions,
    sha256 TEXT NOT NULL REFERENCES evidence (sha256) ON DELETE CASCADE,
    PRIMARY KEY (sha256, execution_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX evidence_by_execution ON evidence_uses (execution_id);

-- History only grows. INSERT OR REPLACE deletes without firing a delete trigger, so inserts are guarded too.

CREATE TRIGGER purchase_content_is_fixed BEFORE UPDATE OF
    id, title, sku, quantity, currency, max_total_minor, description, content_sha256 ON purchases
BEGIN SELECT RAISE(ABORT, 'what a purchase asks for is immutable'); END;

CREATE TRIGGER observation_is_fixed BEFORE UPDATE ON observations
BEGIN SELECT RAISE(ABORT, 'an observation is immutable'); END;
CREATE TRIGGER observation_is_kept BEFORE DELETE ON observations
BEGIN SELECT RAISE(ABORT, 'an observation is immutable'); END;
CREATE TRIGGER observation_is_new BEFORE INSERT ON observations WHEN EXISTS (
    SELECT 1 FROM observations WHERE sequence = new.sequence
        OR (purchase_id = new.purchase_id AND execution_id = new.execution_id AND ordinal = new.ordinal))
BEGIN SELECT RAISE(ABORT, 'an observation is immutable'); END;

CREATE TRIGGER review_is_fixed BEFORE UPDATE ON reviews
BEGIN SELECT RAISE(ABORT, 'a review is immutable'); END;
CREATE TRIGGER review_is_kept BEFORE DELETE ON reviews
BEGIN SELECT RAISE(ABORT, 'a review is immutable'); END;
CREATE TRIGGER review_is_new BEFORE INSERT ON reviews WHEN EXISTS (
    SELECT 1 FROM reviews WHERE sequence = new.sequence
        OR (purchase_id = new.purchase_id AND execution_id = new.execution_id AND version = new.version))
BEGIN SELECT RAISE(ABORT, 'a review is immutable'); END;

CREATE TRIGGER event_is_fixed BEFORE UPDATE ON purchase_events
BEGIN SELECT RAISE(ABORT, 'an event is immutable'); END;
CREATE TRIGGER event_is_kept BEFORE DELETE ON purchase_events
BEGIN SELECT RAISE(ABORT, 'an event is immutable'); END;
CREATE TRIGGER event_is_new BEFORE INSERT ON purchase_events WHEN EXISTS (
    SELECT 1 FROM purchase_events WHERE purchase_id = new.purchase_id AND version = new.version)
BEGIN SELECT RAISE(ABORT, 'an event is immutable'); END;

CREATE TRIGGER authorization_is_kept BEFORE DELETE ON authorizations
BEGIN SELECT RAISE(ABORT, 'an authorization is immutable'); END;

CREATE TRIGGER authorization_is_new BEFORE INSERT ON authorizations
BEGIN
    SELECT RAISE(ABORT, 'an authorization is immutable') WHERE EXISTS (
        SELECT 1 FROM authorizations WHERE sequence = new.sequence OR id = new.id
            OR (purchase_id = new.purchase_id AND execution_id = new.execution_id AND version = new.version));
    SELECT RAISE(ABORT, 'an authorization starts as PENDING_DELIVERY') WHERE new.status != 'PENDING_DELIVERY';
    SELECT RAISE(ABORT, 'the purchase has an authorization that is active or was used') WHERE EXISTS (
        SELECT 1 FROM authorizations
        WHERE purchase_id = new.purchase_id AND status NOT IN ('SUPERSEDED', 'REVOKED'));
END;

CREATE TRIGGER authorization_only_moves_on BEFORE UPDATE ON authorizations
BEGIN
    SELECT RAISE(ABORT, 'an authorization is immutable') WHERE
        (new.sequence, new.id, new.purchase_id, new.execution_id, new.version, new.review_version, new.snapshot)
        != (old.sequence, old.id, old.purchase_id, old.execution_id, old.version, old.review_version, old.snapshot)
        OR new.attempt_id != old.attempt_id;
    SELECT RAISE(ABORT, 'an authorization cannot make that move') WHERE old.status || '>' || new.status NOT IN (
        'PENDING_DELIVERY>DELIVERED', 'DELIVERED>ACKNOWLEDGED', 'ACKNOWLEDGED>EXECUTING',
        'EXECUTING>CONSUMED', 'EXECUTING>FAILED', 'PENDING_DELIVERY>SUPERSEDED',
        'PENDING_DELIVERY>REVOKED', 'DELIVERED>REVOKED', 'ACKNOWLEDGED>REVOKED');
END;

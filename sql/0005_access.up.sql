-- Tokens that were once seen to have expired. They stay so, whatever the clock says later.
CREATE TABLE expired_credentials (
    id TEXT PRIMARY KEY REFERENCES credentials ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- What a token alone can do without end. These entries push out only each other.
ALTER TABLE audit ADD COLUMN is_routine INTEGER GENERATED ALWAYS AS (
    outcome = 'refused' OR action IN ('run.start', 'run.stop', 'event.emit', 'order.file', 'order.cancel')
) VIRTUAL;
CREATE INDEX audit_by_kind ON audit (is_routine);

-- For an entry whose predecessors were pruned: a keyed hash that joins it to the last one kept before it.
CREATE TABLE audit_gaps (
    sequence INTEGER PRIMARY KEY,
    seal BLOB NOT NULL
) STRICT;

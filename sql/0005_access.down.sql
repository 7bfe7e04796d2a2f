CREATE TEMP TABLE guard (
    gaps INTEGER CONSTRAINT "the audit log has been pruned in a way that the older format would call broken"
        CHECK (gaps = 0)
);
INSERT INTO guard SELECT count(*) FROM audit_gaps
    WHERE (SELECT count(*) != 10000 OR max(sequence) - min(sequence) != 9999 FROM audit);
DROP TABLE guard;

DROP TABLE audit_gaps;
DROP INDEX audit_by_kind;
ALTER TABLE audit DROP COLUMN is_routine;

UPDATE credentials SET revoked_at_ms = expires_at_ms
    WHERE revoked_at_ms IS NULL AND id IN (SELECT id FROM expired_credentials);
DROP TABLE expired_credentials;

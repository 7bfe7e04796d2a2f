CREATE TEMP TABLE guard (
    apps INTEGER CONSTRAINT "applications exist, and the older format would destroy them" CHECK (apps = 0),
    details INTEGER CONSTRAINT "accounts have remarks, switches or an order, and the older format would destroy them"
        CHECK (details = 0)
);
INSERT INTO guard SELECT (SELECT count(*) FROM apps), count(*) FROM secret_details
    WHERE NOT instr(name, remark) OR labels != '[]'
        OR ((NOT enabled OR position OR pinned) AND name NOT GLOB 'qinglong-disabled/*');
DROP TABLE guard;

DROP INDEX audit_by_kind;
ALTER TABLE audit DROP COLUMN is_routine;
ALTER TABLE audit ADD COLUMN is_routine INTEGER GENERATED ALWAYS AS (
    outcome = 'refused' OR action IN ('run.start', 'run.stop', 'event.emit', 'order.file', 'order.cancel')
) VIRTUAL;
CREATE INDEX audit_by_kind ON audit (is_routine);

DROP TABLE apps;
DROP TABLE account_numbers;
DROP TABLE secret_details;

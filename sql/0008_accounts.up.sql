-- One row for each secret. Those of the bundle qinglong have an id, by which QingLong's tools know them.
CREATE TABLE secret_details (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    id INTEGER,
    remark TEXT NOT NULL DEFAULT '',
    enabled INTEGER NOT NULL DEFAULT 1,
    is_setting INTEGER NOT NULL DEFAULT 0,
    position INTEGER NOT NULL DEFAULT 0,
    pinned INTEGER NOT NULL DEFAULT 0,
    labels TEXT NOT NULL DEFAULT '[]',
    created_at_ms INTEGER NOT NULL,
    value_bytes INTEGER NOT NULL, -- of the current version
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;
-- No id, and no number in a variable's names, is given twice: whoever kept one would overwrite another account.
-- The variable '' counts the ids. Our own start above a million, clear of any panel's.
CREATE TABLE account_numbers (
    project TEXT NOT NULL,
    variable TEXT NOT NULL,
    highest INTEGER NOT NULL,
    PRIMARY KEY (project, variable)
) STRICT, WITHOUT ROWID;

CREATE TABLE apps (
    client_id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    secret_digest TEXT NOT NULL,
    variables TEXT NOT NULL,
    may_run INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- An application needs no approval, so its entries must not push the owner's changes out.
DROP INDEX audit_by_kind;
ALTER TABLE audit DROP COLUMN is_routine;
ALTER TABLE audit ADD COLUMN is_routine INTEGER GENERATED ALWAYS AS (
    outcome = 'refused' OR action IN ('run.start', 'run.stop', 'event.emit', 'order.file', 'order.cancel')
        OR user GLOB 'app:*'
) VIRTUAL;
CREATE INDEX audit_by_kind ON audit (is_routine);

INSERT INTO secret_details (project, name, created_at_ms, value_bytes)
    SELECT project, name, min(created_at_ms), (
        SELECT value_bytes FROM secrets WHERE project = s.project AND name = s.name ORDER BY version DESC
    ) FROM secrets s GROUP BY project, name;

-- Release 0.1.0 imported the panel's disabled rows into a bundle of their own. A value is sealed to its name,
-- so each keeps that name until it is switched on. One that a task was given since stays on.
UPDATE secret_details AS d SET enabled = 0, position = 1 WHERE name GLOB 'qinglong-disabled/*' AND NOT EXISTS (
    SELECT 1 FROM secret_uses u WHERE u.project = d.project
        AND u.name = iif(u.is_bundle, substr(d.name, 1, length(u.name)), d.name)
);
UPDATE secret_details AS d SET id = 1000000 + numbered.id FROM (
    SELECT project, name, row_number() OVER (PARTITION BY project ORDER BY position, name) AS id
    FROM secret_details WHERE name GLOB 'qinglong/*' OR NOT enabled
) AS numbered WHERE numbered.project = d.project AND numbered.name = d.name;
INSERT INTO account_numbers (project, variable, highest)
    SELECT project, '', max(id) FROM secret_details WHERE id IS NOT NULL GROUP BY project;

-- It put a row's remark after its number, as in qinglong/COOKIE/02-ben. No variable's name holds a '-'.
UPDATE secret_details SET remark = substr(name, 10 + instr(substr(name, 10), '-'))
    WHERE id IS NOT NULL AND name GLOB '*/*/[0-9][0-9]*-*';

-- What the stock config.sh exports, if it still has the length of the stock value.
UPDATE secret_details SET is_setting = 1 WHERE (name, value_bytes) IN (VALUES
    ('qinglong/BARK_ICON', 29), ('qinglong/BARK_GROUP', 8), ('qinglong/BARK_LEVEL', 6),
    ('qinglong/PUSH_PLUS_TEMPLATE', 4), ('qinglong/PUSH_PLUS_CHANNEL', 6), ('qinglong/WE_PLUS_BOT_VERSION', 3)
);

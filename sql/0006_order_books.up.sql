-- reference is the user's own. The other two are set while a purchase is SUCCEEDED, though the price of an order
-- that was resolved by hand may be unknown.
ALTER TABLE purchases ADD COLUMN reference TEXT;
ALTER TABLE purchases ADD COLUMN ordered_unit_price_minor INTEGER;
ALTER TABLE purchases ADD COLUMN ordered_at TEXT;
CREATE INDEX purchases_by_reference ON purchases (reference) WHERE reference IS NOT NULL;

-- An order is made at its go-ahead, at the price that the device saw then. Without a go-ahead, a person resolved it.
WITH facts AS (
    SELECT purchase_id, version,
        CAST(record AS TEXT) ->> '$.type' AS type,
        CAST(record AS TEXT) ->> '$.created_at' AS created_at,
        CAST(record AS TEXT) ->> '$.data.unit_price_minor' AS price
    FROM purchase_events WHERE purchase_id = purchases.id
)
UPDATE purchases SET
    ordered_unit_price_minor = (SELECT price FROM facts WHERE price IS NOT NULL ORDER BY version DESC LIMIT 1),
    ordered_at = (
        SELECT created_at FROM facts WHERE type IN ('ORDER_BEGUN', 'TASK_RESOLVED') ORDER BY version LIMIT 1)
WHERE status = 'SUCCEEDED';

-- The purchases that came from a sheet. row_digest tells which rows are already filed. An alert is held until
-- the devices have searched for the whole sheet.
CREATE TABLE sheet_rows (
    purchase_id TEXT PRIMARY KEY REFERENCES purchases (id),
    sheet_id TEXT NOT NULL,
    row_digest TEXT NOT NULL,
    held_alert BLOB,
    held_until_ms INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX sheet_rows_by_digest ON sheet_rows (row_digest);
CREATE INDEX sheet_rows_held ON sheet_rows (sheet_id, held_until_ms) WHERE held_until_ms IS NOT NULL;

-- How much each user has filed with a token since the start of their present day.
CREATE TABLE filing_days (
    user TEXT PRIMARY KEY,
    since_ms INTEGER NOT NULL,
    count INTEGER NOT NULL,
    text_bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

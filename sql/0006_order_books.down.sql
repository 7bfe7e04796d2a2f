CREATE TEMP TABLE guard (
    stored INTEGER CONSTRAINT "imported purchases or their references exist, and this step would destroy them"
        CHECK (stored = 0)
);
INSERT INTO guard SELECT
    (SELECT count(*) FROM sheet_rows) + (SELECT count(*) FROM purchases WHERE reference IS NOT NULL);
DROP TABLE guard;

DROP TABLE filing_days;
DROP TABLE sheet_rows;
DROP INDEX purchases_by_reference;
ALTER TABLE purchases DROP COLUMN ordered_at;
ALTER TABLE purchases DROP COLUMN ordered_unit_price_minor;
ALTER TABLE purchases DROP COLUMN reference;

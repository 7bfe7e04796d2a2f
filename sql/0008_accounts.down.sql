CREATE TEMP TABLE guard (
    apps INTEGER CONSTRAINT "applications exist, and the older format would destroy them" CHECK (apps = 0),
    details INTEGER CONSTRAINT "accounts have remarks, switches or an order, and the older format would destroy them"
        CHECK (details = 0)
);
INSERT INTO guard SELECT (SELECT count(*) FROM apps), count(*) FROM secret_details
    WHERE NOT instr(name, remark) OR labels != '[]'
        OR ((NOT enabled OR position OR pinned) AND name NOT GLOB 'qinglong-disabled/*');
DROP TABLE guard;

DROP TABLE apps;
DROP TABLE account_numbers;
DROP TABLE secret_details;

CREATE TEMP TABLE guard (
    subscriptions INTEGER CONSTRAINT "the older format has no subscriptions; remove them first"
        CHECK (subscriptions = 0)
);
INSERT INTO guard SELECT count(*) FROM subscriptions;
DROP TABLE guard;

DROP TABLE leftover_scripts;
DROP TABLE subscription_tasks;
DROP TABLE subscriptions;
DROP TABLE script_versions;

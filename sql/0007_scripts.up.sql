-- What was saved of each script. The script itself is a file.
CREATE TABLE script_versions (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    saved_at_ms INTEGER NOT NULL,
    -- NULL for what was found in the file, put there by other means.
    saved_by TEXT,
    -- Compressed with zlib. NULL for a removal.
    content BLOB,
    PRIMARY KEY (project, name, version)
) STRICT;

CREATE TABLE subscriptions (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    source BLOB NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- The task of each subscribed script. A row outlives its task, so that one the owner deleted stays away.
CREATE TABLE subscription_tasks (
    project TEXT NOT NULL,
    script TEXT NOT NULL,
    task_id TEXT NOT NULL,
    -- Of the task as the subscription left it.
    fingerprint TEXT NOT NULL,
    -- The task's last revision if the subscription has retired it, else 0.
    retired_revision INTEGER NOT NULL,
    PRIMARY KEY (project, script)
) STRICT, WITHOUT ROWID;

-- Scripts that a subscription brought, and no longer has.
CREATE TABLE leftover_scripts (
    project TEXT NOT NULL,
    script TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (project, script)
) STRICT, WITHOUT ROWID;

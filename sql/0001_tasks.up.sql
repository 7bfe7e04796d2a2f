-- Authority

CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    secret_digest TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    expires_at_ms INTEGER,
    revoked_at_ms INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE roles (
    user TEXT NOT NULL,
    project TEXT NOT NULL,
    role TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (user, project)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    sequence INTEGER PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    project TEXT NOT NULL,
    user TEXT NOT NULL,
    credential_id TEXT,
    address TEXT,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL,
    previous_hash BLOB NOT NULL,
    hash BLOB NOT NULL
) STRICT;

-- A record with a subject lives as long as that subject; the others are pruned by count.
CREATE TABLE idempotency (
    sequence INTEGER PRIMARY KEY,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    status INTEGER NOT NULL,
    reply BLOB NOT NULL,
    subject TEXT,
    UNIQUE (scope, key)
) STRICT;
CREATE INDEX idempotency_by_subject ON idempotency (subject);

CREATE TABLE events (
    sequence INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    event BLOB NOT NULL
) STRICT;

-- Tasks. The first table holds only what a token alone may see.

CREATE TABLE tasks (
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    spec_schema TEXT NOT NULL,
    enabled INTEGER NOT NULL,
    content_digest TEXT NOT NULL,
    created_at_ms INTEGER NOT NULL,
    updated_at_ms INTEGER NOT NULL,
    may_overlap INTEGER NOT NULL,
    failing INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (project, id)
) STRICT, WITHOUT ROWID;

-- Revisions outlive a deleted task, so that its numbers continue and it can be rolled back.
CREATE TABLE revisions (
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    saved_at_ms INTEGER NOT NULL,
    saved_by TEXT NOT NULL,
    mutation_id TEXT NOT NULL,
    definition BLOB NOT NULL,
    triggers BLOB, -- as they stood when the revision stopped being current
    UNIQUE (project, task_id, revision)
) STRICT;

-- The deleted tasks that still have their whole history.
CREATE TABLE deletions (
    sequence INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL
) STRICT;

-- next_due_ms is null unless the trigger is a schedule, and it and its task are enabled.
CREATE TABLE triggers (
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    task_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    spec BLOB NOT NULL,
    event TEXT,
    enabled INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    updated_at_ms INTEGER NOT NULL,
    next_due_ms INTEGER,
    last_due_ms INTEGER,
    UNIQUE (project, id),
    FOREIGN KEY (project, task_id) REFERENCES tasks ON DELETE CASCADE
) STRICT;
CREATE INDEX triggers_by_task ON triggers (project, task_id, next_due_ms);
CREATE INDEX triggers_by_due ON triggers (next_due_ms) WHERE next_due_ms IS NOT NULL;
CREATE INDEX triggers_by_event ON triggers (event) WHERE event IS NOT NULL;

-- One row: the latest time that a schedule was planned from, and under which boot and zone.
CREATE TABLE scheduler (
    planned_at_ms INTEGER NOT NULL,
    boot_id TEXT,
    local_zone TEXT
) STRICT;
INSERT INTO scheduler (planned_at_ms) VALUES (0);

CREATE TABLE secrets (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at_ms INTEGER NOT NULL,
    value_bytes INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (project, name, version)
) STRICT;

-- What each task's current revision refers to. A bundle's name ends in '/'; version 0 follows rotation.
CREATE TABLE secret_uses (
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    is_bundle INTEGER NOT NULL,
    PRIMARY KEY (project, task_id, name, version, is_bundle),
    FOREIGN KEY (project, task_id) REFERENCES tasks ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX secret_uses_by_name ON secret_uses (project, name);

-- A run's events and attempts sit in its own row, so that a step of it touches few pages.
CREATE TABLE runs (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    created_at_ms INTEGER NOT NULL,
    status TEXT NOT NULL,
    exit_code INTEGER,
    finished_at_ms INTEGER,
    state BLOB NOT NULL
) STRICT;
CREATE INDEX runs_by_time ON runs (project, created_at_ms);
CREATE INDEX runs_by_task ON runs (project, task_id);
CREATE INDEX runs_live ON runs (sequence) WHERE finished_at_ms IS NULL;

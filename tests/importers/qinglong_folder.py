"""Builds a QingLong 2 data folder to its documented schema."""

import json
import sqlite3
import tarfile

STAMPS = "createdAt DATETIME, updatedAt DATETIME"
SCHEMA = f"""
CREATE TABLE Crontabs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, command TEXT, schedule TEXT,
    timestamp TEXT, saved TINYINT(1), status NUMBER, isDisabled NUMBER, isSystem NUMBER, isPinned NUMBER,
    pid NUMBER, log_path TEXT, labels JSON, last_execution_time NUMBER, last_running_time NUMBER,
    sub_id NUMBER, extra_schedules JSON, task_before TEXT, task_after TEXT, log_name TEXT,
    allow_multiple_instances NUMBER, work_dir TEXT, {STAMPS}, UNIQUE (name, command, schedule));
CREATE TABLE Envs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, value TEXT, remarks TEXT, timestamp TEXT,
    status NUMBER, position NUMBER, isPinned NUMBER, labels JSON, {STAMPS}, UNIQUE (name, value));
CREATE TABLE Apps (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, scopes JSON, client_id TEXT,
    client_secret TEXT, tokens JSON, {STAMPS});
CREATE TABLE Subscriptions (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, alias TEXT UNIQUE, type TEXT,
    url TEXT, schedule TEXT, schedule_type TEXT, interval_schedule JSON, pull_type TEXT, pull_option JSON,
    whitelist TEXT, blacklist TEXT, dependences TEXT, extensions TEXT, branch TEXT, proxy TEXT,
    sub_before TEXT, sub_after TEXT, is_disabled NUMBER, autoAddCron NUMBER, autoDelCron NUMBER, {STAMPS});
CREATE TABLE Dependences (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, type NUMBER, status NUMBER,
    {STAMPS});
CREATE TABLE Auths (id INTEGER PRIMARY KEY AUTOINCREMENT, ip TEXT, type TEXT, info JSON, {STAMPS});
"""


class QingLong:
    def __init__(self, folder):
        self.folder = folder
        (folder / "db").mkdir(parents=True)
        self.db = sqlite3.connect(folder / "db/database.sqlite", isolation_level=None)
        self.db.executescript("PRAGMA synchronous = OFF;" + SCHEMA)
        self.write("config/task_before.sh", "#!/usr/bin/env bash\n")
        self.write("config/task_after.sh", "#!/usr/bin/env bash\n")

    def add(self, table, **columns):
        columns.setdefault("createdAt", "2026-01-02 03:04:05.678 +00:00")
        values = [
            json.dumps(value) if isinstance(value, list | dict) else value for value in columns.values()
        ]
        marks = ", ".join("?" * len(values))
        self.db.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", values)

    def job(self, name, command, schedule="0 9 * * *", **columns):
        self.add("Crontabs", name=name, command=command, schedule=schedule, status=1, **columns)

    def variable(self, name, value, position=0, status=0, **columns):
        self.add("Envs", name=name, value=value, position=4.5e15 + position, status=status, **columns)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def backup(self, *extra_members):
        path = self.folder.parent / "data.tgz"
        with tarfile.open(path, "w:gz") as archive:
            archive.add(self.folder, "data")
            for member in extra_members:
                archive.addfile(member)
        return path

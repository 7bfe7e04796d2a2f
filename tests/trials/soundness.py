"""What must hold of a database, whatever happened to the process or the power."""

from edgeconsole.authority import audit

# Each finds the rows of a change that was only partly made.
HALF_DONE = {
    "a task without its revision": "SELECT id FROM tasks t WHERE revision IS NOT"
    " (SELECT max(revision) FROM revisions WHERE project = t.project AND task_id = t.id)",
    "a schedule without a due time": "SELECT g.id FROM triggers g JOIN tasks t ON t.project = g.project"
    " AND t.id = g.task_id WHERE event IS NULL AND g.enabled AND t.enabled AND next_due_ms IS NULL"
    " AND paused_until_ms IS NULL",
    "a purchase without its event": "SELECT id FROM purchases p WHERE version IS NOT"
    " (SELECT count(*) FROM purchase_events WHERE purchase_id = p.id)",
    "a go-ahead that its purchase lacks": "SELECT a.id FROM authorizations a JOIN purchases p"
    " ON p.id = a.purchase_id WHERE a.attempt_id IS NOT NULL AND p.status = 'WAITING_CONFIRMATION'",
}


def check_database(store):
    """Of the current format."""
    with store.read():
        assert store.rows("PRAGMA integrity_check") == [("ok",)]
        assert store.rows("PRAGMA foreign_key_check") == []
        audit.verify(store)
        for fault, query in HALF_DONE.items():
            assert store.rows(query) == [], fault


def all_rows(store):
    """The format version, the schema and every row."""
    with store.read():
        names = [name for (name,) in store.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        rows = {name: store.rows(f"SELECT * FROM {name}") for name in ("sqlite_schema", *names)}
        return rows | {"version": store.value("PRAGMA user_version")}

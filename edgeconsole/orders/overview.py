"""What `status` and the concerns need to know of orders, without loading the rest."""

from edgeconsole import clock
from edgeconsole.store.database import Store


def waiting_count(store: Store) -> int:
    """How many purchases need a reviewer now."""
    return int(
        store.value(
            "SELECT count(*) FROM purchases p CROSS JOIN executions e ON e.id = p.execution_id"
            " WHERE p.status = 'WAITING_CONFIRMATION' AND NOT p.cancel_requested AND e.expires_at_ms > ?"
            " AND NOT EXISTS (SELECT 1 FROM authorizations a WHERE a.execution_id = e.id"
            " AND a.status IN ('PENDING_DELIVERY', 'DELIVERED', 'ACKNOWLEDGED', 'EXECUTING'))",
            clock.now_ms(),
        )
    )


def needing_a_person(store: Store) -> list[tuple[str, str, int]]:
    """The id and title of each purchase whose order may exist, and since when in ms. Oldest first."""
    return store.rows(
        "SELECT p.id, p.title, CAST(round("
        " unixepoch(CAST(v.record AS TEXT) ->> '$.created_at', 'subsec') * 1000) AS INTEGER) AS since"
        " FROM purchases p CROSS JOIN purchase_events v ON v.purchase_id = p.id AND v.version = p.version"
        " WHERE p.status = 'MANUAL_REQUIRED'"
        " UNION ALL SELECT p.id, p.title, e.expires_at_ms"
        " FROM purchases p CROSS JOIN executions e ON e.id = p.execution_id"
        " WHERE p.status = 'ORDERING' AND e.expires_at_ms <= ? ORDER BY since",
        clock.now_ms(),
    )

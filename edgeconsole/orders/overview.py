"""The figure that `status` shows, without loading the rest of orders."""

from edgeconsole import clock
from edgeconsole.orders.cases import IS_ACTIVE
from edgeconsole.store.database import Store


def waiting_count(store: Store) -> int:
    """How many purchases need a reviewer now."""
    return int(
        store.value(
            "SELECT count(*) FROM purchases p CROSS JOIN executions e ON e.id = p.execution_id"
            " WHERE p.status = 'WAITING_CONFIRMATION' AND NOT p.cancel_requested AND e.expires_at_ms > ?"
            f" AND NOT EXISTS (SELECT 1 FROM authorizations a WHERE a.execution_id = e.id AND {IS_ACTIVE})",
            clock.now_ms(),
        )
    )

"""The metrics as the route gives them."""

from collections.abc import Iterator

from edgeconsole.health import concerns
from edgeconsole.orders import overview
from edgeconsole.runner import metrics
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import results


def pieces(store: Store, projects: list[str], *, with_orders: bool) -> Iterator[bytes]:
    """Each is quick to make, and no lock is held from one to the next."""
    yield from metrics.pieces(
        results.batches(store, projects), concerns.current(store, projects, with_orders)
    )
    if with_orders:
        yield metrics.orders_waiting(overview.waiting_count(store))

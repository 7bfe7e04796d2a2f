"""The database's own guards, tried with plain SQL that goes around the code."""

from pathlib import Path

import apsw
import pytest

from edgeconsole.authority import access
from edgeconsole.orders import purchases, views, work
from edgeconsole.store import migrations
from tests.orders.actors import Deal

HISTORY = ("observations", "reviews", "purchase_events", "authorizations")
SECOND = (
    "INSERT {} INTO authorizations (id, purchase_id, execution_id, version, review_version, status, snapshot)"
    " SELECT 'second', purchase_id, execution_id, 2, review_version, '{}', snapshot FROM authorizations"
)


def assert_refused(site, sql):
    before = site.contents()
    with pytest.raises(apsw.ConstraintError):
        site.store.db.execute(sql)
    assert site.contents() == before


@pytest.mark.parametrize("table", HISTORY)
def test_history_cannot_be_changed_deleted_or_replaced(site, deal, table):
    deal.reach("GRANTED")
    site.store.db.execute("PRAGMA foreign_keys = OFF")

    for _, column, kind, *_ in site.store.rows(f"PRAGMA table_info({table})"):
        value = {"INTEGER": f"{column} + 100", "TEXT": "'other'", "BLOB": "x'00'"}[kind]
        # Also under cover of a move that is allowed.
        cover = "status = 'DELIVERED'," if table == "authorizations" else ""
        assert_refused(site, f"UPDATE {table} SET {cover} {column} = {value}")
    assert_refused(site, f"DELETE FROM {table}")
    assert_refused(site, f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")


def test_what_a_purchase_asks_for_cannot_be_changed(site, deal):
    assert_refused(site, "UPDATE purchases SET quantity = 200")


@pytest.mark.parametrize("step", ["GRANTED", "ACKNOWLEDGED", "EXECUTING", "CONSUMED"])
@pytest.mark.parametrize("conflict", ["", "OR REPLACE"])
def test_no_authorization_can_join_one_that_is_active_or_was_used(site, deal, step, conflict):
    deal.reach(step)
    assert_refused(site, SECOND.format(conflict, "PENDING_DELIVERY"))


def test_the_index_alone_allows_one_active_authorization(site, deal):
    deal.reach("GRANTED")
    site.store.db.execute("DROP TRIGGER authorization_is_new")

    assert_refused(site, SECOND.format("", "DELIVERED"))
    site.store.db.execute(SECOND.format("", "REVOKED"))


@pytest.mark.parametrize(
    ("step", "assignment"),
    [
        ("GRANTED", "status = 'EXECUTING', attempt_id = 'a'"),
        ("DELIVERED", "status = 'SUPERSEDED'"),
        ("DELIVERED", "status = 'PENDING_DELIVERY'"),
        ("ACKNOWLEDGED", "status = 'EXECUTING'"),
        ("EXECUTING", "status = 'REVOKED', attempt_id = NULL"),
        ("EXECUTING", "status = 'CONSUMED', attempt_id = 'other'"),
        ("CONSUMED", "status = 'ACKNOWLEDGED', attempt_id = NULL"),
    ],
)
def test_an_authorization_moves_only_forward(site, deal, step, assignment):
    deal.reach(step)
    assert_refused(site, f"UPDATE authorizations SET {assignment}")


@pytest.mark.parametrize(("step", "loss"), [("CONSUMED", "authorizations"), ("PENDING", "purchases")])
def test_the_down_step_is_refused_while_it_would_destroy_data(box, site, deal, step, loss):
    deal.reach(step)
    before = Path(site.store.folder.database).read_bytes()

    done = box.cli("db", "migrate", "--to", "1", check=False)

    assert done.returncode == 1 and loss in done.stderr
    assert Path(site.store.folder.database).read_bytes() == before


def test_without_orders_the_down_step_undoes_the_up_step_and_keeps_the_rest(site, admin):
    def schema():
        return site.store.rows("SELECT name, sql FROM sqlite_schema ORDER BY name")

    whole, rows = schema(), site.contents()
    migrations.migrate(site.store.db, 1)
    assert not [
        name for name, _ in schema() if "purchase" in name or "authoriz" in name or "evidence" in name
    ]

    site.restart()
    # The scheduler's row has a random part, which a step up makes anew.
    assert (schema(), site.contents() | {"scheduler": rows["scheduler"]}) == (whole, rows)


def test_reading_claiming_and_authorizing_take_no_more_steps_among_many_purchases(site, admin, robot):
    """SQLite's own count of its steps, which does not depend on the machine."""
    store, owner = site.store, access.local_owner()
    store.db.execute("PRAGMA synchronous = OFF")

    def steps_with_more(count):
        for _ in range(count):
            deal = Deal(admin, robot).reach("WAITING")
            purchases.cancel(store, owner, admin.file()["id"])
        counted = []
        store.db.set_progress_handler(lambda: bool(counted.append(1)), 1)
        for status in (None, "WAITING_CONFIRMATION", "PENDING", "CANCELED"):
            views.page(store, status, 3)
        views.detail(store, owner, deal.id)
        work.heartbeat(store, robot.id, deal.execution_id)
        work.claim(store, robot.id)
        deal.reach("CONSUMED")
        store.db.set_progress_handler(None)
        return len(counted)

    steps_with_more(5)
    few, many = steps_with_more(1), steps_with_more(60)
    assert 0 < many <= few * 1.1

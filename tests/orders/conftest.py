from contextlib import closing

import pytest

from edgeconsole import clock
from tests.orders.actors import Deal, ServedSite, Site


@pytest.fixture
def site(box):
    made = Site(box.data)
    yield made
    made.store.close()


@pytest.fixture
def served(server):
    made = ServedSite(server)
    with closing(made.store):
        yield made


@pytest.fixture
def admin(site):
    return site.admin()


@pytest.fixture
def robot(site):
    return site.robot()


@pytest.fixture
def deal(admin, robot):
    return Deal(admin, robot)


@pytest.fixture
def pass_time(monkeypatch):
    """Stops this process's wall clock, and moves it by the milliseconds that it is called with."""
    now = [clock.now_ms()]
    monkeypatch.setattr(clock, "now_ms", lambda: now[0])

    def move(milliseconds):
        now[0] += milliseconds

    return move

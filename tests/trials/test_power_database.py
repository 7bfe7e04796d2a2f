"""Power cuts while the database is written: what was acknowledged is there, and no step is there in part."""

from contextlib import closing

import apsw
import pytest

from edgeconsole.errors import Refusal
from edgeconsole.store import database, migrations
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import vault
from tests.orders.actors import Deal, Site, new_id
from tests.support.api import Api, cron_spec, task_body
from tests.support.sample import OWNER, add_task
from tests.trials.power_trial import cut_everywhere
from tests.trials.soundness import all_rows, check_database


class History:
    """The database as it was at the start, and at each acknowledgement."""

    def __init__(self, box):
        self.root, self._box, self._folder = box.root, box, Folder(str(box.data))
        with box.store() as store:
            for number in range(12):
                add_task(store, f"other{number}", triggers=[trigger_specs.cron("@yearly", "UTC", "skip")])
        self.states = []

    def recover(self):
        Store(self._folder, upgrade=False).close()

    def open(self):
        return closing(Store(self._folder, upgrade=False))

    def cut_everywhere(self, name, action, check_more=lambda promises: None):
        def recorded(promise):
            def acknowledge():
                promise()
                with self.open() as store:
                    self.states.append(all_rows(store))
                assert self.states[-1] != self.states[-2]

            with self.open() as store:
                self.states = [all_rows(store)]
            action(acknowledge)

        def check(promises):
            with self.open() as store:
                assert all_rows(store) in self.states[promises : promises + 2], "lost or half done"
            with self._box.store() as store:
                check_database(store)
            check_more(promises)

        cut_everywhere(name, self.root, recorded, self.recover, check)


class SiteApi(Api):
    def __init__(self, box, site, token):
        super().__init__(self, token)
        self.box, self.send = box, site.request


@pytest.fixture
def history(box):
    return History(box)


def cut_an_edit(box, history):
    token = box.token()

    def edit(acknowledge):
        site = Site(box.data)
        api = SiteApi(box, site, token)
        with closing(site.store):
            vault.put(site.store, OWNER, "key", "hunter2")
            acknowledge()
            lease = api.open_task("other1")
            acknowledge()
            trigger = {"triggerId": "new", "spec": cron_spec("0 4 * * *"), "enabled": True}
            body = task_body("echo " + "long " * 900, expectedRevision=1, triggers=[trigger])
            assert api.proven("PUT", "/tasks/other1", body, lease).status == 200
            acknowledge()

    history.cut_everywhere("an edit", edit)


def test_an_edit(box, history):
    cut_an_edit(box, history)


@pytest.mark.parametrize("pragma", ["synchronous = OFF", "journal_mode = MEMORY", "journal_mode = DELETE"])
def test_the_trial_fails_with_weaker_settings(box, history, monkeypatch, pragma):
    def connect(*arguments, real=database.connect):
        db = real(*arguments)
        db.execute(f"PRAGMA {pragma}").fetchall()
        return db

    monkeypatch.setattr(database, "connect", connect)

    with pytest.raises((AssertionError, Refusal, apsw.CorruptError), match=r"half done|damaged|malformed"):
        cut_an_edit(box, history)


def test_an_authorization_is_never_used_again(box, history):
    site = Site(box.data)
    deal = Deal(site.admin(), site.robot()).reach("WAITING")
    steps = Deal.STEPS[Deal.STEPS.index("GRANTED") :]

    def authorize_and_use(acknowledge):
        site.restart()
        for step in steps:
            deal.reach(step)
            acknowledge()
        site.store.close()

    def ask_again(promises):
        if promises > steps.index("EXECUTING"):
            site.restart()
            assert deal.begin()["proceed"] is False
            assert deal.begin(attempt_id=new_id()).refusal == (409, "authorization_used")
            site.store.close()

    history.cut_everywhere("an authorization", authorize_and_use, ask_again)


def test_a_migration_down_and_up(box, history):
    def migrate(acknowledge):
        with history.open() as store:
            migrations.migrate(store.db, 1)
        acknowledge()
        with box.store():
            acknowledge()

    def upgrade(_):
        with box.store() as store:
            assert migrations.version_of(store.db) == migrations.latest_version()

    history.cut_everywhere("a migration", migrate, upgrade)

"""Power cuts while scripts change: each leaves all of the old version or all of the new one."""

import pytest

from edgeconsole.scripts import library, moves, records, subscriptions, updates
from edgeconsole.scripts.sources import Source
from edgeconsole.tasks.definitions import editing
from tests.scripts.site import Repository, script
from tests.support.box import Box
from tests.support.sample import OWNER
from tests.trials.power_trial import cut_everywhere
from tests.trials.soundness import check_database

OLD = {"sign.sh": script("one " * 300), "old.sh": script("old")}
NEW = {"sign.sh": script("two " * 300), "a/new.sh": script("new")}


@pytest.fixture
def flashed(tmp_path):
    (tmp_path / "flash").mkdir()
    return Box(tmp_path / "flash")


def recover(box):
    with box.store() as store:
        moves.recover(store, "default")


def contents(box):
    with box.store() as store:
        check_database(store)
        names = [each.name for each in library.listing(store, "default")]
        found = {name.removeprefix("repo/"): library.get(store, "default", name).decode() for name in names}
        return found, editing.task_ids(store, "default")


def test_applying_an_update(flashed, tmp_path):
    repository = Repository(tmp_path / "repo")
    with flashed.store() as store:
        subscriptions.add(store, OWNER, "x", Source(str(repository.path), folder="repo"))
        for files in (OLD, NEW | {"old.sh": None}):
            repository.commit(files)
            updates.update(store, OWNER, "x", print)
            code = records.get(store, "default", "x").state.waiting.code
            if files is OLD:
                updates.apply(store, OWNER, "x", code, print)

    def apply(promise):
        with flashed.store() as store:
            updates.apply(store, OWNER, "x", code, print)
        promise()

    def check(promises):
        found = contents(flashed)
        is_old = found == (OLD, ["old", "sign", "subscription-x"])
        assert (is_old and not promises) or found == (NEW, ["new", "sign", "subscription-x"])

    cut_everywhere(
        "a subscription's update", flashed.root, apply, lambda: recover(flashed), check, is_costly=True
    )


def test_fetching_a_file(flashed, tmp_path):
    (tmp_path / "sign.sh").write_text(NEW["sign.sh"])
    with flashed.store() as store:
        subscriptions.add(
            store, OWNER, "x", Source(str(tmp_path / "sign.sh"), True, folder="sign.sh", follows=True)
        )

    def update(promise):
        with flashed.store() as store:
            updates.update(store, OWNER, "x", print)
        promise()

    def check(promises):
        if not promises:
            update(int)
        assert contents(flashed) == ({"sign.sh": NEW["sign.sh"]}, ["sign", "subscription-x"])

    cut_everywhere("a first fetch", flashed.root, update, lambda: recover(flashed), check, is_costly=True)


def test_saving_a_script(flashed):
    old, new = OLD["sign.sh"].encode(), NEW["sign.sh"].encode()
    with flashed.store() as store:
        library.save(store, OWNER, "sign.sh", old, None)

    def save(promise):
        with flashed.store() as store:
            library.save(store, OWNER, "sign.sh", new, old)
        promise()

    def check(promises):
        with flashed.store() as store:
            found = library.get(store, "default", "sign.sh")
            assert (found == old and not promises) or found == library.as_it_was(
                store, "default", "sign.sh", 2
            ) == new

    cut_everywhere("saving a script", flashed.root, save, lambda: recover(flashed), check, is_costly=True)

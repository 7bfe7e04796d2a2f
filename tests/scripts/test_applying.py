"""An update is applied whole or not at all, and never under a running script."""

import fcntl
import io
import itertools
import os
import shutil
import sys
import zlib
from contextlib import suppress

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.backup import archive
from edgeconsole.errors import Conflict
from edgeconsole.scripts import applying, moves, updates
from tests.scripts.site import script
from tests.scripts.test_subscriptions import CHANGE, FIRST_FILES, FIRST_TASKS, SECOND_FILES, SECOND_TASKS
from tests.support.waiting import wait_until


@pytest.fixture
def code(following, repository):
    """Of an update that waits."""
    following("subscription", "set", "daily", "--no-follow")
    repository.commit(CHANGE)
    following("subscription", "update")
    return following.shown()["waitingCode"]


def is_killed_while_applying(box, code, dies_before):
    """In a child, which dies at the first change to the disk for which `dies_before(name, path)` is true."""
    if (child := os.fork()) == 0:
        with suppress(BaseException):
            for name in ("replace", "unlink", "rmdir", "mkdir", "fsync", "sync"):

                def call(*arguments, name=name, real=getattr(os, name), **named):  # noqa: B008
                    return os._exit(9) if dies_before(name, str(arguments)) else real(*arguments, **named)

                setattr(os, name, call)
            with box.store() as store:
                updates.apply(store, local_owner(), "daily", code, print)
            os._exit(0)
        os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


def test_a_kill_at_any_step_leaves_all_of_one_version(following, code):
    box, outcomes = following.box, []
    shutil.copytree(box.data, box.root / "saved", symlinks=True)
    for step in itertools.count():
        shutil.rmtree(box.data)
        shutil.copytree(box.root / "saved", box.data, symlinks=True)
        calls = itertools.count()
        if not is_killed_while_applying(box, code, lambda *_, step=step, calls=calls: next(calls) == step):
            break
        with box.store() as store:
            moves.recover(store, "default")
        outcomes.append(
            [(FIRST_FILES, FIRST_TASKS), (SECOND_FILES, SECOND_TASKS)].index(
                (following.files(), following.tasks())
            )
        )
        assert not (following.home / "updating").exists()
    assert outcomes == sorted(outcomes) and min(outcomes.count(0), outcomes.count(1)) > 5


@pytest.mark.parametrize("first", ["script", "server"])
def test_whoever_comes_first_after_a_kill_finishes_the_update(following, code, first):
    # Where the tests' own edgeconsole is.
    path = f"PATH={following.home}/ql/bin:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
    following("task", "edit", "sign", "--env", path)
    assert is_killed_while_applying(
        following.box, code, lambda name, paths: name == "replace" and "sign.sh" in paths
    )
    assert following.files()["sign.sh"] == script("one")
    if first == "script":
        assert following("task", "run", "sign", "--wait").out == "two\n"
    else:
        following.box.serve(console=False)
    assert following.files() == SECOND_FILES


def test_a_task_that_cannot_be_saved_undoes_the_whole_update(following, code, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before = following.everything()
    monkeypatch.setattr(applying.subscribed_tasks, "retire", fail)
    following("subscription", "approve", "daily", code, status=1)
    assert following.everything() == before


def test_content_that_was_swapped_after_the_fetch_is_refused_and_fetched_again(following, code):
    for path in (following.home / "subscriptions/daily").iterdir():
        if b"echo two" in zlib.decompress(path.read_bytes()):
            path.write_bytes(zlib.compress(b"echo swapped"))
    assert "missing or damaged" in following("subscription", "approve", "daily", code, status=1).err
    assert following.files() == FIRST_FILES
    following("subscription", "update")
    following("subscription", "approve", "daily", code)
    assert following.files() == SECOND_FILES


@pytest.mark.parametrize(
    "command", ['name=sign; {home}/ql/bin/task ana_"repo"/$name.sh', "sh {home}/scripts/ana_repo/sign.sh"]
)
def test_an_update_waits_for_a_running_script(following, repository, monkeypatch, command):
    root = following.box.root
    repository.commit({"sign.sh": script(f">{root}/started; until [ -e {root}/end ]; do sleep 0.05; done")})
    following("subscription", "update")
    panel = f"QL_DIR={following.home}/ql"
    following(
        "task",
        "add",
        "long",
        "--timeout",
        "60",
        "--env",
        panel,
        "--shell",
        command.format(home=following.home),
    )
    following.box.serve(console=False)
    following("task", "run", "long")
    wait_until((root / "started").exists)
    repository.commit(CHANGE)

    with monkeypatch.context() as impatient:
        impatient.setattr(applying, "PATIENCE_SECONDS", 0)
        assert "is still running" in following("subscription", "update", status=1).err
    assert "old.sh" in following.files() and following.shown()["status"] == "failing"
    with following.box.store() as store:
        updates.update(store, local_owner(), "daily", lambda _waiting: (root / "end").touch())
    assert following.files() == SECOND_FILES and following.shown()["status"] == "current"


def test_one_file_does_not_wait_for_the_scripts_beside_it(owner, monkeypatch):
    monkeypatch.setattr(applying, "PATIENCE_SECONDS", 0)
    owner("script", "add", "daemon.sh", input=b"echo")
    (owner.box.root / "one.sh").write_text(script("one"))
    with moves.locked(str(owner.scripts), fcntl.LOCK_SH, wait=False):
        owner("subscription", "add", "daily", "one.sh", "--follow", "--folder", "one.sh")
    assert list(owner.tasks()) == ["one"]


@pytest.mark.usefixtures("quick_keys")
def test_no_update_begins_during_a_backup(following):
    class Target(io.BytesIO):
        def write(self, content):
            with pytest.raises(Conflict), moves.turn(store, "default", wait=False):
                pass
            return super().write(content)

    with following.box.store() as store:
        assert archive.write(store, Target(), "passphrase") > 0

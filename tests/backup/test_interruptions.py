"""Backups, restores and imports that a signal ends halfway."""

import io
import os
import signal
import sys
import tempfile

import pytest

from edgeconsole.backup import archive, restore
from edgeconsole.cli.main import main
from edgeconsole.importers.qinglong import panel, scripts
from edgeconsole.qinglong import home
from edgeconsole.store import scratch
from tests.backup.backups import take, tree
from tests.importers.conftest import files_under
from tests.importers.qinglong_folder import QingLong
from tests.support.sample import PASSPHRASE

pytestmark = pytest.mark.usefixtures("quick_keys")
ASKING = [signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT]


def run(box, words, after=None, number=0, ignoring=()):
    """The command's exit status. It gets the signal as the function `after` returns, and while it tidies."""
    if not (child := os.fork()):
        status = 99
        try:
            for each in ASKING:
                signal.signal(each, signal.SIG_IGN if each in ignoring else signal.SIG_DFL)
            os.environ["TMPDIR"] = tempfile.tempdir = str(box.root)
            sys.stdin = io.TextIOWrapper(io.BytesIO(PASSPHRASE.encode()))
            if after:
                signal_after(*after, number)
            status = main(["--data", str(box.data), *map(str, words)])
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def signal_after(module, name, number):
    real, unlink = getattr(module, name), os.unlink

    def unlink_under_fire(*arguments, **keywords):
        os.kill(os.getpid(), number)
        unlink(*arguments, **keywords)

    def struck(*arguments):
        result = real(*arguments)
        os.unlink = unlink_under_fire
        os.kill(os.getpid(), number)
        return result

    setattr(module, name, struck)


@pytest.fixture(params=["backup", "restore", "import"])
def work(request, box, known):
    """A command, and a step after which it has drafts."""
    if request.param == "backup":
        return ["backup", take(box), "--passphrase-stdin"], (archive, "write")
    if request.param == "restore":
        return ["restore", take(box), "--replace", "--passphrase-stdin"], (restore, "_unpack")
    # An import puts the `task` command in place first, and that may stay.
    home.install(str(box.data / "qinglong/default"))
    source = QingLong(box.root / "ql")
    source.write("scripts/a.py", "pass")
    source.variable("COOKIE", "in clear")
    source.db.close()
    return ["import", "qinglong", source.backup(), "--apply"], (scripts._Batch, "add")


@pytest.mark.parametrize("number", ASKING)
def test_a_signal_leaves_nothing_behind_even_if_it_is_repeated(box, work, number):
    before = files_under(box.root)

    assert run(box, *work, number) == 130
    assert files_under(box.root) == before and not list(box.root.rglob("*unfinished*"))


def test_the_next_command_clears_what_a_kill_left(box, work):
    assert run(box, *work, signal.SIGKILL) == -signal.SIGKILL
    assert list(box.root.rglob("*unfinished*"))

    assert run(box, work[0]) == 0
    assert not list(box.root.rglob("*unfinished*"))


def test_under_nohup_a_hangup_changes_nothing(box, work):
    assert run(box, *work, signal.SIGHUP, ignoring=[signal.SIGHUP]) == 0


def test_a_kill_leaves_no_copy_of_the_panels_database(box):
    source = QingLong(box.root / "ql")
    source.db.close()
    words, before = ["import", "qinglong", source.backup()], tree(box.root)

    assert run(box, words, (panel.DatabaseCopy, "read_tables"), signal.SIGKILL) == -signal.SIGKILL
    assert tree(box.root) == before


def test_clearing_spares_work_in_progress_and_another_boxs_drafts(tmp_path):
    with scratch.folder(str(tmp_path), "theirs", "b2") as theirs:
        pass
    os.mkdir(theirs)

    with scratch.folder(str(tmp_path), "mine", "a1") as mine:
        scratch.clear(str(tmp_path), "a1")

        assert {str(path) for path in tmp_path.iterdir()} == {mine, theirs}

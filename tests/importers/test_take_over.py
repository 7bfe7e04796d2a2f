import errno
import itertools
import os
import pwd
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from edgeconsole.importers.crontab import moves
from edgeconsole.importers.crontab.moves import quiet_wait
from edgeconsole.store.database import Store

TAKEN_OVER = (
    "# Porch light\n"
    "#edgeconsole# 0 22 * * * /srv/off.sh\n"
    "\n"
    "#edgeconsole# 5 4 */5 * * /srv/trim.sh \\\n"
    "#edgeconsole#   --quietly\n"
    "#edgeconsole# 0 6 * * * /srv/filter.sh #filter-cron-task\n"
    "61 * * * * /srv/broken.sh\n"
)
ALL = {"off", "trim", "filter"}


def running_here(owner):
    return {task_id for task_id, enabled in owner.enabled().items() if enabled}


def listed(owner):
    path = owner.data / "taken-over"
    return path.read_text().splitlines() if path.exists() else []


def test_take_over_enables_the_tasks_and_comments_out_only_their_lines(owner, crontab):
    crontab.chmod(0o640)

    shown = owner.run("import", "crontab", crontab, "--take-over")

    assert (crontab.read_text(), running_here(owner)) == (TAKEN_OVER, ALL)
    assert (crontab.stat().st_mode & 0o777, os.listdir(crontab.parent)) == (0o640, ["root"])
    assert listed(owner) == [str(crontab)]
    assert "No server is running" in shown.err


def test_undo_restores_the_file_and_a_later_take_over_finds_the_same_tasks(owner, crontab):
    before = crontab.read_text()
    owner.run("import", "crontab", crontab, "--apply")
    owner.run("import", "crontab", crontab, "--take-over")

    undone = owner.json("import", "crontab", crontab, "--undo")

    assert (undone["lines"], set(undone["disabled"])) == ([2, 4, 5, 6], ALL)
    assert (crontab.read_text(), running_here(owner), listed(owner)) == (before, set(), [])
    assert "nothing was changed" in owner.run("import", "crontab", crontab, "--undo").out
    owner.run("import", "crontab", crontab, "--take-over")
    assert owner.enabled() == dict.fromkeys(ALL, True)


def test_skipped_lines_stay_as_they_are_in_both_directions(owner, crontab):
    owner.run("import", "crontab", crontab, "--take-over", "--skip", "6-999999999")

    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 6", "0 6")
    assert owner.enabled() == {"off": True, "trim": True}

    owner.run("import", "crontab", crontab, "--undo", "--skip", "4")

    assert crontab.read_text() == TAKEN_OVER.replace("#edgeconsole# 0 ", "0 ")
    assert (running_here(owner), listed(owner)) == ({"trim"}, [str(crontab)])


def test_a_task_that_was_disabled_or_deleted_here_is_not_brought_back(owner, crontab):
    owner.run("import", "crontab", crontab, "--take-over")
    owner.run("task", "disable", "off")
    owner.run("task", "delete", "trim")

    shown = owner.run("import", "crontab", crontab, "--take-over")

    assert owner.enabled() == {"off": False, "filter": True}
    assert "its task trim was deleted" in shown.out
    assert "nothing runs these, as their tasks are disabled: off\n" in shown.out + shown.err


def test_another_project_cannot_take_the_same_lines_and_undo_reaches_every_project(owner, crontab):
    owner.run("--project", "home", "import", "crontab", crontab, "--take-over")

    assert "task off is in project home" in owner.refusal("import", "crontab", crontab, "--take-over")

    owner.run("import", "crontab", crontab, "--undo")
    assert owner.enabled("--project", "home") == dict.fromkeys(ALL, False)


def test_marked_lines_can_be_taken_over_into_a_fresh_data_folder(owner, crontab):
    crontab.write_text(TAKEN_OVER)

    assert "nothing runs the lines" in owner.run("import", "crontab", crontab).err
    owner.run("import", "crontab", crontab, "--take-over")

    assert (crontab.read_text(), running_here(owner), listed(owner)) == (TAKEN_OVER, ALL, [str(crontab)])


def test_undo_leaves_a_task_running_when_its_line_is_gone(owner, crontab):
    owner.run("import", "crontab", crontab, "--take-over")
    crontab.write_text(TAKEN_OVER.replace("#edgeconsole# 0 22 * * * /srv/off.sh\n", ""))

    assert "stay enabled" in owner.run("import", "crontab", crontab, "--undo").err
    assert running_here(owner) == {"off"}


def test_a_linked_crontab_stays_a_link(owner, crontab, tmp_path):
    crontab.rename(tmp_path / "kept-in-git")
    crontab.symlink_to(tmp_path / "kept-in-git")

    owner.run("import", "crontab", crontab, "--take-over")

    assert (crontab.is_symlink(), crontab.read_text()) == (True, TAKEN_OVER)


def test_an_edit_made_during_the_take_over_is_not_overwritten(owner, crontab, monkeypatch):
    edited = crontab.read_text() + "@daily /srv/new.sh\n"
    monkeypatch.setattr(moves, "quiet_wait", lambda now, tasks: crontab.write_text(edited) * 0)

    assert "changed meanwhile" in owner.attempt("import", "crontab", crontab, "--take-over").err
    assert (crontab.read_text(), running_here(owner), listed(owner)) == (edited, set(), [])


@pytest.mark.parametrize(
    ("second", "tasks", "wait"), [(30, 0, 0), (56, 0, 0), (58, 0, 5), (1, 0, 2), (3, 0, 0), (50, 2000, 13)]
)
def test_a_move_keeps_clear_of_the_full_minute(second, tasks, wait):
    assert quiet_wait(1_800_000_000 + second, tasks) == wait


def strike_at_step(patch, step, strike):
    """Calls `strike` at one of the moments just before a change to a file or a commit. Gives the counter."""
    steps = itertools.count()

    def counted(function):
        def wrapper(*arguments, **keywords):
            if next(steps) == step:
                strike()
            return function(*arguments, **keywords)

        return wrapper

    @contextmanager
    def write(store, real=Store.write):
        is_outermost = not store.db.in_transaction
        with real(store):
            yield
            if is_outermost:
                counted(int)()

    for name in ("replace", "unlink", "fsync", "chown"):
        patch.setattr(os, name, counted(getattr(os, name)))
    patch.setattr(Store, "write", write)
    return steps


def killed(owner, words, step):
    if not (child := os.fork()):
        try:
            strike_at_step(pytest.MonkeyPatch(), step, lambda: os.kill(os.getpid(), signal.SIGKILL))
            owner.attempt(*words)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def out_of_space(owner, words, step):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        steps = strike_at_step(patch, step, fail)
        owner.attempt(*words)
    return next(steps) > step


@pytest.mark.parametrize("cut", [killed, out_of_space])
@pytest.mark.parametrize(("action", "reverse"), [("--take-over", "--undo"), ("--undo", "--take-over")])
def test_a_move_that_is_cut_at_any_step_leaves_the_old_state_or_the_new(owner, crontab, cut, action, reverse):
    states, seen = {crontab.read_text(): set(), TAKEN_OVER: ALL}, set()
    for step in itertools.count():
        owner.run("import", "crontab", crontab, reverse)
        if not cut(owner, ["import", "crontab", crontab, action], step):
            break
        text = crontab.read_text()
        seen.add(text)

        assert running_here(owner) <= states[text], "a job would run twice"
        assert listed(owner) or text != TAKEN_OVER, "an uninstall would miss the lines"
        moves.recover(owner.store())
        assert (crontab.read_text(), running_here(owner)) == (text, states[text]), step

    assert seen == set(states)
    assert running_here(owner) == states[crontab.read_text()] == (ALL if action == "--take-over" else set())
    assert os.listdir(crontab.parent) == ["root"]


@pytest.mark.skipif(os.geteuid() != 0, reason="it acts as two accounts")
def test_root_can_take_over_in_another_accounts_folder_and_that_account_can_undo_it(owner):
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as home:
        owner.data, crontab = Path(home, "data"), Path(home, "jobs")
        crontab.write_text("@daily /srv/off.sh\n")
        words = ("import", "crontab", crontab, "--dialect", "debian")
        owner.run("task", "list")
        for path in (home, *Path(home).rglob("*")):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        # A group that the owner is not in, and so cannot give to the new file.
        os.chown(crontab, nobody.pw_uid, 0)
        crontab.chmod(0o664)

        owner.run(*words, "--take-over")

        assert {path.stat().st_uid for path in Path(home).rglob("*")} == {nobody.pw_uid}
        if not (child := os.fork()):
            try:
                os.setgroups([])
                os.setgid(nobody.pw_gid)
                os.setuid(nobody.pw_uid)
                owner.run(*words, "--undo")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert crontab.stat().st_mode & 0o777 == 0o644
        assert (crontab.read_text(), running_here(owner), listed(owner)) == (
            "@daily /srv/off.sh\n",
            set(),
            [],
        )

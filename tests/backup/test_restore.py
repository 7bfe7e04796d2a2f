import io
import json
import os
import shutil
from itertools import count

import msgspec
import pytest

from edgeconsole import clock
from edgeconsole.backup import archive, sealed
from edgeconsole.backup.archive import ArchivedFile, Origin
from edgeconsole.errors import Refusal
from edgeconsole.orders import views
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import bring_back, take, tree, with_passphrase
from tests.support import sample
from tests.support.box import Box

pytestmark = pytest.mark.usefixtures("quick_keys")


@pytest.fixture
def path(box, known):
    return take(box)


@pytest.fixture
def used_box(other_box):
    with other_box.store() as store:
        vault.put(store, sample.OWNER, "token", "the old one")
        sample.add_task(store, "old")
    (other_box.data / "qinglong").mkdir()
    (other_box.data / "qinglong/old.sh").write_text("old")
    return other_box


def test_nothing_that_was_under_way_or_due_in_the_backup_happens_again(box, known, other_box, monkeypatch):
    def runs_once_served(each):
        each.serve(console=False)
        each.cli("task", "add", "marker", "--", "/bin/true")
        each.cli("task", "run", "marker", "--wait")
        return {
            task_id: [run["status"] for run in each.json("task", "runs", task_id)]
            for task_id in ("nightly", "imported", "overdue", "listening")
        }

    with box.store() as store:
        sample.add_task(store, "listening", triggers=[trigger_specs.on_event("wan.down")])
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now_ms", lambda real=clock.now_ms: real() - 400 * 86_400_000)
            sample.add_task(store, "overdue", triggers=[trigger_specs.cron("0 0 1 7 *", "UTC", "fire_once")])
    box.cli("emit", "wan.down")

    bring_back(other_box.data, take(box))

    unrestored = runs_once_served(box)
    assert unrestored["overdue"] and "cancelled" not in unrestored["listening"]
    assert runs_once_served(other_box) == {
        "nightly": ["cancelled", "failed", "succeeded"],
        "imported": ["cancelled"],
        "overdue": [],
        "listening": ["cancelled"],
    }
    with other_box.store() as store:
        order = views.detail(store, sample.OWNER, known["purchase_id"])
    assert (order.task.status, order.order_authorizations[0].status) == ("MANUAL_REQUIRED", "REVOKED")


def test_data_is_replaced_only_on_request_and_then_kept(path, used_box):
    (used_box.data / "taken-over").write_text(f"{used_box.root}/etc/crontabs/root\n")
    before = tree(used_box.data)

    refused = with_passphrase(used_box, "restore", path, check=False)
    assert refused.returncode == 1 and "--replace" in refused.stderr
    assert tree(used_box.data) == before

    told = with_passphrase(used_box, "restore", path, "--replace").stdout
    kept = used_box.data / "replaced-1"
    assert str(kept) in told
    assert tree(used_box.data)["taken-over"] == before.pop("taken-over")
    assert tree(kept) == before
    assert [task["taskId"] for task in used_box.json("--data", kept, "task", "list")] == ["old"]
    assert bring_back(used_box.data, path).kept_at == str(used_box.data / "replaced-2")


@pytest.mark.parametrize("doze_after", ["never", None])
def test_restore_refuses_while_the_server_runs_or_dozes(path, used_box, doze_after):
    used_box.serve(console=False, doze_after=doze_after)
    before = used_box.contents()

    done = with_passphrase(used_box, "restore", path, "--replace", check=False)

    assert done.returncode == 1 and "stop it" in done.stderr
    assert used_box.contents() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("edgeconsole.db", b""),
        ("edgeconsole.db", b"SQLite format 3\0 and then rubbish"),
        ("edgeconsole.db-journal", b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7" + bytes(range(256)) * 8),
        ("master.key", b"short"),
    ],
    ids=["empty", "rubbish", "journal", "key"],
)
def test_restore_works_over_a_damaged_store_and_keeps_the_wreck(path, used_box, name, content):
    (used_box.data / name).write_bytes(content)

    with_passphrase(used_box, "restore", path, "--replace")

    assert len(used_box.contents()["tasks"]) == 4
    assert (used_box.data / "replaced-1" / name).read_bytes() == content


def test_logs_of_the_replaced_runs_do_not_linger_in_a_runtime_folder(path, used_box):
    server = used_box.serve("--runtime", used_box.root / "run", console=False)
    used_box.cli("task", "add", "loud", "--shell", "echo old")
    used_box.cli("task", "run", "loud", "--wait")
    server.stop()
    assert list((used_box.root / "run").rglob("*.log"))
    (used_box.root / "run/logs/notes.txt").write_text("the owner's")

    bring_back(used_box.data, path)

    assert not list((used_box.root / "run").rglob("*.log"))
    assert (used_box.root / "run/logs/notes.txt").read_text() == "the owner's"


def test_only_whole_paths_into_the_old_data_folder_are_repointed(box, other_box, quick_keys):
    script = "{0}/qinglong/a\n{0}/qinglong/b >/mnt{1}/qinglong/c"
    with box.store() as store:
        sample.add_task(store, "job", script.format(box.data, box.data))

    bring_back(other_box.data, take(box))

    (task,) = json.loads(other_box.cli("export").stdout)["tasks"]
    assert task["spec"]["config"]["command"]["command"] == script.format(other_box.data, box.data)


def test_tasks_whose_scripts_cannot_be_followed_are_named(path, box):
    told = with_passphrase(box, "--data", "two words", "restore", path)

    assert "still look for their scripts" in told.stderr and "imported" in told.stderr


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:-1], "is cut short"),
        (lambda content: content + b"\n", "is damaged"),
        (lambda content: content.replace(b"\n", b"\r\n"), "line ends"),
        (lambda content: b"30 4 * * * reboot\n" * 9, "is not a file that"),
        (lambda content: content.replace(b"backup\n\x01", b"backup\n\x02"), "newer edgeconsole"),
    ],
)
def test_a_spoilt_file_is_named_as_such_and_nothing_is_made(path, other_box, spoil, problem):
    path.write_bytes(spoil(path.read_bytes()))

    done = with_passphrase(other_box, "restore", path, check=False)

    assert done.returncode == 1 and problem in done.stderr
    assert not other_box.data.exists()


def test_a_wrong_passphrase_is_named_as_such(path, used_box):
    before = tree(used_box.data)

    done = with_passphrase(used_box, "restore", path, "--replace", passphrase="guess", check=False)

    assert done.returncode == 1 and "not the passphrase" in done.stderr
    assert tree(used_box.data) == before


def test_any_cut_or_changed_byte_is_noticed_and_never_blamed_on_the_passphrase(path, used_box):
    content, before = path.read_bytes(), tree(used_box.data)
    end = len(content)
    for at in {*range(200), *range(0, end, 97), *range(end - 200, end)}:
        for spoilt in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(spoilt)
            with pytest.raises(Refusal) as caught:
                bring_back(used_box.data, path)
            assert caught.value.code == "backup_unusable"
    assert tree(used_box.data) == before


SCRIPTS = ArchivedFile(b"qinglong", "folder")


@pytest.mark.parametrize(
    "members",
    [
        [ArchivedFile(b"../escaped", "file")],
        [ArchivedFile(b"/escaped", "file")],
        [ArchivedFile(b"settings.json", "file")],
        [ArchivedFile(b"qinglong", "link", target=b"..")],
        [SCRIPTS, ArchivedFile(b"qinglong/..", "folder")],
        [
            SCRIPTS,
            ArchivedFile(b"qinglong/up", "link", target=b"../../.."),
            ArchivedFile(b"qinglong/up/x", "file"),
        ],
        [SCRIPTS, b"content of no file"],
    ],
)
def test_a_backup_cannot_write_outside_its_own_places(box, members):
    frames = [
        Origin("", 0, 1, b""),
        ArchivedFile(b"edgeconsole.db", "file"),
        ArchivedFile(b"master.key", "file"),
    ]
    file = io.BytesIO()
    sealed.seal(file, sample.PASSPHRASE, map(msgspec.msgpack.encode, frames + members))
    (box.root / "odd").write_bytes(file.getvalue())

    with pytest.raises(Refusal, match="never puts in a backup"):
        bring_back(box.data, box.root / "odd")

    assert os.listdir(box.root) == ["odd"]


def test_a_backup_of_a_newer_database_format_is_refused(box, other_box):
    with box.store() as store:
        store.db.execute("PRAGMA user_version = 9999")
        archive.save(store, str(path := box.root / "newer"), sample.PASSPHRASE)

    with pytest.raises(Refusal, match="newer edgeconsole"):
        bring_back(other_box.data, path)
    assert not other_box.data.exists()


def dies_at_step(step, action):
    """Runs `action` in a child that ends, with no clean-up, just before its `step`th change to a folder."""
    if not (pid := os.fork()):
        calls = count()

        def mortal(function):
            return lambda *args, **more: os._exit(9) if next(calls) == step else function(*args, **more)

        for name in ("mkdir", "rename", "replace", "rmdir", "unlink", "symlink", "fsync"):
            setattr(os, name, mortal(getattr(os, name)))
        os.sync = mortal(lambda: None)
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, 9)
    return status == 9


def state_of(box):
    with box.store() as store:
        store.check_integrity()
        is_old = editing.find(store, "default", "old") is not None
        assert vault.reveal(store, "default", "token") == ("the old one" if is_old else sample.SECRET)
    assert os.listdir(box.data / "qinglong") == ["old.sh" if is_old else "default"]
    assert (box.data / "evidence").exists() != is_old
    return "old" if is_old else "new"


def test_a_death_at_any_step_leaves_the_old_state_or_the_new(path, used_box, tmp_path):
    states, before = [], tree(used_box.data)
    for step in count():
        copy = Box(tmp_path / f"step-{step}")
        shutil.copytree(used_box.data, copy.data)
        has_died = dies_at_step(step, lambda copy=copy: bring_back(copy.data, path))
        # Whoever finishes the swap may die too.
        dies_at_step(step % 7, copy.store)
        states.append(state_of(copy))
        if states[-1] == "new":
            assert tree(copy.data / "replaced-1") == before
        elif step % 5 == 0:
            assert not dies_at_step(-1, lambda copy=copy: bring_back(copy.data, path))
            assert state_of(copy) == "new" and not list(copy.data.glob(".restore.*"))
        if not has_died:
            break

    assert states == sorted(states, reverse=True)
    assert states.count("old") > 5 and states.count("new") > 10


def test_each_phase_of_the_swap_is_on_the_disk_before_the_next_begins(path, used_box, monkeypatch):
    """After a power cut, renames that were not synced may be there in any combination."""
    unsynced, phases = set(), []
    rename, fsync = os.rename, os.fsync

    def watched_rename(source, target):
        if os.path.basename(source).startswith((".restore.", "staged", "restoring")):
            phases.append(set(unsynced))
        elif unsynced - {os.path.dirname(source), os.path.dirname(target)}:
            phases.append({"a move began too early"})
        rename(source, target)
        unsynced.update((os.path.dirname(source), os.path.dirname(target)))

    def watched_fsync(descriptor):
        fsync(descriptor)
        unsynced.discard(os.readlink(f"/proc/self/fd/{descriptor}"))

    unsynced.add("the unpacked files")
    monkeypatch.setattr(os, "rename", watched_rename)
    monkeypatch.setattr(os, "fsync", watched_fsync)
    monkeypatch.setattr(os, "sync", unsynced.clear)

    bring_back(used_box.data, path)

    assert phases == [set()] * 3 and not unsynced


def test_a_crontab_that_was_taken_over_after_the_backup_can_be_taken_again(box):
    box.cli("task", "list")
    path, crontab = take(box), box.root / "crontab"
    crontab.write_text("0 0 29 2 * echo leap\n")
    take_over = ("import", "crontab", crontab, "--dialect", "busybox", "--take-over")
    box.cli(*take_over)

    told = with_passphrase(box, "restore", path, "--replace").stderr

    assert f"import crontab {crontab} --take-over" in told and box.json("task", "list") == []
    box.cli(*take_over)
    assert [task["enabled"] for task in box.json("task", "list")] == [True]

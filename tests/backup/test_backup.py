import os
import pty
import subprocess
import threading

import pytest

from edgeconsole.authority import audit
from edgeconsole.backup import sealed
from edgeconsole.store.folder import Folder, SavedSettings
from edgeconsole.tasks.runs import noted
from tests.backup.backups import bring_back, peak_kib, take, tree, with_passphrase
from tests.support import sample
from tests.support.api import Api
from tests.support.waiting import wait_until


def test_a_backup_taken_beside_a_server_restores_whole_onto_a_fresh_folder(box, known, other_box):
    box.serve(console=False)
    path = box.root / "router.backup"

    with_passphrase(box, "backup", path)
    told = with_passphrase(other_box, "restore", path).stdout

    assert path.stat().st_mode & 0o777 == 0o600
    assert "Tasks: 4" in told
    before, after = box.contents(), other_box.contents()
    for table in ("credentials", "roles", "secrets", "devices", "reviews", "observations", "evidence"):
        assert after[table] == before[table] != []
    for folder in ("qinglong", "evidence"):
        assert tree(other_box.data / folder) == tree(box.data / folder) != {}
    assert not (other_box.data / "logs").exists()
    with other_box.store() as store:
        assert audit.verify(store)[0] > 10
    (box.data / "qinglong").rename(box.root / "gone")
    api = Api(other_box.serve(), known["token"])
    assert api.output(api.finished(api.start("imported")["runId"])).startswith("imported, with 2")


def test_the_file_gives_nothing_away(box, known, quick_keys):
    content = take(box).read_bytes()

    for telling in ((box.data / "master.key").read_bytes(), b"SQLite", b"nightly"):
        assert telling not in content
    assert content[len(sealed.MAGIC) + 6 :][:16] != take(box).read_bytes()[len(sealed.MAGIC) + 6 :][:16]


def test_backups_are_consistent_while_another_process_writes(box, other_box, quick_keys):
    stop = threading.Event()

    def keep_writing():
        while not stop.is_set():
            box.cli("task", "add", f"t{os.urandom(4).hex()}", "--cron", "@daily", "--shell", "x" * 9000)

    box.cli("task", "list")
    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        counts = set()
        while len(counts) < 4 and writer.is_alive():
            counts.add(bring_back(other_box.data, take(box)).tasks)
            rows = other_box.contents()
            assert len(rows["tasks"]) == len(rows["triggers"]) == len(rows["revisions"])
    finally:
        stop.set()
        writer.join()
    assert len(counts) == 4


def test_a_slow_reader_of_the_backup_does_not_hold_up_writers(box, known):
    with box.store() as store:
        for number in range(20):
            sample.add_task(store, f"big-{number}", stdin=os.urandom(8000).hex())
    command = [*box.command, "backup", "-", "--passphrase-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=box.env) as process:
        process.stdin.write(sample.PASSPHRASE.encode())
        process.stdin.close()
        content = process.stdout.read(1000)
        box.cli("task", "add", "later", "--", "/bin/true")
        content += process.stdout.read()
    (box.root / "piped").write_bytes(content)

    assert bring_back(box.root / "fresh", box.root / "piped").tasks == 24


def test_memory_stays_flat_however_large_the_backup(box, other_box):
    box.cli("task", "list")
    small = peak_kib(box, "backup", box.root / "small", "--passphrase-stdin")
    (box.data / "qinglong").mkdir()
    with open(box.data / "qinglong/big", "wb") as file:
        file.truncate(128 << 20)

    assert peak_kib(box, "backup", box.root / "big", "--passphrase-stdin") < small + 8192
    assert peak_kib(other_box, "restore", box.root / "big", "--passphrase-stdin") < small + 8192
    assert (other_box.data / "qinglong/big").stat().st_size == 128 << 20


def test_only_recorded_screenshots_travel_between_evidence_folders_elsewhere(box, other_box, quick_keys):
    for each in (box, other_box):
        each.cli("task", "list")
        Folder(str(each.data), SavedSettings(evidence=str(each.root / "usb"))).save_note()
    with box.store() as store:
        sample.populate(store)
    [screenshot] = (box.root / "usb").iterdir()
    (box.root / "usb/holiday.jpg").write_bytes(b"not ours")

    bring_back(other_box.data, take(box))

    assert [(path.name, path.read_bytes()) for path in (other_box.root / "usb").iterdir()] == [
        (screenshot.name, sample.IMAGE)
    ]
    assert not (other_box.data / "evidence").exists()


def test_odd_names_and_special_files_among_the_scripts_do_no_harm(box, known, other_box, quick_keys):
    scripts = box.data / "qinglong"
    (scripts / os.fsdecode(b"caf\xe9\n.sh")).write_bytes(b"")
    (scripts / "outside").symlink_to("/etc")
    expected = tree(scripts)
    os.mkfifo(scripts / "pipe")

    bring_back(other_box.data, take(box))

    assert tree(other_box.data / "qinglong") == expected


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("data/edgeconsole.db", "is no backup"),
        ("data/qinglong/copy", "in a folder that the backup holds"),
        ("data", "is a folder"),
        ("usb/copy", "does not exist"),
    ],
)
def test_a_harmful_target_is_refused(box, known, target, problem):
    before = tree(box.root)

    done = with_passphrase(box, "backup", target, check=False)

    assert done.returncode == 1 and problem in done.stderr
    assert tree(box.root) == before


def test_a_mistyped_or_damaged_data_folder_never_replaces_a_good_backup(box, known, quick_keys):
    path = take(box)
    good = path.read_bytes()
    with open(box.data / "edgeconsole.db", "r+b") as file:
        file.seek(-4096, os.SEEK_END)
        file.write(b"\xff" * 4096)

    assert "nothing to back up" in with_passphrase(box, "--data", "typo", "backup", path, check=False).stderr
    assert "is damaged" in with_passphrase(box, "backup", path, check=False).stderr
    assert path.read_bytes() == good
    assert sorted(os.listdir(box.root)) == ["data", path.name]


def test_a_device_is_never_written_over(box, known):
    done = with_passphrase(box, "backup", os.devnull, check=False)

    assert done.returncode == 1 and "is a device" in done.stderr


def test_a_full_disk_is_reported(box, known):
    with open("/dev/full", "wb") as full:
        command = [*box.command, "backup", "-", "--passphrase-stdin"]
        done = subprocess.run(command, input=b"x", stdout=full, stderr=subprocess.PIPE, env=box.env)

    assert done.returncode != 0 and b"No space left" in done.stderr


def test_screenshots_that_are_gone_from_the_disk_are_counted(box, known):
    (box.data / "evidence").rename(box.root / "unmounted")

    assert "lacks, and so the backup: 1" in with_passphrase(box, "backup", "saved").stderr


@pytest.mark.parametrize("typed", ["caf\xe9 x", "\ufeffcafe\u0301 x\r\n"])
def test_a_passphrase_is_the_same_however_its_file_was_saved(box, typed):
    box.cli("task", "list")

    with_passphrase(box, "backup", "b", passphrase=typed)

    assert bring_back(box.root / "fresh", box.root / "b", "caf\xe9 x").tasks == 0


def test_no_backup_is_made_without_a_passphrase(box):
    box.cli("task", "list")

    assert "no passphrase" in with_passphrase(box, "backup", "b", passphrase="\n", check=False).stderr
    assert "--passphrase-stdin" in box.cli("backup", "b", input="x\n", check=False).stderr
    assert not (box.root / "b").exists()


@pytest.mark.parametrize(("again", "is_made"), [(b"sesame\n", True), (b"sesamy\n", False)])
def test_a_terminal_asks_twice_and_shows_nothing(box, again, is_made):
    box.cli("task", "list")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, shown = [*box.command, "backup", box.root / "b"], b""
    with subprocess.Popen(command, env=box.env, start_new_session=True, **streams):
        for prompt, answer in ((b"Passphrase: ", b"sesame\n"), (b"again: ", again)):
            while not shown.endswith(prompt):
                shown += os.read(ours, 1000)
            os.write(ours, answer)
    shown += os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)

    assert b"sesam" not in shown
    assert (box.root / "b").exists() == is_made


def test_a_backup_holds_the_runs_that_the_database_has_not_taken_in_yet(box, other_box, quick_keys):
    box.cli("task", "add", "often", "--cron", "* * * * * *", "--", "/bin/true")
    server = box.serve(console=False)
    wait_until(lambda: len(box.json("task", "runs", "often")) >= 2)
    server.kill()
    succeeded = {run["id"] for run in box.json("task", "runs", "often") if run["status"] == "succeeded"}
    with box.store() as store:
        assert succeeded - noted.stored_among(store, list(succeeded))

    bring_back(other_box.data, take(box))

    with other_box.store() as store:
        assert noted.stored_among(store, list(succeeded)) == succeeded

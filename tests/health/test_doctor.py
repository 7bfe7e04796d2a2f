"""`edgeconsole doctor` on a data folder. What it says of kits and of cron is tested in tests/kits."""

import json
import os
import tempfile

import pytest

from edgeconsole import clock
from edgeconsole.health import doctor
from tests.support.waiting import wait_until


def complaints(box, *flags, env=None):
    """What is not in order, by check. The machine's own crontabs and disks are no part of these tests."""
    done = box.cli("doctor", "--json", *flags, check=False, env=env)
    findings = json.loads(done.stdout)
    assert done.returncode == any(finding["level"] == "fault" for finding in findings)
    return {
        finding["check"]: f"{finding['level']}: {finding['message']}"
        for finding in findings
        if finding["level"] != "ok" and finding["check"] not in ("cron", "space")
    }


def add_task(box, zone="UTC"):
    box.cli("task", "add", "nightly", "--cron", "0 4 29 2 *", "--tz", zone, "--", "/bin/true")


def test_a_sound_box_passes_and_is_neither_woken_nor_written_to(box):
    add_task(box)
    server = box.serve(console=False, doze_after=None)
    wait_until(server.is_dozing)
    before = {path: path.stat().st_mtime_ns for path in box.data.iterdir()}

    assert complaints(box) == {}
    assert "it is dozing" in box.cli("doctor").stdout
    assert {path: path.stat().st_mtime_ns for path in box.data.iterdir()} == before


def test_a_folder_that_does_not_exist_is_not_made(box):
    assert "holds no data yet" in complaints(box)["database"]
    assert not box.data.exists()


def test_a_stopped_server_is_a_fault_once_there_are_tasks(box):
    box.cli("task", "list")
    assert complaints(box)["server"].startswith("warning")
    add_task(box)
    assert complaints(box)["server"].startswith("fault")


def test_a_server_that_cannot_doze_is_a_warning(box):
    server = box.serve("--doze-shell", "/no/such/shell", console=False, doze_after=None)
    wait_until(lambda: "staying in memory" in server.log())
    assert wait_until(lambda: complaints(box))["server"].startswith("warning: it runs, but cannot doze")


@pytest.mark.parametrize(
    ("folder", "mode", "cure"), [("data", 0o750, "chmod 700"), (".", 0o777, "chmod o-w")]
)
def test_a_folder_that_others_can_reach_is_named_with_its_cure(box, folder, mode, cure):
    add_task(box)
    (box.root / folder).chmod(mode)
    assert f"{cure} {box.root / folder}" in complaints(box)["permissions"]


def test_a_damaged_database_is_reported_and_left_untouched(box):
    add_task(box)
    database = box.data / "edgeconsole.db"
    damaged = database.read_bytes()[:-8192] + b"\xff" * 8192
    database.write_bytes(damaged)
    assert "is damaged" in complaints(box)["database"]
    assert database.read_bytes() == damaged


def test_an_older_format_is_reported_and_not_migrated(box):
    box.cli("db", "migrate", "--to", "1")
    before = (box.data / "edgeconsole.db").read_bytes()
    assert "db migrate" in complaints(box)["database"]
    assert (box.data / "edgeconsole.db").read_bytes() == before


def test_a_system_zone_that_cannot_be_loaded_is_a_fault(box):
    add_task(box)
    assert "zone" not in complaints(box, env={"TZ": "CST-8"})
    assert "follow UTC" in complaints(box, env={"TZ": "Mars/Olympus"})["zone"]


def test_tasks_whose_zone_file_is_gone_are_named(box):
    add_task(box, "Europe/Berlin")
    assert "zone" not in complaints(box)
    assert "nightly cannot be scheduled" in complaints(box, env={"PYTHONTZPATH": ""})["zone"]


def levels(box, check):
    with box.store() as store:
        return [(each.level, each.message) for each in doctor.examine(store) if each.check == check]


@pytest.mark.parametrize(("step_ms", "words"), [(-3_600_000, "behind"), (-(10**12), "not been set")])
def test_a_wrong_clock_is_a_fault(box, monkeypatch, step_ms, words):
    add_task(box)
    wrong_ms = clock.now_ms() + step_ms
    monkeypatch.setattr(clock, "now_ms", lambda: wrong_ms)
    [(level, message)] = levels(box, "clock")
    assert level == "fault" and words in message


@pytest.mark.parametrize(
    ("free_kib", "level", "words"),
    [(100, "fault", "may be refused"), (900, "warning", "an upgrade"), (4000, "warning", "logs may grow")],
)
def test_little_free_space_is_reported(box, monkeypatch, free_kib, level, words):
    add_task(box)
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((1024, 1024, 9000, *[free_kib] * 7)))
    found, message = levels(box, "space")[0]
    assert found == level and words in message


def test_data_in_ram_is_a_warning(box):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        box.cli("task", "list", "--data", folder)
        assert "a reboot loses every task" in box.cli("doctor", "--data", folder).stdout

"""A data folder whose disk is away is not made afresh."""

import os
import shutil

import pytest

from edgeconsole.backup import restore
from edgeconsole.cli.main import main
from edgeconsole.errors import Unavailable
from edgeconsole.store import mounts
from edgeconsole.store.folder import Folder

TABLES = {
    "_FSTAB": "# UUID=1 {top} ext4\nUUID=2 / ext4\n/dev/sda2 none swap\nLABEL=a\t{escaped} ext4 nofail\n",
    "_UCI_FSTAB": "config mount\n\toption label 'a'\n\toption target '{point}/'\n",
    "LAST_MOUNT": "{point}\n",
}


class Tables:
    def __init__(self, folder, monkeypatch):
        self._folder, self.point = folder, folder / "my disk"
        self.point.mkdir()
        for name in (*TABLES, "_MOUNTED"):
            monkeypatch.setattr(mounts, name, str(folder / name))
        monkeypatch.setattr(mounts, "_FOR_DISKS", (f"{folder}/mnt/",))
        self.write("_MOUNTED", "/dev/root / ext4 rw 0 0\n")

    def write(self, name, text):
        escaped = str(self.point).replace(" ", r"\040")
        (self._folder / name).write_text(text.format(top=self._folder, point=self.point, escaped=escaped))

    def mount(self):
        self.write("_MOUNTED", "/dev/root / ext4 rw 0 0\n/dev/sda {escaped} ext4 rw 0 0\n")


@pytest.fixture
def tables(tmp_path, monkeypatch):
    return Tables(tmp_path, monkeypatch)


def status_of(data, command):
    return main(["--data", str(data), *command.split()])


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("below", ["", "data", "deep/data"])
def test_a_folder_is_made_only_once_its_disk_is_mounted(tables, capsys, table, below):
    tables.write(table, TABLES[table])

    assert status_of(tables.point / below, "task list") == 1
    error = capsys.readouterr().err
    assert f"nothing is mounted on {tables.point}." in error and table in error
    assert not list(tables.point.iterdir())

    tables.mount()
    assert status_of(tables.point / below, "task list") == 0


@pytest.mark.parametrize(
    "command",
    ["status", "doctor", "emit wan.up", "db migrate", "task run a", "token list", "restore a.backup"],
)
def test_every_way_in_names_the_disk_and_makes_nothing(tables, capsys, command):
    tables.write("_FSTAB", TABLES["_FSTAB"])
    assert status_of(tables.point / "data", command) == 1
    assert "is away: nothing is mounted" in "".join(capsys.readouterr())
    assert not list(tables.point.iterdir())


def test_beside_a_server_that_has_lost_its_disk_commands_name_the_disk_too(tables, capsys):
    tables.write("_FSTAB", TABLES["_FSTAB"])
    folder = Folder(str(tables.point / "data"))
    _, pipe = folder.open_poke_pipe(in_spare=True)
    try:
        for command, status in (("task list", 1), ("status", 0)):
            assert status_of(folder.data, command) == status
            said = "".join(capsys.readouterr())
            assert "is away: nothing is mounted" in said
        with pytest.raises(Unavailable, match="is away"):
            restore.check_folder(folder, replace=True)
    finally:
        os.close(pipe)
        shutil.rmtree(folder.spare)
    assert "No schedule runs in the first ten minutes after a boot" in said
    assert not list(tables.point.iterdir())


def test_the_last_mount_on_the_nearest_point_decides_whether_a_folder_is_in_ram(tables):
    tables.write(
        "_MOUNTED", "/dev/root / ext4\ntmpfs {top} tmpfs\ntmpfs {escaped} tmpfs\n/dev/sda {escaped} ext4\n"
    )
    paths = ("/etc", f"{tables.point} 2/data", f"{tables.point}/data")
    assert list(map(mounts.is_in_ram, paths)) == [False, True, False]


def test_a_folder_beside_a_mount_point_is_not_on_its_disk(tables, tmp_path):
    tables.write("_FSTAB", TABLES["_FSTAB"])
    assert status_of(tmp_path / "my disk 2/data", "task list") == 0


def test_where_disks_come_without_a_table_the_owner_makes_the_folder(tables, tmp_path, capsys):
    data = tmp_path / "mnt/sda1/data"
    assert status_of(data, "task list") == 1
    assert f"run: mkdir -p {data}" in capsys.readouterr().err and not (tmp_path / "mnt").exists()
    data.mkdir(parents=True)
    assert status_of(data, "task list") == 0


def test_doctor_finds_data_that_was_made_under_the_mount_point(tables, capsys):
    assert status_of(tables.point / "data", "task list") == 0
    tables.write("_FSTAB", TABLES["_FSTAB"])
    assert status_of(tables.point / "data", "doctor") == 1
    assert "lies under the mount point" in capsys.readouterr().out


def test_the_service_remembers_a_disk_that_is_in_no_table_until_the_data_leaves_it(tables, tmp_path):
    data = str(tables.point / "data")
    tables.mount()
    mounts.remember_disk(data)
    tables.write("_MOUNTED", "/dev/root / ext4 rw 0 0\n")
    assert "nothing is mounted" in mounts.why_away(data)

    mounts.remember_disk(str(tmp_path / "elsewhere"))
    assert mounts.why_away(data) is None

import os
import tarfile
import tracemalloc

import pytest

from edgeconsole.importers.qinglong import source
from tests.importers.conftest import files_under


def member(name, kind=tarfile.REGTYPE, link=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, str(link), 0o6777
    return info


def test_no_member_of_a_backup_reaches_outside_the_scripts_folder(owner, panel, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "private").write_text("mine")
    panel.write("scripts/deep/kept.py", "pass")
    hostile = [
        member(f"{outside}/absolute"),
        member("data/scripts/../../../../outside/climbed"),
        member("data/scripts/absolute", tarfile.SYMTYPE, outside),
        member("data/scripts/climbing", tarfile.SYMTYPE, "../../../../outside"),
        member("data/scripts/hard", tarfile.LNKTYPE, outside / "private"),
        member("data/scripts/hard-climbing", tarfile.LNKTYPE, "data/scripts/../../../master.key"),
        member("data/scripts/pipe", tarfile.FIFOTYPE),
        member("data/scripts/device", tarfile.CHRTYPE),
        member("data/scripts/\udcff", tarfile.SYMTYPE, "/\udcff"),
        # Each link alone stays inside; through the first, the second does not.
        member("data/scripts/a/b/c/d/up", tarfile.SYMTYPE, "../../../../deep"),
        member("data/scripts/chained", tarfile.SYMTYPE, "a/b/c/d/up/../../../../../outside"),
        member("data/scripts/absolute/through"),
        member("data/scripts/hard-through", tarfile.LNKTYPE, "data/scripts/chained/private"),
    ]
    backup = panel.backup(*hostile)

    for _ in range(2):
        report = owner.json("import", "qinglong", backup, "--apply")

        assert files_under(outside) == {outside / "private": b"mine"}
        assert (os.listdir(outside), (outside / "private").stat().st_nlink) == (["private"], 1)
        assert len(report["skipped"]) == len(hostile) - 2
    scripts = owner.data / "qinglong/default/scripts"
    assert sorted(os.listdir(scripts)) == ["a", "absolute", "deep"]
    assert all(path.resolve().is_relative_to(scripts) for path in scripts.rglob("*"))
    assert (scripts / "absolute/through").stat().st_mode & 0o7777 == 0o700


def test_a_later_backup_cannot_write_through_a_link_that_is_already_there(owner, panel, tmp_path):
    owner.run("import", "qinglong", panel.folder, "--apply")
    (tmp_path / "outside").mkdir()
    (owner.data / "qinglong/default/scripts/mine").symlink_to(tmp_path / "outside")

    report = owner.json("import", "qinglong", panel.backup(member("data/scripts/mine/new")), "--apply")

    assert (os.listdir(tmp_path / "outside"), report["skipped"][0]["reason"]) == ([], "its folder is a link")


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "data.tgz"])
def test_links_among_the_scripts_and_the_right_to_execute_survive(owner, panel, packed):
    panel.write("scripts/lib/tool", "#!/bin/sh\n")
    (panel.folder / "scripts/lib/tool").chmod(0o755)
    (panel.folder / "scripts/soft").symlink_to("lib/tool")
    (panel.folder / "scripts/twin").hardlink_to(panel.folder / "scripts/lib/tool")

    report = owner.json("import", "qinglong", panel.backup() if packed else panel.folder, "--apply")

    assert report["skipped"] == []
    for name in ("lib/tool", "soft", "twin"):
        copy = owner.data / "qinglong/default/scripts" / name
        assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("#!/bin/sh\n", 0o700)


def test_a_script_that_was_changed_here_is_kept_and_named(owner, panel):
    panel.write("scripts/a.py", "old")
    owner.run("import", "qinglong", panel.folder, "--apply")
    (copy := owner.data / "qinglong/default/scripts/a.py").write_text("new")

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    assert (copy.read_text(), report["skipped"][0]["item"]) == ("new", "file scripts/a.py")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-4],
        lambda whole: whole[:-8] + bytes(4) + whole[-4:],
        lambda whole: b"<html>Please log in</html>",
        lambda whole: b"",
    ],
    ids=["cut in half", "cut at the end", "wrong checksum", "a web page", "empty"],
)
def test_a_damaged_backup_is_refused_before_anything_is_copied(owner, panel, spoil):
    panel.write("scripts/a.py", "pass")
    backup = panel.backup()
    backup.write_bytes(spoil(backup.read_bytes()))

    assert "backup" in owner.refusal("import", "qinglong", backup, "--apply")
    assert not owner.data.exists()


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("db/crontab.db", "{}", "upgrade QingLong"),
        ("notes.txt", "", "holds no db/database.sqlite"),
        ("db/database.sqlite", "no database" * 99, "cannot be read"),
        ("db/database.sqlite", "", "no Crontabs table"),
    ],
)
def test_a_folder_that_is_not_qinglong_2s_is_refused_by_its_cause(owner, panel, name, content, complaint):
    (panel.folder / "db/database.sqlite").unlink()
    panel.write(name, content)

    assert complaint in owner.refusal("import", "qinglong", panel.folder, "--apply")


def test_a_backups_many_logs_show_progress_but_take_no_memory_and_none_of_the_limit(panel, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILES", 20)

    def peak_bytes(logs):
        backup = panel.backup(*(member(f"data/log/job/{number}.log") for number in range(logs)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in source.members(str(backup))) > logs
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(3000) < peak_bytes(30) + 200_000


def test_a_source_past_the_size_limit_is_refused_without_being_read(owner, panel):
    panel.write("scripts/download.bin", "")
    os.truncate(panel.folder / "scripts/download.bin", source.MAX_BYTES + 1)

    assert "over 2 GiB" in owner.refusal("import", "qinglong", panel.folder, "--apply")
    (panel.folder / "scripts/download.bin").unlink()


def test_an_endless_or_oversized_source_is_refused_without_being_read_through(owner, panel, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "zeros").touch()
    os.truncate(tmp_path / "zeros", 1 << 40)
    panel.write("config/config.sh", "")
    os.truncate(panel.folder / "config/config.sh", 1 << 30)

    for path, complaint in (
        ("/dev/zero", "is a device or a pipe"),
        (tmp_path / "pipe", "is a device or a pipe"),
        (tmp_path / "zeros", "not a whole QingLong backup"),
        (panel.folder, "config/config.sh is over 4 MiB"),
    ):
        assert complaint in owner.refusal("import", "qinglong", path, "--apply")
    assert not owner.data.exists()
    (tmp_path / "zeros").unlink()


@pytest.mark.skipif(os.geteuid() != 0, reason="it gives a folder away")
def test_scripts_that_root_imports_into_another_accounts_folder_are_that_accounts(owner, panel):
    panel.write("scripts/deep/er/a.py", "pass")
    owner.run("task", "list")
    for path in (owner.data, *owner.data.rglob("*")):
        os.chown(path, 65534, 65534)

    owner.run("import", "qinglong", panel.backup(), "--apply")

    assert (owner.data / "qinglong/default/scripts/deep/er/a.py").exists()
    assert {path.stat().st_uid for path in owner.data.rglob("*")} == {65534}

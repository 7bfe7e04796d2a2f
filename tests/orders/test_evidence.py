import errno
import os
from pathlib import Path

import pytest

from edgeconsole.backup import restore
from edgeconsole.errors import Unavailable
from edgeconsole.health import concerns
from edgeconsole.orders import evidence
from edgeconsole.profiles import MIB
from edgeconsole.store import files, mounts
from edgeconsole.store.folder import SavedSettings
from tests.orders.actors import DAY, PNG, Deal, Site, sha256


@pytest.fixture
def site(box):
    made = Site(box.data, SavedSettings(evidence=str(box.root / "usb" / "shots"), evidence_quota_mib=3))
    yield made
    made.store.close()


def large(mark):
    return (PNG + mark.encode()).ljust(MIB, b"\0")


def stored_files(site):
    return {path.name.partition(".")[0] for path in Path(site.store.folder.evidence).glob("*")}


def fetch(deal, image):
    return deal.admin.get(f"/{deal.id}/evidence/{sha256(image)}")


@pytest.mark.parametrize(
    ("image", "media_type"),
    [(PNG + b"<script>", "image/png"), (b"\xff\xd8\xff\xe0", "image/jpeg"), (b"RIFF1234WEBP", "image/webp")],
)
def test_a_screenshot_comes_back_with_its_true_type_and_only_for_its_purchase(site, deal, image, media_type):
    assert deal.reach("RUNNING").on_execution("evidence", image)["sha256"] == sha256(image)

    reply = fetch(deal, image)

    assert (reply.content, reply.headers["Content-Type"]) == (image, media_type)
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert fetch(Deal(deal.admin, deal.robot), image).refusal == (404, "not_found")
    assert evidence.used_bytes(site.store) == len(image)


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"", 415), (b"<svg/>", 415), (b"GIF89a", 415), (b"RIFF1234WAVE", 415), (large("x") + b"!", 413)],
    ids=["empty", "svg", "gif", "wave", "too large"],
)
def test_anything_but_a_small_image_is_refused(site, deal, content, status):
    deal.reach("RUNNING")
    assert site.refusal(lambda: deal.on_execution("evidence", content))[0] == status
    assert stored_files(site) == set()


def test_a_full_quota_refuses_uploads_and_new_work_until_a_purchase_ends(site, deal):
    waiting, tablet = deal.reach("RUNNING").admin.file(), site.robot("tablet")
    for mark in "abc":
        deal.on_execution("evidence", large(mark))

    assert site.refusal(lambda: deal.on_execution("evidence", PNG)) == (507, "evidence_full")
    assert deal.on_execution("evidence", large("a")).status == 200
    assert stored_files(site) == {sha256(large(mark)) for mark in "abc"}
    assert (evidence.lacks_room(site.store), tablet.post("/claims").status) == (True, 204)

    deal.on_execution("finish", {"outcome": "FAILED"})
    assert tablet.post("/claims")["task"]["id"] == waiting["id"]


def test_room_is_made_from_ended_purchases_first_and_never_from_a_live_execution(site, admin, robot):
    deals = []
    for mark, outcome in (("manual", "MANUAL_REQUIRED"), ("ended", "FAILED"), ("live", None)):
        deals.append(Deal(admin, robot).reach("RUNNING"))
        deals[-1].on_execution("evidence", large(mark))
        if outcome:
            deals[-1].on_execution("finish", {"outcome": outcome})

    deals[2].on_execution("evidence", large("second"))
    assert stored_files(site) == {sha256(large(mark)) for mark in ("manual", "live", "second")}
    deals[2].on_execution("evidence", large("third"))
    assert stored_files(site) == {sha256(large(mark)) for mark in ("live", "second", "third")}
    assert fetch(deals[1], large("ended")).refusal == (404, "not_found")
    assert evidence.used_bytes(site.store) == 3 * MIB


def test_an_upload_that_fails_to_commit_drops_no_other_screenshot(site, deal):
    deal.reach("RUNNING")
    for mark in "abc":
        deal.on_execution("evidence", large(mark))
    deal.on_execution("finish", {"outcome": "FAILED"})
    upload = f"/executions/{Deal(deal.admin, deal.robot).reach('RUNNING').execution_id}/evidence"
    site.store.db.set_commit_hook(lambda: True)

    assert site.request(*deal.robot.signed(upload, large("d"))).status == 503

    site.store.db.set_commit_hook(None)
    assert [fetch(deal, large(mark)).status for mark in "abc"] == [200] * 3


def test_the_screenshots_of_an_expired_search_do_not_block_the_next_one(site, deal, pass_time):
    deal.reach("RUNNING")
    for mark in "abc":
        deal.on_execution("evidence", large(mark))
    pass_time(DAY)

    assert deal.claim().status == 201
    assert deal.on_execution("evidence", large("d")).status == 200


def test_a_disk_smaller_than_the_quota_keeps_room_for_the_database(site, deal, monkeypatch):
    def small_disk(path):
        assert os.path.isdir(path)
        free_kib = (3 - len(stored_files(site))) * 1024
        return os.statvfs_result((1024, 1024, 3072, free_kib, free_kib, 0, 0, 0, 0, 255))

    monkeypatch.setattr(os, "statvfs", small_disk)
    deal.reach("RUNNING")
    later = Deal(deal.admin, site.robot("tablet"))
    assert [deal.on_execution("evidence", large(mark)).status for mark in "ab"] == [200, 200]

    assert site.refusal(lambda: deal.on_execution("evidence", large("c"))) == (507, "evidence_full")
    assert (evidence.lacks_room(site.store), later.robot.post("/claims").status) == (True, 204)

    deal.on_execution("finish", {"outcome": "FAILED"})
    assert later.reach("RUNNING").on_execution("evidence", large("c")).status == 200
    assert stored_files(site) == {sha256(large(mark)) for mark in "bc"}


def test_while_their_disk_is_away_none_is_kept_or_dropped(box, site, deal, monkeypatch):
    deal.reach("RUNNING").on_execution("evidence", large("a"))
    deal.on_execution("finish", {"outcome": "FAILED"})
    later = Deal(deal.admin, deal.robot).reach("RUNNING")
    deal.admin.file()
    disk, table = box.root / "usb", box.root / "fstab"
    monkeypatch.setattr(mounts, "_FSTAB", str(table))
    table.write_text(f"/dev/sda1 {disk} ext4 nofail\n")
    disk.rename(box.root / "unplugged")
    disk.mkdir()

    with monkeypatch.context() as flash:
        assert site.refusal(lambda: later.on_execution("evidence", PNG)) == (507, "evidence_full")
        flash.setattr(files, "free_bytes", lambda path: MIB)
        assert site.refusal(lambda: later.on_execution("evidence", large("b"))) == (507, "evidence_full")
    assert site.robot("tablet").post("/claims").status == 204
    [concern] = map(concerns.view, concerns.current(site.store))
    assert concern.remedy.startswith(f"Their disk is away: nothing is mounted on {disk}.")
    with pytest.raises(Unavailable, match="is away"):
        restore.check_folder(site.store.folder, replace=True)
    assert not list(disk.iterdir())

    table.unlink()
    (box.root / "unplugged").replace(disk)
    assert later.on_execution("evidence", PNG).status == 200
    assert fetch(deal, large("a")).status == 200 and not concerns.current(site.store)


def test_one_execution_cannot_pile_up_tiny_images(site, deal, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_PER_EXECUTION", 2)
    deal.reach("RUNNING")
    assert [deal.on_execution("evidence", PNG + bytes([n])).status for n in range(3)] == [200, 200, 507]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(PNG + b"other")])
def test_a_lost_or_altered_file_is_a_clear_404_and_a_repeated_upload_heals_it(site, deal, spoil):
    deal.reach("RUNNING").on_execution("evidence", PNG)
    spoil(Path(site.store.folder.evidence, f"{sha256(PNG)}.png"))

    assert fetch(deal, PNG).refusal == (404, "not_found")
    assert "missing" in fetch(deal, PNG)["message"]
    deal.on_execution("evidence", PNG)
    assert fetch(deal, PNG).content == PNG


def test_the_file_is_on_disk_before_its_record_is_committed(site, deal, monkeypatch):
    deal.reach("RUNNING")
    steps, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (steps.append(os.readlink(f"/proc/self/fd/{fd}")), fsync(fd)))
    site.store.after_commit = lambda: steps.append("commit")

    deal.on_execution("evidence", PNG)

    folder = site.store.folder.evidence
    assert steps[-3:] == [f"{folder}/.{sha256(PNG)}.png.new", folder, "commit"]


def test_a_full_disk_is_a_507_that_leaves_nothing(site, deal, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    deal.reach("RUNNING")
    monkeypatch.setattr(os, "replace", no_space)

    assert site.refusal(lambda: deal.on_execution("evidence", PNG)) == (507, "evidence_full")
    assert os.listdir(site.store.folder.evidence) == []


def test_leftovers_of_a_power_cut_are_removed_and_other_files_are_not(site, deal):
    folder = Path(site.store.folder.evidence)
    folder.mkdir(parents=True)
    for name in (f"{'a' * 64}.png", f".{'b' * 64}.jpg.new", "holiday.png", f"{'c' * 64}.txt"):
        (folder / name).touch()

    deal.reach("RUNNING").on_execution("evidence", PNG)

    assert set(os.listdir(folder)) == {f"{sha256(PNG)}.png", "holiday.png", f"{'c' * 64}.txt"}

import os
import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from edgeconsole.cron import zones
from edgeconsole.cron.zones import canonical_zone, load_zone, local_zone_name


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("utc", "UTC"),
        ("Local", "local"),
        ("europe/BERLIN", "Europe/Berlin"),
        ("America/New York", "America/New_York"),
        ("CST-8", "CST-8"),
        ("GMT0", "GMT0"),
    ],
)
def test_a_zone_is_stored_under_one_spelling(given, stored):
    assert canonical_zone(given) == stored


@pytest.mark.parametrize(
    "name",
    [
        "",
        "Mars/Olympus",
        "Europe",
        "../../etc/passwd",
        "/etc/localtime",
        "zone.tab",
        "a\0b",
        "CET-1CEST",
        "UTC+8",
        "CST-99",
        "CET-1CEST,M13.5.0,M10.5.0",
    ],
)
def test_an_unusable_zone_is_refused_with_examples(name):
    with pytest.raises(ValueError, match="CST-8"):
        canonical_zone(name)


@pytest.mark.parametrize(
    ("rule", "january", "july"),
    [("<+0330>-3:30", 3.5, 3.5), ("HST10", -10, -10), ("AEST-10AEDT,M10.1.0,M4.1.0/3", 11, 10)],
)
def test_a_posix_string_counts_westwards(rule, january, july):
    offsets = [datetime(2027, month, 15, tzinfo=load_zone(rule)).utcoffset() for month in (1, 7)]
    assert offsets == [timedelta(hours=january), timedelta(hours=july)]


def test_local_follows_the_system_as_it_changes(tmp_path, monkeypatch):
    tz_file, localtime = tmp_path / "TZ", tmp_path / "localtime"
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr(zones, "TZ_FILE", str(tz_file))
    monkeypatch.setattr(zones, "LOCALTIME_FILE", str(localtime))
    assert local_zone_name() == "UTC"

    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", localtime)
    assert local_zone_name() == "JST-9"

    localtime.unlink()
    localtime.symlink_to("/usr/share/zoneinfo/Europe/Berlin")
    assert local_zone_name() == "Europe/Berlin"

    tz_file.write_text("CST-8\n")
    assert load_zone("local").utcoffset(None) == timedelta(hours=8)

    monkeypatch.setenv("TZ", ":America/Lima")
    assert local_zone_name() == "America/Lima"

    monkeypatch.setenv("TZ", "nonsense")
    assert local_zone_name() == "UTC"


def test_fixed_offsets_work_without_zone_files_and_without_importing_zoneinfo():
    script = """
import sys
from edgeconsole.tasks.schedule import next_due
print(next_due("0 7 * * *", "CST-8", 0) / 3600_000, next_due("0 7 * * *", "UTC", 0) / 3600_000)
print("zoneinfo" in sys.modules)
print(next_due("0 7 * * *", "CET-1CEST,M3.5.0,M10.5.0/3", 0) / 3600_000)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONTZPATH": ""})
    assert output.split() == [b"23.0", b"7.0", b"False", b"6.0"]

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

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
        "AAA-23BBB,M1.1.0,M12.5.0",
        "AAA0BBB,J0,J100",
        "AAA0BBB,10,366",
        "AAA0BBB,M3.1.0/168,M10.1.0",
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


def test_posix_strings_work_without_zone_files_and_without_importing_zoneinfo():
    script = """
import sys
from edgeconsole.cron.schedule import next_due
from edgeconsole.cron.zones import available
print(next_due("0 7 * * *", "CST-8", 0) / 3600_000, next_due("0 7 * * *", "UTC", 0) / 3600_000)
print(next_due("0 7 * * *", "CET-1CEST,M3.5.0,M10.5.0/3", 0) / 3600_000)
print("zoneinfo" in sys.modules, "msgspec" in sys.modules)
print(*available())
"""
    output = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, "PYTHONTZPATH": ""})
    assert output.split() == [b"23.0", b"7.0", b"6.0", b"False", b"False", b"UTC"]


@pytest.mark.parametrize(
    ("name", "hours", "suggestion"),
    [
        ("CET+1", 1, "CET-1"),
        ("JST+9", 9, "JST-9"),
        ("jst9", 9, "jst-9"),
        ("CST+8", 8, "CST-8"),
        ("IST+5:30", 5.5, "IST-5:30"),
        ("EST-5", 5, "EST5"),
        ("UTC8", 8, "<+08>-8"),
        ("GMT-3", 3, "<-03>3"),
        ("<+08>8", 8, "<+08>-8"),
        ("ABC+2", 2, "<+02>-2"),
        ("CET+1CEST,M3.5.0,M10.5.0/3", 1, "CET-1CEST,M3.5.0,M10.5.0/3"),
    ],
)
def test_a_doubtful_sign_is_refused_with_a_spelling_for_each_side(name, hours, suggestion):
    with pytest.raises(ValueError, match="ambiguous") as refusal:
        canonical_zone(name)

    east, west = re.findall(r"'(\S+)' for UTC", str(refusal.value))
    offsets = [load_zone(canonical_zone(zone)).utcoffset(datetime(2027, 1, 15)) for zone in (east, west)]
    assert offsets == [timedelta(hours=hours), timedelta(hours=-hours)] and suggestion in (east, west)


def test_a_stored_zone_with_such_a_sign_keeps_its_meaning():
    assert load_zone("JST+9").utcoffset(None) == timedelta(hours=-9)


def real_rules():
    """The string that ends each zone file, which is also what OpenWrt's settings page writes to /etc/TZ."""
    files = (Path("/usr/share/zoneinfo", name).read_bytes() for name in zones.available())
    return sorted({data.split(b"\n")[-2].decode() for data in files})


def test_every_listed_zone_and_every_real_rule_is_accepted():
    names = [*sorted(zones.available())[::20], *real_rules(), "EST+5", "PST+8", "<-03>+3"]

    assert [canonical_zone(name) for name in names] == names and "Asia/Tokyo" in zones.available()


DAY_COUNTS = [
    "AAA-3:30BBB,J79/24,J263/24",
    "AAA0BBB,J59,J60/23",
    "AAA5BBB,59,300/-1",
    "AAA-9BBB-11,J300,100/50",
]


@pytest.mark.parametrize("rule", [*DAY_COUNTS, *(rule for rule in real_rules() if "," in rule)])
def test_summer_time_changes_when_the_c_library_changes_it(rule):
    zone, start = load_zone(rule), int(datetime(2027, 1, 1, tzinfo=UTC).timestamp())

    def local(seconds):
        return datetime.fromtimestamp(seconds, zone)

    days = range(start, start + 2 * 366 * 86_400, 86_400)
    changing = [day for day in days if local(day).utcoffset() != local(day + 86_400).utcoffset()]
    moments = [
        *days[::7],
        *(day + part - early for day in changing for part in range(0, 86_401, 900) for early in (0, 1)),
    ]
    date = ["date", "-f", "-", "+%F %T %z %Z"]
    shown = subprocess.check_output(
        date, input="\n".join(f"@{at}" for at in moments), text=True, env={"TZ": rule}
    )

    assert len(changing) == 4 and [f"{local(at):%F %T %z %Z}" for at in moments] == shown.splitlines()
    assert [local(at).timestamp() for at in moments] == moments

"""The importer beside Debian's own cron. A trial does the same at length, and with BusyBox."""

import os

import pytest

from tests.importers import comparing
from tests.importers.real_crons import Chroot

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="cron runs only as root")

# What comes before a job in a file, and a part of the warning. None is for a file that cron reads.
OPENINGS = [
    ("MAILTO=\n", "line 1 has nothing after its ="),
    ("# mail\nMAILTO = \r\n", "line 2 has nothing after its ="),
    ('MAILTO=""\r\n', None),
    ("\ufeff# jobs\n", "byte-order mark"),
    ("\ufeff\n", "byte-order mark"),
    ("\ufeffA=1\n", None),
    ("\r\n", "Windows line ending"),
    (" \t\n# café\r\n", None),
    ("A='open\n", "neither a job nor a variable"),
    ("A='x' y\n", "neither a job nor a variable"),
    ("export A=1\n", "neither a job nor a variable"),
    ("A-B=it's fine\n'C D' = 1\n", None),
    (f"A={'x' * 1200}\n", None),
    (f"A='{'x' * 1200}'\n", "neither a job nor a variable"),
    (f"0 0 31 2 * root : {'x' * 996}\n", None),
    (f"0 0 31 2 * root : {'x' * 997}\n", "over 998 bytes"),
    (f"0 0 31 2 * root : {'é' * 499}\n", "over 998 bytes"),
    ("0 5-2 * * * root :\n", None),
    ("0 24 * * * root :\n", "bad hour field"),
    ("@Daily root :\n", "unknown @name"),
    ("@daily /usr/bin/true now\n", "names no account"),
    ("@daily root\n", "neither a job nor a variable"),
    ("#\n" * 10_002, None),
    ("#\n" * 10_003, "over 10,000 lines"),
]


@pytest.fixture
def chroot(tmp_path):
    return Chroot(tmp_path)


def test_the_warning_about_an_ignored_file_is_given_exactly_when_cron_ignores_it(chroot):
    expected = {}

    def add(place, complaint, text="{job}\n", mode=0o600):
        name = str(len(expected))
        job = f"* * * * * {'' if 'spool' in place else 'root '}{chroot.mark(name)}"
        expected[name] = chroot.write(place, text.replace("{job}", job), mode), complaint
        return expected[name][0]

    for number, (opening, complaint) in enumerate(OPENINGS):
        add(f"etc/cron.d/text-{number}", complaint, opening + "{job}\n")
    add("etc/crontab", None, "{job}\n# no newline", 0o644)
    add("etc/cron.d/unfinished", "no newline", "{job}\n{job}")
    add("etc/cron.d/job.sh", "only letters")
    add("etc/cron.d/open", "only root", mode=0o664)
    os.chown(add("etc/cron.d/given", "belong to root"), 1, 1)
    os.link(add("etc/cron.d/twin", "hard link"), chroot.root / "twin")
    spool = "var/spool/cron/crontabs"
    add(f"{spool}/root", None)
    os.chown(add(f"{spool}/daemon", None), 1, 1)
    os.chown(add(f"{spool}/bin", "belong to bin"), 1, 1)
    add(f"{spool}/sys", "mode 0600", mode=0o644)
    add(f"{spool}/no-one", "an account")
    add(f"{spool}/games", "sixth time field", "0 0 4 * * * :\n{job}\n")
    for place, complaint in (("etc/cron.d/linked", None), (f"{spool}/man", "symbolic link")):
        link = add(place, complaint)
        link.symlink_to(os.path.relpath(link.rename(chroot.root / link.name), link.parent))

    (ran,) = chroot.debian_marks(comparing.moments(1))

    for name, (path, complaint) in expected.items():
        warnings = [each for each in comparing.preview_of(path).warnings if "were not running" in each]
        assert (name in ran) == (complaint is None), path.read_text()[:40]
        assert [complaint in each for each in warnings] == ([True] if complaint else []), path.name


def test_generated_schedules_are_due_when_cron_runs_them(chroot):
    assert comparing.compare_times_with_debian(chroot, 120, 6) > 80


def test_tasks_get_the_variables_folder_and_input_that_cron_gives(chroot, owner):
    cases = [
        ("", " $PATH"),
        ("A = ' x '\nB=$A # c \nLOGNAME=other", ""),
        ("A=\"'twice'\"\nB=''\nPATH=/bin:$PATH", " $PATH"),
        (f"A=a=b\n'B'\t=\t~\nHOME={chroot.shared}\nSHELL=/bin/bash", " 5\\% 'a\\\\b' # c"),
        ("", "%one%%two\\%\\n\\\\%"),
        ("", " \\\\%one%"),
    ]
    text = "".join(
        f"{variables}\n* * * * * {comparing.showing(chroot, number)}{rest}\n"
        for number, (variables, rest) in enumerate(cases)
    )
    path = chroot.write("var/spool/cron/crontabs/root", text)
    chroot.debian_marks(comparing.moments(1))
    under_cron = comparing.seen_by_jobs(chroot)

    comparing.run_as_tasks(owner, path)

    assert comparing.seen_by_jobs(chroot) == under_cron and len(under_cron) == len(cases)

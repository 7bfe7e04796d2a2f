"""The crontab importer beside the real Debian cron and BusyBox crond, on many generated lines."""

import os
import re

import pytest

from tests.importers import comparing
from tests.importers.conftest import Owner
from tests.importers.real_crons import Chroot, busybox_marks
from tests.trials.sizes import FULL

pytestmark = pytest.mark.skipif(
    not FULL or os.geteuid() != 0, reason="it needs root, and its quick form is in tests/importers"
)


def test_schedules_are_due_when_debians_cron_runs_them(tmp_path):
    starts = comparing.compare_times_with_debian(Chroot(tmp_path), 800, 40)

    print(f"{starts:,} starts agree")
    assert starts > 4000


def test_schedules_are_due_when_busybox_runs_them(tmp_path):
    # Debian's build of BusyBox crashes on any @name.
    texts = [text for text in comparing.schedules(800) if not text.startswith("@")]
    chroots = {moment: Chroot(tmp_path / str(n)) for n, moment in enumerate(comparing.moments(40))}
    for chroot in chroots.values():
        lines = [f"{text} {chroot.mark(n)}\n" for n, text in enumerate(texts, 1)]
        path = chroot.write("etc/crontabs/root", "".join(lines) + f"* * * * * {chroot.mark('sentinel')}\n")
    preview = comparing.preview_of(path)

    marks = dict(zip(chroots, busybox_marks(chroots), strict=True))

    starts = 0
    for job in preview.jobs[:-1]:
        ran = [moment for moment in marks if str(job.line) in marks[moment]]
        # Where the task differs on purpose, a note says so.
        if "no weekday 7" not in " ".join(job.notes):
            assert [moment for moment in marks if comparing.is_due(job, moment)] == ran, texts[job.line - 1]
            starts += len(ran)
    for line in preview.skipped:
        if re.search("never|not a job", line.reason):
            assert not any(str(line.line) in ran for ran in marks.values()), texts[line.line - 1]
    print(
        f"{starts:,} starts of {len(preview.jobs)} lines agree; {len(preview.skipped)} lines are left to cron"
    )
    assert starts > 4000


def test_busybox_reads_the_same_files_and_lines_and_gives_the_same_variables(tmp_path, capfd):
    chroot = Chroot(tmp_path)
    cases = [
        ("A=1\nB = 2\nHOME=/tmp", "* * * * *", ""),
        ("PATH=$PATH:/opt/bin", "* * * * *", " 5% \\% # remark"),
        ("# swallowed \\", "* * * * *", ""),
        ("", " \t*\t* * * *", " one \\\n  two#three"),
        ("SHELL=/bin/bash # mine", "* * * * *", ""),
    ]
    text = "".join(
        f"{before}\n{schedule} {comparing.showing(chroot, number)}{rest}\n"
        for number, (before, schedule, rest) in enumerate(cases)
    )
    path = chroot.write("etc/crontabs/root", f"SHELL=/bin/sh\n{text}* * * * * {chroot.mark('sentinel')}")
    others = {
        name: chroot.write(f"etc/crontabs/{name}", f"* * * * * {chroot.mark(name)}\n", 0o666)
        for name in ("daemon", "bin", "no-one", "root.bak")
    }
    os.chown(others["bin"], 2, 2)
    long = "0 0 2 2 * :\n" * 254 + "".join(f"* * * * * {chroot.mark(n)}\n" for n in (255, 256))
    capped = chroot.write("etc/crontabs/sys", long)

    (ran,) = busybox_marks({comparing.moments(1)[0]: chroot})
    under_cron = comparing.seen_by_jobs(chroot)

    read = {
        name for name, other in others.items() if not comparing.is_called_ignored(comparing.preview_of(other))
    }
    assert ran == read | {"255"} == {"daemon", "255"}
    assert "reads 255 lines" in comparing.preview_of(capped).warnings[0]
    comparing.run_as_tasks(Owner(tmp_path / "data", capfd), path)
    assert comparing.seen_by_jobs(chroot) == under_cron and len(under_cron) == len(cases) - 1

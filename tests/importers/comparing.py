"""Generated crontabs, and what the importer makes of them, for comparison with the real crons."""

import random
from datetime import UTC, datetime, timedelta

from edgeconsole.cron.schedule import next_due
from edgeconsole.importers.crontab.conversion import preview_crontab
from edgeconsole.importers.crontab.file import open_crontab

_FIELDS = (
    (0, 59, ()),
    (0, 23, ()),
    (1, 31, ()),
    (1, 12, ("jan", "Feb", "MAR", "oct", "march")),
    (0, 7, ("sun", "MON", "fri", "Sat", "monday")),
)
_NAMES = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@Daily", "@often")
_ODD_ENDINGS = ("/0", "%", "L", "#2", "-", ",", "-3", "/2/3", "?", "/x")


def moments(count):
    """Distinct and far apart. The first is the one at which every @name is due."""
    chance, new_year = random.Random(1), datetime(2034, 1, 1, tzinfo=UTC)
    days = sorted(chance.sample(range(2, 730, 2), count - 1))
    return [new_year, *(new_year + timedelta(days=day, minutes=chance.randrange(1440)) for day in days)]


def schedules(count):
    """Mostly stars, so that many are due at any moment, and the rest as people write and mistype it."""
    chance = random.Random(2)

    def term(low, high, names):
        def value():
            return chance.choice(names) if names and chance.random() < 0.3 else chance.randint(low, high + 1)

        span = chance.choice(
            ["*", f"{value()}", f"{value()}-{value()}", f"{value()}-{value()}", f"{low}-{high}"]
        )
        step = chance.choice(["", "", "", "/1", "/2", "/3", "/7"])
        return span + step + (chance.choice(_ODD_ENDINGS) if chance.random() < 0.12 else "")

    def schedule():
        written = chance.choice([[0], [1], [2], [3], [4], [2, 4], [2, 4], [2, 3, 4]])
        return " ".join(
            ",".join(term(*field) for _ in range(chance.choice([1, 1, 2]))) if place in written else "*"
            for place, field in enumerate(_FIELDS)
        )

    return [*_NAMES, *(schedule() for _ in range(count - len(_NAMES)))]


def preview_of(path):
    return preview_crontab(open_crontab(str(path), None), "UTC", [])


def is_called_ignored(preview):
    return any("ignores this whole file" in warning for warning in preview.warnings)


def is_due(job, moment):
    at_ms = int(moment.timestamp()) * 1000
    return next_due(job.schedules[0], "UTC", at_ms - 1) == at_ms


def compare_times_with_debian(chroot, schedule_count, moment_count):
    """Gives the number of starts. Each schedule has a file of its own, since one bad line spoils a file."""
    texts, when = schedules(schedule_count), moments(moment_count)
    previews = [
        preview_of(
            chroot.write(
                f"etc/cron.d/{n}", f"{text} root {chroot.mark(n)}\n@yearly root {chroot.mark(f'read-{n}')}\n"
            )
        )
        for n, text in enumerate(texts)
    ]

    marks = chroot.debian_marks(when)

    for n, (text, preview) in enumerate(zip(texts, previews, strict=True)):
        assert is_called_ignored(preview) == (f"read-{n}" not in marks[0]), text
        if not is_called_ignored(preview):
            jobs = [job for job in preview.jobs if job.line == 1]
            ours = [moment for moment in when if any(is_due(job, moment) for job in jobs)]
            assert ours == [moment for moment, ran in zip(when, marks, strict=True) if str(n) in ran], text
    return sum(name.isdigit() for ran in marks for name in ran)


def showing(chroot, name):
    """A command that writes down what it was given."""
    variables = " ".join(f'"{each}=${{{each}-unset}}"' for each in ("A", "B", "HOME", "LOGNAME", "SHELL"))
    return f"exec >{chroot.shared}/{name}.seen; echo {variables} ${{BASH:+bash}}; pwd; cat; echo"


def seen_by_jobs(chroot):
    seen = {path.stem: path.read_bytes() for path in chroot.shared.glob("*.seen")}
    for name in seen:
        (chroot.shared / f"{name}.seen").unlink()
    return seen


def run_as_tasks(owner, path):
    for task in owner.json("import", "crontab", path, "--take-over")["tasks"]:
        owner.attempt("task", "run", task["taskId"], "--wait")

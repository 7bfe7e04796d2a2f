import pytest

from edgeconsole.importers.crontab.lines import parse


def only_job(text, dialect):
    (job,), _ = parse(text, dialect)
    return job


@pytest.mark.parametrize(
    ("written", "command", "stdin"),
    [
        (r"date +\%F # today", "date +%F # today", None),
        ("mail root%Dear root,%%all is well", "mail root", "Dear root,\n\nall is well\n"),
        (r"cat%100\% \n%", "cat", "100% \\n\n"),
        (r"printf 'a\\b\n'", r"printf 'a\b\n'", None),
        ("echo done%", "echo done", None),
        ("echo \\", "echo \\", None),
    ],
)
def test_debian_cuts_a_command_at_a_bare_percent(written, command, stdin):
    job = only_job(f"* * * * * {written}\n", "debian")

    assert (job.command, job.stdin) == (command, stdin)


@pytest.mark.parametrize(
    ("written", "command", "noted"),
    [
        (r"date +%F \%", r"date +%F \%", False),
        ("update.sh # nightly", "update.sh", False),
        ("echo 'a # b'", "echo 'a", True),
        ("wget http://host/#top", "wget http://host/", True),
        ("echo one \\\n  two", "echo one   two", False),
        ("tr -d '\r' <in", "tr -d '\r' <in", False),
    ],
)
def test_busybox_cuts_a_command_at_a_hash_and_joins_lines(written, command, noted):
    job = only_job(f"* * * * * {written}\n", "busybox")

    assert (job.command, job.stdin, bool(job.notes)) == (command, None, noted)


def test_debian_variables_reach_only_later_lines_and_are_not_expanded():
    jobs, _ = parse("@daily one\nA = ' x '\nB=$A # c \n@daily two\nA=\n@daily three\n", "debian")

    assert [job.environment for job in jobs] == [{}, {"A": " x", "B": "$A # c"}, {"A": "", "B": "$A # c"}]


def test_busybox_keeps_its_three_variables_and_reports_the_others():
    (job,), skipped = parse(
        "PATH=/opt/bin # mine\nTOKEN=abc\nSHELL = /bin/zsh\n* * * * * A=1 go\n", "busybox"
    )

    assert (job.environment, job.command) == ({"PATH": "/opt/bin"}, "A=1 go")
    assert [each.line for each in skipped] == [2, 3]


def test_a_busybox_comment_that_ends_in_a_backslash_swallows_the_next_job():
    jobs, skipped = parse("# C:\\\n* * * * * never\n", "busybox")

    assert (jobs, [each.line for each in skipped]) == ([], [2])


def test_a_system_line_has_a_user_after_its_schedule_or_name():
    jobs, skipped = parse("1 2 * * *\tana  go now\n@reboot root start\n@daily root\n", "system")

    assert [(job.schedule, job.user, job.command) for job in jobs] == [
        ("1 2 * * *", "ana", "go now"),
        ("@reboot", "root", "start"),
    ]
    assert [each.line for each in skipped] == [3]


def test_a_stray_space_in_the_schedule_is_pointed_out():
    job = only_job("45 6 * * 1 - 5 /root/on.sh", "busybox")

    assert (job.schedule, job.command) == ("45 6 * * 1", "- 5 /root/on.sh")
    assert "stray space" in job.notes[0]

"""Jobs that both cron and edgeconsole would run."""

import os
from contextlib import closing

import pytest

from edgeconsole.importers.crontab import doubles

JOB = "0 4 * * * root /bin/echo same\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="cron reads only root's files in cron.d")
@pytest.mark.parametrize(
    ("name", "text", "mode", "is_double"),
    [
        ("jobs", JOB, 0o644, True),
        ("jobs.dpkg-old", JOB, 0o644, False),
        ("jobs", JOB, 0o666, False),
        ("jobs", "MAILTO=\n" + JOB, 0o644, False),
        ("jobs", JOB.rstrip(), 0o644, False),
    ],
)
def test_a_line_runs_twice_only_if_cron_reads_its_file(
    owner, tmp_path, monkeypatch, name, text, mode, is_double
):
    path = tmp_path / "etc/cron.d" / name
    path.parent.mkdir(parents=True)
    path.write_text(text)
    path.chmod(mode)
    monkeypatch.setattr(doubles, "_PLACES", (f"{path.parent}/*",))
    owner.run("task", "add", "same", "--cron", "0 4 * * *", "--", "/bin/echo", "same")

    with closing(owner.store()) as store:
        assert [double.task_id for double in doubles.find(store)] == ["same"] * is_double

"""What the Crontab tab says runs each job."""

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.importers.crontab import moves
from edgeconsole.importers.preview import ImportedJob
from edgeconsole.luci import crontab
from edgeconsole.tasks.schedules import pauses

LINE = "0 4 1 1 * echo one"
TAKEN = {"taken": True, "enabled": True}


@pytest.mark.parametrize(
    ("job", "box", "state"),
    [
        ({}, {}, "cron"),
        ({}, {"cron_runs": False}, "cron_stopped"),
        ({"enabled": True}, {}, "twice"),
        ({"enabled": True}, {"cron_runs": False}, "running"),
        ({"enabled": True}, {"paused": {"echo"}}, "cron"),
        ({"enabled": True}, {"is_served": False, "lent": [LINE]}, "lent"),
        (TAKEN, {}, "running"),
        (TAKEN, {"is_served": False}, "stopped"),
        (TAKEN, {"paused": {"echo"}}, "paused"),
        (TAKEN | {"status": "edited"}, {}, "edited"),
        ({"taken": True}, {}, "disabled"),
        ({"taken": True}, {"paused": None}, "unknown"),
    ],
)
def test_each_job_has_one_state(job, box, state):
    texts = dict.fromkeys(("key", "stem", "name", "description", "command", "task_id"), "echo")
    sound = {"is_served": True, "cron_runs": True, "lent": [], "paused": set()}

    found = crontab.state_of(
        ImportedJob(**texts, config={}, schedules=[], **job), LINE, crontab.Box(**sound | box)
    )

    assert found == state


def test_a_pause_a_removed_line_and_a_lent_one_all_show(router, store, monkeypatch):
    monkeypatch.setattr(moves, "quiet_wait", lambda *_: 0)
    router.crontab.write_text(f"{LINE}\n0 5 1 1 * logger two\n")
    path, server = str(router.crontab), router.serve()

    def look():
        return crontab.overview(store.folder, store, path)

    crontab.take_over(store, local_owner(), path, crontab.Choice(look().digest, []))
    pauses.pause(store, local_owner(), "echo", None)
    assert [job.state for job in look().jobs] == ["paused", "running"]
    pauses.pause(store, local_owner(), None, None)
    assert [job.state for job in look().jobs] == ["paused", "paused"]

    server.stop()
    router.crontab.write_text(f"{LINE}\n")
    (router.box.data / "handed-back").write_text(f"{path}\t{LINE}\n")
    shown = look()
    assert (shown.orphans, shown.jobs[0].is_ours, shown.can_hand_back) == (["logger"], True, True)
    crontab.hand_back(store, local_owner(), path)
    assert not look().can_hand_back

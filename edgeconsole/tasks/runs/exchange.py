"""What passes between the runner and the database: changes one way, and notes the other."""

from contextlib import suppress
from functools import partial

import msgspec

from edgeconsole import clock
from edgeconsole.runner import log_files
from edgeconsole.runner.claims import Claim
from edgeconsole.runner.records import Job, Run
from edgeconsole.runner.runner import Runner
from edgeconsole.store import events
from edgeconsole.store.database import Store
from edgeconsole.tasks.runs import history, noted, results
from edgeconsole.tasks.schedules import timetable


def read(store: Store, runner: Runner) -> None:
    """Tell the runner what has changed."""
    with store.read():
        runner.notes.drop_taken(noted.taken(store))
        generation, claim, concerns = store.row("SELECT plan_generation, claim, concerns FROM scheduler")
        runner.children.master_key = store.master_key
        runner.follow_plan()
        if runner.plan.generation != generation:
            # A change was cut short, or the file is lost, or this is the first start after an upgrade.
            from edgeconsole.tasks.schedules import plan_file

            runner.use_plan(plan_file.all_entries(store), generation)
            runner.queue.must_store = True
        if not runner.recovery.has_read_database:
            decode = msgspec.json.decode
            runner.recovery.resume(Claim(*decode(claim)), decode(concerns), results.all_stored(store))
            _prepare_logs(store)
        _follow_runs(store, runner)


def write(store: Store, runner: Runner) -> None:
    """Take the runner's notes in."""
    from edgeconsole.tasks.runs import intake
    from edgeconsole.tasks.schedules import pauses, plan_file, planning

    with store.write(exclusive=True):
        now_ms = clock.now_ms()
        intake.take_in(store, runner.notes.pending)
        if runner.scheduler is not None:
            times = runner.scheduler.times
            timetable.bring_up_to_date(store, times.zone, times.claim.mark_ms, now_ms)
            planning.plan_stalled(store, now_ms)
        pauses.expire(store, now_ms)
        if "plan" not in store.before_commit:
            with suppress(OSError):
                plan_file.repair(store)
    with store.read():
        runner.notes.drop_taken(noted.taken(store))
        runner.follow_plan()
        _follow_runs(store, runner)


def _follow_runs(store: Store, runner: Runner) -> None:
    now_ms = clock.now_ms()
    noted_ids = [subject for kind, subject in runner.notes.pending if kind == "run"]
    runner.follow_stored(
        history.as_stored(store, [*runner.queue.runs, *noted_ids]), partial(_job_of, store, runner)
    )
    for sequence, project, encoded in events.due(store, now_ms):
        event = msgspec.json.decode(encoded, type=events.Event)
        runner.take_event(sequence, encoded, project, (event.name, event.facts))
    pause_ends_ms = timetable.next_pause_end_ms(store, now_ms)
    runner.books.recheck_ms = min(
        filter(None, (events.next_due_ms(store, now_ms), pause_ends_ms)), default=None
    )


def _job_of(store: Store, runner: Runner, run: Run) -> Job | None:
    current = runner.plan.job(run.key)
    if current is None or current.revision == run.revision:
        return current
    from edgeconsole.tasks.schedules import jobs

    return jobs.of_revision(store, current, run.revision, run.content_digest)


def _prepare_logs(store: Store) -> None:
    """In a folder that is new, as on tmpfs after a reboot, every earlier log counts as retired."""
    with suppress(OSError):
        log_files.make_folder(store.folder.logs)
        if store.value(
            "SELECT 1 FROM runs WHERE finished_at_ms IS NOT NULL LIMIT 1"
        ) and not log_files.listing(store.folder.logs):
            log_files.mark_retired(store.folder.logs)

"""Trying a task's command at once, with nothing recorded, for `notify test`."""

import os

from edgeconsole import clock
from edgeconsole.runner import launch, steps
from edgeconsole.runner.plan import Plan
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.schedules import plan_file


def run(store: Store, project: str, task_id: str, concern_kinds: list[str]) -> tuple[bool, str]:
    """Give whether it succeeded, and its output."""
    plan = Plan(store.folder.plan)
    with store.read():
        catalog.get(store, project, task_id)
        plan.replace(plan_file.all_entries(store), b"")
    job = plan.job((project, task_id))
    assert job is not None
    unrecorded = steps.new_run(job, clock.now_ms())
    try:
        variables, _ = launch.variables_of(unrecorded, job, plan, store.master_key, ",".join(concern_kinds))
    except launch.LaunchError as error:
        return False, f"it could not start: {error}"
    with open(os.memfd_create("output"), "r+b") as output, open(os.memfd_create("report"), "r+b") as report:
        _, status = os.waitpid(launch.start(job, variables, output.fileno(), report.fileno()), 0)
        if word := os.pread(report.fileno(), 128, 0).partition(b" ")[2]:
            return False, f"it could not start: {word.decode().strip()}"
        output.seek(0)
        return status == 0, output.read().decode(errors="replace").strip()

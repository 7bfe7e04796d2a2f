"""Groups: a limit, which the owner asks for, on how many of some tasks run at once."""

from edgeconsole import validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.store.database import Store
from edgeconsole.tasks.schedules import jobs, plan_file


class Group(validation.Record):
    name: str
    tasks: list[str]
    limit: int | None = None


def set_limit(store: Store, caller: Caller, name: str, limit: int | None) -> None:
    validation.check_id("the group's name", name)
    with access.change(store, caller, "task.update", "task_definition_fence_rejected"):
        store.execute("DELETE FROM run_groups WHERE project = ? AND name = ?", caller.project, name)
        if limit is not None:
            sql = "INSERT INTO run_groups (project, name, run_limit) VALUES (?, ?, ?)"
            store.execute(sql, caller.project, name, limit)
        plan_file.touch(store, "group", caller.project, name)
        audit.record(store, caller, "group.set", name, "no limit" if limit is None else f"limit {limit}")


def limits(store: Store, project: str) -> dict[str, int]:
    return dict(store.rows("SELECT name, run_limit FROM run_groups WHERE project = ? ORDER BY name", project))


def listing(store: Store, project: str) -> list[Group]:
    with store.read():
        groups = {name: Group(name, [], limit) for name, limit in limits(store, project).items()}
        for (task_id,) in store.rows("SELECT id FROM tasks WHERE project = ? ORDER BY id", project):
            if (job := jobs.of_task(store, project, task_id)) is not None and job.group:
                groups.setdefault(job.group, Group(job.group, [])).tasks.append(task_id)
    return [groups[name] for name in sorted(groups)]

"""What ties a task to the others of its project: its trigger ids, and the tasks that it follows."""

from collections.abc import Mapping

from msgspec import Struct

from edgeconsole.errors import Conflict, Invalid
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.definitions.revisions import CONFLICT
from edgeconsole.tasks.schedules import trigger_specs, triggers
from edgeconsole.tasks.schedules.trigger_specs import TriggerEntry

_MAX_NAMED = 10


class Links(Struct, gc=False):
    trigger_ids: list[str]
    # The tasks that it follows, each with the index of the trigger that says so.
    leaders: dict[str, int]


def of(entries: list[TriggerEntry]) -> Links:
    leaders = {
        entry.spec.config["taskId"]: index
        for index, entry in enumerate(entries)
        if entry.spec.schema == trigger_specs.AFTER_SCHEMA
    }
    return Links([entry.trigger_id for entry in entries], leaders)


def check(store: Store, project: str, changes: Mapping[str, Links | None]) -> None:
    """Judge the project as it would be after all of `changes`, in which None deletes a task."""
    owners: dict[str, str] = {}
    for task_id, links in changes.items():
        if links is None:
            followers = triggers.followers_of(store, project, task_id)
            _require_no_followers(task_id, [follower for follower in followers if follower not in changes])
            continue
        for trigger_id in links.trigger_ids:
            owner = triggers.owner_of(store, project, trigger_id)
            if owner is None or owner in changes:
                owner = owners.setdefault(trigger_id, task_id)
            if owner != task_id:
                message = f"task {task_id}: trigger {trigger_id} belongs to task {owner}; use another id"
                raise Conflict(CONFLICT, message, reason="trigger_taken", triggerId=trigger_id, taskId=owner)
        for leader, index in links.leaders.items():
            if (changes[leader] if leader in changes else catalog.find(store, project, leader)) is None:
                problem = f"makes {task_id} follow {leader}, which is no task; add that first"
                raise Invalid(_field(index), problem, reason="unknown_task", taskId=leader)
    followers_changed = {task_id: links for task_id, links in changes.items() if links and links.leaders}
    if followers_changed and (circle := _find_circle(store, project, changes)):
        start = next(place for place, task_id in enumerate(circle) if task_id in followers_changed)
        circle = [*circle[start:], *circle[:start], circle[start]]
        shown = circle if len(circle) <= _MAX_NAMED else [*circle[: _MAX_NAMED - 1], "...", circle[0]]
        problem = f"would make a circle that never ends: {' after '.join(shown)}; leave one of these out"
        index = followers_changed[circle[0]].leaders[circle[1]]
        raise Invalid(_field(index), problem, reason="circle", circle=shown)


def _require_no_followers(task_id: str, followers: list[str]) -> None:
    if followers:
        named = followers[:_MAX_NAMED]
        message = (
            f"other tasks start after {task_id}: {', '.join(named)}{' and more' * (named != followers)}. "
            f"First delete them, or change them, as with `edgeconsole task edit {named[0]} --no-after`"
        )
        raise Conflict(CONFLICT, message, reason="followed", followers=named)


def _find_circle(store: Store, project: str, changes: Mapping[str, Links | None]) -> list[str]:
    """Tasks of which each follows the next, and the last the first. Empty if there are none."""
    from graphlib import CycleError, TopologicalSorter

    graph: TopologicalSorter[str] = TopologicalSorter()
    for follower, leader in triggers.chains(store, project):
        if follower not in changes:
            graph.add(follower, leader)
    for follower, links in changes.items():
        for leader in links.leaders if links else ():
            graph.add(follower, leader)
    try:
        graph.prepare()
    except CycleError as error:
        # It lists leaders first, and one task at both ends.
        return list(reversed(error.args[1][1:]))
    return []


def _field(index: int) -> str:
    return f"triggers[{index}].spec.config.taskId"

"""Scripts that a subscription brought and then left in place, such as a dropped one whose task stays.

If such a script comes back, the file is not the owner's, and an update may replace it.
"""

from msgspec.structs import replace

from edgeconsole.scripts import fetching, library, plans
from edgeconsole.scripts.records import Subscription
from edgeconsole.scripts.shelf import File, Version
from edgeconsole.store.database import Store


def of_project(store: Store, project: str) -> dict[str, str]:
    """Each one's digest."""
    return dict(store.rows("SELECT script, digest FROM leftover_scripts WHERE project = ?", project))


def taken_into(store: Store, subscription: Subscription, base: Version, target: Version) -> Version:
    """`base`, with the unchanged leftovers that `target` has."""
    project, whole = subscription.project, replace(base, files=dict(base.files), tasks=dict(base.tasks))
    for script, digest in of_project(store, project).items():
        is_back = script in target.files and script not in base.files
        if is_back and plans.digest_on_disk(store, project, script) == digest:
            whole.files[script] = File(digest, target.files[script].is_executable)
            if script in target.tasks:
                whole.tasks[script] = fetching.wish_of(
                    subscription.source, script, library.get(store, project, script)
                )
    return whole


def note(store: Store, project: str, left: dict[str, File], back: Version) -> None:
    """Remember those that are `left`, and forget those that are `back` or have been changed or removed."""
    for script, digest in of_project(store, project).items():
        if script in back.files or plans.digest_on_disk(store, project, script) != digest:
            store.execute("DELETE FROM leftover_scripts WHERE project = ? AND script = ?", project, script)
    for script, file in left.items():
        sql = "INSERT OR REPLACE INTO leftover_scripts (project, script, digest) VALUES (?, ?, ?)"
        store.execute(sql, project, script, file.digest)

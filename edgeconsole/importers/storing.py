"""Comparing a preview with the stored tasks, and storing what is new.

Three labels tie a task to its origin: the source, the job's key in it, and a digest of the task as it was
imported, which shows whether the owner or the source has changed it since.
"""

from collections import Counter
from collections.abc import Callable

from blake3 import blake3
from msgspec import Struct
from msgspec.structs import replace

from edgeconsole import validation
from edgeconsole.authority import audit_search
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.importers.preview import BOOT, ImportedJob, Preview
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog, commands, editing, revisions
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.schedules import trigger_specs, triggers

SOURCE, KEY, DIGEST = "import/source", "import/key", "import/digest"


class ImportedTask(Struct):
    """A task that an earlier import made. `enabled` is None once it has been deleted."""

    project: str
    task_id: str
    key: str
    enabled: bool | None


def imported_from(store: Store, source: str) -> list[ImportedTask]:
    return [ImportedTask(*task) for task in revisions.labelled(store, SOURCE, _source_label(source), KEY)]


def compare(preview: Preview, store: Store | None, project: str, progress: Callable[[str], None]) -> None:
    """Gives each job its id and status, and moves those that cannot be stored to `preview.skipped`."""
    earlier = imported_from(store, preview.source) if store else []
    live = [each for each in earlier if each.enabled is not None]
    known = {each.key: each.task_id for each in live if each.project == project}
    anywhere = {each.key: each for each in earlier + live}
    used = {item.task_id for item in catalog.page(store, project)} if store else set()
    repeats: Counter[str] = Counter()

    jobs, preview.jobs = preview.jobs, []
    for count, job in enumerate(jobs, 1):
        progress(f"checked {count:,} of {len(jobs):,} jobs")
        job.task_id = known.get(job.key, "")
        if job.taken and not job.task_id and (other := anywhere.get(job.key)):
            fate = "was deleted" if other.enabled is None else f"is in project {other.project}"
            preview.leave_out(job, f"already taken over, and its task {other.task_id} {fate}")
            continue
        if preview.home and not job.task_id and (other := anywhere.get(job.key)) and other.project == project:
            job.notes.append("its task was deleted here, and comes back disabled")
        while not job.task_id:
            repeats[job.stem] += 1
            candidate = job.stem if repeats[job.stem] == 1 else f"{job.stem}-{repeats[job.stem]}"
            if candidate not in used and not (store and _is_trigger_taken(store, project, candidate, job)):
                job.task_id = candidate
                used.add(candidate)
        try:
            wanted = _as_task(job, preview)
        except Invalid as invalid:
            preview.leave_out(job, f"it does not fit in a task: {invalid}")
            continue
        if store and job.key in known:
            _compare_one(job, wanted, store, project, preview.home)
        preview.jobs.append(job)

    present = preview.passed_over | {job.key for job in preview.jobs}
    if stale := sorted(task_id for key, task_id in known.items() if key not in present):
        names = ", ".join(stale)
        preview.warnings.append(
            f"these tasks stay, though the source has dropped or changed their jobs: {names}"
        )
    preview.skipped.sort(key=lambda skipped: skipped.line or 0)


def store_jobs(preview: Preview, store: Store, caller: Caller, progress: Callable[[str], None]) -> None:
    """Compares, then stores new tasks disabled and brings unedited ones up to date, in one transaction."""
    with store.write():
        compare(preview, store, caller.project, progress)
        for count, job in enumerate(preview.jobs, 1):
            progress(f"stored {count:,} of {len(preview.jobs):,} tasks")
            if job.status in ("new", "updated"):
                task, stored = _as_task(job, preview), catalog.find(store, caller.project, job.task_id)
                task = editing.switched_on(task) if job.resumed else task
                task.definition.enabled = job.enabled
                editing.save(store, caller, job.task_id, task, stored.revision if stored else None)


def audited(store: Store, project: str, action: str) -> set[str]:
    """What it was done to, as far back as the audit log goes."""
    found = audit_search.entries(store, audit_search.Filters(project=project, action=action), -1)
    return {entry.subject for entry in found}


def was_ever_enabled(store: Store, project: str, task_id: str) -> bool:
    return any(revision.definition.enabled for revision in revisions.of_task(store, project, task_id))


def is_edited(task: editing.Task) -> bool:
    return _digest(task.definition, task.triggers) != task.definition.labels.get(DIGEST)


def _compare_one(job: ImportedJob, wanted: editing.Document, store: Store, project: str, home: str) -> None:
    stored = editing.get(store, project, job.task_id)
    job.status, job.enabled = "unchanged", stored.summary.enabled
    entries = _triggers_as_imported(stored, store, project, home)
    if entries is None:
        job.status = "edited"
        job.notes.append("the task was edited here, and stays as it is now")
        return
    job.resumed = entries != stored.triggers
    # Release 0.1.0 worded descriptions differently, which alone is no reason to rewrite a task.
    wanted.definition.description = stored.definition.description
    if _digest(wanted.definition, wanted.triggers or []) != _digest(stored.definition, entries):
        job.status = "updated"


def _triggers_as_imported(
    task: editing.Task, store: Store, project: str, home: str
) -> list[trigger_specs.TriggerEntry] | None:
    """None if the task was edited. Resuming it is no edit, and nor is a restore into another data folder."""
    choices = [task.triggers]
    if all(entry.enabled for entry in task.triggers):
        choices.append([replace(entry, enabled=False) for entry in task.triggers])
    digest = task.definition.labels.get(DIGEST)
    for entries in choices:
        if _digest(task.definition, entries) == digest:
            return entries
    # A move rewrites the folder in every revision, so the digest fits none, but they still match each other.
    if home and (imported := _imported_revision(task, store, project)):
        definition = imported.definition
        # Moving a task of release 0.1.0 also took its old command out of its description.
        if (definition.description or "").startswith(f"{task.definition.description}: "):
            definition = replace(definition, description=task.definition.description)
        for entries in choices:
            if _digest(task.definition, entries) == _digest(definition, imported.triggers):
                return entries
    return None


def _imported_revision(task: editing.Task, store: Store, project: str) -> revisions.Revision | None:
    """The one that the last import saved. None if it may have been pruned."""
    before = None
    for each in revisions.of_task(store, project, task.summary.task_id):
        if each.definition.labels.get(DIGEST) == task.definition.labels.get(DIGEST):
            follows_directly = each.revision == (before.revision if before else 0) + 1
            return each if follows_directly and not each.amendment else None
        before = each
    return None


def _as_task(job: ImportedJob, preview: Preview) -> editing.Document:
    """The task exactly as it would be stored. Raises Invalid."""
    entries = triggers.normalize_all(
        [
            trigger_specs.TriggerEntry(
                trigger_id,
                trigger_specs.on_event("boot")
                if schedule == BOOT
                else trigger_specs.cron(schedule, preview.zone),
                not job.paused,
            )
            for trigger_id, schedule in zip(_trigger_ids(job.task_id, job), job.schedules, strict=True)
        ]
    )
    definition = Definition(
        name=job.name or job.task_id,
        description=job.description,
        kind="command",
        spec=Spec(commands.SCHEMA, commands.normalize(job.config, None)),
        labels=job.labels | {SOURCE: _source_label(preview.source), KEY: job.key},
        enabled=False,
    )
    definition.labels[DIGEST] = _digest(definition, entries)
    editing.check_shape(definition)
    return editing.Document(definition, entries)


def _trigger_ids(task_id: str, job: ImportedJob) -> list[str]:
    return [f"{task_id}:{number}" for number in range(1, len(job.schedules) + 1)]


def _is_trigger_taken(store: Store, project: str, task_id: str, job: ImportedJob) -> bool:
    return any(triggers.owner_of(store, project, trigger_id) for trigger_id in _trigger_ids(task_id, job))


def _digest(definition: Definition, entries: list[trigger_specs.TriggerEntry]) -> str:
    labels = {key: value for key, value in definition.labels.items() if key != DIGEST}
    content = (definition.name, definition.description, definition.spec, labels, entries)
    return blake3(validation.canonical_json(content)).hexdigest(8)


def _source_label(source: str) -> str:
    """A hash, since a path may be too long for a label, or not be UTF-8."""
    return blake3(source.encode(errors="surrogateescape")).hexdigest(8)

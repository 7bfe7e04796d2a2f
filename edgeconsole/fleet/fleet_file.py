"""The file that `export` writes and `apply` reads. It names no box, project, revision or time."""

from collections.abc import Iterator
from typing import Any, Literal

from edgeconsole import validation
from edgeconsole.errors import Invalid
from edgeconsole.tasks.definitions import documents
from edgeconsole.tasks.definitions.editing import Document

SCHEMA = "edgeconsole/fleet@v1"
MAX_BYTES = 16 << 20


class _File(validation.Request):
    schema: Literal["edgeconsole/fleet@v1"]
    tasks: list[Any]


def read(content: bytes, project: str) -> Iterator[tuple[str, Document]]:
    """Each task's id and document, with only its shape checked. A bad task is refused when its turn comes."""
    if len(content) > MAX_BYTES:
        raise Invalid("", f"it is larger than {MAX_BYTES >> 20} MiB; split it, or use more projects")
    return _documents(validation.convert(documents.unpacked(documents.parse(content)), _File).tasks, project)


def _documents(tasks: list[Any], project: str) -> Iterator[tuple[str, Document]]:
    seen = set()
    for index in range(len(tasks)):
        found = documents.unpacked(tasks[index])
        # Its memory is needed for the plan.
        tasks[index] = None
        try:
            parsed = documents.from_json(found, project)
            if parsed.task_id in seen:
                raise Invalid("taskId", "is repeated; give each task once")
        except Invalid as invalid:
            task_id = found.get("taskId") if isinstance(found, dict) else None
            subject = f"task {task_id}" if validation.is_id(str(task_id or "")) else f"tasks[{index}]"
            raise Invalid("", f"{subject}: {invalid}") from None
        seen.add(parsed.task_id)
        yield parsed.task_id, parsed.document

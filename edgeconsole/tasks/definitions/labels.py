"""Choosing tasks by label. Labels are part of a definition, so a token needs an approval to learn them."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, count

from edgeconsole import validation
from edgeconsole.authority.access import Caller
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import editing, revisions

_KEY_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789._-"
_STEP = 256


class Label(validation.Record):
    text: str
    tasks: int
    # Stands for the label in a query. It is keyed, so a token alone cannot make one to test a guess.
    handle: str


def is_key(text: str) -> bool:
    return text.count("/") <= 1 and all(
        0 < len(part) <= 63 and not part.strip(_KEY_CHARACTERS) and part.strip("._-") == part
        for part in text.split("/")
    )


def is_free_text(key: str) -> bool:
    """QingLong's labels are free text, which a key cannot be. They are the values of label-1, label-2..."""
    return key.startswith("label-") and key.removeprefix("label-").isdecimal()


def as_shown(labels: dict[str, str]) -> list[str]:
    """Without those by which an import knows its own tasks."""
    texts = (
        value if is_free_text(key) else key if value == "true" else f"{key}={value}"
        for key, value in labels.items()
        if not key.startswith("import/")
    )
    return list(dict.fromkeys(texts))


def has(labels: dict[str, str], wanted: str) -> bool:
    """`wanted` is KEY=VALUE, a KEY with any value, or a label of free text."""
    key, equals, value = wanted.partition("=")
    return bool(keys_named(labels, wanted) or (equals and labels.get(key) == value))


def add(labels: dict[str, str], given: str) -> None:
    """KEY=VALUE, or KEY for KEY=true. What cannot be a key, such as JD or 每日, becomes free text."""
    key, equals, value = given.partition("=")
    if equals or is_key(key):
        labels[key] = value if equals else "true"
    elif not has(labels, given):
        free_number = next(number for number in count(1) if f"label-{number}" not in labels)
        labels[f"label-{free_number}"] = given


def names(labels: dict[str, str]) -> list[str]:
    """What `keys_named` takes."""
    return [
        text if is_free_text(key) else key for key, text in labels.items() if not key.startswith("import/")
    ]


def keys_named(labels: dict[str, str], given: str) -> list[str]:
    """`given` is a KEY, or a label of free text."""
    return [key for key, text in labels.items() if key == given or (text == given and is_free_text(key))]


def in_steps(store: Store, project: str) -> Iterator[list[tuple[str, dict[str, str]]]]:
    """Every task's labels, in order of id and a few at a time, so that a server can work in between."""
    after = ""
    while task_ids := editing.task_ids(store, project, after, _STEP):
        yield revisions.labels_by_task(store, project, task_ids)
        after = task_ids[-1]


def of_all(store: Store, project: str) -> dict[str, dict[str, str]]:
    with store.read():
        return dict(chain.from_iterable(in_steps(store, project)))


def counted(store: Store, caller: Caller) -> Iterator[list[Label]]:
    """Nothing for each step of the counting, and then all."""
    counts: Counter[str] = Counter()
    for step in in_steps(store, caller.project):
        counts.update(text for _, labels in step for text in as_shown(labels))
        yield []
    yield [Label(text, tasks, _handle(store, caller, text)) for text, tasks in sorted(counts.items())]


def task_ids(store: Store, caller: Caller, handle: str) -> Iterator[list[str]]:
    """Those that have the label of this handle, in steps."""
    is_wanted = cache(lambda text: _handle(store, caller, text) == handle)
    for step in in_steps(store, caller.project):
        yield [task_id for task_id, labels in step if any(map(is_wanted, as_shown(labels)))]


def _handle(store: Store, caller: Caller, text: str) -> str:
    return store.digest("label", validation.canonical_json((caller.project, caller.user, text)))[:24]

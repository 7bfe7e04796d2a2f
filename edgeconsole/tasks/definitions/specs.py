"""The envelope that task and trigger specs share, and the limits on what it may hold."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Struct

from edgeconsole import validation
from edgeconsole.errors import Invalid

SchemaName = Annotated[
    str,
    validation.matching(
        "[a-z][a-z0-9.-]{0,63}/[a-z][a-z0-9.-]{0,63}@v[1-9][0-9]{0,5}", "a name such as qinglong/command@v1"
    ),
]


class Spec(validation.Request):
    schema: SchemaName
    config: dict[str, Any]


class Bounds(Struct, frozen=True, kw_only=True):
    values: int
    depth: int
    members: int
    string_bytes: int
    total_bytes: int


def check_bounds(spec: Spec, bounds: Bounds) -> None:
    waiting: list[tuple[str, Any, int]] = [("spec.config", spec.config, 1)]
    for count, (field, value, depth) in enumerate(waiting, 1):
        if count > bounds.values:
            raise Invalid("spec.config", f"must hold at most {bounds.values} values")
        if isinstance(value, str):
            if len(value.encode()) > bounds.string_bytes or "\0" in value:
                problem = f"must be at most {bounds.string_bytes} bytes, without NUL"
                raise Invalid(field, problem, reason="length", max=bounds.string_bytes)
        elif isinstance(value, dict | list):
            if depth > bounds.depth:
                raise Invalid("spec.config", f"must be nested at most {bounds.depth} deep")
            if len(value) > bounds.members:
                problem = f"must have at most {bounds.members} members"
                raise Invalid(field, problem, reason="too_many", max=bounds.members)
            if isinstance(value, list):
                waiting += [(f"{field}[{index}]", item, depth + 1) for index, item in enumerate(value)]
            elif any(len(key.encode()) > 128 or "\0" in key for key in value):
                raise Invalid(field, "must have keys of at most 128 bytes, without NUL")
            else:
                waiting += [(f"{field}.{key}", item, depth + 1) for key, item in value.items()]
    if len(validation.canonical_json(spec)) > bounds.total_bytes:
        problem = f"must be at most {bounds.total_bytes // 1024} KiB"
        raise Invalid("spec", problem, reason="length", max=bounds.total_bytes)


def foreign_keys(at: str, found: Iterable[str], shape: type[Struct]) -> list[str]:
    """The paths of the keys that `shape` does not know. Those that start with x- are anyone's to use."""
    known = (*shape.__struct_encode_fields__, shape.__struct_config__.tag_field)
    return [f"{at}.{key}" for key in found if key not in known and not key.startswith("x-")]


def unknown_key(path: str) -> Invalid:
    problem = "is not a known key; check its spelling, or start it with x- to keep your own data"
    return Invalid(path, problem, reason="unknown_key")

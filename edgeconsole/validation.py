"""Typed records, and turning untrusted data into them with errors that name the field."""

from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from edgeconsole.errors import Invalid

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

_PATTERN_HINTS: dict[str, str] = {}
_ID_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"
_ID_HINT = "1 to 128 letters, digits, '.', '_', ':' or '-', starting with a letter or digit"


class Request(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """Input on /api/v3: camelCase keys, and no others."""


class Record(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Output on /api/v3: camelCase keys, with unset ones left out."""


def matching(pattern: str, hint: str) -> msgspec.Meta:
    """A constraint on a whole string. A mismatch is reported as "must be `hint`"."""
    # Python's $ also matches before a last newline, and JSON Schema has no \Z.
    anchored = f"^(?:{pattern})$(?!\\n)"
    _PATTERN_HINTS[f"Expected `str` matching regex {anchored!r}"] = f"must be {hint}"
    return msgspec.Meta(pattern=anchored, description=hint)


Id = Annotated[str, matching("[A-Za-z0-9][A-Za-z0-9._:-]{0,127}", _ID_HINT)]
Version = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53 - 1)]
Digest = Annotated[str, matching("[0-9a-f]{64}", "64 lower-case hex digits")]
Uuid = Annotated[str, matching("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "a lower-case UUID")]
Uuid4 = Annotated[
    str,
    matching(
        "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", "a lower-case version 4 UUID"
    ),
]


def is_id(text: str) -> bool:
    return 0 < len(text) <= 128 and text[0].isalnum() and not text.strip(_ID_CHARACTERS)


def check_id(field: str, text: str) -> str:
    if not is_id(text):
        raise Invalid(field, f"must be {_ID_HINT}", reason="bad_id")
    return text


def check_text(field: str, text: str, most_bytes: int, *, allowed_controls: str = "\t\n\r") -> None:
    if not 1 <= len(text.encode()) <= most_bytes:
        raise Invalid(field, f"must be 1 to {most_bytes} bytes long", reason="length", min=1, max=most_bytes)
    if not text.isprintable() and any(
        (c < " " or "\x7f" <= c <= "\x9f") and c not in allowed_controls for c in text
    ):
        raise Invalid(field, "must not hold control characters", reason="control_characters")


def parse_json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid("", f"not valid UTF-8 JSON ({error})") from None
    except RecursionError:
        raise Invalid("", "the JSON is nested too deeply") from None


def canonical_json(value: object) -> bytes:
    """The same bytes for the same data, whatever its key order or spacing was."""
    return msgspec.json.encode(value, order="sorted")


def convert(value: object, shape: type[T], *, at: str = "", strict: bool = True) -> T:
    """Check parsed JSON against `shape`. `at` is the path of `value` within its document."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        invalid = _explain(str(error), shape)
        raise (invalid.within(at) if at else invalid) from None


def _explain(message: str, shape: object) -> Invalid:
    problem, _, path = message.partition(" - at `")
    field = path.rpartition("$")[2].strip(".`")
    for opening, advice, reason in (
        ("Object missing required field `", "is missing; add it", "missing"),
        (
            "Object contains unknown field `",
            "is not a known key; remove it or check its spelling",
            "unknown_key",
        ),
    ):
        if problem.startswith(opening):
            key = problem.removeprefix(opening).removesuffix("`")[:128]
            return Invalid(f"{field}.{key}" if field else key, advice, reason=reason)
    if hint := _PATTERN_HINTS.get(problem):
        return Invalid(field, hint, reason="bad_id" if hint.endswith(_ID_HINT) else "pattern")
    problem = problem[:200].replace("`", "")
    if problem.startswith("Expected "):
        expected = problem.removeprefix("Expected ")
        return Invalid(field, f"{'must be' if field else 'expected'} {expected}", **_expectation(expected))
    keys = [key.partition("[")[0] for key in field.split(".")]
    if problem.startswith(("Invalid enum value", "Invalid value")) and (choices := _choices(shape, keys)):
        return Invalid(
            field, f"must be {'one of ' * (len(choices) > 1)}{', '.join(choices)}", reason="choice"
        )
    return Invalid(field, f"is not accepted: {problem}", reason="not_accepted")


def _choices(shape: object, keys: list[str]) -> list[str]:
    """The values that the field at this path takes. msgspec's message leaves them out."""
    if get_origin(shape) is Literal:
        return [str(choice) for choice in get_args(shape)]
    parts = get_args(shape)
    if isinstance(shape, type) and issubclass(shape, msgspec.Struct):
        if keys == [shape.__struct_config__.tag_field]:
            return [str(shape.__struct_config__.tag)]
        parts = tuple(
            field.type for field in msgspec.structs.fields(shape) if [field.encode_name] == keys[:1]
        )
        keys = keys[1:]
    return [choice for part in parts for choice in _choices(part, keys)]


def _expectation(expected: str) -> dict[str, object]:
    """The reason and values in msgspec's "int >= 1", "str of length <= 255" or "int, got str"."""
    *_, comparison, bound = ["", *expected.split()]
    if comparison in (">=", "<=") and bound.lstrip("-").isdecimal():
        limit = "min" if comparison == ">=" else "max"
        return {"reason": "length" if " of length " in expected else "range", limit: int(bound)}
    return {"reason": "wrong_type", "expected": expected.partition(",")[0]}


def extend(record: msgspec.Struct, shape: type[S], **more: object) -> S:
    """A `shape` with the fields of `record` that it has too, and `more`."""
    shared = {
        name: getattr(record, name) for name in record.__struct_fields__ if name in shape.__struct_fields__
    }
    return shape(**shared | more)

"""References to secrets, as task definitions spell them."""

import msgspec

from edgeconsole import ids, validation
from edgeconsole.errors import Invalid

_PREFIX = "qlsecret:v1:"


class Ref(validation.Request):
    project_id: str
    name: str
    # 0 follows rotation.
    version: validation.Version = 0


def check_name(field: str, name: str) -> None:
    validation.check_text(field, name, 128, allowed_controls="")


def variable_of(bundle: str, name: str) -> str:
    return name.removeprefix(bundle).partition("/")[0]


def spell(project: str, name: str, version: int = 0) -> str:
    return _PREFIX + ids.to_base64url(msgspec.json.encode(Ref(project, name, version)))


def is_spelled(text: str) -> bool:
    return text.startswith(_PREFIX)


def parse(field: str, text: str) -> Ref:
    try:
        ref = msgspec.json.decode(ids.from_base64url(text.removeprefix(_PREFIX)[:512]), type=Ref)
    except (ValueError, msgspec.DecodeError):
        ref = None
    if ref is None or len(text) > 512 or spell(ref.project_id, ref.name, ref.version) != text:
        raise Invalid(field, "must be a secretRef or latestRef, exactly as the list of secrets gives it")
    return ref

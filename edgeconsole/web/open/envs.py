"""/open/envs: the accounts of the variables that an application was granted."""

import time
from typing import Annotated
from urllib.parse import quote

from msgspec import UNSET, Meta, Struct, UnsetType

from edgeconsole.errors import BadInput, Conflict, NotFound
from edgeconsole.tasks.secrets import accounts, details, vault
from edgeconsole.tasks.secrets.details import QINGLONG_BUNDLE, Details
from edgeconsole.web.open import calls
from edgeconsole.web.open.calls import Call

# With those that are off, which count for nothing in the 128 KiB that a program can be given.
MAX_STORED_BYTES = 512 * 1024
# QingLong counts positions down from this, in such steps.
_FIRST_POSITION, _POSITION_STEP = 4_500_000_000_000_000, 10_000_000_000

_Id = Annotated[int, Meta(ge=0, le=2**53)]
_Text = Annotated[str, Meta(min_length=1)]


class _New(Struct, forbid_unknown_fields=True, kw_only=True):
    name: _Text
    value: _Text
    remarks: str | UnsetType | None = UNSET
    labels: list[str] | None = None


class _Update(_New, kw_only=True):
    id: _Id


class _Rename(Struct, forbid_unknown_fields=True):
    ids: list[_Id]
    name: _Text


class _Labels(Struct, forbid_unknown_fields=True):
    ids: list[_Id]
    labels: list[str]


class _Move(Struct, forbid_unknown_fields=True, rename="camel"):
    from_index: int
    to_index: int


class _Search(Struct, rename="camel"):
    search_value: str = ""


def handle(call: Call) -> object:
    if not call.app.variables:
        advice = "the owner can name some with `edgeconsole app grant NAME --variable COOKIE`"
        raise calls.forbidden(f"this application has no variables; {advice}")
    store, caller = call.store, call.caller
    match call.method, *call.words:
        case ("GET",):
            return _success(_search(call, calls.query(_Search).search_value))
        case ("POST",):
            return _success(_rows(call, _create(call, call.body(list[_New]))))
        case ("PUT",):
            return _success(_rows(call, [_update(call, call.body(_Update))])[0])
        case ("DELETE",):
            for part in _chosen(call, call.body(list[_Id])):
                vault.delete(store, caller, part.name)
        case "PUT", ("enable" | "disable") as verb:
            for part in _chosen(call, call.body(list[_Id])):
                accounts.switch(store, caller, part.name, verb == "enable")
        case "PUT", ("pin" | "unpin") as verb:
            for part in _chosen(call, call.body(list[_Id])):
                accounts.edit(store, caller, part.name, pinned=verb == "pin")
        case "PUT", "name":
            _rename(call, call.body(_Rename))
        case (("POST" | "DELETE"), "labels"):
            return _success(_rows(call, _label(call, call.body(_Labels))))
        case "GET", word:
            return _success(_rows(call, [_one(call, calls.number(word))])[0])
        case "PUT", word, "move":
            return _success(_rows(call, [_move(call, calls.number(word), call.body(_Move))])[0])
        case _:
            raise calls.no_route()
    return {"code": 200}


def _success(data: object) -> object:
    return {"code": 200, "data": data}


def _visible(call: Call) -> list[Details]:
    return [
        part
        for variable in call.app.variables
        for part in accounts.of_variable(call.store, call.app.project, QINGLONG_BUNDLE + variable)
    ]


def _chosen(call: Call, ids: list[int]) -> list[Details]:
    """As in QingLong, an id that no account has is passed over."""
    own = {part.id: part for part in _visible(call)}
    if foreign := details.ids_in_use(call.store, call.app.project).intersection(ids) - own.keys():
        raise calls.forbidden(f"Env {min(foreign)} belongs to another variable; {_rights(call)}")
    return [own[number] for number in dict.fromkeys(ids) if number in own]


def _one(call: Call, number: int) -> Details:
    for part in _chosen(call, [number]):
        return part
    raise NotFound("unknown_id", f'Env {{"id":{number}}} not found')


def _granted(call: Call, name: str) -> str:
    if name not in call.app.variables:
        raise calls.forbidden(f"{name[:128]!r} is refused: {_rights(call)}")
    return QINGLONG_BUNDLE + name


def _rights(call: Call) -> str:
    return f"this application may use only {', '.join(call.app.variables)}; see `edgeconsole app grant`"


def _value(call: Call, part: Details) -> str:
    return vault.reveal(call.store, call.app.project, part.name)


def _rows(call: Call, wanted: list[Details] | None = None) -> list[dict[str, object]]:
    """These accounts as they now stand, or all."""
    places = {part.id: (index, part) for index, part in enumerate(_visible(call))}
    found = places.values() if wanted is None else (places[part.id] for part in wanted)
    return [_row(call, part, index) for index, part in found]


def _row(call: Call, part: Details, index: int) -> dict[str, object]:
    set_at_ms = vault.set_at_ms(call.store, call.app.project, part.name)
    return {
        "id": part.id,
        "name": part.variable.removeprefix(QINGLONG_BUNDLE),
        "value": _value(call, part),
        "remarks": part.remark,
        "status": int(not part.enabled),
        "position": _FIRST_POSITION - (index + 1) * _POSITION_STEP,
        "isPinned": int(part.pinned),
        "labels": part.labels,
        "timestamp": time.strftime("%a %b %d %Y %H:%M:%S GMT%z (%Z)", time.localtime(set_at_ms // 1000)),
        "createdAt": calls.iso_time(part.created_at_ms),
        "updatedAt": calls.iso_time(set_at_ms),
    }


def _search(call: Call, text: str) -> list[dict[str, object]]:
    # A cookie holds a Chinese user name percent-encoded, so QingLong looks for that spelling too.
    spellings = {text.lower(), quote(text, safe=";,/?:@&=+$!*'()#").lower()}
    return [
        row
        for row in _rows(call)
        if any(each in str(row[key]).lower() for each in spellings for key in ("name", "value", "remarks"))
    ]


def _create(call: Call, wanted: list[_New]) -> list[Details]:
    if not wanted:
        raise BadInput("invalid_request", "send a list of one or more variables")
    variables = [_granted(call, new.name) for new in wanted]
    added = [
        accounts.add(
            call.store, call.caller, variable, new.value, remark=new.remarks or "", labels=new.labels or ()
        )
        for variable, new in zip(variables, wanted, strict=True)
    ]
    _check_values(call, added)
    return added


def _update(call: Call, wanted: _Update) -> Details:
    store, caller = call.store, call.caller
    part, variable = _one(call, wanted.id), _granted(call, wanted.name)
    is_moved, is_renewed = variable != part.variable, wanted.value != _value(call, part)
    if is_moved:
        part = accounts.move_to_variable(store, caller, part.name, variable)
    # Many tools send the same cookie every few minutes, which must not cost a write.
    if is_renewed:
        vault.put(store, caller, part.name, wanted.value)
    if is_moved or is_renewed:
        _check_values(call, [part])
    remark = None if wanted.remarks is UNSET else wanted.remarks or ""
    return accounts.edit(store, caller, part.name, remark=remark, labels=wanted.labels)


def _rename(call: Call, wanted: _Rename) -> None:
    variable = _granted(call, wanted.name)
    others = [part for part in _chosen(call, wanted.ids) if part.variable != variable]
    moved = [accounts.move_to_variable(call.store, call.caller, part.name, variable) for part in others]
    _check_values(call, moved)


def _label(call: Call, wanted: _Labels) -> list[Details]:
    def edited(labels: list[str]) -> list[str]:
        if call.method == "POST":
            return list(dict.fromkeys(labels + wanted.labels))
        return [label for label in labels if label not in wanted.labels]

    return [
        accounts.edit(call.store, call.caller, part.name, labels=edited(part.labels))
        for part in _chosen(call, wanted.ids)
    ]


def _move(call: Call, number: int, wanted: _Move) -> Details:
    """The index counts all that the application sees. An account moves only within its variable."""
    part = _one(call, number)
    first = [each.variable for each in _visible(call)].index(part.variable)
    accounts.move_to_place(call.store, call.caller, part.name, wanted.to_index - first)
    return part


def _check_values(call: Call, written: list[Details]) -> None:
    """After the writes, which a refusal undoes with their transaction."""
    names = {part.name for part in written}
    for variable in {part.variable for part in written}:
        parts = accounts.of_variable(call.store, call.app.project, variable)
        values = {part.name: _value(call, part) for part in parts}
        stored = list(values.values())
        if any(stored.count(values[name]) > 1 for name in names & values.keys()):
            raise Conflict("duplicate", "value must be unique: another account of this variable has it")
        if sum(len(value.encode()) for value in stored) > MAX_STORED_BYTES:
            limit = f"{MAX_STORED_BYTES // 1024} KiB"
            raise Conflict("too_large", f"a variable's accounts may hold {limit} in all; delete some first")

"""The devices that may propose and place orders, their keys, and when each was last heard from."""

import os
from contextlib import suppress

from blake3 import blake3
from msgspec import Struct

from edgeconsole import clock, ids, validation
from edgeconsole.authority import audit
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.errors import Conflict, Invalid, NotFound, Refusal, Unauthenticated
from edgeconsole.orders import executions
from edgeconsole.orders.records import timestamp
from edgeconsole.store.database import Store

_HEARD_FOLDER = "devices-heard"
_LOOK_EVERY_MS = 1000


class Device(Struct):
    device_id: str
    name: str
    created_at: str
    revoked_at: str | None
    # It may have called again for up to `last_heard_within_seconds` after this.
    last_heard_at: str | None
    last_heard_within_seconds: int


class DeviceList(Struct):
    devices: list[Device]


def add(store: Store, owner: Caller, name: str) -> tuple[str, bytes]:
    """Give the new device's id and key."""
    validation.check_text("the name", name, 128, allowed_controls="")
    if name.isspace():
        raise Invalid("the name", "must not be blank")
    device_id = ids.new_uuid()
    with store.write():
        if store.value("SELECT 1 FROM devices WHERE name = ? AND revoked_at IS NULL", name):
            raise Conflict("device_exists", f"there is a device {name}; revoke it, or choose another name")
        store.execute(
            "INSERT INTO devices (id, name, created_at) VALUES (?, ?, ?)",
            device_id,
            name,
            timestamp(clock.now_ms()),
        )
        audit.record(store, owner, "device.add", device_id, name)
    return device_id, key_of(store, device_id)


def revoke(store: Store, owner: Caller, id_or_name: str) -> None:
    """Shut the device out, and treat its live executions as if they had run out."""
    with store.write():
        found = store.row(
            "SELECT id, revoked_at FROM devices WHERE ?1 IN (id, name)"
            " ORDER BY id = ?1 DESC, revoked_at IS NULL DESC LIMIT 1",
            id_or_name,
        )
        if found is None:
            raise NotFound("not_found", "there is no such device; see `edgeconsole device list`")
        device_id, revoked_at = found
        if revoked_at is None:
            store.execute(
                "UPDATE devices SET revoked_at = ? WHERE id = ?", timestamp(clock.now_ms()), device_id
            )
            executions.end_all_of_device(store, device_id, owner.user)
            audit.record(store, owner, "device.revoke", device_id)


def list_devices(store: Store) -> list[Device]:
    rows = store.rows("SELECT id, name, created_at, revoked_at FROM devices ORDER BY name, created_at")
    found = []
    for device_id, name, created_at, revoked_at in rows:
        marks = [(_marked_at_ms(path), step) for path, step in _marks(store, device_id)]
        at_ms, step = max(marks, key=lambda mark: mark[0])
        found.append(
            Device(device_id, name, created_at, revoked_at, timestamp(at_ms) if at_ms else None, step)
        )
    return found


def name_of(store: Store, device_id: str) -> str:
    return str(store.value("SELECT name FROM devices WHERE id = ?", device_id))


def note_heard(store: Store, device_id: str, now_ms: int) -> None:
    """Keep the time as that of an empty file, unsynced and only now and then, to spare the flash."""
    looked_at_ms = store.cache.setdefault(_HEARD_FOLDER, {})
    if 0 <= now_ms - looked_at_ms.get(device_id, 0) < _LOOK_EVERY_MS:
        return
    looked_at_ms[device_id] = now_ms
    for path, step_seconds in _marks(store, device_id):
        if not 0 <= now_ms - _marked_at_ms(path) < step_seconds * 1000:
            # A full or read-only disk must not stop the device.
            with suppress(OSError):
                with suppress(FileExistsError):
                    os.mkdir(os.path.dirname(path), 0o700)
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
                os.utime(path, ns=(now_ms * 1_000_000, now_ms * 1_000_000))


def _marks(store: Store, device_id: str) -> list[tuple[str, int]]:
    """Each file, and the seconds between its updates. A separate runtime folder is in RAM, as a rule."""
    data, runtime = store.folder.data, store.folder.runtime
    steps = [(data, 3600)] if runtime == data else [(runtime, 60), (data, 86_400)]
    return [(f"{folder}/{_HEARD_FOLDER}/{device_id}", seconds) for folder, seconds in steps]


def _marked_at_ms(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns // 1_000_000
    except OSError:
        return 0


def key_of(store: Store, device_id: str) -> bytes:
    return blake3(device_id.encode(), key=store.key("device key")).digest()


def require_active(store: Store, device_id: str) -> None:
    if not store.value("SELECT 1 FROM devices WHERE id = ? AND revoked_at IS NULL", device_id):
        raise unknown_key()


def unknown_key() -> Refusal:
    message = "the signature does not match an active device's key; `edgeconsole device add` makes one"
    return Unauthenticated("invalid_signature", message)


def actor(device_id: str) -> str:
    return f"device:{device_id}"


def as_caller(device_id: str) -> Caller:
    """The device as the audit log names it. It has no role, so it opens no admin function."""
    return Caller(actor(device_id), DEFAULT_PROJECT, None)

"""Secrets: encrypted at rest, versioned, and grouped into bundles by the folders of their names."""

from functools import cache, partial
from typing import TYPE_CHECKING

from edgeconsole import clock, validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands
from edgeconsole.tasks.schedules import plan_file
from edgeconsole.tasks.secrets import details, refs, settings
from edgeconsole.tasks.secrets.details import QINGLONG_BUNDLE, Details

if TYPE_CHECKING:
    from nacl.secret import Aead

CONFLICT = "secret_fence_rejected"
MAX_VALUE_BYTES = 16384
VERSIONS_KEPT = 4
# Linux refuses to start a program if one NAME=value string, with its NUL, is longer.
MAX_VARIABLE_BYTES = 128 * 1024
MAX_LISTED = 10


class Secret(validation.Record):
    name: str
    current_version: int
    secret_ref: str
    latest_ref: str
    created_at_ms: int | None = None
    remark: str = ""
    enabled: bool = True
    # A setting is not masked in logs.
    setting: bool = False
    # As BUNDLE/VARIABLE, for a secret in a bundle. Its parts join by `order`, and then by name.
    variable: str = ""
    order: int = 0


class Use(validation.Record):
    # A bundle's ends in '/'.
    name: str
    is_bundle: bool
    task_id: str
    task_name: str


def current_version(store: Store, project: str, name: str) -> int:
    return store.value("SELECT max(version) FROM secrets WHERE project = ? AND name = ?", project, name) or 0


def page(store: Store, project: str, after: str, limit: int) -> list[Secret]:
    rows = store.rows(
        "SELECT name, max(version), created_at_ms FROM secrets WHERE project = ? AND name > ?"
        " GROUP BY name ORDER BY name LIMIT ?",
        project,
        after,
        limit,
    )
    versions = {name: (version, created_at_ms) for name, version, created_at_ms in rows}
    parts = details.between(store, project, min(versions), max(versions)) if versions else []
    return [_record(project, part, *versions[part.name]) for part in parts if part.name in versions]


def summary(store: Store, project: str, name: str) -> Secret:
    return _record(project, details_of(store, project, name), current_version(store, project, name))


def details_of(store: Store, project: str, name: str) -> Details:
    found = details.find(store, project, name)
    if found is None:
        parts = [part.name for part in details.under(store, project, name)]
        advice = f"name one of {listed(parts)}" if parts else "check the list of secrets"
        raise NotFound("secret_not_found", f"there is no secret {name!r}; {advice}")
    return found


def set_at_ms(store: Store, project: str, name: str) -> int:
    at_ms: int = store.value(
        "SELECT created_at_ms FROM secrets WHERE project = ? AND name = ? ORDER BY version DESC LIMIT 1",
        project,
        name,
    )
    return at_ms


def uses_page(store: Store, project: str, after_task_id: str, limit_tasks: int) -> list[Use]:
    """What the next few tasks that use any secret refer to, in order of task id."""
    rows = store.rows(
        "SELECT DISTINCT u.name, is_bundle, task_id, t.name FROM secret_uses u"
        " JOIN tasks t ON t.project = u.project AND t.id = task_id WHERE u.project = ?1 AND task_id IN"
        " (SELECT DISTINCT task_id FROM secret_uses WHERE project = ?1 AND task_id > ?2"
        " ORDER BY task_id LIMIT ?3) ORDER BY task_id, u.name",
        project,
        after_task_id,
        limit_tasks,
    )
    return [Use(name, bool(is_bundle), task_id, task_name) for name, is_bundle, task_id, task_name in rows]


def check_shape(name: str, value: str) -> None:
    refs.check_name("name", name)
    if len(value.encode()) > MAX_VALUE_BYTES or "\0" in value:
        problem = f"must be at most {MAX_VALUE_BYTES} bytes, without NUL"
        raise Invalid("plaintext", problem, reason="length", max=MAX_VALUE_BYTES)


def check_put(store: Store, project: str, name: str, value: str, expected_version: int) -> None:
    check_shape(name, value)
    _require_version(store, project, name, expected_version)
    stored = details.find(store, project, name)
    if stored is None or stored.enabled:
        check_room(store, project, name, len(value.encode()))


def check_room(store: Store, project: str, name: str, size: int) -> None:
    """Refuse a part that would make its variable one that no program can be given."""
    stored = details.find(store, project, name)
    replaced_bytes = stored.value_bytes + 1 if stored and stored.enabled else 0
    for bundle in _bundles_holding(name):
        if bundle == QINGLONG_BUNDLE or _users(store, project, bundle, is_bundle=True):
            variable = bundle + refs.variable_of(bundle, name)
            joined_bytes = details.totals(store, project, variable).joined_bytes
            _check_variable("name", bundle, name, joined_bytes - replaced_bytes + size + 1)


def would_be_a_setting(store: Store, project: str, name: str, value: str) -> bool:
    """A secret that is masked stays so, whatever its next value is."""
    is_masked = current_version(store, project, name) and not details_of(store, project, name).is_setting
    return not is_masked and settings.looks_like_one(name, value)


def put(
    store: Store,
    caller: Caller,
    name: str,
    value: str,
    expected_version: int | None = None,
    *,
    is_setting: bool | None = None,
) -> Secret:
    """Store the next version. Without `expected_version`, it follows whichever is current.

    Unless `is_setting` says which it is, `would_be_a_setting` does.
    """
    project = caller.project
    with access.change(store, caller, "secret.manage", CONFLICT):
        if expected_version is None:
            expected_version = current_version(store, project, name)
        check_put(store, project, name, value, expected_version)
        version = expected_version + 1
        if is_setting is None:
            is_setting = would_be_a_setting(store, project, name, value)
        sealed = _cipher(store).encrypt(value.encode(), refs.spell(project, name, version).encode())
        store.execute(
            "INSERT INTO secrets (project, name, version, created_at_ms, value_bytes, sealed)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            project,
            name,
            version,
            clock.now_ms(),
            len(value.encode()),
            bytes(sealed),
        )
        store.execute(
            "DELETE FROM secrets WHERE project = ?1 AND name = ?2 AND version <= ?3 AND version NOT IN"
            " (SELECT version FROM secret_uses WHERE project = ?1 AND name = ?2)",
            project,
            name,
            version - VERSIONS_KEPT,
        )
        part = details.find(store, project, name) or details.for_new_secret(store, project, name)
        part.is_setting = is_setting
        part.value_bytes = len(value.encode())
        details.save(store, project, part)
        plan_file.touch(store, "secret", project, name)
        audit.record(store, caller, "secret.put", name, f"version {version}")
    return _record(project, part, version)


def check_delete(store: Store, caller: Caller, name: str, expected_version: int | None) -> None:
    project = caller.project
    details_of(store, project, name)
    if expected_version is not None:
        _require_version(store, project, name, expected_version)
    users = _users(store, project, name, is_bundle=False)
    # A bundle may lose a part, such as one account, but not its last.
    for bundle in _bundles_holding(name):
        if bundle != QINGLONG_BUNDLE and _count_in(store, project, bundle) == 1:
            users += _users(store, project, bundle, is_bundle=True)
    _require_no_users(caller, name, users)


def require_not_named(store: Store, caller: Caller, name: str) -> None:
    """Refuse if a task gets this secret by its name, and so could not run without it."""
    _require_no_users(caller, name, _users(store, caller.project, name, is_bundle=False))


def _require_no_users(caller: Caller, name: str, users: list[str]) -> None:
    if users:
        # Which tasks use it is part of their definitions, which a token alone may not read.
        which = (
            f"task {listed(users)}" if caller.is_local else "the tasks that `edgeconsole secret list` names"
        )
        message = f"secret {name!r} is in use; first remove it from {which}"
        raise Conflict(CONFLICT, message, reason="in_use")


def delete(store: Store, caller: Caller, name: str, expected_version: int | None = None) -> None:
    with access.change(store, caller, "secret.manage", CONFLICT):
        check_delete(store, caller, name, expected_version)
        store.execute("DELETE FROM secrets WHERE project = ? AND name = ?", caller.project, name)
        details.delete(store, caller.project, name)
        plan_file.touch(store, "secret", caller.project, name)
        audit.record(store, caller, "secret.delete", name)


def describe_users(store: Store, project: str, name: str) -> str:
    """The tasks that get this secret, by its name or through a bundle. Empty if there are none."""
    found = _users(store, project, name, is_bundle=False)
    for bundle in _bundles_holding(name):
        found += _users(store, project, bundle, is_bundle=True)
    return listed(found)


def describe_all_users(store: Store, project: str, secrets: list[Secret]) -> dict[str, str]:
    """As `describe_users`, for each name. One that is off has none."""
    users = cache(partial(_users, store, project))
    described = {}
    for secret in secrets:
        found = list(users(secret.name, is_bundle=False))
        for bundle in _bundles_holding(secret.name) if secret.enabled else ():
            found += users(bundle, is_bundle=True)
        described[secret.name] = listed(found)
    return described


def check_uses(store: Store, caller: Caller, task_id: str, uses: list[commands.SecretUse]) -> None:
    """Refuse references that the caller may not add, or that a run could not resolve."""
    project = caller.project
    for use in uses:
        if use.ref.project_id != project:
            raise Invalid(use.field, f"must name a secret of project {project}")
        name, version, is_bundle = use.key
        if not store.value(
            "SELECT 1 FROM secret_uses"
            " WHERE project = ? AND task_id = ? AND name = ? AND version = ? AND is_bundle = ?",
            project,
            task_id,
            name,
            version,
            is_bundle,
        ):
            caller.require("secret.manage")
        if use.is_bundle:
            # Each part of that one is checked as it is stored.
            if name == QINGLONG_BUNDLE:
                continue
            if not _count_in(store, project, name):
                problem = f"names an empty bundle; first store a secret such as {name}TOKEN"
                raise Invalid(use.field, problem, reason="empty_bundle", name=name)
            _check_bundle(use.field, name, details.enabled_sizes(store, project, name))
        elif _sealed(store, project, name, version) is None:
            problem = f"names {name!r}, or a version of it, that is not stored; set it first"
            raise Invalid(use.field, problem, reason="unknown_secret", name=name)
        elif not details_of(store, project, name).enabled:
            problem = f"names {name!r}, which is switched off; switch it on first"
            raise Invalid(use.field, problem, reason="secret_off", name=name)


def record_uses(store: Store, project: str, task_id: str, uses: list[commands.SecretUse]) -> None:
    store.execute("DELETE FROM secret_uses WHERE project = ? AND task_id = ?", project, task_id)
    for name, version, is_bundle in {use.key for use in uses}:
        store.execute(
            "INSERT INTO secret_uses (project, task_id, name, version, is_bundle) VALUES (?, ?, ?, ?, ?)",
            project,
            task_id,
            name,
            version,
            is_bundle,
        )


def reveal(store: Store, project: str, name: str, version: int = 0) -> str:
    """Never for showing. Raises LookupError if the secret is gone or cannot be decrypted."""
    from nacl.exceptions import CryptoError

    found = _sealed(store, project, name, version)
    if found is None:
        raise LookupError(name)
    found_version, sealed = found
    try:
        return _cipher(store).decrypt(sealed, refs.spell(project, name, found_version).encode()).decode()
    except CryptoError:
        raise LookupError(name) from None


def _check_bundle(field: str, bundle: str, sizes: dict[str, int]) -> None:
    joined_bytes: dict[str, int] = {}
    for name, size in sizes.items():
        variable = refs.variable_of(bundle, name)
        joined_bytes[variable] = joined_bytes.get(variable, 0) + size + 1
        _check_variable(field, bundle, name, joined_bytes[variable])


def _check_variable(field: str, bundle: str, name: str, joined_bytes: int) -> None:
    variable = refs.variable_of(bundle, name)
    if not commands.is_variable_name(variable):
        raise Invalid(field, f"would put {name!r} in a bundle, but {variable!r} cannot name a variable")
    if len(f"{variable}=") + joined_bytes > MAX_VARIABLE_BYTES:
        problem = f"would make the variable {variable} of bundle {bundle} longer than 128 KiB"
        raise Invalid(field, f"{problem}, which no program can be given; remove some of its parts")


def _count_in(store: Store, project: str, bundle: str) -> int:
    return sum(part.name.startswith(bundle) for part in details.under(store, project, bundle[:-1]))


def _bundles_holding(name: str) -> list[str]:
    return [name[: index + 1] for index, character in enumerate(name) if character == "/"]


def _users(store: Store, project: str, name: str, *, is_bundle: bool) -> list[str]:
    rows = store.rows(
        "SELECT DISTINCT task_id FROM secret_uses INDEXED BY secret_uses_by_name"
        " WHERE project = ? AND name = ? AND is_bundle = ? LIMIT ?",
        project,
        name,
        is_bundle,
        MAX_LISTED + 1,
    )
    return [task_id for (task_id,) in rows]


def listed(users: list[str]) -> str:
    names = sorted(set(users))
    return ", ".join(names[:MAX_LISTED]) + " and more" * (len(names) > MAX_LISTED)


def _sealed(store: Store, project: str, name: str, version: int) -> tuple[int, bytes] | None:
    found: tuple[int, bytes] | None = store.row(
        "SELECT version, sealed FROM secrets WHERE project = ? AND name = ? AND ? IN (0, version)"
        " ORDER BY version DESC LIMIT 1",
        project,
        name,
        version,
    )
    return found


def _require_version(store: Store, project: str, name: str, expected: int) -> None:
    current = current_version(store, project, name)
    if current != expected:
        message = f"secret {name!r} is at version {current}, not {expected}; list it again"
        raise Conflict(CONFLICT, message, reason="version_changed", name=name, version=current)


def _record(project: str, part: Details, version: int, created_at_ms: int | None = None) -> Secret:
    return validation.extend(
        part,
        Secret,
        current_version=version,
        secret_ref=refs.spell(project, part.name, version),
        latest_ref=refs.spell(project, part.name),
        created_at_ms=created_at_ms,
        setting=part.is_setting,
        variable=part.variable if "/" in part.name else "",
        order=part.order,
    )


def _cipher(store: Store) -> "Aead":
    # PyNaCl costs memory and start-up time that a box without secrets should not pay.
    from nacl.secret import Aead

    return Aead(store.key("secrets"))

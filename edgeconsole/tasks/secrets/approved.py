"""What a token may do to secrets only once the owner has approved it."""

from collections.abc import Iterator
from typing import Literal

from edgeconsole import validation
from edgeconsole.authority import access, audit
from edgeconsole.authority.idempotency import Replay
from edgeconsole.authority.presence import Approval
from edgeconsole.errors import Invalid
from edgeconsole.tasks.secrets import accounts, details, typed, vault


class SecretSaved(validation.Record):
    status: Literal["inserted", "existing"]
    secret: vault.Secret


class SecretEdit(validation.Request):
    """What is left out stays as it is."""

    name: str
    remark: str | None = None
    enabled: bool | None = None
    setting: bool | None = None


class SecretChanged(validation.Record):
    status: Literal["created", "updated"]
    name: str


class SecretDeleted(validation.Record):
    status: Literal["deleted"]


def save_secret(
    approval: Approval, edit: SecretEdit, value: str, expected_version: int, *, is_typed: bool
) -> SecretSaved | Replay:
    store, caller, name = approval.store, approval.caller, edit.name

    def value_to_store() -> str:
        return typed.as_typed(store, caller.project, name, value) if is_typed else value

    def check() -> list[str]:
        vault.check_put(store, caller.project, name, value_to_store(), expected_version)
        verb = "replace the value of" if expected_version else "create"
        lines = _describe_secret(approval, verb, name) + _check_edit(approval, edit)
        return lines + (_masking_note(approval, name, value_to_store()) if edit.setting is None else [])

    def act() -> SecretSaved:
        vault.put(store, caller, name, value_to_store(), expected_version)
        return SecretSaved("inserted", vault.summary(store, caller.project, _apply_edit(approval, edit)))

    vault.check_shape(name, value)
    return approval.change("secret.manage", check, act)


def add_account(approval: Approval, variable: str, value: str, remark: str) -> SecretChanged | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        name = accounts.check_add(store, caller.project, variable, typed.tidied(value), remark)
        _, users = _describe_secret(approval, "create", name)
        whose = f", with the remark {remark!r}" if remark else ""
        return [
            f"add an account to {variable!r}{whose}",
            users,
            *_masking_note(approval, name, typed.tidied(value)),
        ]

    def act() -> SecretChanged:
        added = accounts.add(store, caller, variable, typed.tidied(value), remark=remark)
        return SecretChanged("created", added.name)

    return approval.change("secret.manage", check, act)


def edit_secret(approval: Approval, edit: SecretEdit) -> SecretChanged | Replay:
    def check() -> list[str]:
        vault.details_of(approval.store, approval.caller.project, edit.name)
        changes = _check_edit(approval, edit)
        if not changes:
            raise Invalid("", "give remark, enabled or setting", reason="missing")
        return _describe_secret(approval, "change", edit.name) + changes

    return approval.change(
        "secret.manage", check, lambda: SecretChanged("updated", _apply_edit(approval, edit))
    )


def _check_edit(approval: Approval, edit: SecretEdit) -> list[str]:
    lines = []
    if edit.remark is not None:
        accounts.check_remark(edit.remark)
        lines.append(f"  set its remark to {edit.remark!r}")
    if edit.enabled is not None:
        accounts.check_switch(approval.store, approval.caller, edit.name, edit.enabled)
        lines.append(f"  switch it {'on' if edit.enabled else 'off'}")
    if edit.setting is not None:
        lines.append("  show it in logs, unmasked" if edit.setting else "  mask it in logs")
    return lines


def _masking_note(approval: Approval, name: str, value: str) -> list[str]:
    is_setting = vault.would_be_a_setting(approval.store, approval.caller.project, name, value)
    return ["  it is taken for a setting, so logs show it unmasked"] if is_setting else []


def _apply_edit(approval: Approval, edit: SecretEdit) -> str:
    """Give the secret's name: switching on one of qinglong-disabled/ renames it."""
    store, caller = approval.store, approval.caller
    with store.write():
        name = (
            edit.name
            if edit.enabled is None
            else accounts.switch(store, caller, edit.name, edit.enabled).name
        )
        return accounts.edit(store, caller, name, remark=edit.remark, is_setting=edit.setting).name


def read_secret_uses(approval: Approval) -> Iterator[list[vault.Use]]:
    """Which task gets which secret is part of its definition."""
    store, caller = approval.store, approval.caller

    def pages() -> Iterator[list[vault.Use]]:
        last_task_id = ""
        while page := vault.uses_page(store, caller.project, last_task_id, 32):
            last_task_id = page[-1].task_id
            yield page

    caller.require("secret.manage")
    approval.demand(["see which tasks get which secrets (not their values)"])
    with access.change(store, caller, "secret.manage", vault.CONFLICT):
        audit.record(store, caller, "secret.uses.read", caller.project)
    return pages()


def delete_secret(approval: Approval, name: str, expected_version: int) -> SecretDeleted | Replay:
    store, caller = approval.store, approval.caller

    def check() -> list[str]:
        vault.check_delete(store, caller, name, expected_version)
        return _describe_secret(approval, "delete", name)

    def act() -> SecretDeleted:
        vault.delete(store, caller, name, expected_version)
        return SecretDeleted("deleted")

    return approval.change("secret.manage", check, act)


def _describe_secret(approval: Approval, verb: str, name: str) -> list[str]:
    store, project = approval.store, approval.caller.project
    part = details.find(store, project, name)
    whose = f" ({part.remark!r})" if part and part.remark else ""
    users = vault.describe_users(store, project, part.variable if part and part.is_parked else name)
    return [f"{verb} the secret {name!r}{whose}", f"  tasks that get it: {users or 'none'}"]

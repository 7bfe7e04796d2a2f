"""The qinglong/command@v1 config: what a task executes, and how."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct

from edgeconsole import validation
from edgeconsole.errors import Invalid
from edgeconsole.runner.launch import LAUNCHER
from edgeconsole.tasks.definitions import specs
from edgeconsole.tasks.secrets import refs

if TYPE_CHECKING:
    from edgeconsole.tasks.definitions.revisions import Definition

KIND = "command"
SCHEMA = "qinglong/command@v1"
_ROLES: dict[tuple[str, ...], str] = {
    (LAUNCHER, "notify", "send"): "alert",
    (LAUNCHER, "notify", "heartbeat"): "heartbeat",
}
MAX_REFS = 64
_AT = "spec.config"

NonEmpty = Annotated[str, Meta(min_length=1)]
ExitCode = Annotated[int, Meta(ge=0, le=255)]
FailureText = Annotated[str, Meta(min_length=1, max_length=256)]


class _Part(Struct, rename="camel"):
    """Unknown keys pass here, because some of them are kept: `normalize` decides which."""


class Argv(_Part, tag_field="kind", tag="argv"):
    file: str
    args: list[str]


class Shell(_Part, tag_field="kind", tag="shell"):
    command: NonEmpty
    shell: Literal["/bin/sh", "/bin/bash"] = "/bin/sh"


class PublicVariable(_Part, tag_field="kind", tag="public"):
    name: str
    value: str


class SecretVariable(_Part, tag_field="kind", tag="secret"):
    name: str
    secret_ref: str


class Config(_Part):
    command: Argv | Shell
    environment: list[PublicVariable | SecretVariable] = []
    environment_bundle_ref: NonEmpty = ""
    working_directory: NonEmpty = ""
    timeout_ms: Annotated[int, Meta(ge=1, le=31_536_000_000)] = 0
    overlap: Literal["allow", "forbid", "skip"] = "forbid"
    retries: Annotated[int, Meta(ge=0, le=10)] = 0
    # For a command that is safe to repeat, such as an alert.
    keep_trying: bool = False
    stdin: str = ""
    user: Annotated[str, Meta(min_length=1, max_length=255)] = ""
    placement: Any = None
    group: NonEmpty = ""
    ok_exit: Annotated[tuple[ExitCode, ...], Meta(min_length=1)] = (0,)
    # A run that prints one of these has failed, whatever its exit code.
    fail_on: Annotated[list[FailureText], Meta(max_length=16)] = []
    # How many failures in a row raise run.failed.
    alert_after: Annotated[int, Meta(ge=1, le=1000)] = 1
    jitter_ms: Annotated[int, Meta(ge=0, le=86_400_000)] = 0

    @property
    def argv(self) -> list[str]:
        if isinstance(self.command, Argv):
            return [self.command.file, *self.command.args]
        return [self.command.shell, "-c", self.command.command]

    @property
    def role(self) -> str:
        """As the runner knows it: "alert", "heartbeat", or empty."""
        return _ROLES.get(tuple(self.argv[:3]), "")


class SecretUse(Struct):
    field: str
    ref: refs.Ref
    is_bundle: bool

    @property
    def key(self) -> tuple[str, int, bool]:
        """As the secret_uses table has it."""
        if self.is_bundle:
            return self.ref.name.removesuffix("/") + "/", 0, True
        return self.ref.name, self.ref.version, False


def is_runnable(kind: str, schema: str) -> bool:
    return kind == KIND and schema == SCHEMA


def parse(config: dict[str, Any]) -> Config:
    return validation.convert(config, Config, at=_AT)


def of_definition(definition: "Definition") -> Config | None:
    """None for a kind of task that is listed, but cannot run."""
    return parse(definition.spec.config) if is_runnable(definition.kind, definition.spec.schema) else None


def is_variable_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and len(name) <= 128 and not name.startswith("QL3_")


def normalize(config: dict[str, Any], stored: dict[str, Any] | None) -> dict[str, Any]:
    """Check a config and fill in its stored defaults. Unknown keys of the `stored` one may stay."""
    parsed = parse(config)
    for path in _foreign_keys(config, parsed):
        if stored is None or path not in _foreign_keys(stored, parse(stored)):
            raise specs.unknown_key(path)
    if isinstance(parsed.command, Argv):
        _check_path("command.file", parsed.command.file)
    if parsed.working_directory:
        _check_path("workingDirectory", parsed.working_directory)
    if parsed.group:
        validation.check_id(f"{_AT}.group", parsed.group)
    names = set()
    for index, variable in enumerate(parsed.environment):
        field = f"{_AT}.environment[{index}].name"
        if not is_variable_name(variable.name):
            rule = "1 to 128 letters, digits or '_', not starting with a digit or QL3_"
            raise Invalid(field, f"must be {rule}, not {variable.name[:128]!r}", reason="bad_variable")
        if variable.name in names:
            problem = f"repeats {variable.name}; give each variable once"
            raise Invalid(field, problem, reason="repeated", name=variable.name)
        names.add(variable.name)
    if len(secret_uses(parsed)) > MAX_REFS:
        problem = f"must refer to at most {MAX_REFS} secrets; use a bundle"
        raise Invalid(f"{_AT}.environment", problem, reason="too_many", max=MAX_REFS)
    defaults = {"shell": parsed.command.shell} if isinstance(parsed.command, Shell) else {}
    return {**config, "command": config["command"] | defaults, "environment": config.get("environment", [])}


def secret_uses(config: Config) -> list[SecretUse]:
    spelled = [
        (f"{_AT}.environment[{index}].secretRef", variable.secret_ref, False)
        for index, variable in enumerate(config.environment)
        if isinstance(variable, SecretVariable)
    ]
    if config.environment_bundle_ref:
        spelled.append((f"{_AT}.environmentBundleRef", config.environment_bundle_ref, True))
    return [SecretUse(field, refs.parse(field, text), is_bundle) for field, text, is_bundle in spelled]


def _foreign_keys(config: dict[str, Any], parsed: Config) -> list[str]:
    found = specs.foreign_keys(_AT, config, Config)
    found += specs.foreign_keys(f"{_AT}.command", config["command"], type(parsed.command))
    for index, variable in enumerate(parsed.environment):
        at = f"{_AT}.environment.{variable.name}"
        found += specs.foreign_keys(at, config["environment"][index], type(variable))
    return found


def _check_path(key: str, path: str) -> None:
    if not path.startswith("/") or len(path.encode()) > 4096:
        problem = "must be an absolute path (starting with /) of at most 4096 bytes"
        raise Invalid(f"{_AT}.{key}", problem, reason="not_absolute")

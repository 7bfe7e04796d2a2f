"""What the process tells its next self across an exec, and how it execs Python."""

import os
import sys

import msgspec

from edgeconsole.store.folder import SavedSettings

VARIABLE = "EDGECONSOLE_HANDOVER"
# Only wake.py and the standard library may be needed before a failure can be caught.
_STUB = "import sys;sys.path[:]=sys.argv[1:];from edgeconsole.process.wake import main;main()"
# These would make a shell run other code, load locales, or grow the environment at every doze.
_UNWANTED = ("LANG", "LC_", "SHLVL", "ENV", "BASH", "SHELLOPTS", "EPOCHSECONDS", "TMOUT", "EDGECONSOLE_")


class Handover(msgspec.Struct, kw_only=True):
    data: str
    note: SavedSettings
    # The data and runtime folders, which are locked, and the poke pipe, each with its descriptor.
    held: dict[str, int] = {}
    poke: int = -1
    # Each descriptor, and whether it serves the device routes only.
    listeners: dict[int, bool]
    connections: dict[int, bool] = {}
    addresses: list[str]
    own_names: list[str]
    proxy_names: list[str]
    # How long to stay after a request, and after a run.
    request_linger_seconds: float
    run_linger_seconds: float
    # The shells that may be able to wait, best first. With none, the process stays resident.
    shells: list[str]
    dozing: str
    is_first_start: bool = True

    @property
    def descriptors(self) -> list[int]:
        return [*self.held.values(), *self.listeners, *self.connections]

    def holds(self, path: str) -> bool:
        """Not if it was deleted, replaced or mounted over since."""
        try:
            return os.path.samestat(os.fstat(self.held[path]), os.stat(path))
        except (KeyError, OSError):
            return False


def received() -> Handover:
    handover = msgspec.json.decode(os.environ[VARIABLE], type=Handover)
    for descriptor in handover.descriptors:
        os.set_inheritable(descriptor, False)
    return handover


def environment(handover: Handover) -> dict[str, str]:
    """The environment for the next exec. From here on, that exec keeps the handover's descriptors."""
    for descriptor in handover.descriptors:
        os.set_inheritable(descriptor, True)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)}
    # With any other locale, Python loads locale files.
    return kept | {"LC_ALL": "C", VARIABLE: msgspec.json.encode(handover).decode()}


def python_command() -> list[str]:
    """Skipping `site` saves a third of a bare start, so the search path travels as arguments."""
    optimize = ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
    return [sys.executable, "-I", "-S", "-Xutf8", *optimize, "-c", _STUB, *sys.path]

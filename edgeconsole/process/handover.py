"""What the process tells its next self across an exec, and how it execs Python."""

from __future__ import annotations

import _pickle
import os
import sys

from edgeconsole import __version__
from edgeconsole.runner.records import Places, Plain
from edgeconsole.text import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from edgeconsole.runner.runner import Runner

# The number of a descriptor for a file in memory, which only this process has ever written.
VARIABLE = "EDGECONSOLE_HANDOVER"
# Nothing of ours may be needed before a failure can be caught: an upgrade may have taken the package away.
_STUB = """
import os, sys

sys.path[:] = sys.argv[1:]
try:
    from edgeconsole.process.wake import main
except Exception as error:
    exec(os.environ["EDGECONSOLE_RETRY"])
main()
"""
# Apart from the stub, so that a wake that works does not pay for compiling it.
_RETRY = """
import time

if "EDGECONSOLE_STOP" in os.environ:
    sys.exit(1)
if not (failures := int(os.environ.get("EDGECONSOLE_FAILED_WAKES", 0))):
    print("edgeconsole: cannot wake yet:", error, file=sys.stderr)
while (failures := failures + 1) < float(os.environ.get("WAKE_PATIENCE_SECONDS", "inf")):
    time.sleep(1)
    try:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"EDGECONSOLE_FAILED_WAKES": str(failures)})
    except OSError:
        pass
sys.exit(1)
"""
# These would make a shell run other code, load locales, or grow the environment at every doze.
_UNWANTED = ("LANG", "LC_", "SHLVL", "ENV", "BASH", "SHELLOPTS", "EPOCHSECONDS", "TMOUT", "EDGECONSOLE_")


class Handover(Plain):
    places: Places
    # The fields of SavedSettings.
    settings: tuple[str, str, str, int]
    # The data and runtime folders, which are locked, and the poke pipe, each with its descriptor.
    held: dict[str, int]
    # Each descriptor, and whether it serves the device routes only.
    listeners: dict[int, bool]
    connections: dict[int, bool]
    addresses: list[str]
    own_names: list[str]
    proxy_names: list[str]
    # The shells that may be able to wait, best first. With none, the process stays resident.
    shells: list[str]
    dozing: str = "off"
    poke_path: str = ""
    metrics_file: str = ""
    # As the database last had it, for the metrics file.
    orders_waiting: int = 0
    # How long to stay after a request, and after a run.
    request_linger_seconds: float = 0
    run_linger_seconds: float = 0
    # How long to stay after a connection that sent nothing. None if the owner has chosen how long to stay.
    knock_linger_seconds: float | None = None
    # The monotonic time of the last doze. None at the first start.
    dozed_at: float | None = None
    may_doze_beside_runs: bool = True

    @property
    def poke(self) -> int:
        return self.held[self.poke_path]

    def holds(self, path: str) -> bool:
        """Not if it was deleted, replaced or mounted over since."""
        try:
            return os.path.samestat(os.fstat(self.held[path]), os.stat(path))
        except (KeyError, OSError):
            return False


def received() -> tuple[Handover, Runner | None]:
    """The runner is None if none could be begun. Until `accept`, a wake that fails can try again."""
    try:
        with open(int(os.environ[VARIABLE]), "rb", closefd=False) as file:
            file.seek(0)
            state, version = _pickle.load(file)
            if version == __version__:
                return state, _pickle.load(file)
    except (ValueError, AttributeError, _pickle.UnpicklingError):
        # Waiting cannot mend this, and a service manager starts the new version.
        sys.exit("edgeconsole: another version was installed while the server dozed; start it again")
    warn(f"edgeconsole {version} was replaced by {__version__} while it dozed; starting afresh")
    return state, None


def accept(state: Handover, runner: Runner | None) -> None:
    """The wake has worked. Keep what was handed over from our own children."""
    os.close(int(os.environ[VARIABLE]))
    take_back(state, runner)


def take_back(state: Handover, runner: Runner | None) -> None:
    for descriptor in _descriptors(state, runner):
        os.set_inheritable(descriptor, False)


def environment(state: Handover, runner: Runner | None) -> dict[str, str]:
    """The environment for the next exec. From here on, that exec keeps the descriptors."""
    content = _pickle.dumps((state, __version__)) + _pickle.dumps(runner)
    with open(descriptor := os.memfd_create("handover", 0), "wb", closefd=False) as file:
        file.write(content)
    for each in _descriptors(state, runner):
        os.set_inheritable(each, True)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)}
    own = {VARIABLE: str(descriptor), "EDGECONSOLE_STUB": _STUB, "EDGECONSOLE_RETRY": _RETRY}
    # With any other locale, Python loads locale files.
    return kept | {"LC_ALL": "C"} | own


def python_command() -> list[str]:
    """Skipping `site` saves a third of a bare start, so the search path travels as arguments."""
    optimize = ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
    # The stub travels in the environment, so that `ps` shows a line and not a page.
    start = "import os;exec(os.environ['EDGECONSOLE_STUB'])"
    return [sys.executable, "-I", "-S", "-Xutf8", *optimize, "-c", start, *sys.path]


def _descriptors(state: Handover, runner: Runner | None) -> list[int]:
    children = [] if runner is None else runner.children.descriptors
    return [*state.held.values(), *state.listeners, *state.connections, *children]

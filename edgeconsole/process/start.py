"""The first start: take the folder and the sockets, then exec a Python that has loaded nothing else."""

import os
import signal
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import apsw
from msgspec.structs import astuple

from edgeconsole.authority import approvals
from edgeconsole.errors import BadInput, Invalid, Refusal
from edgeconsole.process import doze, handover
from edgeconsole.process.database import OpenDatabase, explain, folder_of
from edgeconsole.process.handover import Handover
from edgeconsole.process.signals import STOPPING
from edgeconsole.process.take_over import take_up_duty
from edgeconsole.process.web_door import LUCI_SCHEME
from edgeconsole.runner.plan import Plan
from edgeconsole.runner.runner import Runner
from edgeconsole.settings import DEFAULT_LINGER_SECONDS, DEFAULT_LISTEN, Settings
from edgeconsole.store import files, server_note
from edgeconsole.store.database import Store, is_storage_failure
from edgeconsole.store.folder import Folder, SavedSettings
from edgeconsole.tasks.runs import noted
from edgeconsole.text import warn

if TYPE_CHECKING:
    import socket

_PATIENCE_SECONDS = 5.0


def prepare(data: str, settings: Settings) -> tuple[Store | None, Handover]:
    """Everything that can refuse. Afterwards, clients wait in the backlog until `launch`."""
    metrics_file, sockets = _metrics_path(settings.metrics_file), _sockets(settings)
    runtime, evidence = (path and os.path.realpath(path) for path in (settings.runtime, settings.evidence))
    saved = (settings.profile, runtime, evidence, settings.evidence_quota_mib)
    folder = Folder(data, SavedSettings(*saved))
    if os.path.exists(folder.database) and not files.takes_writes(folder.data):
        folder = _as_it_was_saved(folder)
    state = Handover(
        places=noted.places_of(folder),
        settings=astuple(folder.note),
        held={},
        listeners={},
        connections={},
        addresses=[],
        own_names=[],
        proxy_names=[name.lower().removesuffix(".") for name in settings.allow_host],
        shells=[],
        metrics_file=metrics_file,
    )
    _lock(folder, state)
    store = _open_store(folder)
    if store is not None:
        with suppress(apsw.Error):
            _finish_script_updates(store)
    with suppress(OSError):
        approvals.remove_all(folder)
    if sockets:
        _add_listeners(state, settings, sockets)
    if settings.luci:
        _add_luci(state, os.path.abspath(settings.luci))
    _plan_dozing(state, settings)
    _become_reachable(folder, state)
    return store, state


def take_again(folder: Folder, state: Handover) -> None:
    """After a folder was wiped, replaced or mounted anew, our lock guards nothing and no poke reaches us."""
    if not state.holds(folder.data) and not os.path.exists(folder.database):
        # The pipe moves to the spare folder, so that commands know of us and make no empty database.
        if not (state.poke_path.startswith(folder.spare) and state.holds(state.poke_path)):
            _use_pipe(state, *folder.open_poke_pipe(in_spare=True))
        raise FileNotFoundError(f"{folder.database} is gone; bring back its disk or a backup")
    _lock(folder, state)
    _become_reachable(folder, state)


def launch(store: Store | None, state: Handover) -> None:
    """The runner's first turn is taken here, so that what only it needs is left behind with this Python."""
    sys.stdout.flush()
    sys.path[:] = [os.path.abspath(path) for path in sys.path if os.path.exists(path or ".")]
    os.chdir("/")
    for name in os.listdir("/proc/self/fd"):
        # Whatever our parent leaked to us would otherwise last as long as we do.
        with suppress(OSError):
            os.set_inheritable(int(name), int(name) <= 2)
    take_up_duty(folder_of(state), store)
    runner = None
    if store is not None:
        # Held for the next Python, which may have runs to stop by then.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        store.after_commit, runner = lambda: None, Runner(state.places)
        # The server tries again whatever fails here.
        with suppress(Exception):
            if store.db.filename:
                runner.advance(OpenDatabase(store))
            else:
                OpenDatabase(store).read(runner)
        store.close()
    os.execve(sys.executable, handover.python_command(), handover.environment(state, runner))


def announce(folder: Folder, state: Handover) -> None:
    linger = state.request_linger_seconds if state.dozing == "on" else None
    server_note.write(folder, server_note.ServerNote(os.getpid(), state.dozing, linger, state.addresses))


def _as_it_was_saved(wanted: Folder) -> Folder:
    """Commands find the server by the saved settings, so one that cannot save others must keep to those."""
    saved = Folder(wanted.data)
    if saved.note != wanted.note:
        warn("the data folder takes no writes, so the profile and folders that it has saved stay in force")
    return saved


def _open_store(folder: Folder) -> Store | None:
    """A database that cannot be read is refused, unless the plan has jobs that cron would still run."""
    try:
        store = Store(folder, patience_seconds=_PATIENCE_SECONDS)
        store.check_integrity()
    except (Refusal, apsw.Error) as error:
        plan = Plan(folder.plan)
        plan.reread()
        if plan.generation is None and is_storage_failure(error) and os.path.exists(folder.database):
            # The first start after an upgrade. One of the tasks may be the one that frees the disk.
            store = Store(folder, upgrade=False, patience_seconds=_PATIENCE_SECONDS)
            store.upgrade_in_memory()
            warn(f"running from a copy of the database, which cannot be upgraded yet: {explain(error)}")
            return store
        is_too_new = isinstance(error, Refusal) and error.code == "store_too_new"
        if is_too_new or not (
            plan.schedules or plan.listeners(None, "boot") or (plan.tasks and is_storage_failure(error))
        ):
            raise
        warn(f"running the tasks from their plan alone: {explain(error)}")
        return None
    return store


def _finish_script_updates(store: Store) -> None:
    """One that a power cut interrupted must be whole before any task starts."""
    for (project,) in store.rows("SELECT DISTINCT project FROM subscriptions"):
        if os.path.exists(os.path.join(store.folder.data, "qinglong", project, "updating")):
            from edgeconsole.scripts import moves

            # The `task` command tries again, and refuses to run a script until it has worked.
            with suppress(OSError, Refusal):
                moves.recover(store, project, wait=False)


def _metrics_path(given: str) -> str:
    path = given and os.path.abspath(given)
    if path and (os.path.isdir(path) or not os.path.isdir(os.path.dirname(path))):
        raise Invalid(
            "--metrics-file", "must name a file in a folder that exists, such as /var/prometheus/edge.prom"
        )
    return path


def _lock(folder: Folder, state: Handover) -> None:
    for path in (folder.data, folder.runtime):
        if not state.holds(path):
            files.make_private_folder(path)
            _hold(state, path, Folder(path, SavedSettings()).lock())


def _become_reachable(folder: Folder, state: Handover) -> None:
    folder.save_note()
    announce(folder, state)
    _use_pipe(state, *folder.open_poke_pipe())


def _use_pipe(state: Handover, path: str, descriptor: int) -> None:
    if state.poke_path not in ("", path):
        os.close(state.held.pop(state.poke_path))
    state.poke_path = path
    _hold(state, path, descriptor)


def _hold(state: Handover, path: str, descriptor: int) -> None:
    if path in state.held:
        os.close(state.held[path])
    state.held[path] = descriptor


def _plan_dozing(state: Handover, settings: Settings) -> None:
    if settings.doze_after == float("inf"):
        return
    if settings.doze_after is not None:
        state.request_linger_seconds = state.run_linger_seconds = settings.doze_after
    elif state.listeners:
        state.request_linger_seconds, state.knock_linger_seconds = DEFAULT_LINGER_SECONDS, 0
    # Process 1 is not ended by a signal that it has no handler for, and the shell sets none.
    state.shells = [] if os.getpid() == 1 else [settings.doze_shell] if settings.doze_shell else doze.shells()
    state.dozing = "on" if state.shells else "unavailable"


def _sockets(settings: Settings) -> "list[tuple[socket.socket, bool]]":
    if not (settings.console or settings.device_listen or "LISTEN_PID" in os.environ):
        return []
    from edgeconsole.process import listeners

    found = listeners.from_systemd()
    # A socket unit for the console is as clear a wish for it as --console is.
    has_console_socket = any(not devices_only for _, devices_only in found)
    settings.console |= has_console_socket
    _require_web_server()
    if settings.console:
        addresses = settings.listen or ([] if has_console_socket else [DEFAULT_LISTEN])
        found += [(bound, False) for address in addresses for bound in listeners.bind(address)]
    return found + [(bound, True) for address in settings.device_listen for bound in listeners.bind(address)]


def _require_web_server() -> None:
    if not (find_spec("bottle") and find_spec("edgeconsole.web")):
        message = "this is a headless install, with no web server; install the kit again without --headless"
        raise BadInput("headless_install", message)


def _add_luci(state: Handover, folder: str) -> None:
    """Installing the app is what asks for this, so its failure must not keep the tasks from running."""
    from edgeconsole.luci.door import open_door

    try:
        _require_web_server()
        listener = open_door(folder)
    except (OSError, Refusal) as error:
        warn(f"LuCI cannot reach the console through {folder}: {error}")
        return
    state.addresses.append(LUCI_SCHEME + listener.getsockname())
    listener.setblocking(False)
    state.listeners[listener.detach()] = False


def _add_listeners(state: Handover, settings: Settings, sockets: "list[tuple[socket.socket, bool]]") -> None:
    from edgeconsole.process import listeners

    for listener, devices_only in sockets:
        state.addresses.append(listeners.address_of(listener))
        listener.setblocking(False)
        state.listeners[listener.detach()] = devices_only
    state.own_names = [
        address.rpartition(":")[0].lower() for address in settings.listen + settings.device_listen
    ]
    if not all(map(listeners.is_loopback, state.addresses)):
        name = os.uname().nodename.lower()
        state.own_names += [name, f"{name}.lan", f"{name}.local"]

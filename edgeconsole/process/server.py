"""The awake server: the scheduler, the connections, and deciding when to doze or stop."""

import gc
import os
import select
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from edgeconsole import clock, footprint
from edgeconsole.errors import Refusal
from edgeconsole.process import doze, handover, loop
from edgeconsole.process.signals import Signals, empty_pipe
from edgeconsole.process.take_over import settle_take_over
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs.scheduler import CLOCK_CHECK_SECONDS, Scheduler
from edgeconsole.text import warn

if TYPE_CHECKING:
    from edgeconsole.web.server.connections import Connections

_STOP_SECONDS = loop.STOP_GRACE_SECONDS + 1.5
# A doze shorter than this would cost more than it saves.
_SHORTEST_DOZE_MS = 2000


class Server:
    def __init__(self, began: float) -> None:
        self._state = state = handover.received()
        self._zone = doze.zone_signs()
        self._is_cut_off = self._is_stopping = False
        try:
            folder = Folder(state.data, state.note)
            # Opening a store would make an empty one, say on the mount point of a disk that is unplugged.
            if not os.path.exists(folder.database):
                raise FileNotFoundError(f"{folder.database} is gone; bring back its disk or a backup")
            self._hold_folders(folder)
            self._database_file = os.stat(folder.database)
            self._store = Store(folder)
            settle_take_over(self._store)
            self._scheduler = Scheduler(self._store, is_first_start=state.is_first_start)
            self._store.after_commit = self._scheduler.notice_change
            self._web: Connections | None = None
            if state.connections:
                self._open_web()
        except Exception:
            # The next try needs the descriptors.
            os.environ[handover.VARIABLE] = handover.environment(state)[handover.VARIABLE]
            raise
        self._signals = Signals()
        # A slow box wakes earlier. Loading this far is about a quarter of what a run needs.
        self._lead_ms = 1000 + int((time.monotonic() - began) * 8000)
        self._busy_until = time.monotonic() + (state.request_linger_seconds if state.is_first_start else 0)
        if doze.SPUN_VARIABLE in os.environ:
            self._give_up_shell("its `read -t` does not wait")

    def run(self) -> None:
        scheduler = self._scheduler
        scheduler.reap()
        check_at = time.monotonic() + CLOCK_CHECK_SECONDS
        while not self._signals.stop_requested:
            if time.monotonic() >= check_at:
                check_at = time.monotonic() + CLOCK_CHECK_SECONDS
                self._follow_folders()
            seconds = scheduler.advance()
            if scheduler.live_attempts:
                self._busy_until = max(self._busy_until, time.monotonic() + self._state.run_linger_seconds)
            until_doze = self._seconds_until_doze()
            if not self._turn(min(seconds, until_doze)) and until_doze <= 0:
                self._doze()
        self._stop()

    def _turn(self, seconds: float) -> bool:
        """Wait, and serve what is ready. Says whether anything was."""
        state, poller = self._state, select.poll()
        poller.register(state.poke, select.POLLIN)
        if self._web is not None:
            seconds = min(seconds, self._web.watch(poller) - time.monotonic())
        else:
            for descriptor in state.listeners:
                poller.register(descriptor, select.POLLIN)
        ready = loop.wait(poller, seconds, self._scheduler, self._signals)
        if state.poke in ready:
            empty_pipe(state.poke)
            settle_take_over(self._store)
            self._scheduler.notice_change()
        if self._web is None and not state.listeners.keys().isdisjoint(ready):
            self._open_web()
        if self._web is not None:
            if self._is_stopping:
                self._web.drain()
            self._web.advance(ready)
        return bool(ready)

    def _hold_folders(self, folder: Folder) -> None:
        """Raises without the data folder's lock. Without the runtime folder, runs go on."""
        state, was_cut_off = self._state, self._is_cut_off
        self._is_cut_off = False
        if not all(map(state.holds, state.held)):
            from edgeconsole.process.start import take_again

            try:
                take_again(folder, state)
            except (OSError, Refusal) as error:
                if not state.holds(folder.data):
                    raise
                if not was_cut_off:
                    warn(f"staying in memory, since the command line cannot reach this server: {error}")
                self._is_cut_off = True

    def _follow_folders(self) -> None:
        """A database that is no longer the folder's must not go on saying who may do what."""
        folder = self._store.folder
        with suppress(OSError, Refusal):
            if os.path.samestat(self._database_file, os.stat(folder.database)):
                self._hold_folders(folder)
                self._scheduler.notice_change()
                return
        warn(f"{folder.database} was deleted or replaced; starting again")
        self._stop()
        self._state.is_first_start, self._state.connections = True, {}
        self._signals.hand_back()
        if self._signals.stop_requested:
            sys.exit()
        os.execve(sys.executable, handover.python_command(), handover.environment(self._state))

    def _open_web(self) -> None:
        gc.disable()
        footprint.load_web_libraries()
        from edgeconsole.web.server.connections import Connections
        from edgeconsole.web.server.origins import Origins

        state = self._state
        self._web = Connections(self._store, state.listeners, Origins(state.own_names, state.proxy_names))
        self._web.adopt(state.connections)
        gc.freeze()
        gc.enable()

    def _seconds_until_doze(self) -> float:
        scheduler, web = self._scheduler, self._web
        if not self._state.shells or self._is_cut_off or not scheduler.is_idle:
            return float("inf")
        until = self._busy_until
        if web is not None:
            until = max(until, web.needed_until(self._state.request_linger_seconds))
        if (seconds := until - time.monotonic()) > 0:
            return seconds
        due_ms = scheduler.due_ms
        is_due_soon = due_ms is not None and due_ms - clock.now_ms() < self._lead_ms + _SHORTEST_DOZE_MS
        return float("inf") if is_due_soon or (web is not None and not web.is_idle) else 0.0

    def _doze(self) -> None:
        state, scheduler = self._state, self._scheduler
        state.is_first_start = False
        if self._web is not None:
            self._web.forget()
            state.connections = self._web.idle_descriptors()
        self._signals.hand_back()
        if self._signals.stop_requested:
            return
        wake_at_ms = None if scheduler.due_ms is None else scheduler.due_ms - self._lead_ms
        try:
            doze.become_shell(state, wake_at_ms, scheduler.earliest_clock_ms, self._zone)
        except OSError as error:
            for descriptor in state.descriptors:
                os.set_inheritable(descriptor, False)
            self._signals = Signals()
            self._give_up_shell(str(error.strerror))

    def _give_up_shell(self, reason: str) -> None:
        from edgeconsole.process.start import announce

        state = self._state
        shell = state.shells.pop(0)
        if not state.shells:
            warn(f"staying in memory, since {shell} cannot be used for dozing: {reason}")
            state.dozing = "unavailable"
            announce(self._store.folder, state)

    def _stop(self) -> None:
        scheduler, self._is_stopping = self._scheduler, True
        scheduler.stop_all(loop.STOP_GRACE_SECONDS)
        if self._web is not None:
            self._web.forget()
        deadline = time.monotonic() + _STOP_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            seconds = scheduler.advance()
            if not scheduler.live_attempts and (self._web is None or self._web.is_idle):
                break
            self._turn(min(seconds, left))

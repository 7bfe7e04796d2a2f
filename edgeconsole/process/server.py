"""The awake server: the runner, the connections, and deciding when to doze or stop."""

from __future__ import annotations

import os
import select
import sys
import time
from contextlib import suppress

from edgeconsole import clock
from edgeconsole.errors import Refusal
from edgeconsole.faults import describe_fault
from edgeconsole.process import doze, handover, loop
from edgeconsole.process.database import FOREIGN_FOLDER, Database, folder_of
from edgeconsole.process.signals import Signals, empty_pipe
from edgeconsole.process.web_door import WebDoor
from edgeconsole.runner import frames
from edgeconsole.runner.concerns import Concern
from edgeconsole.runner.runner import CLOCK_CHECK_SECONDS, Runner
from edgeconsole.text import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_STOP_SECONDS = loop.STOP_GRACE_SECONDS + 1.5
# A doze shorter than this would cost more than it saves.
_SHORTEST_DOZE_SECONDS = 2
# How long a run must have printed nothing before the server dozes beside it.
SILENCE_SECONDS = 10
# Connections that wake the server this often keep it awake for longer and longer, up to as long.
_THICK_SECONDS = 10
_METRICS_EVERY_SECONDS = 5
_CUT_OFF_CHECK_SECONDS = 5


class Server:
    def __init__(self, began: float) -> None:
        state, runner = handover.received()
        self._state, self._runner = state, runner or Runner(state.places)
        self._database = Database(state, self._runner)
        self._web = WebDoor(state, self._database)
        self._signals = Signals()
        handover.accept(state, runner)
        doze.close_exit_descriptors()
        self._began, self._is_cut_off = began, False
        self._check_folders_at = self._metrics_at = 0.0
        self._has_metrics_failed = False
        # A slow box wakes earlier.
        self._lead_seconds = 0.1 + (time.monotonic() - began) * 8
        self._busy_until = time.monotonic() + (state.request_linger_seconds if state.dozed_at is None else 0)

    def run(self) -> None:
        """Only a stop ends it."""
        pause_seconds = 0.0
        self._resume()
        while not self._signals.stop_requested:
            try:
                self._step()
                pause_seconds = 0.0
            except Exception as error:
                if not pause_seconds:
                    is_a_want = isinstance(error, (MemoryError, ImportError, OSError))
                    warn(f"carrying on after a failure: {error!r}" if is_a_want else describe_fault(error))
                pause_seconds = min(pause_seconds * 2 or 0.02, 1.0)
                # Output, exits and requests are still served.
                with suppress(Exception):
                    self._turn(0)
                time.sleep(pause_seconds)
        self._stop()

    def _resume(self) -> None:
        if self._runner.children.notice_lost():
            self._state.may_doze_beside_runs = False
        self._runner.notice_children()
        if self._state.metrics_file and self._state.dozed_at is None:
            self._runner.notice_change()
        self._signals.stop_requested |= doze.STOP_VARIABLE in os.environ
        if doze.SPUN_VARIABLE in os.environ:
            with suppress(Exception):
                self._give_up_shell("its `read -t` does not wait")

    def _step(self) -> None:
        runner = self._runner
        if time.monotonic() >= self._check_folders_at or runner.books.trouble is not None:
            self._follow_folders()
        seconds = runner.advance(self._database)
        if runner.children.live:
            self._busy_until = max(self._busy_until, time.monotonic() + self._state.run_linger_seconds)
        until_doze = self._seconds_until_doze()
        if self._state.metrics_file and runner.queue.has_new_results:
            if until_doze <= 0 or time.monotonic() >= self._metrics_at:
                self._write_metrics([])
            else:
                seconds = min(seconds, self._metrics_at - time.monotonic())
        if (
            not self._turn(min(seconds, until_doze, self._check_folders_at - time.monotonic()))
            and until_doze <= 0
        ):
            self._doze()

    def _turn(self, seconds: float) -> bool:
        """Wait, and serve what is ready. Says whether anything was."""
        state, poller = self._state, select.poll()
        poller.register(state.poke, select.POLLIN)
        seconds = min(seconds, self._web.watch(poller) - time.monotonic())
        ready = loop.wait(poller, seconds, self._runner, self._signals)
        if state.poke in ready:
            self._runner.notice_change()
            # A poke is a dot. A request is a line of hex digits.
            for line in empty_pipe(state.poke).replace(b".", b"").split():
                with suppress(ValueError):
                    for request in frames.unpack(bytes.fromhex(line.decode()))[0]:
                        self._runner.obey(request)
        was_loaded = self._web.connections is not None
        self._web.advance(ready)
        if not was_loaded and self._web.connections is not None:
            self._note_knock()
        return bool(ready)

    def _note_knock(self) -> None:
        """A connection has cost a whole start: hundreds of times its cost to a server that is awake."""
        state = self._state
        if state.knock_linger_seconds is not None and state.dozed_at is not None:
            is_thick = self._began - state.dozed_at < _THICK_SECONDS
            state.knock_linger_seconds = (
                min(2 * state.knock_linger_seconds or 2, 6 * _THICK_SECONDS) * is_thick
            )
            self._busy_until = max(self._busy_until, time.monotonic() + state.knock_linger_seconds)

    def _follow_folders(self) -> None:
        """Without its folders the runner goes on from memory, unless another server has taken them."""
        state, was_cut_off = self._state, self._is_cut_off
        if was_cut_off and time.monotonic() < self._check_folders_at:
            return
        self._is_cut_off = False
        if not all(map(state.holds, state.held)):
            folder = folder_of(state)
            from edgeconsole.process.start import take_again

            self._runner.notice_change()
            try:
                if self._runner.is_folder_foreign():
                    raise OSError(FOREIGN_FOLDER)
                take_again(folder, state)
                self._runner.is_halted = False
            except (OSError, Refusal) as error:
                self._is_cut_off = True
                self._runner.is_halted = isinstance(error, Refusal) and error.code == "folder_in_use"
                if not was_cut_off:
                    warn(f"staying in memory until the server's folders are back: {error}")
        self._check_folders_at = time.monotonic() + (
            _CUT_OFF_CHECK_SECONDS if self._is_cut_off else CLOCK_CHECK_SECONDS
        )
        if self._database.was_replaced:
            warn(f"{state.places.database} was deleted or replaced; starting again")
            self._runner.notice_change()
            self._exec(
                lambda: os.execve(
                    sys.executable, handover.python_command(), handover.environment(state, self._runner)
                )
            )

    def _seconds_until_doze(self) -> float:
        state, runner, web = self._state, self._runner, self._web.connections
        if not state.shells or self._is_cut_off or runner.scheduler is None or runner.has_news:
            return float("inf")
        until = self._busy_until
        if lives := runner.children.live.values():
            until = max(live.heard_at for live in lives) + max(SILENCE_SECONDS, state.run_linger_seconds)
            if until <= time.monotonic() and not (
                state.may_doze_beside_runs and doze.leaves_children_alone(state.shells[0])
            ):
                return float("inf")
        # A doze would forget how long clients have waited.
        until = max(until, self._web.retry_at + 0.1)
        if web is not None:
            until = max(until, web.needed_until(state.request_linger_seconds))
        if (seconds := until - time.monotonic()) > 0:
            return seconds
        is_needed_soon = self._seconds_of_leisure() < _SHORTEST_DOZE_SECONDS
        return float("inf") if is_needed_soon or (web is not None and not web.is_idle) else 0.0

    def _seconds_of_leisure(self) -> float:
        runner = self._runner
        seconds = runner.deadline - time.monotonic()
        if runner.due_ms is not None:
            seconds = min(seconds, (runner.due_ms - clock.now_ms()) / 1000)
        return seconds - self._lead_seconds

    def _doze(self) -> None:
        state, runner = self._state, self._runner
        state.dozed_at = time.monotonic()
        wake_at_ms = None if runner.due_ms is None else runner.due_ms - int(self._lead_seconds * 1000)
        # A shell without a clock of its own can only count seconds.
        longest = self._seconds_of_leisure() if runner.children.live else runner.deadline - time.monotonic()
        try:
            self._exec(lambda: doze.become_shell(state, runner, wake_at_ms, longest))
        except OSError as error:
            if runner.children.live:
                state.may_doze_beside_runs = False
            elif error.filename is None:
                raise
            else:
                self._give_up_shell(str(error.strerror))

    def _exec(self, become: Callable[[], None]) -> None:
        if (web := self._web.connections) is not None:
            web.forget()
            self._state.connections = web.idle_descriptors()
        self._signals.hand_back()
        try:
            if not self._signals.stop_requested:
                become()
        finally:
            self._signals.take()

    def _give_up_shell(self, reason: str) -> None:
        state = self._state
        shell = state.shells.pop(0)
        if not state.shells:
            warn(f"staying in memory, since {shell} cannot be used for dozing: {reason}")
            state.dozing, folder = "unavailable", folder_of(state)
            from edgeconsole.process.start import announce

            announce(folder, state)

    def _write_metrics(self, further_concerns: list[Concern]) -> None:
        self._runner.queue.has_new_results = False
        self._metrics_at = time.monotonic() + _METRICS_EVERY_SECONDS
        from edgeconsole.process import metrics_file

        try:
            metrics_file.write(self._state, self._runner, further_concerns)
        except OSError as error:
            if not self._has_metrics_failed:
                warn(f"the metrics file cannot be written: {error.filename}: {error.strerror}")
            self._has_metrics_failed = True

    def _stop(self) -> None:
        runner, deadline = self._runner, time.monotonic() + _STOP_SECONDS
        runner.stop_all(loop.STOP_GRACE_SECONDS)
        while (left := deadline - time.monotonic()) > 0:
            if (web := self._web.connections) is not None:
                web.forget()
                web.drain()
            seconds = runner.advance(self._database)
            if not runner.children.live and (web is None or web.is_idle):
                break
            self._turn(min(seconds, left))
        if self._state.metrics_file:
            self._write_metrics([Concern("server_stopped", clock.now_ms())])

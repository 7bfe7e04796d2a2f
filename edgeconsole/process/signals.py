"""Signals, turned into a readable descriptor for the loop."""

import os
from contextlib import suppress

from edgeconsole.runner.signal_calls import signal

STOPPING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Signals:
    def __init__(self) -> None:
        self.stop_requested = False
        self.descriptor, writing_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writing_end, warn_on_full_buffer=False)
        # As under nohup, these stay without effect. A command would inherit "ignored", but not a handler.
        self._ignored = {
            number
            for number in range(1, signal.NSIG)
            if signal.getsignal(number) == signal.SIG_IGN
            and number not in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD, signal.SIGTERM)
        }
        self._handled = {*STOPPING, signal.SIGCHLD, *self._ignored}
        self.take()

    def take(self) -> None:
        for number in self._handled:
            signal.signal(number, self._note)
        # A mask that our own parent left would reach every command too.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _note(self, number: int, _frame: object) -> None:
        if number in STOPPING and number not in self._ignored:
            self.stop_requested = True

    def hand_back(self) -> None:
        """Before an exec: a handler would swallow a signal that comes too late to be acted on.

        Afterwards `stop_requested` is final, and any further TERM ends the process by itself.
        """
        signal.pthread_sigmask(signal.SIG_BLOCK, self._handled)
        for number in self._handled:
            signal.signal(number, signal.SIG_IGN if number in self._ignored else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._handled)


def empty_pipe(descriptor: int) -> bytes:
    """One read takes all that a pipe can hold, so it divides no writer's message."""
    with suppress(BlockingIOError):
        return os.read(descriptor, 65536)
    return b""

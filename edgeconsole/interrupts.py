"""How a long command meets the signals that ask it to stop, such as the HUP of a dropped SSH session."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


@contextmanager
def raised() -> Iterator[None]:
    """The first one raises KeyboardInterrupt, so that drafts are removed. Later ones are ignored."""
    # One that is ignored, as under nohup, stays so.
    before = {number: signal.getsignal(number) for number in _STOPPING}
    handled = [number for number, handler in before.items() if handler != signal.SIG_IGN]

    def stop(_number: int, _frame: object) -> None:
        for number in handled:
            signal.signal(number, lambda _number, _frame: None)
        raise KeyboardInterrupt

    try:
        for number in handled:
            signal.signal(number, stop)
        yield
    finally:
        for number in handled:
            signal.signal(number, before[number])


@contextmanager
def postponed() -> Iterator[None]:
    """For steps that belong together. Ctrl-Z waits too, since a server may be waiting for them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {*_STOPPING, signal.SIGTSTP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)

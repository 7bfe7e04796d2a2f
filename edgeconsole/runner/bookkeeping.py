"""When the runner turns to the database, and how it carries on when that fails."""

from __future__ import annotations

import time

from edgeconsole.runner.records import Plain
from edgeconsole.text import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Routine successes are stored together, no more often than this, or when this many notes wait.
STORE_EVERY_SECONDS = 3600
MAX_NOTES = 500
# A run that has lasted this long is stored as running, so that a power cut is known to have interrupted it.
LONG_RUN_SECONDS = 300
_LONGEST_BACKOFF_SECONDS = 30.0


class DatabaseError(Exception):
    """`may_pass` says that another process holds the database, which is usually brief."""

    def __init__(self, reason: str, *, may_pass: bool) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


class Trouble(Plain):
    since: float
    reason: str
    may_pass: bool


class Books:
    def __init__(self) -> None:
        self.must_read = True
        # Monotonic times.
        self.store_at = float("inf")
        self.stored_at = -float("inf")
        # When the database has something for us by itself: a held event, or the end of a pause.
        self.recheck_ms: int | None = None
        self._troubles: dict[str, Trouble] = {}
        self._retry_at = self._backoff_seconds = 0.0

    @property
    def trouble(self) -> Trouble | None:
        return next(iter(self._troubles.values()), None)

    def notice_change(self) -> None:
        self.must_read, self._retry_at = True, 0.0

    def store_soon(self) -> None:
        self.store_at = min(self.store_at, self.stored_at + STORE_EVERY_SECONDS)

    def next_deadline(self, store_at: float) -> float:
        return max(self._retry_at, 0.0 if self.must_read else store_at)

    def read(self, action: Callable[[], None]) -> None:
        if self.must_read and self._attempt("read", action):
            self.must_read = False

    def write(self, action: Callable[[], None]) -> bool:
        if not self._attempt("write", action):
            return False
        self.stored_at, self.store_at = time.monotonic(), float("inf")
        return True

    def _attempt(self, kind: str, action: Callable[[], None]) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        try:
            action()
        except DatabaseError as error:
            if not self._troubles:
                warn(f"the history of runs has to wait: {error}")
            since = self.trouble.since if self.trouble else time.monotonic()
            self._troubles[kind] = Trouble(since, str(error), error.may_pass)
            self._backoff_seconds = min(self._backoff_seconds * 2 or 0.25, _LONGEST_BACKOFF_SECONDS)
            self._retry_at = time.monotonic() + self._backoff_seconds
            return False
        if self._troubles.pop(kind, None) and not self._troubles:
            self._backoff_seconds = 0.0
            warn("the database can be used again")
        return True

"""Wall-clock time, which a router may step at any moment. Lifetimes use time.monotonic instead."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000

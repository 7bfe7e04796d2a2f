"""Wall-clock time, which a router may step at any moment. Lifetimes use time.monotonic instead."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def uptime_seconds() -> float:
    with open("/proc/uptime", "rb", buffering=0) as file:
        return float(file.read().split()[0])

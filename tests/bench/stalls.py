"""How long each request keeps the server from all else, seen by a second client that asks without a pause."""

import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

from tests.bench import clients, largest, report, tours
from tests.bench.report import at_most

_ROUNDS = 5
_SHOWN = 6
# Some work, such as reading a changed plan, follows the reply.
_AFTERMATH_SECONDS = 0.01
# Those for which the server must look at every task before it can say that there is none.
_FRUITLESS = [
    f"/task-overview?{query}"
    for query in (
        "search=nothing",
        "failing=1",
        "state=disabled",
        "state=paused",
        "state=running",
        "label=none",
    )
]


def _name_of(method, path):
    query = next((each for each in _FRUITLESS if path.endswith(each)), None)
    return f"{method} {query or tours.route_of(method, path.partition('?')[0])}"


@contextmanager
def _watched(tour):
    """By request, the longest that the second client waited each time."""
    stalls, send = defaultdict(list), tour.send
    probe = clients.http_request("GET", "/api/v3/me", {"Authorization": f"Bearer {tour.token}"})

    def send_and_linger(*request):
        reply = send(*request)
        time.sleep(_AFTERMATH_SECONDS)
        return reply

    def send_watched(method, path, content, headers):
        reply, waits = pool.submit(send_and_linger, method, path, content, headers), []
        while not (waits and reply.done()):
            waits.append(clients.exchange(clients.port_of(tour.server), probe)[0])
        stalls[_name_of(method, path) + ", asking" * (reply.result().status == 428)].append(max(waits))
        return reply.result()

    with ThreadPoolExecutor(1) as pool, mock.patch.object(tour, "send", send_watched):
        yield stalls


def _of_ordinary_requests(tour):
    with _watched(tour) as stalls:
        for number in range(_ROUNDS):
            tour.walk(f"watched-{number}")
            for path in _FRUITLESS:
                tour.get(path)
    return {f"`{name}`": statistics.median(each) for name, each in stalls.items()}


def _of_largest_request(tour, walk):
    longest = []
    for number in range(_ROUNDS):
        with _watched(tour) as stalls:
            walk(tour, f"{walk.__name__}-{number}")
        longest.append(max(map(max, stalls.values())))
    return statistics.median(longest)


def _report(title, kind, stalls):
    longest = sorted(((seconds * 1000, name) for name, seconds in stalls.items()), reverse=True)
    rows = [(name, f"{milliseconds:.1f}") for milliseconds, name in longest[:_SHOWN]]
    report.print_table(title, ["", "Milliseconds"], rows)
    at_most(f"Longest stall of the loop at 10,000 tasks, by {kind}", longest[0][0], 15, "ms")


def measure_ordinary(tour):
    _report(
        "The longest stalls on the large store", "a request of ordinary size", _of_ordinary_requests(tour)
    )


def measure_largest(tour):
    tour.cancel_pending()
    stalls = {name: _of_largest_request(tour, walk) for name, walk in largest.WALKS.items()}
    _report("Stalls by requests at their limits", "a request at its limit", stalls)

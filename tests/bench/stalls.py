"""How long each request keeps the server from all else, seen by a second client that asks without a pause."""

import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from tests.bench import clients, report, tours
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


def _walk_watched(tour):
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
        if reply.result().status != 428:
            stalls[_name_of(method, path)].append(max(waits))
        return reply.result()

    with ThreadPoolExecutor(1) as pool, mock.patch.object(tour, "send", send_watched):
        for number in range(_ROUNDS):
            tour.walk(f"watched-{number}")
            for path in _FRUITLESS:
                tour.get(path)
    return stalls


def measure(tour):
    stalls = _walk_watched(tour)
    longest = sorted(((statistics.median(each) * 1000, name) for name, each in stalls.items()), reverse=True)
    rows = [(f"`{name}`", f"{milliseconds:.1f}") for milliseconds, name in longest[:_SHOWN]]
    report.print_table("The longest stalls on the large store", ["", "Milliseconds"], rows)
    at_most("Longest stall of the loop by any request, at 10,000 tasks", longest[0][0], 15, "ms")

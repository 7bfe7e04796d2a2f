"""How long each request keeps the server from all else, seen by a second client that asks without a pause."""

import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.bench import clients, report, tours
from tests.bench.report import at_most

_ROUNDS = 5
_SHOWN = 6
# Some work, such as reading a changed plan, follows the reply.
_AFTERMATH_SECONDS = 0.01
# Those for which the server must look at every task before it can say that there is none.
FRUITLESS = [
    f"/task-overview?{query}"
    for query in ("search=nothing", "failing=1", "state=disabled", "state=paused", "state=running")
]


class _WatchedTour(tours.RouteTour):
    def __init__(self, server, pool):
        self.stalls, self._pool = defaultdict(list), pool
        super().__init__(server)

    def send(self, method, path, content, headers):
        probe = clients.http_request("GET", "/api/v3/me", {"Authorization": f"Bearer {self.token}"})
        reply = self._pool.submit(self._send_and_linger, method, path, content, headers)
        waits = []
        while not (waits and reply.done()):
            waits.append(clients.exchange(clients.port_of(self.server), probe)[0])
        if reply.result().status != 428:
            query = next((each for each in FRUITLESS if path.endswith(each)), None)
            self.stalls[f"{method} {query or tours.route_of(method, path.partition('?')[0]).path}"].append(
                max(waits)
            )
        return reply.result()

    def _send_and_linger(self, *request):
        reply = super().send(*request)
        time.sleep(_AFTERMATH_SECONDS)
        return reply


def measure(server):
    with ThreadPoolExecutor(1) as pool:
        tour = _WatchedTour(server, pool)
        for number in range(_ROUNDS):
            tour.walk(f"watched-{number}")
            for path in FRUITLESS:
                tour.get(path)
    longest = sorted(
        ((statistics.median(each) * 1000, name) for name, each in tour.stalls.items()), reverse=True
    )
    rows = [(f"`{name}`", f"{milliseconds:.1f}") for milliseconds, name in longest[:_SHOWN]]
    report.print_table("The longest stalls on the large store", ["", "Milliseconds"], rows)
    at_most("Longest stall of the loop by any request, at 10,000 tasks", longest[0][0], 15, "ms")

"""Every route and command, on a small store and on a large one."""

import statistics
import subprocess
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from edgeconsole.authority import access
from edgeconsole.orders import purchases
from edgeconsole.orders.inputs import NewPurchase
from edgeconsole.scripts import folder
from edgeconsole.tasks.secrets import accounts
from edgeconsole.web import areas
from tests.bench import clients, report, stalls, tours
from tests.bench.report import at_most
from tests.orders.actors import WANTED
from tests.support import measures

SIZES = (100, 10_000)
RUNS_PER_TASK = 10


def measure(scratch):
    with ExitStack() as stack:
        boxes = [stack.enter_context(clients.new_box(scratch / str(size))) for size in SIZES]
        for box, size in zip(boxes, SIZES, strict=True):
            _fill(box, size)
        servers = [box.serve() for box in boxes]
        route_tours = [tours.RouteTour(server) for server in servers]
        routes = _take_turns(route_tours, 11)
        stalls.measure_ordinary(route_tours[-1])
        commands = _take_turns([FullCommandTour(server) for server in servers], 3)
        stalls.measure_largest(route_tours[-1])
    _print(routes, commands)
    for name, route in (("list", "GET /api/v1/tasks"), ("detail", "GET /api/v1/tasks/{taskId}")):
        at_most(f"Purchase {name} among 10,000, against 100", routes[route][1] / routes[route][0], 1.5, "×")
    assert routes.keys() >= {f"{route.method} {route.path}" for route in areas.all_routes()}


def _print(routes, commands):
    def rows_of(timings):
        return [(f"`{name}`", *(f"{each * 1000:,.1f}" for each in pair)) for name, pair in timings.items()]

    header = ["Milliseconds", "Small store", "Large store"]
    report.print_table("Every route", header, rows_of(routes))
    report.print_table("Every command", header, rows_of(commands))
    growing = {
        name: (small, large) for name, (small, large) in (routes | commands).items() if large > 2 * small
    }
    kinds = {
        "Routes that read": {name: pair for name, pair in routes.items() if name.startswith("GET")},
        "Other routes": {name: pair for name, pair in routes.items() if not name.startswith("GET")},
        "Commands": commands,
    }
    rows = []
    for kind, timings in kinds.items():
        columns = zip(*(pair for name, pair in timings.items() if name not in growing), strict=True)
        rows.append((kind, *(f"{min(each) * 1000:.1f} to {max(each) * 1000:.1f}" for each in columns)))
    report.print_table("With a hundred times the data", header, rows)
    report.print_table("What takes over twice as long on the large store", header, rows_of(growing))


class FullCommandTour(tours.CommandTour):
    def walk(self, name):
        super().walk(name)
        time, task = self._time, f"{name}-chained"
        time("pause", "--for", "2h")
        time("resume")
        time("group set", name, "--limit", 1)
        time("group list")
        time(
            "task add --after",
            "job-00001",
            task,
            "--group",
            name,
            "--label",
            f"walk={name}",
            "--",
            "/bin/true",
        )
        time("task edit --ok-exit", "0,1", task)
        for verb in ("pause", "resume", "disable", "enable"):
            time(f"task {verb} --label", f"walk={name}")
        time("task list --label", f"walk={name}")
        time("audit --task", task)
        time("notify add", "webhook", "--id", f"{name}-alert", input="http://127.0.0.1:9/hook")
        self._box.cli("task", "delete", f"{name}-alert")
        (self._box.root / "sheet.csv").write_text(f"title,sku,quantity,currency\n{name},blue,1,USD\n")
        time("order import --apply", "sheet.csv")
        time("order list --search", name)
        time("order export")
        self._scripts(name)

    def _scripts(self, name):
        time, script = self._time, f"{name}.sh"
        time("script add", script, "-", "--cron", "0 4 * * *", input="echo hello\n")
        time("script edit", script, env={"EDITOR": "sed -i s/hello/again/", "VISUAL": ""})
        time("script history", script)
        time("secret add", "qinglong/COOKIE", input=f"key={name};")
        time("app add", name, "--variable", "COOKIE")
        time("app revoke", name)
        source = self._box.root / f"source-{name}"
        source.mkdir()
        for number in range(10):
            (source / f"sign_{number}.sh").write_text("# cron: 5 8 * * *\necho signed\n")
        for words in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m first"):
            subprocess.run(["git", "-C", source, *words.split()], check=True, capture_output=True)
        time("subscription add", name, source, "--follow")
        time("subscription update", name)
        for command in ("script list", "subscription list", "deps list"):
            time(command, check=False)
        time("subscription remove", name, "--purge")


def _fill(box, size):
    measures.add_tasks(box, size)
    measures.add_runs(box, RUNS_PER_TASK)
    owner = access.local_owner()
    with box.store() as store, store.write():
        for _ in range(size):
            purchases.file(store, owner, NewPurchase(**WANTED))
        for (purchase_id,) in store.rows("SELECT id FROM purchases"):
            purchases.cancel(store, owner, purchase_id)
        for number in range(size // 100):
            accounts.add(store, owner, "qinglong/COOKIE", f"pt_key={number:0100};pt_pin=user{number};")
    scripts = Path(folder.scripts_of(str(box.data), "default"))
    scripts.mkdir(parents=True)
    for number in range(size // 10):
        (scripts / f"script-{number}.sh").write_text("echo hello\n" * 200)


def _take_turns(both, rounds):
    """For each thing timed, its median on each store."""
    for number in range(rounds):
        for tour in both:
            tour.walk(f"{type(tour).__name__}-{number}")
    timings = defaultdict(list)
    for tour in both:
        for name, samples in tour.samples.items():
            timings[name].append(statistics.median(samples))
    return timings

"""A real store and runner in the test's own process, on a wall clock that the test can step."""

import select
import time
from datetime import datetime

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.process.database import OpenDatabase
from edgeconsole.runner import log_files
from edgeconsole.runner.runner import Runner
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.definitions import catalog, commands, editing
from edgeconsole.tasks.definitions.revisions import Definition
from edgeconsole.tasks.definitions.specs import Spec
from edgeconsole.tasks.runs import control, history, logs, noted
from edgeconsole.tasks.schedules import trigger_specs
from edgeconsole.tasks.secrets import refs

PATIENCE_SECONDS = 30


def at(text):
    """Epoch milliseconds of a time in UTC."""
    return round(datetime.fromisoformat(f"{text}+00:00").timestamp() * 1000)


def draft(task_id, script="true", *, cron=None, zone="UTC", catch_up=False, on=None, enabled=True, **config):
    specs = [trigger_specs.cron(cron, zone, "fire_once" if catch_up else "skip")] if cron else []
    specs += [trigger_specs.on_event(on)] if on else []
    definition = Definition(
        name=task_id,
        kind="command",
        spec=Spec(commands.SCHEMA, {"command": {"kind": "shell", "command": script}} | config),
        labels={},
        enabled=enabled,
    )
    entries = [trigger_specs.TriggerEntry(f"{task_id}:{n}", spec, True) for n, spec in enumerate(specs, 1)]
    return editing.Document(definition, entries)


def secret_variable(variable, name, version=0, project="default"):
    return {"name": variable, "kind": "secret", "secretRef": refs.spell(project, name, version)}


def contents(store):
    """Every row of the database, to show that a refusal changed nothing."""
    tables = [name for (name,) in store.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    return {name: store.rows(f"SELECT * FROM {name}") for name in tables}


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


class Rig:
    def __init__(self, path, monkeypatch, note=None):
        self.path = path
        self.now_ms = at("2027-03-01T12:00:01")
        monkeypatch.setattr(clock, "now_ms", lambda: self.now_ms)
        self.uptime_seconds = 86_400
        monkeypatch.setattr(clock, "uptime_seconds", lambda: self.uptime_seconds)
        monkeypatch.setenv("TZ", "UTC")
        # Whether the runner is told of changes, as a server is by its pipe.
        self.pokes = True
        self.owner = local_owner()
        self.store = Store(Folder(str(path / "data"), note))
        self.restart()

    def restart(self):
        """A new runner, as after a crash: the old one is told nothing."""
        self.runner = Runner(noted.places_of(self.store.folder))

    def close(self):
        self.runner.stop_all(0)
        self.until(lambda: not self.runner.children.live)
        self.store.close()

    def save(self, task_id, script="true", *, caller=None, **settings):
        caller = caller or self.owner
        stored = catalog.find(self.store, caller.project, task_id)
        wanted = draft(task_id, script, **settings)
        return editing.save(self.store, caller, task_id, wanted, stored and stored.revision)

    def start(self, task_id):
        return control.start(self.store, self.owner, task_id)

    def turn(self, wait_seconds=0.0):
        """One turn of a server's main loop. Gives how long the runner would like to sleep."""
        pipes = self.runner.children.outputs
        for pipe in select.select(list(pipes), [], [], wait_seconds)[0]:
            self.runner.read_output(pipes[pipe])
        self.runner.notice_children()
        if self.pokes:
            self.runner.notice_change()
        return self.runner.advance(OpenDatabase(self.store))

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        self.turn()
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            self.turn(0.001)
        return found

    def settle(self):
        """Run until nothing runs and nothing is due."""
        runner = self.runner
        self.until(
            lambda: not (runner.children.live or runner.has_news) and (runner.due_ms or 2**62) > self.now_ms
        )

    def go_to(self, text):
        self.now_ms = at(text)
        self.settle()

    def run(self, task_id):
        started = self.start(task_id)
        self.settle()
        return self.reread(started)

    def reread(self, run):
        return history.get(self.store, run.project, run.id)

    def runs(self, task_id):
        """Oldest first."""
        return history.latest_of_task(self.store, "default", task_id, -1)[::-1]

    def started(self, task_id):
        """Without the entries that stand for due times."""
        return [run for run in self.runs(task_id) if run.due_times is None]

    def concerns(self):
        return sorted(concern.kind for concern in self.runner.raised.all.values())

    def statuses(self, task_id):
        return [run.status for run in self.runs(task_id)]

    def next_due(self, task_id):
        [item] = [item for item in catalog.page(self.store, "default") if item.task_id == task_id]
        return item.next_run_at_ms

    def log(self, run):
        run = self.reread(run)
        return logs.read(self.store.folder, run, run.attempt, 0, 1 << 30).content

    def first_line(self, run):
        """Wait for a running command to say something."""
        return self.until(lambda: self.log(run).endswith(b"\n") and self.log(run)).decode().split("\n")[0]

    def held_until_release(self):
        """A script that lasts until `release` is called."""
        return f"until [ -e {self.path}/released ]; do sleep 0.01; done"

    def release(self):
        (self.path / "released").touch()

    def log_files(self):
        return [log.name for log in log_files.listing(self.store.folder.logs)]

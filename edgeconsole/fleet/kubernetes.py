"""Tasks as Kubernetes CronJobs, one for each schedule, with a note for whatever does not translate."""

import re
from typing import Any

import msgspec
from blake3 import blake3

from edgeconsole.cron import zones
from edgeconsole.fleet import kubernetes_times
from edgeconsole.runner.live_attempt import GRACE_SECONDS
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing
from edgeconsole.tasks.definitions.editing import Task
from edgeconsole.tasks.schedules import timetable, trigger_specs
from edgeconsole.tasks.secrets import accounts, refs

# A CronJob's name leaves room for the eleven characters that each Job adds.
_NAME_LENGTH = 52
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# A key's prefix must be a DNS name.
_LABEL_KEY = rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_LABEL_VALUE}"
_FEED_STDIN = ["/bin/sh", "-c", 'text=$1; shift; printf %s "$text" | "$@"', "sh"]

Json = dict[str, Any]


class Export:
    def __init__(self, store: Store, project: str, image: str, stand_in_zone: str | None) -> None:
        # As JSON, which takes a fraction of the memory.
        self.cron_jobs: list[bytes] = []
        self.notes: list[str] = []
        # The Secrets that the owner must create: for each key, the secrets here that give its value.
        self.secrets: dict[str, dict[str, list[str]]] = {}
        self._store, self._project, self._image, self._stand_in_zone = store, project, image, stand_in_zone
        self._prefix = "" if project == "default" else f"{project}."
        with store.read():
            self._local_zone = timetable.local_zone(store)
            for task in editing.tasks_of(store, project):
                self.notes += [f"{task.summary.task_id}: {note}" for note in self._add(task)]

    def _add(self, task: Task) -> list[str]:
        definition, task_id = task.definition, task.summary.task_id
        if not commands.is_runnable(definition.kind, definition.spec.schema):
            return [f"left out: it is no {commands.SCHEMA} command"]
        timings, notes = self._timings(task)
        if not timings:
            return notes or ["left out: it has no schedule"]
        config = commands.parse(definition.spec.config)
        labels = {
            key: value
            for key, value in sorted(definition.labels.items())
            if re.fullmatch(_LABEL_KEY, key) and re.fullmatch(_LABEL_VALUE, value)
        }
        described = {"edgeconsole/task-id": task_id, "edgeconsole/name": definition.name}
        if definition.description:
            described["kubernetes.io/description"] = definition.description
        job = self._job(task_id, config)
        for trigger_id, timing in timings.items():
            # No id holds a slash, so this cannot be the name of another task's job.
            name = self._prefix + (task_id if len(timings) == 1 else f"{task_id}/{trigger_id}")
            overlap = "Allow" if config.overlap == "allow" else "Forbid"
            cron_job = {
                "apiVersion": "batch/v1",
                "kind": "CronJob",
                "metadata": {"name": _object_name(name), "labels": labels, "annotations": described},
                "spec": timing | {"concurrencyPolicy": overlap, "jobTemplate": {"spec": job}},
            }
            self.cron_jobs.append(msgspec.json.encode(cron_job))
        if len(timings) > 1 and config.overlap != "allow":
            notes.append(f"its {len(timings)} schedules are separate CronJobs, which may overlap each other")
        notes += [f"label {key} is not valid there" for key in sorted(definition.labels.keys() - labels)]
        return notes + _losses(config)

    def _timings(self, task: Task) -> tuple[dict[str, Json], list[str]]:
        timings, notes = {}, []
        for entry in task.triggers:
            trigger = trigger_specs.parse(entry.spec)
            if isinstance(trigger, trigger_specs.After):
                notes.append(f"the start after {trigger.task_id} is left out: a CronJob has only a schedule")
                continue
            if isinstance(trigger, trigger_specs.OnEvent):
                notes.append(f"the event {trigger.event} is left out: a CronJob has only a schedule")
                continue
            zone = self._local_zone if trigger.timezone == zones.LOCAL else trigger.timezone
            try:
                expression, second = kubernetes_times.expression_for(trigger.expression)
                zone = kubernetes_times.zone_for(zone, self._stand_in_zone)
            except ValueError as error:
                notes.append(f"the schedule {trigger.expression} is left out: {error}")
                continue
            if second:
                notes.append(f"the schedule {trigger.expression} starts at second 0, not {second}")
            is_on = entry.enabled and task.definition.enabled
            timing: Json = {"schedule": expression, "timeZone": zone, "suspend": not is_on}
            if trigger.misfire_policy == "skip":
                timing["startingDeadlineSeconds"] = timetable.MISFIRE_MS // 1000
            timings[entry.trigger_id] = timing
        return timings, notes

    def _job(self, task_id: str, config: commands.Config) -> Json:
        argv = [*_FEED_STDIN, config.stdin, *config.argv] if config.stdin else config.argv
        container: Json = {"name": "task", "image": self._image, "command": list(map(_literal, argv))}
        if config.working_directory:
            container["workingDir"] = config.working_directory
        own = {"EDGECONSOLE_PROJECT_ID": self._project, "EDGECONSOLE_TASK_ID": task_id}
        variables = {name: {"value": value} for name, value in own.items()}
        variables |= {variable.name: self._value(variable) for variable in config.environment}
        container["env"] = [{"name": name} | value for name, value in variables.items()]
        if config.environment_bundle_ref:
            container["envFrom"] = [{"secretRef": {"name": self._bundle(commands.secret_uses(config)[-1])}}]
        pod = {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": int(GRACE_SECONDS),
            "containers": [container],
        }
        job: Json = {"backoffLimit": config.retries, "template": {"spec": pod}}
        if config.timeout_ms:
            # A timeout is for each attempt, and a Job's deadline would cover all of them.
            (pod if config.retries else job)["activeDeadlineSeconds"] = -(-config.timeout_ms // 1000)
        return job

    def _value(self, variable: commands.PublicVariable | commands.SecretVariable) -> Json:
        if isinstance(variable, commands.PublicVariable):
            return {"value": _literal(variable.value)}
        ref = refs.parse("", variable.secret_ref)
        source = f"{ref.name} (version {ref.version})" if ref.version else ref.name
        key = ref.name
        if ref.version or not re.fullmatch(r"[-\w][-.\w]*", key, re.ASCII):
            key = _object_name(source)
        holder = _object_name(f"edgeconsole-{self._project}")
        self.secrets.setdefault(holder, {})[key] = [source]
        return {"valueFrom": {"secretKeyRef": {"name": holder, "key": key}}}

    def _bundle(self, use: commands.SecretUse) -> str:
        bundle = use.key[0]
        holder = _object_name(f"edgeconsole-{self._project}/{bundle}")
        if holder not in self.secrets:
            keys = self.secrets[holder] = {}
            for secret in accounts.listing(self._store, self._project, ""):
                if secret.enabled and secret.name.startswith(bundle):
                    keys.setdefault(refs.variable_of(bundle, secret.name), []).append(secret.name)
        return holder


def _losses(config: commands.Config) -> list[str]:
    notes = []
    if config.user:
        notes.append(f"it runs as the image's user, not {config.user}; set runAsUser")
    if config.timeout_ms and config.retries:
        notes.append("an attempt that times out is retried there, and is not here")
    if config.group:
        notes.append(f"the group {config.group} is left out: nothing there limits its runs at once")
    if set(config.ok_exit) != {0}:
        notes.append(f"okExit is left out: only exit 0 is a success there, not {list(config.ok_exit)}")
    if config.fail_on:
        notes.append("failOn is left out: Kubernetes does not read a job's output")
    if config.alert_after > 1:
        notes.append("alertAfter is left out: set it in the cluster's own alerting")
    if config.jitter_ms:
        notes.append("jitterMs is left out: it starts at the scheduled time")
    if config.keep_trying:
        notes.append("keepTrying is left out: only its retries apply")
    if config.placement is not None:
        notes.append("placement is left out; set a nodeSelector")
    return notes


def _object_name(text: str) -> str:
    """`text` if it is a valid name. Else the nearest one, with a hash that keeps different texts apart."""
    name = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
    if name == text and len(name) <= _NAME_LENGTH:
        return name
    return f"{name[: _NAME_LENGTH - 9].rstrip('-')}-{blake3(text.encode()).hexdigest(4)}".lstrip("-")


def _literal(text: str) -> str:
    """Kubernetes reads $(NAME) as a variable and $$ as one $."""
    return re.sub(r"\$(?=[$(])", "$$", text)

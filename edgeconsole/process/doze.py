"""Dozing: the process becomes a shell that waits, and that becomes Python again."""

from __future__ import annotations

import encodings
import os
import select
from contextlib import suppress

from edgeconsole.process import handover
from edgeconsole.process.handover import Handover
from edgeconsole.runner.runner import CLOCK_CHECK_SECONDS, Runner
from edgeconsole.runner.signal_calls import signal

# Set for the wake if the shell turned out to be unable to wait.
SPUN_VARIABLE = "EDGECONSOLE_SHELL_SPUN"
# Set for the wake if the shell was told to stop.
STOP_VARIABLE = "EDGECONSOLE_STOP"
# The descriptors that told the shell of a run's end.
_EXITS_VARIABLE = "EDGECONSOLE_EXITS"

# Standard input is an epoll descriptor: `read` can wait for it, though it can never read from it.
# `due` is on the wall clock, and `budget` counts down seconds whatever the clock does.
# A change of the system's zone moves the due times, so it wakes too; so does losing a folder or the pipe.
# Beside a live run it starts no program, as waiting for that would collect the run's exit status too.
# TERM ends it at once, unless there are runs to stop or notes to store.
# In POSIX mode, the `read` of bash does not wait.
_SCRIPT = """
due=$1 earliest=$2 longest=$3 zone_file=$4 zone=$5 zone_link=$6 zone_target=$7 spins=0 before=0 waited=0
data=$8 data_lock=$9 poke=${10} poke_end=${11} budget=${12} library=${13} has_work=${14}
shift 14
[ $has_work = 0 ] || trap 'export EDGECONSOLE_STOP=1; exec "$@"' TERM INT HUP
[ -z "$BASH_VERSION" ] || set +o posix
until read -t 0 _; do
    if [ -n "$EDGECONSOLE_EXITS" ] && [ -z "$EPOCHSECONDS" ]; then
        read -t $((budget < longest ? budget : longest)) _
        break
    fi
    now=${EPOCHSECONDS:-$(date +%s)}
    left=$((due - now))
    [ $left -le $budget ] || left=$budget
    [ $left -gt 0 ] && [ $now -ge $earliest ] || break
    [ ! -e "$zone_target" ] || [ "$zone_link" -ef "$zone_target" ] || break
    [ "$data" -ef /proc/self/fd/$data_lock ] && [ "$poke" -ef /proc/self/fd/$poke_end ] || break
    line=
    [ ! -r "$zone_file" ] || IFS= read -r line <"$zone_file"
    [ "$line" = "$zone" ] || break
    [ $left -le $longest ] || left=$longest
    [ $now = $before ] && spins=$((spins + 1)) || spins=0 before=$now
    if [ $spins -gt 20 ]; then export EDGECONSOLE_SHELL_SPUN=1; break; fi
    read -t $left _
    budget=$((budget - left))
done 2>/dev/null
until [ -x "$1" ] && [ -e "$library" ]; do
    if [ $((waited += 1)) = "$WAKE_PATIENCE_SECONDS" ]; then echo "edgeconsole: $1 is gone" >&2; exit 1; fi
    sleep 1
done
exec "$@"
"""
_NEVER_SECONDS = 1 << 40


def shells() -> list[str]:
    """Those that may have `read -t`, smallest first. dash has none."""
    found = map(
        os.path.realpath, ("/bin/sh", "/bin/busybox", "/usr/bin/busybox", "/bin/bash", "/usr/bin/bash")
    )
    usable = {path: None for path in found if os.access(path, os.X_OK) and not path.endswith("/dash")}
    return sorted(usable, key=lambda path: path.endswith("/bash"))


def leaves_children_alone(shell: str) -> bool:
    """BusyBox's ash does while SIGCHLD is blocked. bash unblocks it, and throws their exit statuses away."""
    return os.path.basename(os.path.realpath(shell)) == "busybox" and hasattr(os, "pidfd_open")


def become_shell(state: Handover, runner: Runner, wake_at_ms: int | None, longest_seconds: float) -> None:
    """Returns only by raising OSError, with all as it was."""
    opened: list[int] = []
    try:
        for live in runner.children.live.values():
            opened.append(os.pidfd_open(live.pid))
            os.set_inheritable(opened[-1], True)
        with select.epoll() as waiting:
            for descriptor in (
                state.poke,
                *state.listeners,
                *state.connections,
                *runner.children.outputs,
                *opened,
            ):
                waiting.register(descriptor, select.EPOLLIN)
            os.dup2(waiting.fileno(), 0)
        # The script travels in the environment, so that `ps` shows a line and not a page.
        # Without `date` on the path, each doze would end at once.
        environment = {
            "EDGECONSOLE_DOZE": _SCRIPT,
            "PATH": os.defpath,
            _EXITS_VARIABLE: " ".join(map(str, opened)),
        }
        environment = handover.environment(state, runner) | environment
        opened.append(int(environment[handover.VARIABLE]))
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD] if runner.children.live else [])
        arguments = _arguments(state, runner, wake_at_ms, longest_seconds)
        os.execve(
            state.shells[0], ["sh", "-c", 'eval "$EDGECONSOLE_DOZE"', "edgeconsole", *arguments], environment
        )
    finally:
        for descriptor in opened:
            os.close(descriptor)
        handover.take_back(state, runner)


def close_exit_descriptors() -> None:
    for descriptor in os.environ.pop(_EXITS_VARIABLE, "").split():
        with suppress(OSError):
            os.close(int(descriptor))


def _arguments(state: Handover, runner: Runner, wake_at_ms: int | None, longest_seconds: float) -> list[str]:
    assert runner.scheduler is not None
    (zone_file, zone_link), (zone, zone_target, *_) = (
        runner.scheduler.times.zone_files,
        runner.scheduler.times.zone_signs,
    )
    data = state.places.data
    values = (
        _NEVER_SECONDS if wake_at_ms is None else wake_at_ms // 1000,
        runner.earliest_clock_ms // 1000,
        int(CLOCK_CHECK_SECONDS),
        zone_file,
        zone,
        zone_link,
        zone_target,
        data,
        state.held[data],
        state.poke_path,
        state.poke,
        int(min(longest_seconds, _NEVER_SECONDS)),
        # Python cannot start without this part of its library.
        encodings.__file__,
        int(bool(runner.children.live or runner.notes.pending or state.metrics_file)),
    )
    return [*map(str, values), *handover.python_command()]

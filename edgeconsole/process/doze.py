"""Dozing: the process becomes a shell that waits, and that becomes Python again."""

import os
import select
from contextlib import suppress

from edgeconsole.cron import zones
from edgeconsole.process import handover
from edgeconsole.process.handover import Handover
from edgeconsole.store.folder import Folder
from edgeconsole.tasks.runs.scheduler import CLOCK_CHECK_SECONDS

# Set for the wake if the shell turned out to be unable to wait.
SPUN_VARIABLE = "EDGECONSOLE_SHELL_SPUN"

# Standard input is an epoll descriptor: `read` can wait for it, though it can never read from it.
# A change of the system's zone moves the due times, so it wakes too; so does losing a folder or the pipe.
# There are no traps, so TERM ends it. In POSIX mode, the `read` of bash does not wait.
_SCRIPT = """
due=$1 earliest=$2 longest=$3 zone_file=$4 zone=$5 zone_link=$6 zone_target=$7 spins=0 before=0
data=$8 data_lock=$9 poke=${10} poke_end=${11}
shift 11
[ -z "$BASH_VERSION" ] || set +o posix
until read -t 0 _; do
    now=${EPOCHSECONDS:-$(date +%s)}
    left=$((due - now))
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
done 2>/dev/null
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


def zone_signs() -> list[str]:
    """What tells the shell that the zone has changed. Take them before the schedules are looked at."""
    zone = ""
    with suppress(OSError), open(zones.TZ_FILE, "rb") as file:
        zone = os.fsdecode(file.readline().rstrip(b"\n").replace(b"\0", b""))
    return [zones.TZ_FILE, zone, zones.LOCALTIME_FILE, os.path.realpath(zones.LOCALTIME_FILE)]


def become_shell(state: Handover, wake_at_ms: int | None, earliest_clock_ms: int, zone: list[str]) -> None:
    """Returns only by raising OSError."""
    with select.epoll() as waiting:
        for descriptor in (state.poke, *state.listeners, *state.connections):
            waiting.register(descriptor, select.EPOLLIN)
        os.dup2(waiting.fileno(), 0)
    times = (_NEVER_SECONDS if wake_at_ms is None else wake_at_ms // 1000, earliest_clock_ms // 1000)
    arguments = [
        *map(str, (*times, int(CLOCK_CHECK_SECONDS))),
        *zone,
        *(state.data, str(state.held[state.data]), Folder(state.data, state.note).poke_pipe, str(state.poke)),
        *handover.python_command(),
    ]
    # The script travels in the environment, so that `ps` shows a line and not a page.
    environment = handover.environment(state) | {"EDGECONSOLE_DOZE": _SCRIPT}
    # Without `date`, each doze would end at once.
    environment["PATH"] = os.defpath
    os.execve(
        state.shells[0], ["sh", "-c", 'eval "$EDGECONSOLE_DOZE"', "edgeconsole", *arguments], environment
    )

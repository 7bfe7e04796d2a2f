"""Debian's cron and BusyBox crond in a chroot, where they see only generated crontabs."""

import os
import shutil
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from tests.support.waiting import wait_until

_FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))
# In its own namespaces, so that its mounts and every process under it end with it.
_ENTER = """
root=$1 shared=$2; shift 2
mount --bind -o ro /usr "$root/usr" && mount --bind /dev/null "$root/dev/null" &&
mount --bind "$shared" "$root$shared" && exec chroot "$root" "$@"
"""


class Chroot:
    """Jobs write into `shared`, which has the same path inside and outside."""

    def __init__(self, folder):
        self.root, self.shared = folder / "root", folder / "shared"
        for path in ("usr", "dev", "run", "tmp", "root", "etc/pam.d", "etc/cron.d", "etc/crontabs"):
            (self.root / path).mkdir(parents=True)
        (self.root / "var/spool/cron/crontabs").mkdir(parents=True)
        (self.root / "var/run").symlink_to("../run")
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        for name in ("passwd", "group"):
            shutil.copy(f"/etc/{name}", self.root / "etc")
        (self.root / "dev/null").touch()
        (self.root / "etc/pam.d/cron").write_text(
            "".join(f"{step} required pam_permit.so\n" for step in ("auth", "account", "session"))
        )
        self.shared.mkdir()
        self.shared.chmod(0o777)
        (self.root / self.shared.relative_to("/")).mkdir(parents=True)

    def write(self, place, text, mode=0o600):
        path = self.root / place
        path.write_bytes(text.encode())
        path.chmod(mode)
        return path

    def mark(self, name):
        """A command that notes its start."""
        return f": >{self.shared}/{name}.ran"

    def take_marks(self):
        names = {path.stem for path in self.shared.glob("*.ran")}
        for name in names:
            (self.shared / f"{name}.ran").unlink()
        return names

    @contextmanager
    def running(self, *command):
        """Gives a function that waits until the daemon has no job left."""
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        words = [*namespaces, "sh", "-c", _ENTER, "sh", self.root, self.shared, *command]
        with subprocess.Popen(words, env={"PATH": "/usr/sbin:/usr/bin"}, stdin=subprocess.DEVNULL) as process:
            try:
                yield lambda: wait_until(lambda: _is_idle(process.pid))
            finally:
                process.kill()

    def debian_marks(self, moments):
        """The marks made at each moment. They must be over three hours apart, or cron would catch up."""
        clock = self.root / "clock"

        def set_clock(moment):
            # It stands still, and sleeps are a thousand times shorter.
            (self.root / "clock.new").write_text(f"{moment:%Y-%m-%d %H:%M:%S} x1000")
            (self.root / "clock.new").replace(clock)

        sentinel = f"@reboot root {self.mark('sentinel')}\n* * * * * root {self.mark('sentinel')}\n"
        self.write("etc/cron.d/sentinel", sentinel)
        set_clock(moments[0] - timedelta(minutes=1))
        faked = [f"LD_PRELOAD={_FAKETIME}", "FAKETIME_TIMESTAMP_FILE=/clock", "FAKETIME_NO_CACHE=1"]
        marks = []
        with self.running("env", *faked, "NO_FAKE_STAT=1", "TZ=UTC", "cron", "-f") as await_idle:
            for moment in (None, *moments):
                if moment:
                    set_clock(moment)
                wait_until((self.shared / "sentinel.ran").exists)
                await_idle()
                marks.append(self.take_marks() - {"sentinel"})
        return marks[1:]


def busybox_marks(chroots_by_moment):
    """The marks that each chroot makes at its moment. Root's crontab must have a job that marks `sentinel`.

    A static BusyBox cannot be given a fake clock, so each gets a zone in which the next real minute is its
    moment.
    """
    minute = (int(time.time()) + 15) // 60 * 60 + 60
    time.sleep(max(0, minute - 58 - time.time()))
    with ExitStack() as daemons:
        idle_waits = []
        for moment, chroot in chroots_by_moment.items():
            (chroot.root / "etc/localtime").write_bytes(_fixed_zone(int(moment.timestamp()) - minute))
            command = ("busybox", "crond", "-f", "-L", os.devnull, "-c", "/etc/crontabs")
            idle_waits.append(daemons.enter_context(chroot.running(*command)))
        time.sleep(minute + 1 - time.time())
        for chroot, await_idle in zip(chroots_by_moment.values(), idle_waits, strict=True):
            wait_until((chroot.shared / "sentinel.ran").exists)
            await_idle()
    return [chroot.take_marks() - {"sentinel"} for chroot in chroots_by_moment.values()]


def _fixed_zone(offset_seconds):
    """A TZif file with no transitions, one type and one name."""
    return b"TZif" + bytes(16) + struct.pack(">6ll2B", 0, 0, 0, 0, 1, 4, offset_seconds, 0, 0) + b"FAR\0"


def _is_idle(unshare_pid):
    """The daemon sleeps, and its children have ended."""
    (daemon,) = _children(unshare_pid)
    is_asleep = "nanosleep" in Path(f"/proc/{daemon}/wchan").read_text()
    return is_asleep and not any(map(_is_alive, _children(daemon)))


def _children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def _is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False

"""A chroot with OpenWrt's BusyBox applets and a musl Python, in which the installer can do no harm."""

import json
import os
import shutil
import signal
import subprocess

from tests.kits.artifacts import HERE, kit_path, sha256, tool
from tests.kits.openwrt_python import declared_part
from tests.support.waiting import wait_until

TARGET = "amd64-musl-py3.11"
INSTALL = "sh /tmp/kit/install.sh"
UNINSTALL = "sh /usr/lib/edgeconsole/current/install.sh --uninstall"
# The mounts live in a namespace of each command's own, and vanish with it.
ENTER = """
root=$1; shift
mount --bind "$root" "$root" &&
mount --bind /dev/null "$root/dev/null" && mount --rbind /proc "$root/proc" &&
exec chroot "$root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$@"
"""


class ScratchRoot:
    def __init__(self, path, system):
        self.path = path
        shutil.copytree(
            declared_part(TARGET).parent.parent, path / "usr", symlinks=True, copy_function=os.link
        )
        shutil.copytree(tool("busybox").parent.parent, path, symlinks=True, dirs_exist_ok=True)
        for layer in ("common", system):
            shutil.copytree(HERE / "standins" / layer, path, dirs_exist_ok=True)
        shutil.copy("/lib/ld-musl-x86_64.so.1", path / "lib")
        own = ["etc/rc.d", "etc/crontabs"] if system == "openwrt" else ["run/systemd/system", "var/lib"]
        for folder in ["dev", "etc", "proc", "root", "tmp", "var/run", *own]:
            (path / folder).mkdir(parents=True, exist_ok=True)
        (path / "dev/null").touch()
        (path / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")

    def __truediv__(self, inside):
        return self.path / inside.lstrip("/")

    def command(self, script):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        return ["unshare", *as_root, "--mount", "sh", "-c", ENTER, "-", self.path, "/bin/sh", "-c", script]

    def attempt(self, script):
        return subprocess.run(self.command(script), capture_output=True, text=True, timeout=180)

    def run(self, script):
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr + self.read("/tmp/service.log")
        return result.stdout

    def read(self, inside):
        try:
            return (self / inside).read_text()
        except FileNotFoundError:
            return ""

    def download(self, target=TARGET):
        """Unpacks a kit to /tmp/kit with BusyBox's tar."""
        shutil.copy(kit_path(target), self / "/tmp/kit.tar.gz")
        self.run("cd /tmp && rm -rf kit && tar -xzf kit.tar.gz && mv edgeconsole-* kit")
        return self / "/tmp/kit"

    def files(self, *folders):
        """The digest of each file, and the target of each link, by default wherever an install may write."""
        return {
            str(path.relative_to(self.path)): os.readlink(path)
            if path.is_symlink()
            else sha256(path.read_bytes())
            for folder in folders
            or ("etc", "lib", "usr/bin", "usr/lib/edgeconsole", "usr/lib/systemd", "var")
            for path in (self / folder).rglob("*")
            if path.is_symlink() or path.is_file()
        }

    def service_pid(self):
        return int(self.read("/tmp/service.pid") or 0)

    def service_program(self):
        return os.path.basename(os.readlink(f"/proc/{self.service_pid()}/exe"))

    def is_served(self):
        return json.loads(self.run("edgeconsole status --json"))["server"]["state"] != "stopped"

    def set_options(self, *lines):
        (self / "/etc/config").mkdir(exist_ok=True)
        (self / "/etc/config/edgeconsole").write_text(
            "\n\t".join(["config edgeconsole 'main'", *lines]) + "\n"
        )

    def stop_service(self):
        (self / "/tmp/service.wanted").unlink(missing_ok=True)
        if pid := self.service_pid():
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not self.service_pid())

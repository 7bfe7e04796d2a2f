"""Debian under qemu, with the real systemd as process 1, a second disk, and no network."""

import base64
import shutil
import socket
import subprocess

from tests.kits.artifacts import debian_root, kit_path

TARGET = "amd64-glibc-py3.11"
SECOND_DISK = "/dev/nvme0n2"
_END = "end of the script, with status "
# Runs each line from the second serial port as a script in base64. It is last in the boot.
_SHELL = f"""#!/bin/sh
stty -F /dev/ttyS1 raw -echo clocal
exec <>/dev/ttyS1 >&0 2>&0
echo "{_END}0"
while read -r line; do
    sh -c "$(echo "$line" | base64 -d)" </dev/null >/run/output 2>&1
    status=$?
    cat /run/output
    echo "{_END}$status"
done
"""
_SHELL_UNIT = "[Unit]\nAfter=cron.service edgeconsole.service\n[Service]\nExecStart=/bin/sh /root/shell\n"
_QEMU = """
qemu-system-x86_64 -cpu Nehalem -m 256 -nodefaults -display none -no-reboot -device nvme,serial=1
-drive file=root.img,format=raw,if=none,id=root -device nvme-ns,drive=root
-drive file=second.img,format=raw,if=none,id=second -device nvme-ns,drive=second
-serial file:console.log -serial chardev:shell
"""


class DebianMachine:
    def __init__(self, folder):
        self._folder, self._qemu = folder, None
        root = folder / "root"
        subprocess.run(["cp", "-a", debian_root(), root], check=True)
        shutil.copy(kit_path(TARGET), root / "root/kit.tar.gz")
        (root / "root/shell").write_text(_SHELL)
        units = root / "etc/systemd/system"
        (units / "shell.service").write_text(_SHELL_UNIT)
        (units / "multi-user.target.wants/shell.service").symlink_to("../shell.service")
        # Without udev, it would wait for its device.
        (units / "serial-getty@ttyS0.service").symlink_to("/dev/null")
        for name, size, content in (("root.img", "512M", ["-d", root]), ("second.img", "32M", [])):
            subprocess.run(
                ["mkfs.ext4", "-q", *content, folder / name, size], check=True, capture_output=True
            )
        shutil.rmtree(root)

    def boot(self):
        ours, theirs = socket.socketpair()
        command = [*_QEMU.split(), "-chardev", f"socket,id=shell,fd={theirs.fileno()}"]
        command += ["-kernel", debian_root().parent / "kernel"]
        command += ["-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off"]
        with ours, theirs:
            self._qemu = subprocess.Popen(command, cwd=self._folder, pass_fds=[theirs.fileno()])
            ours.settimeout(300)
            self._port = ours.makefile("rw", newline="\n")
        self._answer()

    def reboot(self):
        self._send("systemctl poweroff")
        self._qemu.wait(300)
        self.cut_power()
        self.boot()

    def cut_power(self):
        if self._qemu is not None:
            self._qemu.kill()
            self._qemu.wait()
            self._port.close()

    def attempt(self, script):
        """Its exit status, and its output and errors together."""
        self._send(script)
        return self._answer()

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, output + self.attempt("journalctl -n 30 -u 'edgeconsole*'")[1]
        return output

    def wait_for(self, condition):
        self.run(f"for try in $(seq 150); do if {condition}; then exit; fi; sleep 1; done; exit 1")

    def _send(self, script):
        print(base64.b64encode(script.encode()).decode(), file=self._port, flush=True)

    def _answer(self):
        output = ""
        for line in self._port:
            before, is_end, status = line.partition(_END)
            output += before
            if is_end:
                return int(status), output
        raise AssertionError((self._folder / "console.log").read_text(errors="replace")[-3000:])

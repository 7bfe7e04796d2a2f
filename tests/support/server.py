"""A running `edgeconsole serve`, seen from outside."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.api import Api
from tests.support.waiting import wait_until


def memory_of(pid):
    """Resident bytes, and the private part of them: what no file backs."""
    sizes = dict(re.findall(r"(\w+): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text()))
    return int(sizes["Rss"]) * 1024, int(sizes["Anonymous"]) * 1024


class Server:
    def __init__(self, box, command, env):
        self.box = box
        descriptor, path = tempfile.mkstemp(prefix="server-", suffix=".txt", dir=box.root)
        self._log = Path(path)
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=descriptor, stderr=descriptor, env=env, cwd=box.root
        )
        os.close(descriptor)
        self.pid = self.process.pid

    def await_start(self):
        wait_until(lambda: "is running" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        wait_until(lambda: self.process.poll() is not None or self._is_waiting())
        addresses = dict(re.findall(r"^(Console|Devices): (\S+)/$", self.log(), re.MULTILINE))
        # Without a last slash. Each is None if the server has no such listener.
        self.url, self.device_url = addresses.get("Console"), addresses.get("Devices")

    def log(self):
        """All that it has printed."""
        return self._log.read_text()

    def api(self, role="owner", user=None, project="default"):
        """A client with a new token."""
        return Api(self, self.box.token(role, user, project), project)

    def is_dozing(self):
        return self._proc("cmdline").startswith(b"sh\0")

    def memory(self):
        return memory_of(self.pid)

    def descriptors(self):
        return os.listdir(f"/proc/{self.pid}/fd")

    def stop(self):
        """Send TERM, and give the exit status."""
        wait_until(lambda: self.process.poll() is not None or not self._is_starting_to_doze())
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_waiting(self):
        """Its loop has begun, as it catches SIGCHLD, and has done its first work, as it sleeps."""
        status = self._status()
        return status["State"] == "S" and int(status["SigCgt"], 16) >> (signal.SIGCHLD - 1) & 1

    def _is_starting_to_doze(self):
        """Until the shell sleeps, it may not have set its trap."""
        return self.is_dozing() and self._status()["State"] in "RD"

    def _status(self):
        return dict(re.findall(r"(\w+):\s+(\w+)", self._proc("status").decode()))

    def _proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_bytes()

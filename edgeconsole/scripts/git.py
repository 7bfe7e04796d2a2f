"""Reading a repository with the box's git.

Nothing is checked out, so a repository's links, hooks, filters and submodules never take effect. A login
reaches git through its environment, and a key through a file that exists only in memory.
"""

import os
import resource
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, NamedTuple
from urllib.parse import urlsplit

from edgeconsole.profiles import MIB
from edgeconsole.scripts.sources import FetchFailed, Source
from edgeconsole.store import files, scratch

TIMEOUT_SECONDS = 600
MAX_CLONE_BYTES = 256 * MIB
_MAX_LISTING_BYTES = 8 * MIB
_MAX_MEMORY_BYTES = 512 * MIB
_KEPT_VARIABLES = ("GIT_SSL_", "GIT_SSH", "GIT_CONFIG_", "GIT_EXEC_PATH")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.bigFileThreshold=1m",
    "core.deltaBaseCacheLimit=8m",
    "pack.threads=1",
    "gc.auto=0",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    # One pack, which the limit on a file's size then bounds.
    "fetch.unpackLimit=1",
)
# printf is built into the shell, so the password is no program's argument.
_HELPER = """!answer() { printf 'username=%s\\npassword=%s\\n' "$LOGIN_USER" "$LOGIN_PASSWORD"; }; answer"""


class Entry(NamedTuple):
    path: str
    # As git has it: 100644 or 100755 for a file, 120000 for a link, 160000 for a submodule.
    mode: str
    size: int
    object_id: str


class Git:
    """Use it in a `with`."""

    def __init__(self, source: Source, login: str) -> None:
        program = shutil.which("git")
        if program is None:
            raise FetchFailed("git is not installed; on OpenWrt, install the packages git-http and ca-bundle")
        self._source, self._cleanup, self._hidden = source, ExitStack(), ""
        self._command = [program, *(word for setting in _SETTINGS for word in ("-c", setting))]
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_KEPT_VARIABLES) or not name.startswith(("GIT_", "EDGECONSOLE_SUBSCRIPTION"))
        } | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "LC_ALL": "C"}
        if source.proxy:
            self._command += ["-c", f"http.proxy={source.proxy}"]
        if "PRIVATE KEY" in login:
            self._use_key(login)
        elif login:
            self._use_password(login)

    def __enter__(self) -> "Git":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def tip(self) -> str:
        """What changes whenever the branch does. Asking writes nothing."""
        if self._source.url.startswith("/") and not os.path.exists(self._source.url):
            raise FetchFailed("there is no such folder")
        branch = self._source.branch
        refs = [f"refs/heads/{branch}", f"refs/tags/{branch}"] if branch else ["HEAD"]
        found = self._run(["ls-remote", "--", self._source.url, *refs])
        if not found:
            raise FetchFailed(
                f"it has no branch or tag {branch}" if branch else "it is empty; or give --branch"
            )
        return found.decode(errors="replace")

    def clone(self, parent: str) -> str:
        """Fetch the last commit into a scratch folder, for as long as this is open. Gives its id."""
        clone = self._cleanup.enter_context(scratch.folder(parent, "clone"))
        branch = [f"--branch={self._source.branch}"] if self._source.branch else []
        options = ["--quiet", "--bare", "--no-local", "--depth=1", "--no-tags", "--template=", *branch]
        room = min(MAX_CLONE_BYTES, files.free_bytes(parent) // 2)
        self._run(["clone", *options, "--", self._source.url, clone], room)
        self._command.append(f"--git-dir={clone}")
        return self._run(["rev-parse", "HEAD"]).decode().strip()

    def entries(self) -> Iterator[Entry]:
        # With folders, so that the limit on the listing also ends a walk through billions of empty ones.
        for line in self._run(["ls-tree", "-r", "-t", "-l", "-z", "HEAD"]).split(b"\0")[:-1]:
            facts, _, path = line.partition(b"\t")
            mode, kind, object_id, size = facts.decode().split()
            if kind != "tree":
                yield Entry(os.fsdecode(path), mode, int(size) if size.isdecimal() else 0, object_id)

    def contents(self, entries: list[Entry]) -> Iterator[tuple[Entry, bytes]]:
        with _memory_file() as wanted:
            wanted.write("".join(f"{entry.object_id}\n" for entry in entries).encode())
            wanted.seek(0)
            with self._started(["cat-file", "--batch"], 0, wanted, subprocess.DEVNULL) as git:
                assert git.stdout is not None
                for entry in entries:
                    is_there = git.stdout.readline().endswith(b" blob %d\n" % entry.size)
                    content = git.stdout.read(entry.size + 1) if is_there else b""
                    if len(content) != entry.size + 1:
                        raise FetchFailed(f"git could not read {entry.path}")
                    yield entry, content[:-1]

    def _use_password(self, login: str) -> None:
        user, has_user, password = login.partition(":")
        self._hidden = password if has_user else login
        self._variables |= {"LOGIN_USER": user if has_user else "oauth2", "LOGIN_PASSWORD": self._hidden}
        url = urlsplit(self._source.url)
        # The box's own helpers might store it, and a host that we are redirected to must not get it.
        self._command += ["-c", "credential.helper=", "-c"]
        self._command.append(f"credential.{url.scheme or 'ssh'}://{url.netloc or '-'}.helper={_HELPER}")

    def _use_key(self, key: str) -> None:
        file = self._cleanup.enter_context(_memory_file())
        os.fchmod(file.fileno(), 0o600)
        file.write(key.replace("\r\n", "\n").strip().encode() + b"\n")
        file.flush()
        # By our process id, since ssh closes the descriptors that it inherits.
        options = f"-i /proc/{os.getpid()}/fd/{file.fileno()} -o IdentitiesOnly=yes -o BatchMode=yes"
        ssh = self._variables.get("GIT_SSH_COMMAND", "ssh")
        self._variables["GIT_SSH_COMMAND"] = f"{ssh} {options} -o StrictHostKeyChecking=accept-new"

    def _run(self, arguments: list[str], most_file_bytes: int = MIB) -> bytes:
        output, deadline = bytearray(), time.monotonic() + TIMEOUT_SECONDS
        with (
            _memory_file() as errors,
            self._started(arguments, most_file_bytes, subprocess.DEVNULL, errors) as git,
        ):
            assert git.stdout is not None
            while True:
                if not select.select([git.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                    raise FetchFailed(f"git did not finish within {TIMEOUT_SECONDS} seconds")
                if not (chunk := os.read(git.stdout.fileno(), 65536)):
                    break
                output += chunk
                if len(output) > _MAX_LISTING_BYTES:
                    raise FetchFailed("it is too large: it lists too many files")
            if git.wait() == 0:
                return bytes(output)
            said = os.pread(errors.fileno(), 8192, 0).decode(errors="replace")
        if "File too large" in said:
            raise FetchFailed(f"it is too large: its last commit takes over {most_file_bytes // MIB} MiB")
        raise FetchFailed(self._explain(said))

    @contextmanager
    def _started(
        self, arguments: list[str], most_file_bytes: int, stdin: BinaryIO | int, stderr: BinaryIO | int
    ) -> Iterator["subprocess.Popen[bytes]"]:
        def limit() -> None:
            for kind, most in (
                (resource.RLIMIT_FSIZE, most_file_bytes),
                (resource.RLIMIT_DATA, _MAX_MEMORY_BYTES),
            ):
                # It fails if the limit is lower already.
                with suppress(ValueError):
                    resource.setrlimit(kind, (most, most))
            # A write past the limit then fails with a message, in git's helpers too.
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

        with subprocess.Popen(
            [*self._command, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=self._variables,
            cwd="/",
            start_new_session=True,
            preexec_fn=limit,
        ) as git:
            try:
                yield git
            finally:
                if git.poll() is None:
                    os.killpg(git.pid, signal.SIGKILL)

    def _explain(self, said: str) -> str:
        if "could not read Username" in said:
            return "it does not exist, or needs a login; see --login"
        if "Host key verification failed" in said:
            return (
                "ssh does not know its host's key, or the key has changed; connect once with ssh to check it"
            )
        if "'remote-http" in said:
            return "this git cannot use http; on OpenWrt, install the packages git-http and ca-bundle"
        if self._hidden:
            said = said.replace(self._hidden, "***")
        # After a blank line comes general advice.
        reason = " ".join(said.strip().partition("\n\n")[0].split())[:300]
        return f"git says: {reason}" if reason else "git failed without saying why"


def _memory_file() -> BinaryIO:
    return open(os.memfd_create("git"), "w+b")

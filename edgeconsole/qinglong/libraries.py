"""The list of a project's libraries, and installing it with the box's pip and npm."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from edgeconsole.errors import BadInput, Invalid
from edgeconsole.qinglong.home import NODE_LIBRARIES, PYTHON_LIBRARIES, make_folders
from edgeconsole.runner.launch import DEFAULT_PATH
from edgeconsole.store import files

Installer = Literal["pip", "npm"]
INSTALLERS: tuple[Installer, ...] = ("pip", "npm")
_LIST = "libraries.json"
_RECEIPTS = "dep_cache/installed.json"
# What compiled libraries depend on.
_PLATFORM_QUERIES = {
    "pip": ["python3", "-E", "-c", "import importlib.machinery as m; print(m.EXTENSION_SUFFIXES[0])"],
    "npm": ["node", "-p", "process.arch + ' ' + process.versions.modules"],
}
# If so many fail before any works, the network is down, and each further try would wait for it in vain.
_MAX_FIRST_FAILURES = 5
_HOW_TO_GET = {
    "pip": "on Debian: apt install python3-pip; on OpenWrt: opkg install python3-pip",
    "npm": "on Debian: apt install npm; on OpenWrt: opkg install node-npm",
}


class Library(msgspec.Struct, frozen=True):
    installer: Installer
    # As its installer takes it, such as requests==2.32.3 or got@11.
    name: str

    @property
    def package(self) -> str:
        """The name without its version. A path or an address stands for itself."""
        if self.installer == "npm":
            match = re.fullmatch(r"(@[\w.-]+/[\w.-]+|[\w.-]+)(@.*)?", self.name)
            return match[1] if match else self.name
        match = re.fullmatch(r"([\w.-]+) *([\[<>=!~;@].*)?", self.name)
        return re.sub("[-_.]+", "-", match[1]).lower() if match else self.name

    @property
    def shown(self) -> str:
        """Without the login that an address may hold."""
        return re.sub(r"(?<=://)[^/]*@", "", self.name)


class Wanted(msgspec.Struct, rename="camel", omit_defaults=True):
    libraries: list[Library] = []
    pip_index: str = ""
    npm_registry: str = ""
    proxy: str = ""

    def find(self, library: Library) -> Library | None:
        """The one of that package, in whatever version."""
        key = library.installer, library.package
        return next((each for each in self.libraries if (each.installer, each.package) == key), None)


class _Receipt(msgspec.Struct):
    platform: str = ""
    names: list[str] = []


def check(library: Library) -> None:
    if not re.fullmatch(r"[^-\s].{0,511}", library.name) or not library.name.isprintable():
        example = "requests==2.32.3" if library.installer == "pip" else "got@11"
        raise Invalid(f"--{library.installer}", f"must be a package, such as {example}, or the path of one")


def load(home: str) -> Wanted:
    path = os.path.join(home, _LIST)
    try:
        return msgspec.json.decode(files.read_bytes(path), type=Wanted)
    except FileNotFoundError:
        return Wanted()
    except msgspec.DecodeError as error:
        raise BadInput("invalid_input", f"{path} is damaged ({error}); mend or delete it") from None


def save(home: str, wanted: Wanted) -> None:
    if wanted != load(home):
        files.replace_file(
            os.path.join(home, _LIST), msgspec.json.format(msgspec.json.encode(wanted)) + b"\n"
        )


def installed(home: str) -> set[Library]:
    """Without those that a backup brought from a box with another processor, Python or Node."""
    return {
        Library(installer, name)
        for installer, receipt in _receipts(home).items()
        if os.path.isdir(_folder(home, installer)) and receipt.platform == _platform(installer)
        for name in receipt.names
    }


def install(
    home: str, wanted: Wanted, progress: Callable[[str], None], *, upgrade: bool = False
) -> dict[Library, str]:
    """Gives those that could not be installed, with the reason. A failure leaves what was there."""
    make_folders(cache := os.path.join(home, "dep_cache"))
    lock = os.open(cache, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        present = set() if upgrade else installed(home)
        failures: dict[Library, str] = {}
        for installer in INSTALLERS:
            own = [library for library in wanted.libraries if library.installer == installer]
            if not present.issuperset(own):
                failures.update(_install_with(installer, own, home, wanted, progress))
        return failures
    finally:
        os.close(lock)


def _install_with(
    installer: Installer, libraries: list[Library], home: str, wanted: Wanted, progress: Callable[[str], None]
) -> Iterator[tuple[Library, str]]:
    command, platform = _command(installer, home), _platform(installer)
    if not (command and platform):
        yield from ((each, f"{installer} is not installed ({_HOW_TO_GET[installer]})") for each in libraries)
        return
    receipts = _receipts(home)
    earlier = receipts.get(installer, _Receipt(platform))
    done = earlier.names if earlier.platform == platform else []

    def attempt(some: list[Library], what: str = "") -> bool:
        progress(f"{installer}: installing {what or ', '.join(library.shown for library in some)}")
        return _run([*command, "--", *(library.name for library in some)], home, wanted)

    # Together, so that one's choice of a version holds for the others' dependencies too.
    good = libraries
    if not attempt(libraries):
        # With the earlier version of a package that is now wanted in another.
        old = [each for name in done if wanted.find(each := Library(installer, name))]
        new = [each for each in libraries if each.name not in done]
        good = _one_by_one(installer, old, new, attempt) if len(libraries) > 1 else old
        failed = [each for each in new if each not in good] if new else libraries
        yield from ((library, f"{installer} failed, as it says above") for library in failed)
    if installer == "npm" and earlier.platform != platform and good:
        _run([command[0], "rebuild", *command[2:]], home, wanted)
    # The files first: after a power cut, a receipt must not vouch for empty ones.
    os.sync()
    receipts[installer] = _Receipt(platform, [library.name for library in good])
    files.replace_file(os.path.join(home, _RECEIPTS), msgspec.json.encode(receipts))


def _one_by_one(
    installer: Installer,
    old: list[Library],
    new: list[Library],
    attempt: Callable[[list[Library], str], bool],
) -> list[Library]:
    """Gives all that are installed afterwards."""
    good = old
    for count, library in enumerate(new, 1):
        joined = [*(each for each in good if each.package != library.package), library]
        # npm removes whatever it is not asked for, and pip would fetch all the others again.
        if attempt(joined if installer == "npm" else [library], f"{library.shown} ({count} of {len(new)})"):
            good = joined
        elif count == _MAX_FIRST_FAILURES and good == old:
            break
    if installer == "pip" and good != old and len(good) > 1:
        attempt(good, "those that worked, together")
    return good


def _command(installer: Installer, home: str) -> list[str] | None:
    folder = _folder(home, installer)
    if installer == "npm":
        make_folders(folder)
        npm = shutil.which("npm", path=DEFAULT_PATH) or shutil.which("npm")
        options = [
            "--prefix",
            os.path.dirname(folder),
            "--no-save",
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
        ]
        # pnpm, which the panel used, does not stop at a clash of peers. A folder is copied, not linked.
        return [npm, "install", *options, "--legacy-peer-deps", "--install-links"] if npm else None
    python = shutil.which("python3", path=DEFAULT_PATH)
    if python is None:
        return None
    pip = [python, "-m", "pip"]
    if subprocess.run([python, "-c", "import pip"], cwd="/", capture_output=True).returncode:
        # Any other pip can install for that Python.
        other = shutil.which("pip3") or shutil.which("pip3", path=os.path.dirname(sys.executable))
        if other is None:
            return None
        pip = [other, "--python", python]
    return [*pip, "install", "--target", folder, "--upgrade", "--no-cache-dir", "--disable-pip-version-check"]


def _run(command: list[str], home: str, wanted: Wanted) -> bool:
    # In variables, since a mirror's address may hold a login. The owner's own variables outrank these.
    settings = {
        "PIP_INDEX_URL": wanted.pip_index,
        "NPM_CONFIG_REGISTRY": wanted.npm_registry,
        "HTTP_PROXY": wanted.proxy,
        "HTTPS_PROXY": wanted.proxy,
        "PIP_ROOT_USER_ACTION": "ignore",
    }
    given = {name.upper() for name in os.environ}
    with tempfile.TemporaryDirectory() as cache:
        # npm would keep a second copy of every package in the home folder, which is flash on a router.
        settings["NPM_CONFIG_CACHE"] = cache
        variables = {name: value for name, value in settings.items() if value and name not in given}
        variables |= os.environ | {"PATH": f"{DEFAULT_PATH}:{os.environ.get('PATH', '')}"}
        ended = subprocess.run(
            command, cwd=home, env=variables, stdin=subprocess.DEVNULL, stdout=2, umask=0o022
        )
    return ended.returncode == 0


def _folder(home: str, installer: Installer) -> str:
    return os.path.join(home, PYTHON_LIBRARIES if installer == "pip" else NODE_LIBRARIES)


def _platform(installer: Installer) -> str:
    """Empty without the interpreter."""
    name, *arguments = _PLATFORM_QUERIES[installer]
    if program := shutil.which(name, path=DEFAULT_PATH):
        return subprocess.run([program, *arguments], cwd="/", capture_output=True, text=True).stdout.strip()
    return ""


def _receipts(home: str) -> dict[Installer, _Receipt]:
    try:
        content = files.read_bytes(os.path.join(home, _RECEIPTS))
        return msgspec.json.decode(content, type=dict[Installer, _Receipt])
    except (FileNotFoundError, msgspec.DecodeError):
        return {}

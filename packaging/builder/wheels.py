"""Fetches the pinned wheels and keeps the part of each that edgeconsole uses."""

import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from builder import CACHE, PACKAGING, BuildError, Files, program
from builder.targets import Target

PINS = PACKAGING / "wheels.txt"


class Recipe(NamedTuple):
    licence: str
    keep: tuple[str, ...]
    drop: tuple[str, ...] = ()
    # Files, each with a pattern for the parts that go, such as its imports of dropped files.
    cuts: tuple[tuple[str, str], ...] = ()
    # Rust's panics need the tables for unwinding the stack. In C only a debugger reads them.
    unwinds: bool = False


EVERYTHING = r"(?s).+"
UNUSED_NACL_BINDINGS = ("box", "core", "generichash", "hash", "kx", "scalarmult", "shorthash", "sign")
UNUSED_NACL_IMPORTS = rf"from nacl\.bindings\.crypto_({'|'.join(UNUSED_NACL_BINDINGS)}) import \([^)]*\)"
UNUSED_BOTTLE_SECTIONS = (
    "Command-line interface",
    "Application Helper",
    "Multipart Handling",
    "Server Adapter",
    "Application Control",
    "Template Adapters",
)
# A section runs from its banner to the next. The program's `main` ends the file.
UNUSED_BOTTLE = rf"(?s)\n# ({'|'.join(UNUSED_BOTTLE_SECTIONS)}) #+\n#+\n.*?(?=\n#{{79}})|\ndef _main\(.*"

RECIPES = {
    # APSW's own terms are zlib's; its SQLite is in the public domain.
    "apsw": Recipe("Zlib", ("apsw/__init__.*.so",)),
    "blake3": Recipe("CC0-1.0 OR Apache-2.0", ("blake3/*.py", "blake3/*.so", "blake3.libs/*"), unwinds=True),
    "bottle": Recipe("MIT", ("bottle.py",), cuts=(("bottle.py", UNUSED_BOTTLE),)),
    "cffi": Recipe("MIT-0", ("_cffi_backend.*.so",)),
    "cronsim": Recipe("BSD-3-Clause", ("cronsim/*.py",), drop=("cronsim/explain.py",)),
    "msgspec": Recipe(
        "BSD-3-Clause",
        ("msgspec/*.py", "msgspec/*.so"),
        drop=tuple(f"msgspec/{name}.py" for name in ("_json_schema", "inspect", "toml", "yaml")),
        cuts=(
            ("msgspec/__init__.py", r"\binspect, |, toml, yaml"),
            ("msgspec/json.py", r"from \._json_schema import .*"),
        ),
    ),
    "pynacl": Recipe(
        "Apache-2.0 AND ISC",
        ("nacl/*.py", "nacl/*.so"),
        drop=(
            *(f"nacl/{name}.py" for name in ("hash", "hashlib", "public", "signing")),
            *(f"nacl/bindings/crypto_{name}.py" for name in UNUSED_NACL_BINDINGS),
            *(f"nacl/pwhash/{name}.py" for name in ("argon2i", "scrypt")),
        ),
        cuts=(
            ("nacl/bindings/__init__.py", rf"{UNUSED_NACL_IMPORTS}|__all__ = \[[^]]*]"),
            ("nacl/pwhash/__init__.py", EVERYTHING),
        ),
    ),
    # Our own loop drives its channels.
    "waitress": Recipe(
        "ZPL-2.1",
        ("waitress/*.py",),
        drop=tuple(f"waitress/{name}.py" for name in ("__main__", "runner", "server", "trigger")),
        cuts=(("waitress/__init__.py", EVERYTHING),),
    ),
}


class Library(NamedTuple):
    name: str
    version: str
    licence: str
    licence_text: bytes
    wheel: str
    wheel_sha256: str
    files: Files


def libraries(target: Target) -> list[Library]:
    return [_trim(wheel, target) for wheel in sorted(_download(target).glob("*.whl"))]


def _download(target: Target) -> Path:
    folder = CACHE / "wheels" / f"{target}-{hashlib.sha256(PINS.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += [f"--platform={platform}" for platform in target.wheel_platforms]
        command += [f"--python-version={target.python}", f"--requirement={PINS}", f"--dest={partial}"]
        pip = subprocess.run(command, capture_output=True, text=True)
        if pip.returncode:
            raise BuildError(f"pip could not fetch the wheels for {target}:\n{pip.stderr}")
        partial.rename(folder)
    return folder


def _trim(wheel: Path, target: Target) -> Library:
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    if f"--hash=sha256:{digest}" not in PINS.read_text():
        raise BuildError(f"{wheel} is not the pinned wheel; delete its folder to fetch it again")
    name, version = wheel.name.split("-")[:2]
    recipe = RECIPES[name]
    with zipfile.ZipFile(wheel) as archive:
        paths = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
        licences = [archive.read(path) for path in paths if fnmatch(path, "*.dist-info/*LICENSE*")]
        files = {
            path: _stripped(archive.read(path), target, recipe)
            for path in paths
            if any(fnmatch(path, pattern) for pattern in recipe.keep) and path not in recipe.drop
        }
    for path, pattern in recipe.cuts:
        files[path], count = re.subn(pattern.encode(), b"", files[path])
        if not count:
            raise BuildError(f"{wheel.name}: {path} no longer has the parts that its recipe cuts")
    return Library(name, version, recipe.licence, b"\n".join(licences), wheel.name, digest, files)


def _stripped(content: bytes, target: Target, recipe: Recipe) -> bytes:
    if not content.startswith(b"\x7fELF"):
        return content
    system = f"{target.machine}-linux-gnu"
    strip = program(f"{system}-strip", f"binutils-{system.replace('_', '-')}")
    sections = (".comment",) if recipe.unwinds else (".comment", ".eh_frame", ".eh_frame_hdr")
    removals = [f"--remove-section={section}" for section in sections]
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "library.so")
        library.write_bytes(content)
        subprocess.run([strip, "--strip-unneeded", *removals, library], check=True)
        return library.read_bytes()

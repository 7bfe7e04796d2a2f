"""The built set, the tools that run it, and ways to alter a kit."""

import fcntl
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
PROJECT = HERE.parent.parent
PACKAGING = PROJECT / "packaging"
KITS = PROJECT / "dist" / "kits"
BUDGETS = tomllib.loads((PACKAGING / "budgets.toml").read_text())


def kit_path(target, folder=KITS):
    (path,) = folder.glob(f"edgeconsole-*-{target}.tar.gz")
    return path


def ipk_path(architecture="x86_64"):
    (path,) = KITS.glob(f"edgeconsole-*-{architecture}.ipk")
    return path


def unpack(target, into):
    """Unpacks a kit with the system's tar, and returns its folder."""
    path = kit_path(target)
    into.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xzf", path, "-C", into], check=True)
    return into / path.name.removesuffix(".tar.gz")


def tool(name):
    """The program that make-tool.sh makes."""

    def command(folder):
        native = [tool(name.replace("arm64", "amd64"))] if name.startswith("arm64-musl") else []
        return [HERE / "make-tool.sh", name, folder, *native]

    return made(name, ["make-tool.sh", "busybox-options"], command)


def debian_root():
    return made("debian", ["make-debian.sh"], lambda folder: [HERE / "make-debian.sh", folder])


def made(name, recipe_files, command):
    """Built at first use, and kept until its recipe changes."""
    recipe = sha256(b"".join((HERE / each).read_bytes() for each in recipe_files))
    folder = Path.home() / ".cache" / "edgeconsole" / "tools" / f"{name}-{recipe[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            result = subprocess.run(["nice", "sh", *command(folder)], capture_output=True, text=True)
            assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return (folder / "ready").resolve()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def digest_list(files):
    return "".join(f"{sha256(content)}  {name}\n" for name, content in sorted(files.items())).encode()


def renew_manifest(kit):
    """Makes an unpacked kit vouch for the files that it has now."""
    paths = [path for path in kit.rglob("*") if path.is_file() and path != kit / "MANIFEST"]
    (kit / "MANIFEST").write_bytes(digest_list({str(p.relative_to(kit)): p.read_bytes() for p in paths}))


def renew_sums(folder):
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "SHA256SUMS"}
    (folder / "SHA256SUMS").write_bytes(digest_list(files))


def edit_index(folder, change):
    index = json.loads((folder / "index.json").read_text())
    change(index)
    (folder / "index.json").write_text(json.dumps(index))
    renew_sums(folder)


class Tarball:
    """A .tar.gz in memory. `files` is keyed by the path under the top folder."""

    def __init__(self, packed):
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            self.top = archive.next().name
            entries = {e.name.removeprefix(self.top + "/"): e for e in archive if e.isfile()}
            self.files = {path: archive.extractfile(entry).read() for path, entry in entries.items()}
        self.headers = {path: {"mode": entry.mode} for path, entry in entries.items()}
        self.extra_entries = []

    def find(self, part):
        return next(path for path in self.files if part in path)

    def pack(self):
        buffer = io.BytesIO()
        entries = [
            ({"name": f"{self.top}/{path}", **self.headers.get(path, {})}, content)
            for path, content in self.files.items()
        ]
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for header, content in entries + [(header, b"") for header in self.extra_entries]:
                entry = tarfile.TarInfo()
                for field, value in {**header, "size": len(content)}.items():
                    setattr(entry, field, value)
                archive.addfile(entry, io.BytesIO(content))
        return gzip.compress(buffer.getvalue(), compresslevel=6)

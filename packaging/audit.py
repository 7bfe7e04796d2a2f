#!/usr/bin/env python3
"""Checks a set of edgeconsole kits offline. Nothing in them is run or written to disk.

The limits come from the budgets.toml beside this file.
"""

import argparse
import gzip
import hashlib
import io
import json
import re
import struct
import sys
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

Files = dict[str, bytes]
Faults = Iterator[str]

KIT_NAME = re.compile(
    r"edgeconsole-(?P<version>[\w.]+)-(?P<architecture>amd64|arm64)-(?P<libc>glibc|musl)"
    r"-py(?P<python>3\.11|3\.13)\.tar\.gz"
)
COMPANIONS = {"SHA256SUMS", "audit.py", "budgets.toml", "index.json"}
REQUIRED_IN_KIT = {
    "KIT",
    "LICENSES.txt",
    "MANIFEST",
    "WEB_FILES",
    "bin/edgeconsole",
    "install.sh",
    "installer/checks.sh",
    "installer/service.sh",
    "lib/_cffi_backend.*.so",
    "lib/apsw/__init__.*.so",
    "lib/blake3/blake3.*.so",
    "lib/edgeconsole/__init__.pyc",
    "lib/edgeconsole/commands.zip",
    "lib/edgeconsole/routes.zip",
    "lib/msgspec/_core.*.so",
    "lib/nacl/_sodium.*.so",
    "sbom.cdx.json",
}
# All that a zip may hold beside bytecode: the text of the `task` command and its preloads.
RUNTIME_FILE = re.compile(r"qinglong/runtime/\w+\.(sh|cjs|py|json)")
# What a native library may take from the system: the parts of the C library, and GCC's runtime.
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s)\.[\w.-]+|ld-linux-[\w.-]+")
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
BYTECODE_MAGIC = {"3.11": b"\xa7\r\r\n", "3.13": b"\xf3\r\r\n"}
ELF_MACHINES = {62: "amd64", 183: "arm64"}
# Far past any budget. Nothing larger is read, so a hostile archive cannot fill memory.
READ_LIMIT = 64 << 20


class Unreadable(Exception):
    """A fault that leaves nothing more to check in a file."""


# What the standard library's parsers, and our own lookups in their results, raise on malformed input.
MALFORMED = (
    Unreadable,
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    OverflowError,
    RecursionError,
    NotImplementedError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def within(name: str, faults: Faults) -> Faults:
    """Says where the faults are, and turns a file that cannot be parsed into one more."""
    try:
        for fault in faults:
            yield f"{name}: {fault}"
    except MALFORMED as error:
        yield f"{name}: cannot be read ({type(error).__name__}: {error})"


def audit_set(folder: Path, budgets: dict[str, int]) -> Faults:
    files = {}
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or not path.is_file():
            yield f"{path.name}: is not a regular file"
        elif path.stat().st_size > READ_LIMIT:
            yield f"{path.name}: is too large to be part of a set"
        else:
            files[path.name] = path.read_bytes()
    yield from (f"{name}: is missing" for name in sorted(COMPANIONS - set(files)))
    yield from check_digests(files, "SHA256SUMS")
    if "index.json" in files:
        yield from within("index.json", check_index(files))
    for name in files:
        if KIT_NAME.fullmatch(name):
            yield from within(name, check_kit(name, files, budgets))


def check_digests(files: Files, list_name: str) -> Faults:
    if list_name not in files:
        return
    listed = {list_name}
    for number, line in enumerate(files[list_name].decode(errors="replace").splitlines(), 1):
        digest, _, path = line.partition("  ")
        if not re.fullmatch("[0-9a-f]{64}", digest) or not is_safe(path) or path in listed:
            yield f"{list_name}: line {number} is malformed or repeated"
        elif path not in files:
            yield f"{path}: is in {list_name} but missing"
        elif hashlib.sha256(files[path]).hexdigest() != digest:
            yield f"{path}: does not match its digest in {list_name}"
        listed.add(path)
    yield from (f"{path}: is not in {list_name}" for path in sorted(set(files) - listed))


def index_entries(files: Files) -> list[dict[str, Any]]:
    return [dict(entry) for entry in json.loads(files["index.json"])["kits"]]


def check_index(files: Files) -> Faults:
    entries = index_entries(files)
    if not entries:
        yield "lists no kit"
    listed = {name for entry in entries for name in (entry["file"], *entry.get("ipks", ()))}
    listed.add(json.loads(files["index.json"])["luci_app"])
    yield from (f"lists {name}, which is missing" for name in sorted(listed - set(files)))
    yield from (f"does not list {name}" for name in sorted(set(files) - listed - COMPANIONS))
    version = json.loads(files["index.json"])["version"]
    for entry in entries:
        named = KIT_NAME.fullmatch(entry["file"])
        if not named or named["version"] != version:
            yield f"{entry['file']} is not the name of a kit of version {version}"
        for name in entry.get("ipks", ()):
            if not name.startswith(f"edgeconsole-{version}-{MACHINES[entry['architecture']]}"):
                yield f"{name} is not named after its kit's version and machine"


def check_kit(name: str, files: Files, budgets: dict[str, int]) -> Faults:
    named = KIT_NAME.fullmatch(name)
    assert named
    target = named.groupdict()
    kit: Files = {}
    yield from read_tarball(files[name], name.removesuffix(".tar.gz"), kit)
    lacking = {pattern for pattern in REQUIRED_IN_KIT if not any(fnmatch(path, pattern) for path in kit)}
    lacking |= set(kit.get("WEB_FILES", b"").decode().split()) - set(kit)
    yield from (f"{path}: is missing" for path in sorted(lacking))
    yield from check_digests(kit, "MANIFEST")
    for path, content in kit.items():
        yield from within(path, check_content(path, content, target, kit))

    measured = {
        "packed_bytes": len(files[name]),
        "unpacked_bytes": sum(map(len, kit.values())),
        "files": len(kit),
    }
    for key, value in measured.items():
        if value > budgets[key]:
            yield f"{key} is {value:,}, over the budget of {budgets[key]:,}"
    facts = {**measured, **target, "sha256": hashlib.sha256(files[name]).hexdigest()}
    yield from within("index.json", check_entry(name, facts, files))
    yield from check_packages(name, kit, files)


def check_packages(kit_name: str, kit: Files, files: Files) -> Faults:
    """A kit's packages must install it and its OpenWrt files, or else its LuCI app, and nothing more."""

    def placed(folder: str) -> Files:
        return {path.removeprefix(folder): kit[path] for path in kit if path.startswith(folder)}

    names = [
        name for entry in index_entries(files) if entry["file"] == kit_name for name in entry.get("ipks", ())
    ]
    program = {f"usr/lib/edgeconsole/current/{path}": content for path, content in kit.items()}
    program |= placed("system/common/") | placed("system/openwrt/")
    for name in filter(files.__contains__, names):
        scripts = {"conffiles", "preinst", "postinst", "prerm", "postrm"}
        yield from within(name, check_ipk(files[name], program, scripts))
    if names and (app := json.loads(files["index.json"])["luci_app"]) in files:
        yield from within(app, check_ipk(files[app], placed("system/luci/"), {"postinst", "postrm"}))


def check_entry(name: str, facts: dict[str, object], files: Files) -> Faults:
    for entry in index_entries(files):
        if entry["file"] == name:
            for key, value in facts.items():
                if key != "version" and entry.get(key) != value:
                    yield f"gives {key} as {entry.get(key)}, but it is {value}"


def is_safe(path: str) -> bool:
    return all(re.fullmatch(r"[\w.+-]+", part, re.ASCII) and part.strip(".") for part in path.split("/"))


def read_tarball(packed: bytes, top: str, into: Files) -> Faults:
    """Collects the regular files under the folder `top`, and faults everything else."""
    tar = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(READ_LIMIT + 1)
    if len(tar) > READ_LIMIT:
        raise Unreadable(f"it unpacks to over {READ_LIMIT:,} bytes")
    with tarfile.open(fileobj=io.BytesIO(tar), mode="r:") as archive:
        for entry in archive:
            path = entry.name.removeprefix(top + "/")
            if not ((path != entry.name and is_safe(path)) or (entry.name == top and entry.isdir())):
                yield f"{entry.name}: is an unsafe path"
                continue
            if entry.uid or entry.gid or {entry.uname, entry.gname} - {"", "root"}:
                yield f"{path}: is not owned by root"
            if entry.issym() or entry.islnk():
                yield f"{path}: is a link"
            elif entry.type not in (tarfile.REGTYPE, tarfile.DIRTYPE) or entry.issparse():
                yield f"{path}: is a special file"
            elif path in into:
                yield f"{path}: appears twice"
            else:
                if entry.isfile():
                    into[path] = tar[entry.offset_data : entry.offset_data + entry.size]
                expected = 0o755 if entry.isdir() or into[path].startswith(b"#!") else 0o644
                if entry.mode != expected:
                    yield f"{path}: has mode {entry.mode:04o}, not {expected:04o}"
        # Some tars stop at an end marker or a bad header, and some read on.
        if tar[archive.offset :].strip(b"\0"):
            yield "has more behind an end marker or a bad header"
    folders = {str(folder) for path in into for folder in PurePosixPath(path).parents}
    yield from (f"{path}: is both a file and a folder" for path in sorted(folders & set(into)))


def check_content(path: str, content: bytes, target: dict[str, str], kit: Files) -> Faults:
    if content.startswith(b"\x7fELF") or re.search(r"\.so(\.\d+)*$", path):
        yield from check_elf(path, content, target, kit)
    elif path.endswith(".pyc") and not content.startswith(BYTECODE_MAGIC[target["python"]]):
        yield f"is not bytecode for Python {target['python']}"
    elif path.endswith(".py"):
        yield "is source, which would be compiled at every start"
    elif path.endswith(".zip"):
        yield from check_zip(content, target)
    elif path == "KIT":
        # As in the shell, the last assignment counts.
        facts = dict(line.split("=", 1) for line in content.decode().removesuffix("\n").split("\n"))
        for key, value in {**target, "machine": MACHINES[target["architecture"]]}.items():
            if facts.get(f"KIT_{key.upper()}") != value:
                yield f"does not give the {key} as {value}"
    elif path == "sbom.cdx.json":
        sbom = json.loads(content)
        if sbom["bomFormat"] != "CycloneDX" or not sbom["components"]:
            yield "is not a CycloneDX list of components"


def check_zip(content: bytes, target: dict[str, str]) -> Faults:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > READ_LIMIT:
            raise Unreadable(f"it unpacks to over {READ_LIMIT:,} bytes")
        for entry in archive.infolist():
            name = entry.filename
            plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not entry.flag_bits
            if plain and is_safe(name) and name.endswith(".pyc"):
                with archive.open(entry) as member:
                    yield from within(name, check_content(name, member.read(READ_LIMIT), target, {}))
            elif not (plain and RUNTIME_FILE.fullmatch(name)):
                yield f"{name}: is not bytecode that Python can import"


def check_elf(path: str, elf: bytes, target: dict[str, str], kit: Files) -> Faults:
    if not elf.startswith(b"\x7fELF\x02\x01"):
        yield "is not a 64-bit little-endian ELF file"
        return
    architecture = ELF_MACHINES.get(struct.unpack_from("<H", elf, 18)[0], "another architecture")
    if architecture != target["architecture"]:
        yield f"is built for {architecture}, not {target['architecture']}"
    needed = needed_libraries(elf)
    libcs = {"glibc" if name == "libc.so.6" else "musl" for name in needed if name.startswith("libc.")}
    if libcs != {target["libc"]}:
        yield f"is linked against {' and '.join(sorted(libcs)) or 'no libc'}, not {target['libc']}"
    for name in needed:
        if not SYSTEM_LIBRARY.fullmatch(name) and not any(each.endswith(f".libs/{name}") for each in kit):
            yield f"needs {name}, which is not in the kit"
    machine = MACHINES[target["architecture"]]
    abi = {"glibc": "gnu", "musl": "musl"}[target["libc"]]
    suffix = f".cpython-{target['python'].replace('.', '')}-{machine}-linux-{abi}.so"
    if ".cpython-" in path and not path.endswith(suffix):
        yield f"would not be imported: its name must end in {suffix}"


def needed_libraries(elf: bytes) -> list[str]:
    """The DT_NEEDED names, found through the program headers as the loader finds them."""
    pt_load, pt_dynamic, dt_needed, dt_strtab = 1, 2, 1, 5
    table, entry_size, count = struct.unpack_from("<32xQ14xHH", elf)
    # Each is (type, offset in the file, address, size in the file).
    segments = [struct.unpack_from("<I4xQQ8xQ", elf, table + n * entry_size) for n in range(count)]
    if any(offset + size > len(elf) for _, offset, _, size in segments):
        raise Unreadable("it is cut short")
    tags = [
        pair
        for kind, offset, _, size in segments
        if kind == pt_dynamic
        for pair in struct.iter_unpack("<QQ", elf[offset : offset + size])
    ]
    strings = dict(tags)[dt_strtab]
    for kind, offset, address, size in segments:
        if kind == pt_load and address <= strings < address + size:
            starts = [strings - address + offset + value for tag, value in tags if tag == dt_needed]
            return [elf[start : elf.index(b"\0", start)].decode() for start in starts]
    raise Unreadable("its string table is in no loaded segment")


def check_ipk(packed: bytes, expected: Files, scripts: set[str]) -> Faults:
    members: Files = {}
    payload: Files = {}
    control: Files = {}
    yield from read_tarball(packed, ".", members)
    if set(members) != {"debian-binary", "control.tar.gz", "data.tar.gz"}:
        raise Unreadable(f"its members are {sorted(members)}")
    yield from read_tarball(members["control.tar.gz"], ".", control)
    yield from read_tarball(members["data.tar.gz"], ".", payload)
    if set(control) != {"control", *scripts}:
        yield f"has the control files {sorted(control)}"
    for path in sorted(set(expected) | set(payload)):
        if payload.get(path) != expected.get(path):
            yield f"{path}: differs from the kit"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the kits, index.json and SHA256SUMS")
    folder = parser.parse_args().folder
    try:
        budgets = tomllib.loads(Path(__file__).with_name("budgets.toml").read_text())["kit"]
        faults = list(audit_set(folder, budgets))
    except MALFORMED as error:
        faults = [f"the audit could not finish ({type(error).__name__}: {error})"]
    for fault in faults:
        # Names come from the archives, and must not be able to drive the terminal or forge a line.
        print(fault.encode("unicode_escape").decode())
    print(f"compatible={'false' if faults else 'true'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

"""The auditor passes the built set, and names each way of spoiling one."""

import gzip
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.kits.artifacts import (
    BUDGETS,
    KITS,
    PACKAGING,
    Tarball,
    digest_list,
    edit_index,
    kit_path,
    renew_sums,
    sha256,
)

TARGET = "arm64-glibc-py3.11"
IPK_TARGET = "amd64-musl-py3.11"
LIMITS = BUDGETS["kit"]


def audit(folder, auditor=PACKAGING / "audit.py"):
    return subprocess.run([sys.executable, "-I", "-S", auditor, folder], capture_output=True, text=True)


def faults(folder):
    result = audit(folder)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.endswith("\ncompatible=false\n")
    return result.stdout


def narrowed_set(folder, target):
    """A sound set of one kit, which is quicker to audit than eight."""
    [entry] = [kit for kit in json.loads((KITS / "index.json").read_text())["kits"] if target in kit["file"]]
    for path in KITS.iterdir():
        if path.name in (entry["file"], *entry.get("ipks", ())) or not path.name.startswith("edgeconsole-"):
            shutil.copy(path, folder)
    edit_index(folder, lambda index: index.update(kits=[entry]))
    return folder


@pytest.fixture
def folder(tmp_path):
    return narrowed_set(tmp_path, TARGET)


def respin(folder, change, renew_manifest=True):
    """Alters the kit and makes every sum and figure agree again, so that only the alteration is at fault."""
    path = kit_path(TARGET, folder)
    kit = Tarball(path.read_bytes())
    change(kit)
    if renew_manifest:
        kit.files["MANIFEST"] = digest_list({p: c for p, c in kit.files.items() if p != "MANIFEST"})
    packed = kit.pack()
    path.write_bytes(packed)
    unpacked = sum(map(len, kit.files.values()))
    figures = {"packed_bytes": len(packed), "unpacked_bytes": unpacked, "files": len(kit.files)}
    edit_index(folder, lambda index: index["kits"][0].update(figures, sha256=sha256(packed)))


def put(path, content):
    return lambda kit: kit.files.update({path: content})


def add_entry(name, **header):
    return lambda kit: kit.extra_entries.append({"name": name.format(top=kit.top), **header})


def set_header(path, **header):
    return lambda kit: kit.headers[path].update(header)


def borrow(part, target):
    def change(kit):
        other = Tarball(kit_path(target).read_bytes())
        kit.files[kit.find(part)] = other.files[other.find(part)]

    return change


def rename_for_python_313(kit):
    path = kit.find("_cffi_backend")
    kit.files[path.replace("-311-", "-313-")] = kit.files.pop(path)


def alter(part, change):
    return lambda kit: kit.files.update({kit.find(part): change(kit.files[kit.find(part)])})


def drop(part):
    return lambda kit: kit.files.pop(kit.find(part))


def zip_of(name, method=zipfile.ZIP_DEFLATED, padding=0):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr(name, b"\xa7\r\r\n" + bytes(padding))
    return buffer.getvalue()


def test_the_built_set_passes_its_own_auditor_and_sha256sum():
    result = audit(KITS, KITS / "audit.py")
    assert (result.returncode, result.stdout) == (0, "compatible=true\n")
    assert subprocess.run(["sha256sum", "--quiet", "--strict", "-c", "SHA256SUMS"], cwd=KITS).returncode == 0


def test_the_auditor_starts_no_program_and_writes_no_file():
    watch = (
        "import os, runpy, sys\n"
        "def hook(event, args):\n"
        "    writes = event == 'open' and args[2] & (os.O_WRONLY | os.O_RDWR)\n"
        "    if writes or event.startswith(('subprocess', 'os.exec', 'os.mkdir', 'os.system', 'socket')):\n"
        "        os._exit(9)\n"
        "sys.addaudithook(hook); del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    result = subprocess.run([sys.executable, "-B", "-c", watch, KITS / "audit.py", KITS], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"compatible=true\n")


def test_a_kit_that_is_only_repacked_passes(folder):
    respin(folder, put("LICENSES.txt", b""))
    assert audit(folder).stdout == "compatible=true\n"


KIT_FAULTS = {
    "../escape: is an unsafe path": add_entry("{top}/../escape"),
    "/etc/passwd: is an unsafe path": add_entry("/etc/passwd"),
    "elsewhere/file: is an unsafe path": add_entry("elsewhere/file"),
    r"\x1b[2J\ncompatible=true: is an unsafe path": add_entry("{top}/\x1b[2J\ncompatible=true"),
    "soft: is a link": add_entry("{top}/soft", type=tarfile.SYMTYPE, linkname="/etc"),
    "hard: is a link": add_entry("{top}/hard", type=tarfile.LNKTYPE, linkname="KIT"),
    "disk: is a special file": add_entry("{top}/disk", type=tarfile.BLKTYPE),
    "pipe: is a special file": add_entry("{top}/pipe", type=tarfile.FIFOTYPE),
    "install.sh: appears twice": add_entry("{top}/install.sh"),
    "open: has mode 0777, not 0755": add_entry("{top}/open", type=tarfile.DIRTYPE, mode=0o777),
    "install.sh: has mode 4755, not 0755": set_header("install.sh", mode=0o4755),
    "bin/edgeconsole: has mode 0644, not 0755": set_header("bin/edgeconsole", mode=0o644),
    "KIT: has mode 0666, not 0644": set_header("KIT", mode=0o666),
    "KIT: is not owned by root": set_header("KIT", uid=1000),
    "sbom.cdx.json: is missing": drop("sbom.cdx.json"),
    "sbom.cdx.json: is not a CycloneDX": put("sbom.cdx.json", b'{"bomFormat": "SPDX"}'),
    "KIT: does not give the libc as glibc": borrow("KIT", "arm64-musl-py3.11"),
    "is built for amd64, not arm64": borrow("_sodium", "amd64-glibc-py3.11"),
    "is linked against musl, not glibc": borrow("_sodium", "arm64-musl-py3.11"),
    "its name must end in .cpython-311-aarch64-linux-gnu.so": rename_for_python_313,
    "fake.so: is not a 64-bit little-endian ELF": put("lib/fake.so", b"text"),
    "_sodium.abi3.so: cannot be read": alter("_sodium", lambda elf: elf[:200]),
    "it is cut short": alter("_cffi_backend", lambda elf: elf[:-4000]),
    "needs libgcc_x.so.1, which": alter("blake3.cpython", lambda elf: elf.replace(b"libgcc_s", b"libgcc_x")),
    "lib/apsw/__init__.*.so: is missing": drop("apsw"),
    "lib/bottle.pyc: is missing": drop("bottle"),
    "lib: is both a file and a folder": put("lib", b""),
    "KIT: does not give the machine as aarch64": alter("KIT", lambda text: text + b"KIT_MACHINE=x86_64\n"),
    "bottle.pyc: is not bytecode for Python 3.11": borrow("bottle.pyc", "arm64-glibc-py3.13"),
    "cli/__init__.pyc: is not bytecode for Python 3.11": borrow(".zip", "arm64-glibc-py3.13"),
    "extra.py: is source": put("lib/extra.py", b"pass"),
    "hidden.so: is not bytecode that": put("lib/more.zip", zip_of("hidden.so")),
    "odd.pyc: is not bytecode that": put("lib/more.zip", zip_of("odd.pyc", zipfile.ZIP_BZIP2)),
    "more.zip: cannot be read (Unreadable": put("lib/more.zip", zip_of("huge.pyc", padding=65 << 20)),
    f"over the budget of {LIMITS['packed_bytes']:,}": put("noise", random.Random(1).randbytes(900_000)),
    f"over the budget of {LIMITS['unpacked_bytes']:,}": put("zeros", bytes(2_000_000)),
    f"over the budget of {LIMITS['files']}": lambda kit: kit.files.update({f"f{n}": b"" for n in range(236)}),
}


@pytest.mark.parametrize("fault", KIT_FAULTS)
def test_a_spoiled_kit_is_caught_even_when_every_sum_agrees(folder, fault):
    respin(folder, KIT_FAULTS[fault])
    assert fault in faults(folder)


MANIFEST_FAULTS = {
    "install.sh: does not match its digest in MANIFEST": put("install.sh", b"#!/bin/sh\n"),
    "lib/bottle.pyc: is in MANIFEST but missing": drop("bottle"),
    "stowaway: is not in MANIFEST": put("stowaway", b""),
    "MANIFEST: is missing": drop("MANIFEST"),
    "MANIFEST: line 1 is malformed": put("MANIFEST", digest_list({"../KIT": b""})),
}


@pytest.mark.parametrize("fault", MANIFEST_FAULTS)
def test_a_kit_that_differs_from_its_manifest_is_caught(folder, fault):
    respin(folder, MANIFEST_FAULTS[fault], renew_manifest=False)
    assert fault in faults(folder)


def edit_entry(**fields):
    return lambda folder: edit_index(folder, lambda index: index["kits"][0].update(fields))


def rewrite(name, change):
    def spoil(folder):
        (path,) = folder.glob(name)
        path.write_bytes(change(path.read_bytes()))
        renew_sums(folder)

    return spoil


def behind_the_end_marker(packed):
    hidden = tarfile.TarInfo("../hidden").tobuf()
    return gzip.compress(gzip.decompress(packed) + hidden + bytes(1024), compresslevel=1)


def with_an_early_end_marker(packed):
    tar = gzip.decompress(packed)
    return gzip.compress(tar[:512] + bytes(1024) + tar[512:], compresslevel=1)


SET_FAULTS = {
    "audit.py: does not match its digest in SHA256SUMS": lambda folder: (folder / "audit.py").write_text(""),
    ".tar.gz: is in SHA256SUMS but missing": lambda folder: kit_path(TARGET, folder).unlink(),
    "notes.txt: is not in SHA256SUMS": lambda folder: (folder / "notes.txt").touch(),
    "SHA256SUMS: is missing": lambda folder: (folder / "SHA256SUMS").unlink(),
    "SHA256SUMS: line 1 is malformed": lambda folder: (folder / "SHA256SUMS").write_bytes(b"\xff\n"),
    "index.json: is missing": lambda folder: (folder / "index.json").unlink(),
    "shortcut: is not a regular file": lambda folder: (folder / "shortcut").symlink_to("audit.py"),
    "pipe: is not a regular file": lambda folder: os.mkfifo(folder / "pipe"),
    "index.json: cannot be read": rewrite("index.json", lambda _: b"[" * 100_000),
    "index.json: lists no kit": lambda folder: edit_index(folder, lambda index: index["kits"].clear()),
    "index.json: does not list edgeconsole-": edit_entry(file="other.tar.gz"),
    "index.json: lists gone.ipk, which is missing": edit_entry(ipks=["gone.ipk"]),
    "index.json: gives libc as musl, but it is glibc": edit_entry(libc="musl"),
    "index.json: gives files as 1, but": edit_entry(files=1),
    "index.json: gives sha256 as 0, but": edit_entry(sha256="0"),
    "of version 9": lambda folder: edit_index(folder, lambda index: index.update(version="9")),
    ".tar.gz: cannot be read (EOFError": rewrite("*.tar.gz", lambda packed: packed[:-1000]),
    "it unpacks to over": rewrite("*.tar.gz", lambda _: gzip.compress(bytes(65 << 20), compresslevel=1)),
    "has more behind an end marker": rewrite("*.tar.gz", behind_the_end_marker),
    "install.sh: is missing": rewrite("*.tar.gz", with_an_early_end_marker),
}


@pytest.mark.parametrize("fault", SET_FAULTS)
def test_a_spoiled_set_is_caught(folder, fault):
    SET_FAULTS[fault](folder)
    assert fault in faults(folder)


@pytest.mark.parametrize(
    ("package", "member", "path", "fault"),
    [
        (
            "edge*.ipk",
            "data.tar.gz",
            "etc/config/edgeconsole",
            "etc/config/edgeconsole: differs from the kit",
        ),
        ("edge*.ipk", "data.tar.gz", "etc/shadow", "etc/shadow: differs from the kit"),
        ("edge*.ipk", "control.tar.gz", "postinst-pkg", "has the control files"),
        ("luci*.ipk", "data.tar.gz", "www/cgi-bin/edgeconsole", "cgi-bin/edgeconsole: differs from the kit"),
    ],
)
def test_an_ipk_that_differs_from_its_kit_is_caught(tmp_path, package, member, path, fault):
    def spoil(packed):
        outer = Tarball(packed)
        inner = Tarball(outer.files[member])
        inner.files[path] = b"changed"
        outer.files[member] = inner.pack()
        return outer.pack()

    rewrite(package, spoil)(narrowed_set(tmp_path, IPK_TARGET))
    assert fault in faults(tmp_path)


def test_a_folder_that_is_not_there_is_a_fault_and_no_traceback(tmp_path):
    assert "No such file or directory" in faults(tmp_path / "absent")

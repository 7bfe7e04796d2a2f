"""Archives and digest lists that depend on nothing but the names and bytes put into them."""

import hashlib
import io
import subprocess
import tarfile
import zipfile
from pathlib import PurePosixPath

from builder import Files, program

# 1980-01-01, the earliest that a zip can hold.
FIXED_TIME = 315532800


def digest_list(files: Files) -> bytes:
    """What `sha256sum` would print."""
    return "".join(f"{hashlib.sha256(files[path]).hexdigest()}  {path}\n" for path in sorted(files)).encode()


def tarball(files: Files, prefix: str) -> bytes:
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for folder in sorted(folders):
            entry = _entry(prefix if folder == "." else prefix + folder, 0o755)
            entry.type = tarfile.DIRTYPE
            archive.addfile(entry)
        # Files of one kind lie together, where gzip finds more in common.
        for path in sorted(files, key=lambda path: (PurePosixPath(path).suffix, path)):
            entry = _entry(prefix + path, 0o755 if files[path].startswith(b"#!") else 0o644)
            entry.size = len(files[path])
            archive.addfile(entry, io.BytesIO(files[path]))
    # An ordinary gzip file, with no name or time in it, that is smaller than zlib's best.
    command = [program("libdeflate-gzip", "libdeflate-tools"), "-12"]
    return subprocess.run(command, input=buffer.getvalue(), stdout=subprocess.PIPE, check=True).stdout


def _entry(name: str, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.mode, entry.mtime = mode, FIXED_TIME
    return entry


def zipped(files: Files, *, compressed: bool) -> bytes:
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            archive.writestr(zipfile.ZipInfo(path), files[path], method, compresslevel=9)
    return buffer.getvalue()

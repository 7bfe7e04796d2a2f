"""Where the fuzzer starts from: small sound inputs for each parser."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

EMPTY_DIGEST = "sha-256=:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=:"
KIT_NAME = "edgeconsole-1.0-amd64-musl-py3.11.tar.gz"
_ENTRY = {"file": KIT_NAME, "architecture": "amd64", "ipks": ["a.ipk"], "files": 1}
INDEX = json.dumps({"version": "1.0", "luci_app": "b.ipk", "kits": [_ENTRY]}).encode()
_BYTECODE = b"\xa7\r\r\n" + bytes(12)


def with_tar_checksums(tar):
    """Every block that looks like a header gets its right checksum."""
    blocks = [tar[start : start + 512] for start in range(0, len(tar), 512)]
    return b"".join(
        block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


def _tar(files, form=tarfile.GNU_FORMAT, **pax_headers):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.pax_headers = len(content), pax_headers
            archive.addfile(entry, io.BytesIO(content))
        return buffer.getvalue()


def _zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.pyc"), _BYTECODE)
        archive.writestr(zipfile.ZipInfo("b/c.pyc"), _BYTECODE, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _elf():
    header = struct.pack("<6s12xH12xQ14xHH6x", b"\x7fELF\x02\x01", 62, 64, 56, 2)
    segments = struct.pack("<" + "I4xQQ8xQ16x" * 2, 1, 0, 0, 216, 2, 176, 176, 32)
    return header + segments + struct.pack("<4Q", 1, 0, 5, 208) + b"libc.so\0"


_TOP = KIT_NAME.removesuffix(".tar.gz")
KIT = _tar({f"{_TOP}/KIT": b"KIT_LIBC=musl\n", f"{_TOP}/a.pyc": _BYTECODE})
_INNER = gzip.compress(_tar({"./control": b"x"}), mtime=0)
_SPARSE = {"GNU.sparse.map": "0,1", "GNU.sparse.size": "1", "mtime": "1.5", "size": "1", "uid": "0"}
_PARAMETERS = 'sig1=("@method" "@path" "content-digest");created=NOW;keyid="ID";alg="hmac-sha256"'

SEEDS = {
    "crontab": [
        bytes([dialect]) + text.encode()
        for dialect in range(3)
        for text in (
            "# Backup\n30 4 * * 1-5 root /bin/true a#b\n",
            "*/5 1,2-9/3 1-31/2 jan-mar sun,7 root sh /a/b.sh && echo 'x' % in\\%put #tag\r\n",
            'MAILTO=a\nPATH = "/bin"\nHOME=/\nSHELL=/bin/bash\n@reboot ana true\n@Daily bin true \\\nmore',
            "\ufeff#edgeconsole# 5-1 23-2 */2 * 5-0 root nice flock /a.lock true\n",
        )
    ],
    "zone": [
        name.encode()
        for name in (
            *("UTC", "local", "europe/berlin", "America/Argentina/Buenos Aires", "GMT+8", "CST-8"),
            *("<+0545>-5:45:10", "CET-1CEST,M3.5.0,M10.5.0/3", "<-02>2<-01>,M3.5.0/-1,M10.5.0/0"),
            *("IST-1GMT0,M10.5.0,M3.5.0/1", "AAA3BBB-2:30,J60/2:30:15,300/167", "EST5EDT,0/0,J365/25"),
        )
    ],
    "signature": [
        f"{parameters}\n{EMPTY_DIGEST}\n{signature}".encode()
        for parameters in (_PARAMETERS, _PARAMETERS.replace("NOW", "5"))
        for signature in ("RIGHT", "sig1=:AAAA:")
    ],
    "auditor": [
        b"g" + gzip.compress(KIT, mtime=0),
        b"t" + KIT,
        b"t" + _tar({f"{_TOP}/{'a' * 120}": b"x"}),
        b"t" + _tar({f"{_TOP}/a": b"x"}, tarfile.PAX_FORMAT, **_SPARSE),
        b"p" + _tar({"./debian-binary": b"2.0\n", "./control.tar.gz": _INNER, "./data.tar.gz": _INNER}),
        b"i" + INDEX,
        b"e" + INDEX,
        b"d" + b"0" * 64 + b"  index.json\n",
        b"l" + _elf(),
        b"l" + _elf()[:32] + b"\xff" * 8 + _elf()[40:],
        b"z" + _zip(),
        b"z" + _zip().replace(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff"),
        b's{"bomFormat": "CycloneDX", "components": [1]}',
    ],
}

"""Small wheels and npm tarballs, so that pip and npm need no registry."""

import io
import json
import tarfile
import zipfile


def wheel(folder, name, version="1.0", source="", requires=()):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", f"VERSION = {version!r}\n{source}")
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def tarball(folder, name, source):
    path = folder / f"{name}-1.0.0.tgz"
    folder.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for file, text in {
            "package.json": json.dumps({"name": name, "version": "1.0.0"}),
            "index.js": source,
        }.items():
            info = tarfile.TarInfo(f"package/{file}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


def offline(folder):
    """Variables that keep both installers to what is in the folder."""
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder), "npm_config_offline": "true"}

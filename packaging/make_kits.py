"""Builds a kit for every target, with the index, sums and auditor that go beside them."""

import argparse
import hashlib
import json
import runpy
import sys
from pathlib import Path

from builder import PACKAGING, PROJECT, BuildError, Files, archives, ipk
from builder.kit import kit_files
from builder.targets import TARGETS


def build_set() -> Files:
    version = runpy.run_path(str(PROJECT / "edgeconsole" / "__init__.py"))["__version__"]
    output = {name: (PACKAGING / name).read_bytes() for name in ("audit.py", "budgets.toml")}
    index = []
    for target in TARGETS:
        name = f"edgeconsole-{version}-{target}"
        files = kit_files(version, target)
        packed = output[f"{name}.tar.gz"] = archives.tarball(files, f"{name}/")
        entry = {
            "file": f"{name}.tar.gz",
            **target._asdict(),
            "sha256": hashlib.sha256(packed).hexdigest(),
            "packed_bytes": len(packed),
            "unpacked_bytes": sum(map(len, files.values())),
            "files": len(files),
        }
        print("{file}: {packed_bytes:,} bytes, {unpacked_bytes:,} in {files} files".format_map(entry))
        if target.has_ipk:
            packages = ipk.packages(version, target, files)
            entry["ipks"] = list(packages)
            output |= packages
        index.append(entry)
    app = f"luci-app-edgeconsole-{version}.ipk"
    output[app] = ipk.luci_package(version)
    listing = {"version": version, "kits": index, "luci_app": app}
    output["index.json"] = json.dumps(listing, indent=2).encode() + b"\n"
    output["SHA256SUMS"] = archives.digest_list(output)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the set")
    folder = parser.parse_args().folder
    try:
        output = build_set()
    except BuildError as error:
        sys.exit(f"make_kits.py: {error}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in output.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()

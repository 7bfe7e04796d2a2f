"""Wraps a kit, and the LuCI app, as packages for opkg."""

import zlib

from builder import PACKAGING, Files, archives, luci, moved, read_tree
from builder.targets import OPENWRT_PACKAGES, Target

# opkg refuses a package for another machine before it stops the installed one, but only by these names.
ARCHITECTURES = {
    "amd64": ("x86_64",),
    "arm64": ("aarch64_cortex-a53", "aarch64_cortex-a72", "aarch64_cortex-a76", "aarch64_generic"),
}
_CONFIG = "etc/config/edgeconsole"
_FLASH_PAGE_BYTES = 4096


def packages(version: str, target: Target, kit: Files) -> Files:
    """One for each of OpenWrt's names for the target's machine, by file name."""
    system_files = moved(kit, out_of="system/common/") | moved(kit, out_of="system/openwrt/")
    payload = moved(kit, into="usr/lib/edgeconsole/current/") | system_files
    scripts = read_tree(PACKAGING / "ipk/edgeconsole")
    for placeholder, value in {
        "# @SPACE_FUNCTIONS@": kit["installer/space.sh"].decode(),
        "@UNPACKED_KIB@": str(sum(map(len, payload.values())) // 1024),
        "@SYSTEM_FILES@": " ".join(f"/{path}" for path in sorted(system_files) if path != _CONFIG),
    }.items():
        scripts["preinst"] = scripts["preinst"].replace(placeholder.encode(), value.encode())
    major, minor = map(int, target.python.split("."))
    python = [f"python3-base (>= {target.python})", f"python3-base (<< {major}.{minor + 1})"]
    fields = {
        "Package": "edgeconsole",
        "Version": f"{version}-r1",
        "Depends": ", ".join([*python, *OPENWRT_PACKAGES]),
        "Section": "admin",
        "Installed-Size": _size_on_flash(payload),
        "Description": "A console for scheduled commands and one-time order authorizations",
    }
    data = archives.tarball(payload, "./")
    return {
        f"edgeconsole-{version}-{name}.ipk": _package(fields | {"Architecture": name}, scripts, data)
        for name in ARCHITECTURES[target.architecture]
    }


def luci_package(version: str) -> bytes:
    payload = luci.files()
    fields = {
        "Package": "luci-app-edgeconsole",
        "Version": f"{version}-r1",
        "Depends": f"edgeconsole (>= {version}), luci-base, ucode-mod-socket",
        "Section": "luci",
        "Architecture": "all",
        "Installed-Size": _size_on_flash(payload),
        "Description": "edgeconsole's console, approvals, settings and crontab in LuCI",
    }
    return _package(
        fields, read_tree(PACKAGING / "ipk/luci-app-edgeconsole"), archives.tarball(payload, "./")
    )


def _package(fields: dict[str, object], scripts: Files, data: bytes) -> bytes:
    control = "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": archives.tarball(scripts | {"control": control}, "./"),
        "data.tar.gz": data,
    }
    return archives.tarball(members, "./")


def _size_on_flash(payload: Files) -> int:
    """opkg wants this much free, even for an upgrade. jffs2 and UBIFS compress each page by itself."""
    return sum(
        len(zlib.compress(content[start : start + _FLASH_PAGE_BYTES]))
        for content in payload.values()
        for start in range(0, len(content), _FLASH_PAGE_BYTES)
    )

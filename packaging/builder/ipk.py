"""Wraps a kit as a package for opkg."""

from builder import PACKAGING, Files, archives, moved, read_tree
from builder.targets import OPENWRT_PACKAGES, Target


def package(version: str, target: Target, kit: Files) -> bytes:
    payload = moved(kit, into="usr/lib/edgeconsole/current/")
    payload |= moved(kit, out_of="system/common/") | moved(kit, out_of="system/openwrt/")
    # OpenWrt has a name for each arm64 core, and a kit suits them all, so preinst checks the machine.
    fields = {
        "Package": "edgeconsole",
        "Version": f"{version}-r1",
        "Depends": ", ".join(OPENWRT_PACKAGES),
        "Section": "admin",
        "Architecture": "all",
        "Installed-Size": sum(map(len, payload.values())),
        "Description": f"A console for scheduled commands and one-time order authorizations ({target})",
    }
    control = read_tree(PACKAGING / "ipk")
    control["preinst"] = control["preinst"].replace(b"@MACHINE@", target.machine.encode())
    control["control"] = "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": archives.tarball(control, "./"),
        "data.tar.gz": archives.tarball(payload, "./"),
    }
    return archives.tarball(members, "./")

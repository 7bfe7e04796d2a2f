"""The platforms that get a kit, and what a kit needs from them."""

from itertools import product
from typing import NamedTuple

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}

# OpenWrt splits the standard library. Each package that we need, with a module that shows it is there.
OPENWRT_PACKAGES = {
    "python3-light": "argparse",
    "python3-codecs": "unicodedata",
    "python3-decimal": "decimal",
    "python3-email": "email",
    "python3-logging": "logging",
    "python3-urllib": "urllib.request",
    "python3-uuid": "uuid",
}


class Target(NamedTuple):
    architecture: str
    libc: str
    python: str

    def __str__(self) -> str:
        return f"{self.architecture}-{self.libc}-py{self.python}"

    @property
    def machine(self) -> str:
        return MACHINES[self.architecture]

    @property
    def wheel_platforms(self) -> list[str]:
        tags = {"glibc": ("manylinux_2_28", "manylinux2014"), "musl": ("musllinux_1_2", "musllinux_1_1")}
        return [f"{tag}_{self.machine}" for tag in tags[self.libc]]

    @property
    def has_ipk(self) -> bool:
        """OpenWrt 24.10 is the release with both opkg and Python 3.11."""
        return (self.libc, self.python) == ("musl", "3.11")


TARGETS = [Target(*parts) for parts in product(MACHINES, ("glibc", "musl"), ("3.11", "3.13"))]

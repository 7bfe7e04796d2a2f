"""The server's settings. This one table gives the flags, the variables and the manual's reference."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from edgeconsole.errors import Invalid

DEFAULT_LISTEN = "127.0.0.1:5700"
DEFAULT_LINGER_SECONDS = 30


class Settings(Struct):
    console: bool = False
    listen: list[str] = []
    device_listen: list[str] = []
    allow_host: list[str] = []
    luci: str = ""
    profile: str = "edge"
    runtime: str = ""
    evidence: str = ""
    evidence_quota_mib: int = 0
    doze_after: float | None = None
    doze_shell: str = ""
    metrics_file: str = ""


class Setting(Struct):
    name: str
    # What stands for its value in help. A switch has none.
    placeholder: str
    meaning: str
    read: Callable[[str], object] = str
    is_repeatable: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "EDGECONSOLE_" + self.name.upper()


def _switch(text: str) -> bool:
    if text.lower() not in ("0", "1", "false", "true"):
        raise ValueError("must be 1 or 0")
    return text.lower() in ("1", "true")


def _mebibytes(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 7 and int(text)):
        raise ValueError("must be a whole number of MiB, such as 64")
    return int(text)


def _seconds_or_never(text: str) -> float:
    if text.lower() == "never":
        return float("inf")
    if not text.replace(".", "", 1).isdecimal() or float(text) > 86400:
        raise ValueError("must be 0 to 86400 seconds, or never")
    return float(text)


def _host_name(text: str) -> str:
    if not text.replace(".", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be a host name alone, such as router.example.org, with no port or scheme")
    return text


SETTINGS = (
    Setting("console", "", "serve the page and the APIs (default: the scheduler alone)", _switch),
    Setting("listen", "HOST:PORT", f"where the console listens (default: {DEFAULT_LISTEN})", str, True),
    Setting("device_listen", "HOST:PORT", "an address for devices and applications only", str, True),
    Setting(
        "allow_host",
        "NAME",
        "a host name that the console is reached by, as behind a proxy",
        _host_name,
        True,
    ),
    Setting("luci", "DIR", "a private folder for the socket that the LuCI app uses (default: none)"),
    Setting("profile", "NAME", "edge (default), or standalone for higher limits"),
    Setting("runtime", "DIR", "the folder for logs and proofs (default: the data folder)"),
    Setting("evidence", "DIR", "the folder for screenshots (default: in the data folder)"),
    Setting("evidence_quota_mib", "N", "room for screenshots (default: 32, standalone 512)", _mebibytes),
    Setting(
        "doze_after",
        "S|never",
        f"idle seconds before dozing (default: {DEFAULT_LINGER_SECONDS} after a request, 0 after a run)",
        _seconds_or_never,
    ),
    Setting("doze_shell", "FILE", "the shell to doze in (default: BusyBox ash, else bash)"),
    Setting(
        "metrics_file", "FILE", "a file to keep the metrics in, for a textfile collector (default: none)"
    ),
)


def resolve(flags: Mapping[str, list[str] | None], environment: Mapping[str, str]) -> Settings:
    """A flag wins over its variable. A repeatable setting's variable holds its values, space-separated."""
    chosen: dict[str, Any] = {}
    for setting in SETTINGS:
        source, texts = setting.flag, flags.get(setting.name)
        if not texts and (text := environment.get(setting.variable, "").strip()):
            source, texts = setting.variable, text.split() if setting.is_repeatable else [text]
        if texts:
            try:
                values = [setting.read(text) for text in texts]
            except ValueError as error:
                raise Invalid(source, str(error)) from None
            chosen[setting.name] = values if setting.is_repeatable else values[-1]
    if flags.get("listen") and not chosen.get("console"):
        raise Invalid("--listen", "is where the console listens, so add --console")
    return Settings(**chosen)

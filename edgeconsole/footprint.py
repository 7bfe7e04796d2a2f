"""Keeping out of memory, and out of each start, the modules that our libraries import and we never use."""

import sys
from types import ModuleType

# Without OpenSSL (4 MiB), hashlib falls back on Python's own SHA-256, as it does on OpenWrt.
_OPTIONAL = ("_hashlib", "ssl", "typing_extensions", "_uuid")
_UNUSED_BY_MSGSPEC = ("msgspec.inspect", "msgspec._json_schema", "platform")
# For cookies, config files, uploads to disk, static files, JSON, old date formats and command lines.
_UNUSED_BY_WEB = (
    "calendar",
    "configparser",
    "email",
    "email.utils",
    "getopt",
    "hashlib",
    "hmac",
    "http.client",
    "http.cookies",
    "inspect",
    "json",
    "mimetypes",
    "pickle",
    "platform",
    "tempfile",
    "unicodedata",
)


def refuse_optional_modules() -> None:
    """Importing one then fails at once, and the libraries do without."""
    for name in _OPTIONAL:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def load_msgspec() -> None:
    if "msgspec" not in sys.modules:
        _import_with_stand_ins(("msgspec",), _UNUSED_BY_MSGSPEC, {})


def load_web_libraries() -> None:
    from http import HTTPStatus

    phrases = {status: status.phrase for status in HTTPStatus}
    _import_with_stand_ins(("bottle", "waitress"), _UNUSED_BY_WEB, {"http.client": {"responses": phrases}})


def _import_with_stand_ins(
    libraries: tuple[str, ...], unused: tuple[str, ...], known: dict[str, dict[str, object]]
) -> None:
    """`known` holds what the libraries need of the unused modules while they are being imported."""
    known = {"platform": {"system": lambda: "Linux"}, **known}
    stand_ins = {name: _StandIn(name) for name in unused if name not in sys.modules}
    for name, stand_in in stand_ins.items():
        vars(stand_in).update(known.get(name, {}))
        parent, _, child = name.rpartition(".")
        if parent in stand_ins:
            vars(stand_ins[parent])[child] = stand_in
    sys.modules.update(stand_ins)
    try:
        for library in libraries:
            __import__(library)
    finally:
        for stand_in in stand_ins.values():
            stand_in.step_aside()


class _StandIn(ModuleType):
    """Loads the real module when it is used. What is taken from it early is a function that does so."""

    def step_aside(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is not self:
            return getattr(__import__(self.__name__, fromlist=[name]), name)

        def call_later(*args: object, **options: object) -> object:
            self.step_aside()
            return getattr(self, name)(*args, **options)

        return call_later

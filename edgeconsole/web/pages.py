"""Serves the browser console's files."""

import os
import re
import zlib

import bottle
import msgspec
from blake3 import blake3

from edgeconsole.resources import STATIC

CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json; charset=utf-8",
    ".svg": "image/svg+xml",
}

# Screenshots need a token, so the page fetches them and shows them as blobs.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


def add_routes(app: bottle.Bottle) -> None:
    """Serve the page at `/`, and each of its files at `/NAME` and `/?NAME`."""
    names = {name for name in os.listdir(STATIC) if os.path.splitext(name)[1] in CONTENT_TYPES}

    def page() -> bottle.HTTPResponse:
        # Behind a proxy at /panel, with no last slash, only a query is sure to come back to us.
        asked = bottle.request.query_string
        return _file_reply(asked if asked in names else "index.html")

    app.get("/", callback=page)
    for name in names - {"index.html"}:
        app.get(f"/{name}", callback=lambda name=name: _file_reply(name))
    app.get("/zh-first.json", callback=lambda: _reply(_first_screen_chinese(), ".json"))


def _read(name: str) -> bytes:
    # Read and compressed for each request: a cache would cost memory, and not outlive a doze.
    with open(os.path.join(STATIC, name), "rb") as file:
        return file.read()


def _first_screen_chinese() -> bytes:
    """The entries of the catalogue that app.js and its imports use: the whole is as large as they are."""
    modules, messages = ["app.js"], set()
    for name in modules:
        script = _read(name).decode()
        modules += sorted(set(re.findall(r' from "\./(.+)";', script)).difference(modules))
        messages.update(re.findall(r'\bt\(\s*"([^"]+)"', script))
    catalogue = msgspec.json.decode(_read("zh.json"))
    return msgspec.json.encode({english: catalogue[english] for english in catalogue if english in messages})


def _file_reply(name: str) -> bottle.HTTPResponse:
    return _reply(_read(name), os.path.splitext(name)[1])


def _reply(content: bytes, suffix: str) -> bottle.HTTPResponse:
    # Weak, because it stands for the plain and the compressed form alike.
    tag = f'"{blake3(content).hexdigest(12)}"'
    headers = {**HEADERS, "ETag": f"W/{tag}"}
    # Bottle's own view of the headers fails on a value that is not UTF-8.
    environ = bottle.request.environ
    if tag in environ.get("HTTP_IF_NONE_MATCH", ""):
        return bottle.HTTPResponse(status=304, headers=headers)
    headers["Content-Type"] = CONTENT_TYPES[suffix]
    if _accepts_gzip(environ.get("HTTP_ACCEPT_ENCODING", "")):
        content = zlib.compress(content, 9, wbits=16 + zlib.MAX_WBITS)
        headers["Content-Encoding"] = "gzip"
    return bottle.HTTPResponse(content, headers=headers)


def _accepts_gzip(header: str) -> bool:
    for offer in header.lower().replace(" ", "").split(","):
        coding, _, weight = offer.partition(";q=")
        if coding == "gzip":
            return not weight or bool(weight.strip("0."))
    return False

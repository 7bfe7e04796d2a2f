"""Fetching a subscription's one file, into memory."""

import base64
import http.client
import os
import time
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote

from edgeconsole import __version__
from edgeconsole.alerts import delivery
from edgeconsole.errors import Invalid
from edgeconsole.scripts.sources import FetchFailed, Source

_TOTAL_SECONDS = 300


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **named: Any) -> urllib.request.Request | None:
        before, after = arguments[0], super().redirect_request(*arguments, **named)
        if after is not None and after.type not in ("https", before.type):
            raise FetchFailed(
                f"the server redirects from {before.type} to {after.type}, which is not followed"
            )
        return after


def download(source: Source, login: str, most_bytes: int) -> bytes:
    """Gives one byte more than `most_bytes` of a file that is too long."""
    if source.url.startswith("/"):
        if not os.path.isfile(source.url):
            raise FetchFailed("there is no such file")
        with open(source.url, "rb") as file:
            content = file.read(most_bytes + 1)
    else:
        content = _over_http(source, login, most_bytes)
    if not content.strip():
        raise FetchFailed("the file is empty")
    # While the line is down, a modem or a provider may answer every request with a page of its own.
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and not content.startswith(b"<?php"):
        raise FetchFailed("it is a web page, not a script; use the address of the raw file")
    return content


def _over_http(source: Source, login: str, most_bytes: int) -> bytes:
    try:
        delivery.parse_url(source.url, "https://example.org/scripts/sign.py")
    except Invalid as invalid:
        raise FetchFailed(str(invalid)) from None
    is_query = login.startswith("?")
    url = quote(source.url + (login if is_query else ""), safe="%/?:@!$&'()*+,;=[]")
    request = urllib.request.Request(url, headers={"User-Agent": f"edgeconsole/{__version__}"})
    if login and not is_query:
        basic = f"Basic {base64.b64encode(login.encode()).decode()}"
        request.add_unredirected_header("Authorization", basic if ":" in login else f"Bearer {login}")
    proxies = dict.fromkeys(("http", "https"), source.proxy) if source.proxy else None
    opener = urllib.request.build_opener(_Redirects, urllib.request.ProxyHandler(proxies))
    try:
        with opener.open(request, timeout=delivery.TIMEOUT_SECONDS) as response:
            return _read(response, most_bytes)
    except urllib.error.HTTPError as error:
        advice = "; check the URL, and --login" if error.code in (401, 403, 404) else ""
        raise FetchFailed(f"the server answers HTTP {error.code}{advice}") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        raise FetchFailed(delivery.describe_error(cause)) from None


def _read(response: http.client.HTTPResponse, most_bytes: int) -> bytes:
    content, deadline = bytearray(), time.monotonic() + _TOTAL_SECONDS
    while len(content) <= most_bytes and (chunk := response.read1(65536)):
        content += chunk
        if time.monotonic() > deadline:
            raise FetchFailed(f"the download did not finish within {_TOTAL_SECONDS} seconds")
    if response.length and len(content) <= most_bytes:
        raise FetchFailed("the download broke off")
    return bytes(content)

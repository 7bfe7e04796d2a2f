"""How the console's files are served, and what they may hold."""

import gzip
import json
import re
from pathlib import Path

import bottle
import pytest
from webob import Request

from edgeconsole.resources import STATIC
from edgeconsole.web.pages import add_routes

FILES = {path.name: path.read_text() for path in Path(STATIC).iterdir()}
SCRIPTS = {name: text for name, text in FILES.items() if name.endswith(".js")}


def get(url, **headers):
    app = bottle.Bottle()
    add_routes(app)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Request.blank(url, headers=headers).get_response(app)


def imported_by(name):
    direct = re.findall(r'^import .* from "\./(.+)";$', SCRIPTS[name], re.MULTILINE)
    return {name}.union(*map(imported_by, direct))


def messages_in(names):
    calls = (call for name in names for call in re.finditer(r"""\bt\((["'])(.*?)\1""", SCRIPTS[name]))
    return {call[2].replace("\\\\", "\\") for call in calls}


@pytest.mark.parametrize("url", ["/", "/app.js", "/?base.css"])
def test_every_file_comes_with_a_strict_policy(url):
    reply = get(url)

    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Referrer-Policy"] == "no-referrer"


def test_a_file_that_the_browser_has_is_not_sent_again():
    tag = get("/app.js").headers["ETag"]

    assert get("/app.js", If_None_Match=tag).status_int == 304
    assert get("/dom.js", If_None_Match=tag).text == FILES["dom.js"]


@pytest.mark.parametrize(
    ("offer", "compressed"),
    [("gzip, br", True), ("br, GZIP;q=0.5", True), ("gzip;q=0", False), ("gzip; q=0.0", False), ("", False)],
)
def test_files_are_compressed_only_for_those_who_ask(offer, compressed):
    reply = get("/app.js", Accept_Encoding=offer)

    assert (reply.content_encoding == "gzip") is compressed
    assert (gzip.decompress(reply.body) if compressed else reply.body).decode() == FILES["app.js"]


def test_nothing_outside_the_folder_is_served():
    assert get("/../pyproject.toml").status_int == 404
    assert get("/?../pyproject.toml").text == FILES["index.html"]


def test_all_files_together_stay_within_50000_bytes_compressed():
    size = sum(len(get(f"/?{name}", Accept_Encoding="gzip").body) for name in FILES)

    print(f"\nall files: {size} bytes gzipped")
    assert size <= 50_000


def test_no_script_builds_markup_or_keeps_anything():
    forbidden = r"innerHTML|outerHTML|insertAdjacentHTML|\w+Storage|document\.cookie|indexedDB|console\.\w+\("
    assert [name for name, text in SCRIPTS.items() if re.search(forbidden, text)] == []


def test_each_message_is_translated_in_the_catalogue_that_its_screen_loads():
    first = messages_in(imported_by("app.js"))

    assert set(json.loads(FILES["zh-first.json"])) == first
    assert set(json.loads(FILES["zh-screens.json"])) == messages_in(SCRIPTS) - first


@pytest.mark.parametrize("catalogue", ["zh-first.json", "zh-screens.json"])
def test_translations_keep_their_placeholders(catalogue):
    for english, chinese in json.loads(FILES[catalogue]).items():
        assert sorted(re.findall(r"\{\d\}", chinese)) == sorted(re.findall(r"\{\d\}", english)), english

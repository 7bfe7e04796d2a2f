"""How the console's files are served, and what they may hold."""

import ast
import gzip
import json
import re
from pathlib import Path

import bottle
import pytest
from webob import Request

import edgeconsole
from edgeconsole.resources import STATIC
from edgeconsole.web.pages import add_routes

FILES = {path.name: path.read_text() for path in Path(STATIC).iterdir()}
SCRIPTS = {name: text for name, text in FILES.items() if name.endswith(".js")}


def get(url, **headers):
    app = bottle.Bottle()
    add_routes(app)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Request.blank(url, headers=headers).get_response(app)


def messages():
    literal = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    calls = re.findall(rf"\bt\(\s*({literal})", "".join(SCRIPTS.values()))
    return set(map(ast.literal_eval, calls))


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


def test_all_files_together_stay_within_120000_bytes_compressed():
    size = sum(len(get(f"/?{name}", Accept_Encoding="gzip").body) for name in FILES)

    print(f"\nall files: {size} bytes gzipped")
    assert size <= 120_000


def test_no_script_builds_markup_or_keeps_anything():
    forbidden = r"innerHTML|outerHTML|insertAdjacentHTML|\w+Storage|document\.cookie|indexedDB|console\.\w+\("
    assert [name for name, text in SCRIPTS.items() if re.search(forbidden, text)] == []


def test_the_catalogue_has_every_message_and_no_other():
    assert set(json.loads(FILES["zh.json"])) == messages()


def test_every_audited_action_has_words():
    source = "".join(path.read_text() for path in Path(edgeconsole.__file__).parent.rglob("*.py"))
    calls = re.findall(r"\baudit(?:\.record)?\((.*)", source)
    actions = set(re.findall(r'"([a-z]+\.[a-z_.]+)"', "".join(calls)))

    assert {"order.offer_changed", "box.pause"} < actions
    assert {action for action in actions if f'"{action}": t(' not in FILES["audit.js"]} == set()


def test_the_first_screen_gets_only_its_part_of_the_catalogue():
    part = get("/zh-first.json").json

    assert part.items() < json.loads(FILES["zh.json"]).items()
    assert {"Sign in", "Failing", "At boot"} < set(part)
    assert "Cron expression" not in part


def test_translations_keep_their_placeholders():
    for english, chinese in json.loads(FILES["zh.json"]).items():
        assert sorted(re.findall(r"\{\d\}", chinese)) == sorted(re.findall(r"\{\d\}", english)), english

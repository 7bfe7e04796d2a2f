"""The app's files, and its Chinese."""

import importlib
import json
import re

import pytest

from edgeconsole.settings import SETTINGS
from edgeconsole.web.pages import POLICY
from tests.luci.router import ACL, APP, MENU

VIEWS = APP / "www/luci-static/resources/view"
# luci-base translates these.
LUCIS_OWN = {"Collecting data...", "Continue", "General Settings", "Log in…", "Memory", "Network", "Paused"}
LUCIS_OWN |= {"Cancel", "Close", "Session expired", "Settings", "State"}


@pytest.fixture
def luci(monkeypatch):
    monkeypatch.syspath_prepend(APP.parent)
    return importlib.import_module("builder.luci")


def test_the_catalogue_has_every_message_and_keeps_their_placeholders(luci):
    scripts = "".join(path.read_text() for path in APP.rglob("*.js"))
    used = set(map(json.loads, re.findall(r'\b_\(\s*("[^"]+")', scripts)))
    used |= {ACL["description"], *(node["title"] for node in MENU.values())} - {"edgeconsole"}

    chinese = luci.messages((APP / "usr/lib/lua/luci/i18n/edgeconsole.zh-cn.po").read_text())

    assert set(chinese) == used - LUCIS_OWN
    for english, words in chinese.items():
        assert re.findall("%.", english) == re.findall("%.", words)


def test_a_catalogue_is_compiled_to_the_bytes_that_po2lmo_gives(luci):
    messages = {"Take over": "接管", "Declined..": "a", "Log in again…": "ab", "Code": "abcd", "Approve": "b"}

    assert luci.compile_catalogue(messages).hex() == (
        "e68ea5e7aea10000610000006162000061626364620000000dfea613000000010000000c000000022ad0bd4200000001"
        "000000080000000148ec3d540000000100000014000000016f31aebd000000010000001000000004a8adeaa300000001"
        "000000000000000600000018"
    )
    assert [path for path in luci.files() if "i18n" in path] == [
        "usr/lib/lua/luci/i18n/edgeconsole.zh-cn.lmo"
    ]


def test_the_form_has_every_setting_that_the_service_reads_from_uci():
    offered = re.findall(r'form\.\w+,\s*"(\w+)"', (VIEWS / "edgeconsole/service.js").read_text())

    assert set(offered) - {"main", "data"} == {each.name for each in SETTINGS} - {"luci", "doze_shell"}


def test_the_page_inside_luci_has_the_consoles_policy():
    page = (APP.parents[1] / "static/luci.html").read_text()

    assert POLICY.replace("frame-ancestors 'none'; ", "") in page

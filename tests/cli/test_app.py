"""`app add`, `grant`, `list` and `revoke`."""

import json

import pytest

from edgeconsole import clock
from edgeconsole.authority.access import local_owner
from edgeconsole.tasks.secrets import apps
from tests.cli.driving import in_process


@pytest.fixture
def run(box, capsys):
    return in_process(box, capsys)


def rights(run):
    return {
        app["name"]: (app["variables"], app["run"]) for app in json.loads(run("app", "list", "--json").stdout)
    }


def test_the_secret_is_shown_once_and_gives_a_token_for_thirty_days(box, run, monkeypatch):
    key = json.loads(run("app", "add", "同步", "--variable", "COOKIE", "--json").stdout)

    assert key["client_id"] in run("app", "list").stdout
    assert key["client_secret"] not in run("app", "list", "--json").stdout + run("audit").stdout
    with box.store() as store:
        token, expiry = apps.issue_token(store, key["client_id"], key["client_secret"])
        assert 30 * 86400 - 60 < expiry - clock.now_ms() // 1000 <= 30 * 86400
        assert apps.holder_of(store, token).name == "同步"
        assert apps.holder_of(store, f"f{token[1:]}") is None
        monkeypatch.setattr(clock, "now_ms", lambda: expiry * 1000)
        assert apps.holder_of(store, token) is None


def test_an_imported_application_has_no_rights_until_they_are_granted(box, run):
    with box.store() as store:
        apps.adopt(store, local_owner(), "old tool", "its-id", "its-secret")
    assert "`edgeconsole app grant 'old tool' --variable COOKIE`" in run("app", "list").stderr

    notes = run("app", "grant", "old tool", "--variable", "COOKEI").stderr
    assert "COOKEI has no accounts yet" in notes and "No server listens" in notes
    url = box.serve().url
    assert url in run("app", "grant", "old tool", "--variable", "COOKIE", "--run").stderr
    assert rights(run) == {"old tool": (["COOKEI", "COOKIE"], True)}

    run("app", "revoke", "old tool", "--variable", "COOKEI", "--run")
    assert rights(run) == {"old tool": (["COOKIE"], False)}
    run("app", "revoke", "old tool")
    assert rights(run) == {}


def test_what_cannot_be_granted_is_refused_and_changes_nothing(box, run):
    run("app", "add", "sync", "--variable", "COOKIE")
    before = box.contents(without=())
    steering = """PATH NODE_OPTIONS LD_PRELOAD BASH_ENV ENV PYTHONPATH PYTHONWARNINGS https_proxy IFS PS4 HOME
        npm_config_prefix GIT_SSH_COMMAND SSL_CERT_FILE QL_DIR dir_scripts task_before RandomDelay PERL5OPT
        SUDO_ASKPASS CHROME_BIN GOFLAGS"""

    for words, message in [
        *((["add", "new", "--variable", name], "steers programs") for name in steering.split()),
        (["grant", "sync", "--variable", "PATH"], "steers programs"),
        (["add", "new", "--variable", "qinglong/COOKIE"], "such as COOKIE"),
        (["add", "new"], "--variable COOKIE, --run, or both"),
        (["add", " ", "--run"], "blank"),
        (["add", "sync", "--run"], "exists"),
        (["grant", "absent", "--run"], "no application"),
        (["revoke", "sync", "--variable", "TOKEN"], "not one of its variables"),
        (["revoke", "sync", "--project", "lab"], "no application"),
    ]:
        done = run("app", *words)
        assert (done.returncode, done.stdout, message in done.stderr) == (1, "", True), words

    assert box.contents(without=()) == before


def test_the_names_that_cookie_tools_use_can_be_granted():
    names = "JD_COOKIE JD_WSCK elmck BILI_COOKIE Ray_BiliBiliCookies__0 ALIYUN_TOKEN meituanCookie SSLY_CK"
    names += " PHPSESSID QLDT_COOKIE qlyd"

    assert [name for name in names.split() if apps.steers_a_program(name)] == []

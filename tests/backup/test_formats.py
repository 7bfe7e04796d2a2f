"""Every released format stays readable. tests/fixtures/make_format.py made the files."""

import json
import shutil
from pathlib import Path

import pytest

from edgeconsole.orders import devices
from edgeconsole.store import migrations
from edgeconsole.tasks.secrets import vault
from tests.backup.backups import with_passphrase
from tests.support import sample
from tests.support.api import Api
from tests.support.box import Box

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = sorted(path.name for path in FIXTURES.glob("format-*"))


def open_and_check(box, fixture):
    known = json.loads((fixture / "known.json").read_text())
    box.cli("audit", "--verify")
    with box.store() as store:
        assert vault.reveal(store, "default", "token") == sample.SECRET
        assert devices.key_of(store, known["device_id"]).hex() == known["device_key"]
        store.check_integrity()
        assert schema_of(store) == schema_of_new_folder(box), "a released migration was edited; add a new one"
    assert "echo 夜" in box.cli("export").stdout
    api = Api(box.serve(), known["token"])
    assert [task["taskId"] for task in api.get("/tasks")["tasks"]] == ["imported", "nightly", "notify-ntfy"]
    assert {0, 3} <= {run.get("exitCode") for run in api.get("/runs")["runs"]}
    order = api.get(f"/api/v1/tasks/{known['purchase_id']}")
    assert order["order_authorizations"][0]["total_minor"] == 900
    if "app" in known:
        check_accounts_and_scripts(box, api, known["app"])
    return api, order


def check_accounts_and_scripts(box, api, key):
    query = "client_id={client_id}&client_secret={client_secret}".format_map(key)
    token = api.send("GET", f"/open/auth/token?{query}", None, {})["data"]["token"]
    rows = api.send("GET", "/open/envs", None, {"Authorization": f"Bearer {token}"})["data"]
    assert [(row["value"], row["remarks"], row["status"]) for row in rows] == [
        ("cookie-of-ana", "ana", 0),
        ("cookie-of-ben", "ben", 1),
    ]
    assert box.cli("--project", "lab", "script", "show", "own.sh", 1).stdout == "echo first\n"
    assert "daily" in box.cli("--project", "lab", "subscription", "list").stdout


def schema_of(store):
    return store.rows("SELECT name, sql FROM sqlite_schema ORDER BY name")


def schema_of_new_folder(box):
    with Box(box.root / "new").store() as store:
        return schema_of(store)


def test_the_present_format_has_its_fixture():
    assert f"format-{migrations.latest_version()}" in FORMATS, "run: python -m tests.fixtures.make_format"


@pytest.mark.parametrize("name", FORMATS)
def test_a_data_folder_of_each_format_opens(box, name):
    box.data.mkdir(0o700)
    for file in ("edgeconsole.db", "master.key"):
        shutil.copy(FIXTURES / name / file, box.data)

    open_and_check(box, FIXTURES / name)


@pytest.mark.parametrize("name", FORMATS)
def test_a_backup_of_each_format_restores(box, name):
    with_passphrase(box, "restore", FIXTURES / name / "sample.backup")

    api, order = open_and_check(box, FIXTURES / name)

    digest = order["observations"][0]["fingerprints"]["detail_evidence_sha256"]
    assert api.get(f"/api/v1/tasks/{order['task']['id']}/evidence/{digest}").content == sample.IMAGE
    assert api.output(api.finished(api.start("imported")["runId"])).startswith("imported")
    if int(name.removeprefix("format-")) >= 8:
        shown = box.cli("--project", "lab", "subscription", "show", "daily", "--diff").stdout
        assert "an update waits" in shown and "echo second" in shown

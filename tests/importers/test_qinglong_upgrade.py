"""A panel that release 0.1.0 imported. The backup is of `fill`'s panel, with `edited` renamed afterwards."""

from pathlib import Path

from edgeconsole.tasks.secrets import accounts, details

BACKUP = Path(__file__).with_name("qinglong-imported-by-0.1.0.backup")
PRINTED = {
    "plain": "ana,ben",
    "chosen": "ben",
    "hooked": "before\nana,ben",
    "off": "ana,ben",
    "edited": "ana,ben",
}


def fill(panel):
    panel.write(
        "scripts/shop/who.py", "import os\nprint(*(a[:3] for a in os.environ['COOKIE'].split('&')), sep=',')"
    )
    panel.variable("COOKIE", "ana-1234567890", position=3, remarks="Ana's phone")
    panel.variable("COOKIE", "old-1234567890", position=2, status=1)
    panel.variable("COOKIE", "ben-1234567890", position=1)
    panel.variable("POINTS", "100")
    panel.variable("TOKEN", "1234567890", remarks="for the shop")
    panel.job("plain", "task shop/who.py", labels=["每日"])
    panel.job("chosen", "task shop/who.py desi COOKIE 2")
    panel.job("hooked", "task shop/who.py", task_before="echo before")
    panel.job("off", "task shop/who.py", isDisabled=1)
    panel.job("edited", "task shop/who.py")


def test_its_tasks_keep_running_and_a_second_import_upgrades_those_that_were_not_edited(owner, panel):
    def printed():
        return {task_id: owner.run("task", "run", task_id, "--wait").out.strip() for task_id in PRINTED}

    def statuses():
        report = owner.json("import", "qinglong", panel.folder, "--apply")
        assert (report["skipped"], {each["status"] for each in report["variables"]}) == ([], {"unchanged"})
        return {task["taskId"]: task["status"] for task in report["tasks"]}

    fill(panel)
    owner.run("restore", BACKUP, "--passphrase-stdin", stdin="a long passphrase")
    owner.run("task", "enable", "off")
    assert printed() == PRINTED

    assert statuses() == dict.fromkeys(PRINTED, "updated") | {"edited": "edited"}

    assert printed() == PRINTED
    assert statuses() == dict.fromkeys(PRINTED, "unchanged") | {"edited": "edited"}
    assert "task shop/who.py desi COOKIE 2" in owner.run("task", "show", "chosen").out
    assert all(task.get("nextRunAtMs") for task in owner.json("task", "list"))
    stored = accounts.listing(owner.store(), "default", "")
    assert sorted(filter(None, (each.remark for each in stored))) == ["Ana's phone", "for the shop"]
    assert [each.name for each in details.under(owner.store(), "default", "qinglong") if each.is_setting] == [
        "qinglong/POINTS"
    ]
    listed = [
        name
        for each in owner.json("import", "qinglong", panel.folder)["variables"]
        for name in each["secrets"]
    ]
    assert sorted(listed) == sorted(each.name for each in stored)

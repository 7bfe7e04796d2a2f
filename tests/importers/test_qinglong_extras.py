"""A panel's subscriptions, applications, notification setting, concurrency and labels."""

import pytest

from edgeconsole.scripts import records
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.secrets import apps, vault


@pytest.mark.parametrize(
    ("info", "service", "url"),
    [
        ({"type": "bark", "barkPush": "KEY"}, "bark", "https://api.day.app/KEY"),
        ({"type": "serverChan", "serverChanKey": "SCT1"}, "serverchan", "https://sctapi.ftqq.com/SCT1.send"),
        (
            {"type": "serverChan", "serverChanKey": "sctp7tK"},
            "serverchan",
            "https://7.push.ft07.com/send/sctp7tK.send",
        ),
        (
            {"type": "gotify", "gotifyUrl": "http://g/", "gotifyToken": "a b"},
            "gotify",
            "http://g/message?token=a+b",
        ),
        (
            {"type": "telegramBot", "telegramBotToken": "1:A", "telegramBotUserId": 5},
            "telegram",
            "https://api.telegram.org/bot1:A/sendMessage?chat_id=5",
        ),
        (
            {"type": "dingtalkBot", "dingtalkBotToken": "T", "dingtalkBotSecret": "S"},
            "dingtalk",
            "https://oapi.dingtalk.com/robot/send?access_token=T&secret=S",
        ),
        (
            {"type": "weWorkBot", "weWorkBotKey": "K"},
            "wecom",
            "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=K",
        ),
        ({"type": "pushPlus", "pushPlusToken": "T"}, "pushplus", "https://www.pushplus.plus/send?token=T"),
        ({"type": "lark", "larkKey": "K"}, "feishu", "https://open.feishu.cn/open-apis/bot/v2/hook/K"),
        ({"type": "ntfy", "ntfyTopic": "t", "ntfyToken": "tk_1"}, "ntfy", "https://:tk_1@ntfy.sh/t"),
    ],
)
def test_the_notification_setting_becomes_an_alert(owner, panel, info, service, url):
    panel.add("Auths", type="notification", info=info)

    owner.run("import", "qinglong", panel.folder, "--apply")

    store = owner.store()
    command = editing.get(store, "default", f"notify-{service}").definition.spec.config["command"]
    assert command["args"] == ["notify", "send", service, "--lang=zh"]
    assert vault.reveal(store, "default", f"notify-{service}-url") == url


@pytest.mark.parametrize(
    ("info", "reasons"),
    [
        (None, []),
        ({"type": "closed"}, []),
        ({"type": "email", "emailPass": "hunter2"}, ["no alerts by email"]),
        ({"type": "bark"}, ["barkPush is empty"]),
        ({"type": "gotify", "gotifyUrl": "hunter2", "gotifyToken": "hunter2"}, ["must"]),
        ("[", ["damaged"]),
    ],
)
def test_a_notification_setting_that_cannot_come_is_named(owner, panel, info, reasons):
    panel.add("Auths", type="notification", info=info)

    skipped = owner.json("import", "qinglong", panel.folder, "--apply")["skipped"]

    assert all(reason in each["reason"] for reason, each in zip(reasons, skipped, strict=True))
    assert ("hunter2" in str(skipped), owner.enabled()) == (False, {})


def test_the_concurrency_is_a_groups_limit_and_labels_choose_tasks(owner, panel):
    panel.add("Auths", type="systemConfig", info={"cronConcurrency": 2})
    panel.job("a", "date", labels=["每日", "shop"])
    panel.job("b", "date", labels=["shop"])

    owner.run("import", "qinglong", panel.folder, "--apply")

    assert owner.json("group", "list") == [{"name": "qinglong", "tasks": ["a", "b"], "limit": 2}]
    for label, task_ids in {"每日": ["a"], "shop": ["a", "b"]}.items():
        assert [task["taskId"] for task in owner.json("task", "list", "--label", label)] == task_ids
    owner.run("group", "set", "qinglong", "--limit", "5")
    owner.run("import", "qinglong", panel.folder, "--apply")
    assert owner.json("group", "list")[0]["limit"] == 5


def test_an_application_keeps_its_key_and_has_no_rights(owner, panel):
    panel.add("Apps", name="手机", client_id="Ab_1", client_secret="s-e_cret", scopes=["envs", "crons"])

    for _ in range(2):
        owner.run("import", "qinglong", panel.folder, "--apply")

    (app,) = apps.of_project(owner.store(), "default")
    assert (app.name, app.variables, app.may_run) == ("手机", [], False)
    assert apps.issue_token(owner.store(), "Ab_1", "s-e_cret")


def test_subscriptions_keep_their_folder_patterns_schedule_and_login(owner, panel):
    panel.write("config/config.sh", 'RepoFileExtensions="js ts"')
    panel.add(
        "Subscriptions",
        name="私库",
        type="private-repo",
        url="https://example.org/ana/shop.git",
        branch="dev",
        whitelist="sign_",
        blacklist="old",
        dependences="utils",
        pull_type="user-pwd",
        pull_option={"username": "ana", "password": "hunter2"},
        schedule_type="interval",
        interval_schedule={"type": "hours", "value": 7},
        autoDelCron=0,
        sub_after="npm i",
    )
    panel.add("Subscriptions", name="One", type="file", url="https://example.org/b/one.py", is_disabled=1)
    panel.add("Subscriptions", name="Odd", url="ext::sh -c hunter2")
    panel.job("Old style", 'ql repo https://example.org/c/old.git "a|b" "" "" main', "0 0 8 15 * 1-7")

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    store = owner.store()
    found = {each.name: each for each in records.of_project(store, "default")}
    assert {
        name: (
            each.source.folder,
            [t.spec.config["expression"] for t in editing.get(store, "default", each.task_id).triggers],
        )
        for name, each in found.items()
    } == {
        "ana_shop_dev": ("ana_shop_dev", ["0 */6 * * *"]),
        "one": ("raw_b_one.py", []),
        "old-style": ("c_old_main", ["0 0 8 15 * *"]),
    }
    private = found["ana_shop_dev"].source
    assert (private.include, private.exclude, private.dependencies) == ("sign_", "old", "utils")
    assert (private.extensions, private.retires_tasks, private.follows) == ("js ts", False, False)
    assert vault.reveal(store, "default", found["ana_shop_dev"].login_secret) == "ana:hunter2"
    items = [each["item"] for each in report["skipped"]]
    assert items == ["the commands before and after subscription 私库", "subscription Odd"]
    assert "hunter2" not in str(report)


def test_what_the_owner_removed_here_does_not_come_back(owner, panel):
    panel.add("Auths", type="notification", info={"type": "bark", "barkPush": "KEY"})
    panel.add("Apps", name="phone", client_id="a", client_secret="b")
    panel.add("Subscriptions", name="daily", url="https://example.org/a/b.git")
    owner.run("import", "qinglong", panel.folder, "--apply")
    for words in ("task delete notify-bark", "app revoke phone", "subscription remove daily"):
        owner.run(*words.split())

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    assert (report["also"], len(report["skipped"]), owner.enabled()) == ([], 3, {})


def test_a_ql_job_adds_and_retires_tasks_as_its_words_or_config_sh_say(owner, panel):
    panel.write("config/config.sh", 'AutoAddCron="false"\nAutoDelCron="true"')
    panel.job("a", "ql repo https://example.org/c/a.git")
    panel.job("b", 'ql raw https://example.org/c/b.py "" true false')

    owner.run("import", "qinglong", panel.folder, "--apply")

    found = records.of_project(owner.store(), "default")
    assert [(each.source.adds_tasks, each.source.retires_tasks) for each in found] == [
        (False, True),
        (True, False),
    ]


def test_a_job_lacks_a_variable_that_stays_behind_and_a_path_that_one_names(owner, panel):
    panel.variable("HUGE", "x" * 200_000)
    panel.variable("STATE", "/ql/data/scripts/state.txt")
    for name in ("HUGE", "STATE", "OTHER"):
        panel.write(f"scripts/{name}.js", f"console.log(process.env.{name})")
        panel.job(name, f"task {name}.js")

    tasks = owner.json("import", "qinglong", panel.folder)["tasks"]

    assert [task["lacks"] for task in tasks] == [
        ["the variable HUGE"],
        ["the folder /ql, which it names"],
        [],
    ]

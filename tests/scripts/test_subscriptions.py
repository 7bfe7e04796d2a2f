"""A subscription's daily life."""

import os
import shutil

import pytest

from edgeconsole.authority.access import local_owner
from edgeconsole.backup import needs
from edgeconsole.scripts import subscriptions
from edgeconsole.scripts.sources import Source
from tests.alerts.receiver import Receiver
from tests.backup import backups
from tests.scripts.site import script
from tests.support.waiting import wait_until

FIRST_FILES = {"sign.sh": script("one"), "old.sh": script("old", name="Old")}
FIRST_TASKS = {"sign": ("Sign", "0 8 * * *"), "old": ("Old", "0 8 * * *")}
CHANGE = {
    "sign.sh": script("two", "0 9 * * *", "Sign in"),
    "old.sh": None,
    "a/new.sh": script("new", name="New"),
}
SECOND_FILES = {name: content for name, content in CHANGE.items() if content}
SECOND_TASKS = {"sign": ("Sign in", "0 9 * * *"), "new": ("New", "0 8 * * *")}


def test_nothing_changes_until_the_owner_says_yes_to_exactly_that_content(owner, repository):
    added = owner("subscription", "add", "daily", repository.path).out
    assert 'add    sign: runs ana_repo/sign.sh, named "Sign", at 0 8 * * *' in added
    assert (owner.files(), owner.tasks()) == ({}, {})
    owner.approve()
    assert (owner.files(), owner.tasks()) == (FIRST_FILES, FIRST_TASKS)

    repository.commit({"sign.sh": script("seen")})
    owner("subscription", "update")
    seen = owner.shown()["waitingCode"]
    assert "- echo one\n+ echo seen" in owner("subscription", "show", "daily", "--diff", "sign.sh").out
    repository.commit(CHANGE)
    owner("subscription", "update", "daily")
    before = owner.everything()
    assert "not the code of the update" in owner("subscription", "approve", "daily", seen, status=1).err
    assert "this exact update" in owner("subscription", "approve", "daily", "--yes", status=1).err
    assert owner.everything() == before

    repository.commit({"sign.sh": script("not fetched")})
    owner.approve()
    assert (owner.files(), owner.tasks()) == (SECOND_FILES, SECOND_TASKS)
    assert owner("task", "run", "new", "--wait").out == "new\n"
    actions = [action.removeprefix("subscription.") for action, _ in owner.audited("subscription.")]
    assert actions == ["add", "fetch", "apply", "fetch", "fetch", "apply"]


def test_a_rollback_restores_files_and_tasks_and_holds_even_a_followed_source(following, repository):
    following("task", "disable", "old")
    repository.commit(CHANGE)
    following("subscription", "update")
    assert (following.files(), following.tasks()) == (SECOND_FILES, SECOND_TASKS)

    following("subscription", "rollback", "daily")
    repository.commit({"a/new.sh": script("newer", name="New")})
    following("subscription", "update")
    assert (following.files(), following.tasks()) == (FIRST_FILES, FIRST_TASKS)
    assert following.json("task", "show", "old")["enabled"] is False
    assert not (following.scripts / "ana_repo/a").exists()
    assert "no earlier version" in following("subscription", "rollback", "daily", status=1).err

    following.approve()
    repository.commit({"sign.sh": script("three", "0 9 * * *", "Sign in")})
    following("subscription", "update")
    assert ("three" in following.files()["sign.sh"], following.tasks()) == (True, SECOND_TASKS)


def test_what_the_owner_changed_is_left_alone(following, repository):
    names = ("timed", "tuned", "deleted", "patched", "used", "led")
    repository.commit({f"{name}.sh": script(name) for name in names})
    following("subscription", "update")
    following("task", "edit", "timed", "--cron", "1 1 * * *")
    following("task", "edit", "tuned", "--timeout", "5")
    following("task", "delete", "deleted")
    following(
        "task", "add", "mine", "--after", "led", "--", "/bin/sh", following.scripts / "ana_repo/used.sh"
    )
    for name in ("sign.sh", "patched.sh", "state.sh"):
        (following.scripts / "ana_repo" / name).write_text("mine")

    changed = {f"{name}.sh": script("new", "2 2 * * *", "Renamed") for name in ("timed", "deleted", "state")}
    gone = {f"{name}.sh": None for name in ("tuned", "patched", "used", "led")}
    repository.commit(changed | gone | {"sign.sh": script("two")})
    following("subscription", "update")

    kept = {f"{name}.sh": script(name) for name in ("tuned", "used", "led")}
    mine = dict.fromkeys(("sign.sh", "patched.sh", "state.sh"), "mine")
    assert following.files() == FIRST_FILES | changed | kept | mine
    tasks = following.tasks()
    assert sorted(tasks) == ["led", "mine", "old", "patched", "sign", "timed", "tuned"]
    assert tasks["timed"] == ("Renamed", "1 1 * * *")
    assert following.shown()["changedHere"] == ["ana_repo/sign.sh", "ana_repo/state.sh"]

    following("subscription", "reset", "daily", "sign.sh", "--yes")
    assert following.files()["sign.sh"] == script("two")
    assert following("script", "show", "ana_repo/sign.sh", "1").out == "mine"


def test_patterns_extensions_and_shared_helpers_choose_as_in_qinglong(owner, repository):
    names = (
        "jd_a.js",
        "jd_b.py",
        "jd_off.js",
        "jd_c.ts",
        "x.js",
        "utils/u.js",
        "utils/data.json",
        "utils/both.js",
    )
    repository.commit(dict.fromkeys((*names, "sendNotify.js"), "upstream"))
    for name in ("scripts/sendNotify.js", "scripts/notify.py", "deps/utils/both.js", "deps/jd_a.js"):
        (owner.home / name).parent.mkdir(0o700, parents=True, exist_ok=True)
        (owner.home / name).write_text("local")
    owner.box.data.chmod(0o700)
    patterns = ("--include", "*jd_[[:alpha:]]", "--exclude", "off", "--dependencies", "^utils|Notify")
    owner("subscription", "add", "daily", repository.path, *patterns, "--extensions", "js|py", "--follow")

    upstream = dict.fromkeys(("jd_a.js", "jd_b.py", "utils/u.js", "sendNotify.js"), "upstream")
    assert owner.files() == upstream | {"notify.py": "local", "utils/both.js": "local"}
    assert sorted(owner.tasks()) == ["jd_a", "jd_b"]


def test_scripts_without_a_usable_schedule(owner, repository):
    repository.commit(
        {"bare.py": "", "install.sh": "echo", "bad.py": "# cron: 61 * * * *", "a/bare.py": "import gone9"}
    )
    said = owner("subscription", "add", "daily", repository.path, "--follow").out
    tasks = owner.tasks()
    assert (tasks["bad"], tasks["bare-2"], "install" in tasks) == (
        ("bad.py",),
        ("bare.py", "5 17 * * *"),
        False,
    )
    assert "its schedule '61 * * * *' is left out" in said and "a/bare.py: the Python module gone9" in said

    owner("subscription", "set", "daily", "--default-cron", "none", "--no-add-tasks", "--no-retire-tasks")
    repository.commit(CHANGE)
    owner("subscription", "update")
    assert (owner.tasks()["bare"], sorted(owner.tasks())) == (("bare.py",), sorted(tasks))
    assert {"old.sh", "a/new.sh"} <= owner.files().keys()
    owner("subscription", "set", "daily", "--add-tasks")
    owner("subscription", "update")
    assert sorted(owner.tasks()) == sorted([*tasks, "new"])


def test_an_unchanged_source_writes_nothing(following, repository):
    def stamps():
        return {
            path: path.lstat().st_mtime_ns for path in [following.box.data, *following.box.data.rglob("*")]
        }

    before = stamps()
    assert following("subscription", "update").out == "daily is up to date.\n"
    assert stamps() == before

    repository.commit({"README.md": "Only this"})
    assert following("subscription", "update").out == "daily is up to date.\n"


def test_only_three_versions_take_room(following, repository):
    for number in range(4):
        repository.commit({"sign.sh": script(number)})
        following("subscription", "update")
    # Two lists, two versions of one script, and the other script.
    assert len(os.listdir(following.home / "subscriptions/daily")) == 5


def test_one_that_cannot_update_says_so_until_it_can(following, repository):
    moved = repository.path.rename(repository.path.with_name("moved"))
    assert (
        "daily was not updated: there is no such folder" in following("subscription", "update", status=1).err
    )
    assert "FAILING" in following("subscription", "list").out
    following("subscription", "set", "daily", "--url", moved)
    following("subscription", "update")
    assert (following.shown()["status"], following.shown()["problem"]) == (
        "unscheduled",
        "no server is running",
    )

    moved.rename(repository.path)
    following("subscription", "set", "daily", "--url", repository.path)
    repository.commit({"sign.sh": None, "old.sh": None})
    following("subscription", "update", status=1)
    assert following.shown()["problem"].startswith("none of its files match")
    assert (following.files(), following.tasks()) == (FIRST_FILES, FIRST_TASKS)


def test_its_task_raises_one_alert_for_an_update_and_another_for_a_failure(owner, repository):
    receiver = Receiver()
    owner("notify", "add", "webhook", input=receiver.url.encode())
    owner("subscription", "add", "daily", repository.path)
    owner.approve()
    owner("task", "edit", "subscription-daily", "--no-retries")
    owner.box.serve(console=False)
    assert owner.shown()["status"] == "current"
    repository.commit(CHANGE)
    for _ in range(2):
        owner("task", "run", "subscription-daily", "--wait")
    wait_until(lambda: receiver.messages)
    shutil.rmtree(repository.path)
    owner("task", "run", "subscription-daily", "--wait", status=1)
    wait_until(lambda: len(receiver.messages) == 2)
    receiver.close()

    waiting, failed = receiver.bodies()
    assert (waiting["event"], len(waiting["events"]), failed["event"]) == (
        "subscription.waiting",
        1,
        "run.failed",
    )
    assert "Files that change: 3. Tasks that change: 3." in waiting["message"]
    assert waiting["message"].endswith("edgeconsole subscription approve daily")
    assert owner.files() == FIRST_FILES


def test_removing_keeps_what_it_brought_unless_purged_and_adding_again_doubles_nothing(following, repository):
    following("subscription", "remove", "daily")
    assert (following.files(), following.tasks()) == (FIRST_FILES, FIRST_TASKS)
    assert "subscription-daily" not in following("task", "list").out

    following("task", "edit", "sign", "--timeout", "5")
    following("subscription", "add", "daily", repository.path, "--follow")
    assert following.tasks() == FIRST_TASKS
    following("subscription", "remove", "daily", "--purge")
    assert (list(following.files()), list(following.tasks())) == (["sign.sh"], ["sign"])
    assert os.listdir(following.home / "subscriptions") == []


def test_an_imported_folder_is_adopted_with_its_tasks(owner, repository):
    for name, content in (FIRST_FILES | {"own.sh": "echo mine"}).items():
        owner("script", "add", f"ana_repo/{name}", "-", input=content.encode())
    for name in ("notify.py", "ana_repo/notify.py"):
        owner("script", "add", name, input=b"pass")
    others = {"own.sh": "echo mine", "notify.py": "pass"}
    for name in ("sign", "old"):
        owner(
            "script",
            "schedule",
            f"ana_repo/{name}.sh",
            "--qinglong",
            "--cron",
            "0 8 * * *",
            "--name",
            name.title(),
        )
    with owner.box.store() as store, store.write():
        subscriptions.add(store, local_owner(), "daily", Source(str(repository.path), extensions="sh"))
        subscriptions.adopt(
            store, local_owner(), "daily", {"ana_repo/sign.sh": "sign", "ana_repo/old.sh": "old"}
        )
    assert owner("subscription", "update").out == "daily is up to date.\n"

    repository.commit(CHANGE)
    owner("subscription", "update")
    owner.approve()
    assert (owner.files(), owner.tasks()) == (SECOND_FILES | others, SECOND_TASKS)
    owner("subscription", "rollback", "daily")
    assert (owner.files(), owner.tasks()) == (FIRST_FILES | others, FIRST_TASKS)


@pytest.mark.usefixtures("quick_keys")
def test_a_backup_carries_on_in_another_data_folder(following, repository):
    following("script", "add", "mine.py", "-", "--cron", "@daily", input=b"print('mine')")
    following("subscription", "set", "daily", "--no-follow")
    repository.commit(CHANGE)
    following("subscription", "update")
    path = backups.take(following.box)
    shutil.rmtree(following.box.data)
    following.box.data = following.box.root / "my disk"
    following.scripts = following.box.data / "qinglong/default/scripts"

    assert backups.bring_back(following.box.data, path).misdirected == []
    assert [following("task", "run", name, "--wait").out for name in ("mine", "old")] == ["mine\n", "old\n"]
    following.approve()
    assert following.tasks() == SECOND_TASKS | {"mine": ("mine.py", "@daily")}
    assert following("task", "run", "subscription-daily", "--wait").out == "daily is up to date.\n"

    path = backups.take(following.box)
    shutil.rmtree(following.box.data)
    following.box.data = following.box.root / "third"
    backups.bring_back(following.box.data, path)
    following("subscription", "rollback", "daily")
    assert following("task", "run", "old", "--wait").out == "old\n"


def test_bad_settings_are_refused_by_name_and_nothing_is_stored(following, repository):
    before, other = following.everything(), (repository.path, "--folder", "other")
    for words, complaint in (
        (("daily", *other), "subscription daily exists"),
        (("two", repository.path), "give another --folder"),
        (("a/b", *other), "the name must be"),
        (("two", repository.path, "--folder", "../out"), "--folder cannot be"),
        (("two", *other, "--include", "("), "--include must be a pattern"),
        (("two", *other, "--cron", "daily"), "--cron is not valid"),
        (("two", *other, "--default-cron", "9"), "--default-cron is not valid"),
        (("two", *other, "--tz", "Mars/Base"), "--tz is not valid"),
        (("two", *other, "--branch=--upload-pack=x"), "--branch must be"),
        (("two", *other, "--branch", "gone"), "no branch or tag gone"),
        (("two", "ext::sh -c true"), "the URL must look like"),
        (("two", "http://ana:hunter2@127.0.0.1:9/a.git"), "give it with --login"),
        (("two", "http://127.0.0.1:9/https://ana:hunter2@example.org/a.git", "--later"), "with --login"),
        (("two", "http://ana:hunter2/x@127.0.0.1:9/a.git", "--later"), "with --login"),
        (("two", "http://127.0.0.1:9/a.js", "--branch", "main"), "--branch is for a repository"),
        (("two", following.box.root / "no/where"), "nothing was added"),
    ):
        said = following("subscription", "add", *words, status=1).err
        assert complaint in said and "hunter2" not in said
    assert following.everything() == before


def test_a_box_without_git_or_node_is_told_which_tasks_need_them(following, repository, monkeypatch):
    repository.commit({"new.js": ""})
    following("subscription", "update")
    monkeypatch.setattr(shutil, "which", lambda name, path: name not in ("git", "node"))
    with following.box.store() as store:
        assert needs.describe(needs.missing(store)) == [
            "this box lacks the program node, needed by new",
            "this box lacks the program git, needed by subscription-daily",
        ]


def test_a_task_that_was_edited_before_its_adoption_is_not_retired(owner, repository):
    owner("script", "add", "ana_repo/old.sh", "--cron", "@daily", input=FIRST_FILES["old.sh"].encode())
    with owner.box.store() as store:
        subscriptions.add(store, local_owner(), "daily", Source(str(repository.path), follows=True))
        subscriptions.adopt(store, local_owner(), "daily", {"ana_repo/old.sh": "old"}, edited={"old"})
    repository.commit({"old.sh": None})
    owner("subscription", "update")
    assert (owner.files(), sorted(owner.tasks())) == (FIRST_FILES, ["old", "sign"])


def test_the_sources_side_of_a_changed_script_is_shown_before_it_can_run(following, repository):
    following("subscription", "set", "daily", "--no-follow")
    following("script", "edit", "ana_repo/sign.sh", "--from", "-", input=script("mine").encode())
    repository.commit({"sign.sh": script("unseen", "* * * * *")})
    following("subscription", "update")
    assert "- echo one\n+ echo unseen" in following("subscription", "show", "daily", "--diff").out
    following.approve()

    assert "- echo mine\n+ echo unseen" in following("subscription", "reset", "daily", status=1).out
    assert (following.files()["sign.sh"], following.tasks()) == (script("mine"), FIRST_TASKS)
    (following.scripts / "ana_repo/old.sh").unlink()
    following("subscription", "reset", "daily", "--yes")
    assert following.files() == FIRST_FILES | {"sign.sh": script("unseen", "* * * * *")}
    assert following.tasks()["sign"] == ("Sign", "* * * * *")


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_retired_id_that_the_owner_has_used_since_is_not_taken_back(following, repository, is_deleted):
    repository.commit({"old.sh": None})
    following("subscription", "update")
    following("task", "add", "old", "--shell", "echo mine")
    if is_deleted:
        following("task", "delete", "old")
    repository.commit({"old.sh": script("back")})
    following("subscription", "update")
    assert following("task", "run", "old-2", "--wait").out == "back\n"
    assert ("old" in following.tasks()) != is_deleted


@pytest.mark.parametrize("way", ["dropped by the source", "unsubscribed"])
def test_a_script_that_was_left_behind_is_updated_again_when_it_is_back(following, repository, way):
    following("task", "edit", "old", "--timeout", "5")
    if way == "unsubscribed":
        following("subscription", "remove", "daily")
        following("subscription", "add", "daily", repository.path, "--follow", "--later")
    else:
        repository.commit({"old.sh": None})
        following("subscription", "update")
    repository.commit({"old.sh": script("back", "1 1 * * *", "Old")})
    following("subscription", "update")
    assert following.files()["old.sh"] == script("back", "1 1 * * *", "Old")
    assert following.tasks() == FIRST_TASKS | {"old": ("Old", "1 1 * * *")}

    following("subscription", "rollback", "daily")
    assert (following.files(), following.tasks()) == (FIRST_FILES, FIRST_TASKS)


def test_a_task_that_the_owner_deleted_or_disabled_stays_so_however_long_its_script_is_away(
    following, repository
):
    following("task", "delete", "sign")
    following("task", "disable", "old")
    for files in ({"sign.sh": None, "old.sh": None, "a.sh": ""}, {"a.sh": "1"}, {"a.sh": "2"}, FIRST_FILES):
        repository.commit(files)
        following("subscription", "update")
    assert (list(following.tasks()), following.json("task", "show", "old")["enabled"]) == (["old"], False)


def test_what_is_seldom_a_job_gets_no_task_and_compiled_caches_are_left_out(following, repository):
    names = ("node_modules/x/index.js", ".github/release.js", "lib/__init__.py", "setup.py", "notify.py")
    cache = "__pycache__/util.cpython-311.pyc"
    repository.commit(dict.fromkeys((*names, cache), "1") | {"crlf.sh": script("crlf").replace("\n", "\r\n")})
    assert f"{cache} (Python would run it" in following("subscription", "update").out
    assert sorted(following.files()) == sorted([*FIRST_FILES, *names, "crlf.sh"])
    assert sorted(following.tasks()) == ["crlf", "old", "sign"]
    assert following("task", "run", "crlf", "--wait").out == "crlf\n"


def test_a_task_that_stays_keeps_what_its_script_imports(following, repository):
    files = {"job.py": "import lib.util", "lib/util.py": "import deep", "deep.py": "print(1)", "other.py": ""}
    repository.commit(files)
    following("subscription", "update")
    following("task", "edit", "job", "--timeout", "60")
    repository.commit(dict.fromkeys(files))
    following("subscription", "update")
    assert (
        following("task", "run", "job", "--wait").out,
        (following.scripts / "ana_repo/other.py").exists(),
    ) == ("1\n", False)


def test_a_task_that_only_mentions_a_script_does_not_stand_in_for_its_own(following, repository):
    name = "签到 a's.sh"
    following("task", "add", "copy", "--", "/bin/cp", following.scripts / "ana_repo" / name, "/dev/null")
    repository.commit({name: script("a")})
    following("subscription", "update")
    assert following.json("script", "list", "签到")[0]["taskIds"] == ["a-s", "copy"]


def test_new_settings_and_missing_files_do_not_pass_for_up_to_date(owner, repository):
    owner("subscription", "add", "daily", repository.path, "--login", input=b"token")
    code = owner.shown()["waitingCode"]
    owner("subscription", "set", "daily", "--exclude", "old")
    assert owner.shown()["status"] == "unfetched"
    assert "no update of daily waits" in owner("subscription", "approve", "daily", code, status=1).err
    assert (
        "--no-login" in owner("subscription", "set", "daily", "--url", "http://127.0.0.1:9/a", status=1).err
    )

    owner("subscription", "update")
    owner.approve()
    shutil.rmtree(owner.scripts / "ana_repo")
    for command in ("update", "list"):
        assert "(1 changed or removed here)" in owner("subscription", command).out

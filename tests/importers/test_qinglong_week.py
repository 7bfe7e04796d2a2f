"""A QingLong user's first week here, on a clock that jumps from one morning to the next."""

import subprocess
import time
from contextlib import closing
from urllib.parse import urlsplit

from qinglongsdk import qlenv

from tests.importers.conftest import Owner
from tests.qinglong import packages
from tests.support.box import Box
from tests.support.rig import Rig

DAY_MS, HOUR_MS = 86_400_000, 3_600_000
ACCOUNTS = [f"pin={name};key={name}-0000-first" for name in ("ana", "ben", "chen")]
FOLDER = "author_daily"
# Each kind prints its name and the tails of the cookies that it got, which are too short to be masked.
KINDS = [
    (".py", "import os, signer\nfrom notify import send\nsend('NAME', signer.tails(os.environ['COOKIE']))"),
    (".js", "require('./sendNotify').sendNotify('NAME', require('tails')(process.env.COOKIE))"),
    (".py", "from utils.common import report\nreport('NAME')"),
    (".mjs", "import tails from 'tails'\nconsole.log('NAME', tails(process.env.COOKIE))"),
    (".sh", '[ -z "$UNSET" ] || return 1\ntask "$dir_scripts/own/tell.py" now -- NAME\nreturn 0\nexit 1'),
    (
        ".py",
        "import os, signer\nos.listdir(os.environ['QL_DIR'] + '/data/config')\n"
        "QLAPI.notify('NAME', signer.tails(os.environ['COOKIE']))",
    ),
]
# Every script is due both before and after the move to a new box, on Friday night.
WEEKDAYS = ["*", "1,6", "2,0", "3,6", "4,0"]


class Upstream:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-q")

    def git(self, *words):
        subprocess.run(
            ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words], cwd=self.path, check=True
        )

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            if text is None:
                (self.path / name).unlink()
            else:
                (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Change scripts")


def script(number, name=None):
    """Its file's name, its schedule and its text."""
    (ending, text), name = KINDS[number % len(KINDS)], name or f"job_{number:02}"
    schedule, comment = f"0 8 * * {WEEKDAYS[number % len(WEEKDAYS)]}", "//" if "js" in ending else "#"
    return name + ending, schedule, f"{comment} cron: {schedule}\n{text.replace('NAME', name)}\n"


def fill(panel, upstream, shelf):
    tails = "def tails(cookie):\n    return ','.join(each[-5:] for each in cookie.split('&'))"
    packages.wheel(shelf, "signer", source=tails)
    tarball = packages.tarball(
        shelf, "tails", "module.exports = (c) => c.split('&').map((a) => a.slice(-5)).join()"
    )
    panel.add("Dependences", name="signer", type=1, status=1)
    panel.add("Dependences", name=str(tarball), type=0, status=1)
    for position, account in enumerate(ACCOUNTS):
        panel.variable("COOKIE", account, position=-position, remarks=account[4:7])
    panel.add("Apps", name="phone", client_id="phone-id", client_secret="phone-secret")
    panel.add("Auths", type="systemConfig", info={"timezone": "UTC", "cronConcurrency": 3})
    panel.write("config/config.sh", 'CommandTimeoutTime="1h"\nRepoFileExtensions="js mjs py sh"\n')
    panel.write(
        "scripts/own/tell.py",
        "import os, sys, signer\nprint(sys.argv[1], signer.tails(os.environ['COOKIE']))",
    )
    for name, text in {
        "notify.py": "send = print",
        "sendNotify.js": "exports.sendNotify = console.log",
    }.items():
        panel.write(f"deps/{name}", text)
        panel.write(f"scripts/{FOLDER}/{name}", text)

    files = {
        "utils/common.py": "import os, signer\ndef report(name):\n"
        "    print(name, signer.tails(os.environ['COOKIE']))"
    }
    for number in range(60):
        name, schedule, text = script(number)
        files[name] = text
        words = {
            7: " desi COOKIE 2-max",
            12: " conc COOKIE",
            18: " && python3 /ql/data/scripts/own/tell.py again",
        }.get(number, "")
        panel.job(name.partition(".")[0], f"task {FOLDER}/{name}{words}", schedule, sub_id=1)
    files["job_58.sh"] += "ql update\n"
    files["job_59.py"] += "import unlisted\n"
    for name, text in files.items():
        panel.write(f"scripts/{FOLDER}/{name}", text)
    upstream.commit(files)
    columns = {"whitelist": "job_", "dependences": "utils", "schedule": "0 5 * * *", "type": "public-repo"}
    panel.add("Subscriptions", name="daily", url=str(upstream.path), **columns)


def rig_at(path, monkeypatch, now_ms):
    rig = Rig(path, monkeypatch)
    rig.now_ms = now_ms
    rig.restart()
    return rig


def live(rig, monday_ms, day):
    """The subscription looks at five, and the scripts run at eight. Gives what each of those printed."""
    for hour in (5, 8):
        rig.now_ms = monday_ms + day * DAY_MS + hour * HOUR_MS + 1000
        rig.settle()
    task_ids = [task_id for (task_id,) in rig.store.rows("SELECT id FROM tasks")]
    runs = [
        run
        for task_id in task_ids
        for run in rig.runs(task_id)
        if run.created_at_ms > rig.now_ms - 4 * HOUR_MS
    ]
    assert [(run.task_id, run.status, rig.log(run)) for run in runs if run.status != "succeeded"] == []
    return {run.task_id: rig.log(run).decode().strip() for run in runs}


def approve(owner):
    (subscription,) = owner.json("subscription", "list")
    owner.run("subscription", "approve", "daily", subscription["waitingCode"])


def test_every_ready_job_succeeds_through_updates_a_new_cookie_and_a_move(
    panel, tmp_path, capfd, monkeypatch, quick_keys
):
    upstream, shelf = Upstream(tmp_path / "author/daily.git"), tmp_path / "packages"
    fill(panel, upstream, shelf)
    for name, value in (packages.offline(shelf) | {"no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)
    # Real servers and commands take part, so the week lies just ahead of the real clock.
    monday_ms = (int(time.time()) * 1000 // (7 * DAY_MS) + 2) * 7 * DAY_MS - 3 * DAY_MS
    old, new = tmp_path / "old", tmp_path / "new box"
    old.mkdir()
    new.mkdir()

    with closing(rig_at(old, monkeypatch, monday_ms)) as rig, closing(Box(old)) as box:
        owner = Owner(box.data, capfd)
        imported = owner.json("import", "qinglong", panel.backup(), "--apply")
        assert (len(imported["tasks"]), any(task["ready"] for task in imported["tasks"])) == (60, False)
        owner.run("deps", "install")
        ready = {
            task["taskId"]
            for task in owner.json("import", "qinglong", panel.folder)["tasks"]
            if task["ready"]
        }
        assert ready == {f"job_{number:02}" for number in range(58)}
        owner.run("task", "enable", "subscription-daily", *ready)

        before = live(rig, monday_ms, 0)
        assert before["job_00"] == "job_00 first,first,first"

        added, _, text = script(0, "job_new")
        changed = script(5)[2] + "print('changed')\n"
        upstream.commit({added: text, "job_05.py": changed, "job_10.sh": None})
        before |= (tuesday := live(rig, monday_ms, 1))
        assert ("job_new" in tuesday, "changed" in tuesday["job_05"], "job_10" in tuesday) == (
            False,
            False,
            True,
        )
        assert (tuesday["job_07"], tuesday["job_12"]) == (
            "job_07 first,first",
            "\n".join(["job_12 first"] * 3),
        )
        approve(owner)
        before |= (wednesday := live(rig, monday_ms, 2))
        assert ("job_new" in wednesday, "changed" in wednesday["job_05"], "job_10" in wednesday) == (
            True,
            True,
            False,
        )

        owner.run("app", "grant", "phone", "--variable", "COOKIE")
        server = box.serve()
        tool = qlenv("127.0.0.1", urlsplit(server.url).port, "phone-id", "phone-secret")
        (ben,) = tool.search("pin=ben")
        assert (ben["id"], tool.update("pin=ben;key=ben-1111-fresh", "COOKIE", ben["id"], "ben")["code"]) == (
            2,
            200,
        )
        server.stop()
        rig.restart()
        for day in (3, 4):
            before |= live(rig, monday_ms, day)
        assert before["job_00"] == "job_00 first,fresh,first"

        again = owner.json("import", "qinglong", panel.folder, "--apply")
        assert {task["status"] for task in again["tasks"]} == {"unchanged"}
        assert not (owner.data / f"qinglong/default/scripts/{FOLDER}/job_10.sh").exists()
        rig.now_ms = monday_ms + 5 * DAY_MS
        owner.run("backup", tmp_path / "box.backup", "--passphrase-stdin", stdin="a long passphrase")
    old.rename(tmp_path / "gone")

    owner = Owner(new / "data", capfd)
    owner.run("restore", tmp_path / "box.backup", "--passphrase-stdin", stdin="a long passphrase")
    with closing(rig_at(new, monkeypatch, monday_ms + 5 * DAY_MS)) as rig:
        upstream.commit({"job_15.mjs": None})
        after = live(rig, monday_ms, 5)
        approve(owner)
        after |= (sunday := live(rig, monday_ms, 6))

    assert before.keys() == ready | {"job_new", "subscription-daily"}
    assert (before.keys() - after.keys(), "job_15" in sunday) == ({"job_10"}, False)
    assert all("fresh" in printed for task_id, printed in after.items() if task_id.startswith("job_"))

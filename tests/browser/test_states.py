"""For each state of a run, a task and the box, the page says what the command line says."""

import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

import edgeconsole
from edgeconsole import clock
from edgeconsole.runner import steps
from edgeconsole.tasks.runs import control, history
from edgeconsole.tasks.schedules import jobs
from tests.browser.driver import LAPTOP, PHONE
from tests.browser.scenes import HOUR_MS, OWNER, add_history, save_task, shell
from tests.support.waiting import wait_until

NO_SUCH_FILE = {"command": {"kind": "argv", "file": "/no/such/file", "args": []}}
# A task's config; what `task runs` prints of its run; and what the page shows.
RUNS = {
    "good": (shell("exit 2", okExit=[0, 2]), "succeeded (exit 2)", "Succeeded.*Exit code 2"),
    "bad": (shell("exit 3"), "failed (exit 3)", "Failed.*Exit code 3"),
    "killed": (shell("kill -KILL $$"), "failed (SIGKILL)", "Failed.*Ended by SIGKILL"),
    "slow": (shell("sleep 90", timeoutMs=100), "timed out", "Timed out"),
    "prints": (
        shell("echo ERROR", failOn=["ERROR"]),
        "failed (it printed a text",
        "Failed.*It printed a text",
    ),
    "absent": (NO_SUCH_FILE, "failed (the program, or", "Failed.*The program, or"),
    "first": (shell("sleep 90", group="one"), "running", "Running"),
    "second": (
        shell("true", group="one"),
        "queued (waits for group one)",
        "Not started.*Waiting.*For the group one",
    ),
}


def row_of(console, task_id):
    return console.page.get_by_role("row").filter(
        has=console.page.get_by_role("link", name=task_id, exact=True)
    )


def printed_runs(box):
    return {line.split()[1]: line for line in box.cli("task", "runs", "-n", 50).stdout.splitlines()}


def test_each_state_of_a_run(server, box, store, visit):
    box.cli("group", "set", "one", "--limit", 1)
    for task_id, (config, _, _) in RUNS.items():
        save_task(store, task_id, task_id, config)
        control.start(store, OWNER, task_id)

    def have_settled():
        printed = printed_runs(box)
        return all(words in printed[task_id] for task_id, (_, words, _) in RUNS.items())

    wait_until(have_settled)
    console = visit(server.url, LAPTOP).sign_in(box.token(), "history")
    for task_id, (_, _, shown) in RUNS.items():
        expect(row_of(console, task_id)).to_contain_text(re.compile(shown))
    console.check("run-states")

    row_of(console, "first").get_by_role("button", name="Stop").click()
    expect(console.page.locator(".facts .badge")).to_have_text("Cancelled")
    wait_until(lambda: "succeeded" in printed_runs(box)["second"])
    started_ms = box.json("task", "runs", "second")[0]["startedAtMs"]
    console.button("Close").click()
    expect(row_of(console, "second")).to_contain_text(
        re.compile(f":{started_ms // 1000 % 60:02}By handSucceeded")
    )


def test_a_run_that_is_being_stopped_says_so(console, box, store):
    gate = box.root / "gate"
    save_task(
        store, "slow", "Slow", shell(f"trap '' TERM; echo begun; until [ -e {gate} ]; do sleep 0.1; done")
    )
    console.sign_in(box.token()).page.get_by_role("button", name="Run: Slow").click()
    console.shows("begun")

    console.button("Stop").click()

    expect(console.page.locator(".facts .badge")).to_have_text("Stopping")
    gate.touch()
    expect(console.page.locator(".facts .badge")).to_have_text("Cancelled")


def test_a_run_that_goes_on_behind_ten_newer_ones_is_shown_and_stopped(console, box, store):
    save_task(store, "long", "Long", shell("sleep 90"))
    oldest = control.start(store, OWNER, "long")
    wait_until(lambda: box.json("task", "runs")[0]["status"] == "running")
    for _ in range(10):
        control.cancel(store, OWNER, control.start(store, OWNER, "long").id)
    console.sign_in(box.token())

    expect(console.page.locator(".result .badge")).to_have_text("Running")
    console.button("Stop: Long").click()

    expect(console.page.locator(".facts .badge")).to_have_text("Cancelled")
    assert history.get(store, "default", oldest.id).status == "cancelled"


def test_status_is_not_all_clear_while_a_task_fails(console, box, store):
    # The scene gives these runs 1,138 and 3,019 ms.
    add_history(store, save_task(store, "bad", "Bad"), [0, 1])
    console.sign_in(box.token(), "status")

    expect(console.page.locator(".notice.good")).to_have_count(0)
    console.page.get_by_role("link", name="Failing tasks: 1").click()
    expect(console.field("State")).to_have_value("failing")
    console.page.get_by_role("link", name="Bad").click()
    console.shows("Median {0}, longest {1}", "2.1 sec", "3 sec")


def serve_impatiently(box):
    """The real server, from a copy that calls a run stuck after a second in place of a minute."""
    package = shutil.copytree(Path(edgeconsole.__file__).parent, box.root / "copy" / "edgeconsole")
    with (package / "runner" / "watch.py").open("a") as source:
        source.write("PATIENCE_SECONDS = 1\n")
    return box.serve(env={"PYTHONPATH": str(package.parent)})


def test_missed_unknown_and_stuck_runs_and_their_concerns(box, store, visit, monkeypatch):
    with monkeypatch.context() as patch:
        earlier_ms = clock.now_ms() - 3 * HOUR_MS
        patch.setattr(clock, "now_ms", lambda: earlier_ms)
        save_task(store, "hourly", "hourly", cron=f"{(earlier_ms // 60_000 + 30) % 60} * * * *")
    save_task(store, "cut", "cut")
    with store.write():
        run = steps.new_run(jobs.of_task(store, "default", "cut"), earlier_ms, "past")
        steps.close_unstarted(run, "unknown", "power_cut", earlier_ms)
        history.insert(store, run)
    ran = box.root / "ran"
    save_task(store, "hangs", "hangs", shell(f"[ -e {ran} ] && sleep 90; touch {ran}"), cron="* * * * * *")
    server = serve_impatiently(box)
    wait_until(lambda: "stuck" in [concern["kind"] for concern in box.json("status")["concerns"]])
    token, printed = box.token(), printed_runs(box)
    console = visit(server.url).sign_in(token)

    concerns = box.json("status")["concerns"]
    assert {concern["kind"] for concern in concerns} == {"missed", "stuck"}
    sentences = [
        concern[part].replace("`", "") for concern in concerns for part in ("what", "stops", "remedy")
    ]
    expect(console.page.locator(".concerns :is(b, p)")).to_have_text(sentences)
    expect(console.page.locator(".result .badge")).to_have_text(["Result unknown", "Stuck", "Missed"])
    console.check("concerns")
    console.go("Runs")
    assert "missed (3 due times" in printed["hourly"] and "unknown (" in printed["cut"]
    expect(row_of(console, "hourly")).to_contain_text("MissedThe server was off · 3 due times")
    expect(row_of(console, "cut")).to_contain_text("Result unknownA power cut or crash lost the result")

    console = visit(server.url, PHONE, "zh", color_scheme="dark").sign_in(token, "status")
    console.check("concerns")
    assert not re.search("[a-z]+ [a-z]+", console.page.locator(".concerns").inner_text())
    console.page.locator("li", has_text=console.t("A run is stuck")).get_by_role("button").click()
    expect(console.page.locator(".facts .badge")).to_have_text(console.t("Stuck"))


def test_pauses_of_a_task_and_of_the_box(console, box, store):
    for task_id in ("one", "two"):
        save_task(store, task_id, task_id, cron="0 4 * * *")
    add_history(store, save_task(store, "off", "off", enabled=False), [1])
    console.sign_in(box.token(), "task/one").button("Pause").click()
    console.shows("A paused alert or heartbeat sends nothing.")
    console.field("How long").select_option(label="Until resumed")
    console.button("Pause").click()
    console.approve()
    console.button("Resume").wait_for()

    console.go("Tasks")
    expect(console.page.locator("td:nth-child(2) .badge")).to_have_text(["Disabled", "Paused"])
    assert re.search(r"^off +disabled.*\none +paused", box.cli("task", "list").stdout, re.MULTILINE)

    console.button("Pause all").click()
    console.field("How long").select_option(label="Until a time")
    console.field("Until").fill("2020-01-01T00:00")
    console.button("Pause").click()
    console.is_marked("Until", "Give a time in the coming year.")
    console.check("pause")
    console.field("How long").select_option(label="8 hr")
    console.button("Pause").click()
    console.approve()
    console.button("Resume all").wait_for()
    until_ms = box.json("status")["pausedUntilMs"]
    assert 7 * HOUR_MS < until_ms - clock.now_ms() < 9 * HOUR_MS
    until = re.compile(f"Paused until .*{until_ms // HOUR_MS % 24:02}:{until_ms // 60_000 % 60:02}")
    expect(row_of(console, "two")).to_contain_text(until)
    console.check("paused")

    console.go("Secrets")
    expect(console.page.locator(".warnings")).to_contain_text(until)
    console.button("Resume all").click()
    console.approve()
    expect(console.page.locator(".warnings")).to_be_hidden()
    assert [task["taskId"] for task in box.json("task", "list") if "pausedUntilMs" in task] == ["one"]

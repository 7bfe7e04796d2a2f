"""The `task` command, really run, in a job's own shell and variables."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from edgeconsole.qinglong import home, jobs
from tests.support.waiting import wait_until

SHOW = {
    "py": 'import os, sys\nprint(os.path.basename(os.getcwd()), os.environ["C"], *sys.argv[1:])\n',
    "js": "console.log(require('path').basename(process.cwd()), process.env.C, ...process.argv.slice(2))\n",
    "sh": 'echo "${PWD##*/} $C"\n',
}
ACCOUNTS = "a=1; b&$HOME *&c'\"&d"
A, B, C, D = ACCOUNTS.split("&")


class Project:
    def __init__(self, path):
        self.home, self.variables, self.programs = path, {"C": ACCOUNTS}, None
        home.install(str(path))
        for ending, text in SHOW.items():
            self.write(f"scripts/shop/show.{ending}", text)
        self.write("scripts/fail.py", "raise SystemExit(7)")

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def start(self, line, **columns):
        config = jobs.config_of(jobs.Job(line, **columns), str(self.home), "default")
        variables = self.variables | {each["name"]: each["value"] for each in config["environment"]}
        if self.programs:
            variables["PATH"] = f"{self.home}/ql/bin:{self.programs}"
        return subprocess.Popen(
            [config["command"]["shell"], "-c", config["command"]["command"]],
            env=variables,
            cwd=config["workingDirectory"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, line, **columns):
        process = self.start(line, **columns)
        printed, self.errors = process.communicate(timeout=60)
        return process.returncode, printed.splitlines()

    def keep_only(self, *names):
        """As on a router, with BusyBox for the rest."""
        self.programs = self.home / "programs"
        self.programs.mkdir()
        for name in ("sh", "cat", "rm", "flock", "sleep", "date", "readlink"):
            (self.programs / name).symlink_to(shutil.which("flock" if name == "flock" else "busybox"))
        for name in names:
            (self.programs / name).symlink_to(shutil.which(name, path=os.defpath))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "data/qinglong/default")


@pytest.mark.parametrize("ending", SHOW)
@pytest.mark.parametrize(
    ("words", "accounts"),
    [
        ("", [ACCOUNTS]),
        ("desi C 1 3-max", [f"{A}&{C}&{D}"]),
        ("desi C 03~2 9", [f"{C}&{B}"]),
        ("conc C", [A, B, C, D]),
        ("conc C '4 1_2' 4", [D, A, B]),
    ],
)
def test_a_script_runs_in_its_folder_for_the_chosen_accounts(project, ending, words, accounts):
    assert project.run(f"task shop/show.{ending} {words}") == (0, [f"shop {each}" for each in accounts])


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("shop/show.py now -- a 'b c' ''", f"shop {ACCOUNTS} a b c "),
        ("task -l -m 5m /ql/data/scripts/shop/show.js x y -- dropped", f"shop {ACCOUNTS} x y"),
        ("task shop/show.py desi C 2 2 -- a", f"shop {B}&{B} a"),
        ("task python3 shop/show.py a", f"shop {ACCOUNTS} a"),
        ("sh -c 'basename \"$PWD\"'", "scripts"),
        ("task $dir_scripts/shop/show.sh desi C 4", f"shop {D}"),
        ("for n in 4; do task shop/show.sh desi C $n; done", f"shop {D}"),
        ("(task shop/show.sh desi C 4)", f"shop {D}"),
        ("cd /tmp && task shop/show.sh desi C 4", f"shop {D}"),
    ],
)
def test_each_form_of_command_line(project, line, printed):
    assert project.run(line) == (0, [printed])


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("task fail.py", (7, [])),
        ("task fail.py >/dev/null 2>&1 && echo went on", (7, ["went on"])),
        ("task fail.py || echo not reached", (7, [])),
        ("task returns.sh && echo went on", (5, ["went on"])),
        ("task exits.sh && echo not reached", (6, [])),
        ("task calls.sh", (7, ["went on"])),
        ("task calls.py", (7, ["0"])),
        ("task picky.sh conc C", (4, [A, "task: account 2 failed with exit code 4", C, D])),
        ("task strict.sh", (1, [])),
        ("task traps.sh; echo went on", (8, ["tidied", "went on"])),
        ("task shop/show.py desi; echo went on", (2, ["went on"])),
        ("task lost.sh", (1, [])),
        ("task no-such-program", (127, [])),
    ],
)
def test_a_failure_stops_only_what_it_stopped_in_qinglong_but_always_fails_the_job(project, line, outcome):
    project.write("scripts/returns.sh", "return 5")
    project.write("scripts/exits.sh", "exit 6")
    project.write("scripts/traps.sh", "trap 'echo tidied' EXIT; exit 8")
    project.write("scripts/calls.sh", "set -e\ntask fail.py\necho went on")
    project.write("scripts/calls.py", "import os\nprint(os.system('task fail.py'))")
    project.write("scripts/picky.sh", '[[ $C != *HOME* ]] || exit 4; echo "$C"')
    project.write("scripts/strict.sh", "set -eu\nfalse\necho not reached")

    assert project.run(line) == outcome
    assert os.listdir(project.home / "ql/.tmp") == []


def test_a_shell_script_is_sourced_among_the_hooks_and_config(project):
    project.variables["PADDED"] = " wide\n"
    project.write("config/config.sh", "Plain=seen")
    project.write("config/task_before.sh", 'greet() { echo "hello $1"; }; greet "$1"')
    project.write("config/task_after.sh", 'echo "after $result"; exit 0')
    project.write(
        "scripts/guard.sh",
        'greet "[$PADDED] $Plain $own $1"; result=3\n[ -n "$COOKIE" ] || return $result\necho past the guard',
    )

    assert project.run("task guard.sh", task_before="own=mine") == (
        3,
        ["hello guard.sh", "hello [wide] seen mine guard.sh", "after 3"],
    )


@pytest.mark.parametrize(("ending", "name"), [("py", "show.py"), ("js", "shop/show.js")])
def test_python_and_node_get_only_the_exports_of_the_hooks(project, ending, name):
    project.write("config/task_before.sh", 'echo "$1 in ${PWD##*/}"; export C="x&y z"; cd /')

    printed = project.run(f"task shop/show.{ending} desi C max", task_after='echo "after $C"')

    assert printed == (0, [f"{name} in shop", "shop y z", f"after {ACCOUNTS}"])


@pytest.mark.parametrize("hook", ["export C=lost; false", "export C=lost; exit 0", "if"])
def test_a_before_hook_that_fails_or_exits_does_not_stop_a_python_script(project, hook):
    assert project.run("task shop/show.py", task_before=hook) == (0, [f"shop {ACCOUNTS}"])


@pytest.mark.parametrize(("config", "together"), [("", 32), ("task_conc_limit=3", 3)])
def test_conc_runs_a_limited_number_of_accounts_at_a_time(project, config, together):
    project.variables["C"] = "&".join(map(str, range(together + 2)))
    project.write("config/config.sh", config)
    # The first account waits for the rest of its batch, and then looks whether any other has begun.
    project.write(
        "scripts/count.sh",
        f'touch "began-$C"; [ "$C" != 1 ] || exit 9; [ "$C" = 0 ] || return 0\n'
        f'until [ "$(ls began-* | wc -l)" -ge {together} ]; do sleep 0.01; done\n'
        "sleep 0.2; ls began-* | wc -l",
    )

    status, printed = project.run("task count.sh conc C")

    assert (status, printed[0]) == (9, str(together))
    assert len(list(project.home.glob("scripts/began-*"))) == together + 2


def test_a_hooks_ifs_reaches_the_script_but_not_the_choice_of_accounts(project):
    project.write("scripts/words.sh", 'set -- a b; echo "$* $C"')

    assert project.run("task words.sh desi C 1 4", task_before="IFS=,") == (0, [f"a,b {A}&{D}"])


def test_a_second_term_does_not_cut_a_python_scripts_clean_up_short(project):
    project.write(
        "scripts/tidy.py",
        "import signal\ntry:\n    signal.raise_signal(15)\nfinally:\n"
        "    signal.raise_signal(15)\n    print('saved')",
    )

    assert project.run("task tidy.py") == (15, ["saved"])


def test_every_command_of_a_line_has_the_libraries(project):
    project.write("dep_cache/python3/library.py", "print('found')")

    assert project.run("task true && python3 -c 'import library'") == (0, ["found"])


def test_the_shell_options_of_a_hook_or_script_do_not_upset_task(project):
    project.write("config/config.sh", "set -eu")
    project.write("config/task_before.sh", "set -euo pipefail")
    project.write("scripts/split.sh", 'IFS="&"; set -- $C; echo $#')

    assert project.run("task split.sh", task_after="echo after") == (0, ["4", "after"])
    assert project.errors == ""


def test_a_jobs_own_hooks_and_folder_are_for_its_first_command(project):
    project.write("scripts/elsewhere/show.sh", "echo elsewhere")

    printed = project.run(
        "task shop/show.sh; task shop/show.sh desi C 4", task_before="echo it\\'s first", work_dir="elsewhere"
    )

    assert printed == (0, ["it's first", "elsewhere", f"shop {D}"])


def test_scripts_get_the_folder_variables_and_the_preloaded_hooks(project):
    project.write("config/task_before.py", "import os\nos.environ['C'] = 'from py'")
    project.write("config/task_before.js", "process.env.C = 'from js'")
    project.write(
        "scripts/where.py",
        "import os\nfor path in (os.environ['QL_DIR'] + '/data/scripts', os.environ['dir_scripts']):\n"
        "    print(os.path.samefile(path, '.'))\nos.system('C=child python3 shop/show.py')",
    )

    printed = project.run("task where.py; task shop/show.py; task shop/show.js")

    assert printed == (0, ["True", "True", "scripts child", "shop from py", "shop from js"])


def test_shared_helpers_and_qlapi_notify_are_found(project):
    project.write("deps/notify.py", "def send(title, text):\n    print(title, text)")
    project.write("deps/sendNotify.js", "exports.sendNotify = console.log")
    project.write("scripts/tell.py", "QLAPI.notify('from', 'python')")
    project.write("scripts/tell.js", "QLAPI.notify('from', 'node')")

    assert project.run("task tell.py && task tell.js") == (0, ["from python", "from node"])


def test_the_time_limit_interrupts_the_script_alone(project):
    project.write("config/config.sh", "CommandTimeoutTime=1h")
    project.write("scripts/slow.py", "import time\ntime.sleep(60)")

    assert project.run("task -m 0.3 slow.py", task_after="echo tidied") == (124, ["tidied"])
    assert "time limit of 0.3" in project.errors


@pytest.mark.parametrize(
    ("line", "variables", "waits"),
    [
        ("task a.py", {"EDGECONSOLE_TRIGGER_ID": "a:1"}, True),
        ("task a.py", {}, False),
        ("task a.py now", {"EDGECONSOLE_TRIGGER_ID": "a:1"}, False),
        ("task a.sh", {"EDGECONSOLE_TRIGGER_ID": "a:1"}, False),
        ("task a.py", {"EDGECONSOLE_TRIGGER_ID": "a:1", "MINUTE": "08"}, False),
    ],
)
def test_only_a_scheduled_plain_run_waits_at_random(project, line, variables, waits):
    project.variables |= variables
    project.write("scripts/a.py", "")
    project.write("scripts/a.sh", "")
    project.write(
        "config/config.sh",
        'RandomDelay=1; RandomDelayFileExtensions="js py"; RandomDelayIgnoredMinutes="0 8"\n'
        'sleep() { echo "slept $1"; }; date() { echo "${MINUTE:-09}"; }',
    )

    assert project.run(line) == (0, ["slept 1"] if waits else [])


def test_a_stopped_run_keeps_the_lock_to_its_end_and_shows_what_each_account_printed(project):
    project.write(
        "scripts/shop/long.py",
        "import os, time\ntry:\n    open(os.environ['numParam'], 'w')\n    time.sleep(60)\n"
        "finally:\n    print('stopped', os.environ['numParam'])",
    )
    process = project.start("task shop/long.py conc C 1 2", task_after="echo not after a stop")
    wait_until(lambda: all((project.home / f"scripts/shop/{number}").exists() for number in (1, 2)))
    lock = os.open(project.home / "scripts/shop", os.O_RDONLY)

    with pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.killpg(process.pid, signal.SIGTERM)
    printed = process.communicate(timeout=60)[0].splitlines()

    assert [line for line in printed if not line.startswith("task:")] == ["stopped 1", "stopped 2"]
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(lock)


@pytest.mark.parametrize(("status", "outcome"), [(0, (0, [f"shop {D}"])), (1, (2, []))])
def test_no_script_runs_until_an_interrupted_update_is_finished(project, status, outcome):
    project.keep_only()
    project.write("updating", "")
    project.write("programs/edgeconsole", f'#!/bin/sh\necho "$@" >&2; exit {status}')
    (project.programs / "edgeconsole").chmod(0o755)

    assert project.run("task shop/show.sh desi C 4") == outcome
    assert f"--data {project.home.parent.parent} --project default subscription recover" in project.errors


def test_a_service_that_a_script_leaves_behind_does_not_hold_the_lock(project):
    project.write("scripts/start.sh", "sleep 30 >/dev/null 2>&1 &\necho $!")

    _, (pid,) = project.run("task start.sh")

    wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
    lock = os.open(project.home / "scripts", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(lock)
    os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize("shell", ["/bin/sh", "/usr/bin/env -S busybox sh"])
def test_a_box_without_bash_runs_scripts_hooks_and_accounts(project, shell):
    project.keep_only("python3", "busybox")
    command = project.home / "ql/bin/task"
    command.write_text(command.read_text().replace("/bin/sh", shell, 1))
    project.write("config/task_before.sh", 'export C="$C&e f"')

    printed = project.run("task shop/show.py desi C max-4; task fail.py; task shop/show.sh conc C 2-3")

    assert printed == (7, [f"shop e f&{D}", f"shop {B}", f"shop {C}"])


@pytest.mark.parametrize(
    "words", ["-m 5", "-x a.py", "shop/show.py desi", "shop/show.py conc 'C;id'", "shop/show.py desi C 1,2"]
)
def test_words_that_make_no_sense_run_nothing(project, words):
    assert project.run(f"task {words}") == (2, [])
    assert "task" in project.errors


def test_a_data_folder_may_have_spaces(tmp_path):
    project = Project(tmp_path / "my data/qinglong/default")
    project.write("config/task_before.sh", "export C=x")

    assert project.run("task shop/show.js && task shop/show.py conc C 1") == (0, ["shop x", "shop x"])
    line = "task show.sh; ls /ql/data/deps '/ql/data/deps' \"/ql/data/deps\" >/dev/null"
    columns = {"work_dir": "/ql/data/scripts/shop", "task_after": "# it's\nls /ql/bin"}
    assert project.run(line, **columns) == (0, ["shop x", "task"])


def test_the_shell_code_is_portable():
    files = sorted(Path(home.__file__).parent.glob("runtime/*.sh"))

    assert len(files) == 3
    subprocess.run(["shellcheck", *files], check=True)

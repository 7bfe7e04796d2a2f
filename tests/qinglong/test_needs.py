"""What a job is said to lack. Where it can be, that is checked by running the job."""

import pytest

from edgeconsole.qinglong import needs
from edgeconsole.qinglong.project_files import ProjectFiles
from tests.qinglong.test_task_command import Project

PY, JS = "the Python module gone", "the Node module gone"
HELPERS = {
    "scripts/r/good.py": "import json",
    "scripts/r/bad.py": "import good\nimport gone.deep",
    "scripts/r/pack/__init__.py": "from . import inner",
    "scripts/r/pack/inner.py": "from .more import x",
    "scripts/r/pack/more.py": "import gone\nx = 1",
    "scripts/r/lib/tool.py": "import good",
    "scripts/r/bad.js": "require('gone/sub')",
    "scripts/r/utils/index.js": "module.exports = require('../bad')",
    "scripts/r/data.json": "{}",
    "scripts/r/node_modules/own/index.js": "",
    "scripts/r/bad.sh": "python3 bad.py",
    "deps/shared.py": "import os",
    "deps/shared.js": "",
    "deps/broken.js": "require('gone')",
    "dep_cache/python3/there/__init__.py": "",
    "dep_cache/node/node_modules/@scope/there/index.js": "",
    "dep_cache/node/node_modules/@scope/there/package.json": "{}",
}


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "data/qinglong/default")
    for name, text in HELPERS.items():
        made.write(name, text)
    return made


def findings(project, line):
    return needs.Inspector(ProjectFiles(str(project.home))).of_job(line)


@pytest.mark.parametrize(
    ("ending", "text", "lacks"),
    [
        ("py", "import os, there, shared, good\nfrom xml.dom import minidom\n'import gone'", []),
        ("py", "import os, gone as g", [PY]),
        ("py", "from bad import x", [PY]),
        ("py", "import pack", [PY]),
        ("py", "def main():\n    with open(__file__):\n        import gone\nmain()", [PY]),
        ("py", "try:\n    import gone\nexcept ImportError:\n    gone = None", []),
        ("py", "try:\n    import gone\nexcept KeyError:\n    pass", [PY]),
        ("py", "import sys\ntry:\n    import gone\nexcept:\n    sys.exit(1)", [PY]),
        ("py", "try:\n    import json\nexcept ImportError:\n    import gone", []),
        ("py", "try:\n    import lost\nexcept ImportError:\n    import gone", [PY]),
        ("py", "try:\n    import gone\nexcept ImportError:\n    print('install it')\ngone.run()", [PY]),
        ("py", "import sys\nif sys.platform == 'win32':\n    import gone", []),
        ("py", "import sys\nsys.path.append('lib')\nimport tool", []),
        ("py", "import tool", ["the Python module tool"]),
        ("py", "import importlib\nimportlib.import_module('gone')", [PY]),
        ("py", "import subprocess\nsubprocess.run('task r/bad.py', shell=True)", [PY]),
        ("py", "print 'old'", ["a Python that can read r/a.py (line 1)"]),
        ("py", "QLAPI.notify('a', 'b')", ["the Python module notify"]),
        ("py", "QLAPI.getEnvs({})", [needs.PANEL_API]),
        ("py", "open('/ql/data/scripts/r/good.py')", [needs.PANEL_PATH]),
        (
            "js",
            "['fs/promises', require('node:os'), require('own'), require('shared'), require('./data')]",
            [],
        ),
        ("js", "// require('gone')\n/* require('gone') */ let s = \"require('gone')\", r = /['\"]/", []),
        ("js", "let r = /['\"`]/g; const g = require( `gone` )", [JS]),
        ("js", "require('./utils')", [JS]),
        ("js", "require('broken')", [JS]),
        ("js", "require('./lost')", ["the script r/lost"]),
        ("js", "try { if (1) { require('gone') } } catch {}", []),
        ("js", "try { 1 } catch {}\n(() => { require('gone') })()", [JS]),
        ("js", "try { require('gone') } catch (e) { console.log('install it'); process.exit(1) }", [JS]),
        ("mjs", "import x, {\n  default as y } from '@scope/there'\nimport 'os'", []),
        ("mjs", "export * from 'gone'", [JS]),
        ("mjs", "await import('gone')", [JS]),
        ("mjs", "import 'shared'", ["the Node module shared"]),
        ("sh", "make_dir() { :; }\nmake_dir x # task lost.py\necho 'task lost.py'", []),
        ("sh", "for n in 1; do task r/bad.js; done", [JS]),
        ("sh", ". ./bad.sh", [PY]),
        ("sh", "python3 -u bad.py", [PY]),
        ("sh", 'cd /; python3 "$dir_scripts/r/bad.py"', [PY]),
        ("py", "import os\nos.listdir(os.path.join('/ql', 'data'))", [needs.PANEL_PATH]),
        ("js", "let a = `${[1].map((x) => `it's ${x}`)}`; require('gone'); let b = '`'", [JS]),
        ("js", "function f() { return /`/ }\nrequire('gone'); ``", [JS]),
        ("js", "require('child_process').execSync('python3 bad.py')", [PY]),
        ("sh", "x=$(task lost.py)", ["the script lost.py"]),
        ("sh", "notify_api title text", [needs.PANEL_COMMANDS]),
        ("sh", 'cat "$file_auth_token"', [needs.PANEL_FILES]),
        ("sh", "if true; then\r\n:\r\nfi\r\n", ["Unix line endings in r/a.sh"]),
    ],
)
def test_a_script_lacks_something_exactly_if_it_fails(project, ending, text, lacks):
    project.write(f"scripts/r/a.{ending}", text)

    status, _ = project.run(f"task r/a.{ending}")

    assert (findings(project, f"task r/a.{ending}").lacks, status != 0) == (lacks, bool(lacks))


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.js", "require(names[1])"), ("a.py", "exec(unpack(blob))"), ("a.pyc", ""), ("a.py", "#" * (5 << 20))],
    ids=["computed", "packed", "compiled", "huge"],
)
def test_what_cannot_be_read_gets_a_note(project, name, text):
    project.write(f"scripts/{name}", text)

    found = findings(project, f"task {name}")

    assert (found.lacks, ["not checked" in note for note in found.notes]) == ([], [True])


@pytest.mark.parametrize(
    ("name", "text", "lacks"),
    [
        ("a.py", "try:\n    import bad\nexcept ImportError:\n    pass", [PY]),
        ("a.js", "try { require('./bad') } catch {}", [JS]),
        ("a.js", "try { main(require('gone')) } catch (e) { console.log(e) }", [JS]),
        ("a.js", f"try {{ require('gone'); {'work(); ' * 40} }} catch (error) {{ log(error) }}", [JS]),
    ],
)
def test_a_script_that_would_quietly_do_less_is_not_ready_either(project, name, text, lacks):
    project.write(f"scripts/r/{name}", text)

    assert findings(project, f"task r/{name}").lacks == lacks


def test_a_missing_module_that_a_script_tries_to_do_without_gets_a_note(project):
    project.write("scripts/a.py", "from os import path\ntry:\n    import gone\nexcept ImportError:\n    pass")

    assert findings(project, "a.py").notes == [f"it tries to do without {PY}, which is missing"]


def test_every_command_of_a_jobs_line_is_looked_for(project):
    line = "task r/good.py && for n in 1; do no-such-program; done"

    assert findings(project, line).lacks == ["the program no-such-program"]


@pytest.mark.parametrize(("text", "lacks"), [("echo $((1 + 2))", []), ("a=(1 2)", ["the program bash"])])
def test_a_box_without_bash_lacks_it_only_for_its_syntax(project, monkeypatch, text, lacks):
    monkeypatch.setattr(needs.Inspector, "has_program", lambda self, name: name != "bash")
    project.write("scripts/a.sh", text)

    assert findings(project, "a.sh").lacks == lacks


def test_the_shared_hooks_count_for_every_job_that_loads_them(project):
    project.write("config/task_before.py", "import gone")
    project.write("config/task_after.sh", "task r/bad.js")

    assert findings(project, "task r/good.py").lacks == [PY, JS]
    assert findings(project, "date").lacks == [JS]


def test_a_file_that_is_coming_counts_unless_the_one_here_will_stay(project):
    coming = {"scripts/r/good.py": lambda: b"import fresh", "scripts/r/fresh.py": lambda: b"import gone"}

    lacks = [
        needs.Inspector(ProjectFiles(str(project.home), coming, replaces=replaces)).of_job("r/good.py").lacks
        for replaces in (False, True)
    ]

    assert lacks == [[], [PY]]

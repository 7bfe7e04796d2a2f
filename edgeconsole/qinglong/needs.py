"""What a job needs that the box lacks: programs, scripts, and the libraries that those load, helpers too."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator

from edgeconsole.qinglong import jobs, lines
from edgeconsole.qinglong.home import NODE_LIBRARIES, PYTHON_LIBRARIES, panel_folder
from edgeconsole.qinglong.modules import NODE_MODULE, PYTHON_MODULE, Findings, ModuleFinder
from edgeconsole.qinglong.project_files import MAX_SCRIPT_BYTES, ProjectFiles
from edgeconsole.runner.launch import DEFAULT_PATH
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands, editing

PANEL_PATH = "the folder /ql, which it names"
PANEL_FILES = "the panel's own files, which it names"
PANEL_API = "QLAPI, which only the panel provides"
PANEL_COMMANDS = "the panel's `ql` command or shell functions"
_PANEL_FILES = re.compile(
    r"dir_(?<!\wdir_)(?:db|repo|raw|sample|static)\b|file_(?<!\wfile_)(?:env|auth_user|auth_token)\b"
    r"|config/(?:auth\.json|token\.json|env\.sh)|db/(?:database|keyv)\.sqlite|shell/(?:api|env|update)\.sh"
)
_PANEL_COMMANDS = re.compile(
    r"ql|\$cmd_ql|(?:notify|\w+_cron\w*)_api|make_dir|gen_random_num|random_range|(?:un)?set_proxy"
    r"|import_config|get_token|git_clone_scripts|diff_and_copy|npm_install_\w+"
)
# Those of the panel's image that a small box may lack. Any other word in a script may be a function.
_IMAGE_PROGRAMS = """
    base64 bash bc curl git jq nc node npm od openssl perl pip pip3 pnpm python python3 shuf ssh stat timeout
    unzip wget
"""
# As in os.system("task other.py").
_TASK_IN_A_CALL = re.compile(r"""\(\s*['"`]((?:task|python3|node|bash) [\w./-]+\.(?:py|m?js|ts|sh))[\s'"`]""")
_NAMES_PANEL_PATH = re.compile(r"""(?<![\w./}-])/ql/|\(\s*['"]/ql['"]\s*,""")
_NOT_PROGRAMS = re.compile(r"task|ql|cd|done|e(?:val|xit|xport)|fi|for|read|set|source|trap|unset|wait")
_BASH_SYNTAX = re.compile(
    r"\[\[|<<<|[<>=]\(|(?<!\$)\(\(|\+=|\$\{(?:!|#?\w+(?:\[|\^|,))|\{\w+\.\.\w+\}|BASH|PIPESTATUS"
    r"|\b(?:declare|typeset|mapfile|readarray|shopt|pushd|read -\w*a)\b"
)
_RUNS_A_SCRIPT = re.compile(r"\.|source|(ba)?sh|node|python[0-9.]*|ts-node.*")
_BUILT_INS = re.compile(r"[.:\[]|cd|echo|eval|exec|exit|export|false|printf|set|source|test|true|\w+=.*")


def of_stored_tasks(store: Store, project: str, home: str) -> dict[str, list[str]]:
    """What each task that uses `task` lacks, by its id. Those that lack nothing are left out."""
    with store.read():
        tasks = list(editing.tasks_of(store, project))
    inspector, lacks = Inspector(ProjectFiles(home)), {}
    for task in tasks:
        config = commands.of_definition(task.definition)
        job = jobs.job_of(config) if config else None
        if job and (found := inspector.of_job(job.line, job.work_dir, job.hooks).lacks):
            lacks[task.summary.task_id] = found
    return lacks


def advice(lacks: Collection[str], home: str) -> Iterator[str]:
    if any(lack.startswith((PYTHON_MODULE, NODE_MODULE)) for lack in lacks):
        yield "To add a library for a missing module: edgeconsole deps install --pip NAME, or --npm NAME"
    if PANEL_PATH in lacks:
        yield f"For the folder /ql, once QingLong is gone: ln -s {shlex.quote(panel_folder(home))} /ql"


class Inspector:
    """It reads each file once. `programs` are those that the owner added to the panel's image."""

    def __init__(self, files: ProjectFiles, programs: Collection[str] = ()) -> None:
        self._known_programs = {*_IMAGE_PROGRAMS.split(), *programs}
        self.files, self._modules = files, ModuleFinder(files)
        self._path = f"{DEFAULT_PATH}:{files.home}/{NODE_LIBRARIES}/.bin:{files.home}/{PYTHON_LIBRARIES}/bin"
        self._of_files: dict[tuple[str, str], Findings] = {}
        self._programs: dict[str, bool] = {}
        self._hooks: dict[str, bool] = {}

    def of_job(self, line: str, work_dir: str = "", own_hooks: str = "") -> Findings:
        """Of a command line, the hooks that run with it, and all that these load."""
        found = Findings()
        self._read_shell(lines.with_task(line), panel_folder(self.files.home), found, work_dir)
        for program, *_ in lines.commands_in(lines.with_task(line)) if "case " not in line else ():
            # Unlike a script, a job's line defines no functions, so every command must be a program.
            if re.fullmatch(r"[a-z][\w.-]*", program) and not _NOT_PROGRAMS.fullmatch(program):
                self._need_program(program, found)
        # For Python and Node, the hooks run in the script's folder.
        folder = next(
            (folder for path, folder in found.loads if not path.endswith(".sh")), self.files.scripts
        )
        self._read_shell(own_hooks, folder, found)
        self._check_dialect(own_hooks, found)
        for name in ("config.sh", "task_before.sh", "task_after.sh"):
            self._load_hook(name, folder, found)
        seen = set()
        # The list grows meanwhile.
        for load in found.loads:
            if load not in seen:
                seen.add(load)
                more = self._of_file(*load)
                found.lacks += more.lacks
                found.notes += more.notes
                found.loads += more.loads
                found.wishes += more.wishes
        found.notes += [
            f"it tries to do without {each}, which is missing"
            for each in found.wishes
            if each not in found.lacks
        ]
        return Findings(list(dict.fromkeys(found.lacks)), list(dict.fromkeys(found.notes)), list(seen))

    def is_linked_from_root(self) -> bool:
        return os.path.realpath("/ql") == os.path.realpath(panel_folder(self.files.home))

    def has_program(self, name: str) -> bool:
        if name not in self._programs:
            self._programs[name] = shutil.which(name, path=self._path) is not None
        return self._programs[name]

    def has_hook(self, name: str) -> bool:
        if name not in self._hooks:
            path = f"{self.files.home}/config/{name}"
            text = self.files.read(path).decode(errors="replace") if self.files.is_file(path) else ""
            self._hooks[name] = lines.has_code(text)
        return self._hooks[name]

    def _need_program(self, name: str, found: Findings) -> None:
        if not self.has_program(name):
            found.lacks.append(f"the program {name}")

    def _need_script(self, word: str, folder: str, found: Findings) -> None:
        if start := re.match(r"\$\{?dir_(scripts|data)\}?(?=/)", word):
            word = (self.files.scripts if start[1] == "scripts" else self.files.home) + word[start.end() :]
        if lines.is_expanded(word):
            found.notes.append(f"the script {word} is known only when it runs, so it is not checked")
        elif self.files.is_file(path := os.path.normpath(os.path.join(folder, word))):
            found.loads.append((path, os.path.dirname(path)))
        else:
            found.lacks.append(f"the script {self.files.name(path)}")

    def _load_hook(self, name: str, folder: str, found: Findings) -> None:
        if self.has_hook(name):
            found.loads.append((f"{self.files.home}/config/{name}", folder))

    def _of_file(self, path: str, main_folder: str) -> Findings:
        if (path, main_folder) in self._of_files:
            return self._of_files[path, main_folder]
        found = self._of_files[path, main_folder] = Findings()
        if not path.endswith((*lines.INTERPRETERS, ".cjs")):
            return found
        name, source = self.files.name(path), self.files.read(path)
        if len(source) > MAX_SCRIPT_BYTES or path.endswith(".pyc"):
            found.notes.append(f"{name} is compiled or very large, so what it loads is not checked")
            return found
        code = re.sub(r"(?m)^[ \t]*(#|//|/\*|\* ).*", "", source.decode(errors="replace"))
        if path.endswith(".py"):
            self._modules.check_python(path, source, main_folder, found)
        elif path.endswith(".sh"):
            self._check_dialect(code, found)
            if name != "config/config.sh" and not self.has_program("bash"):
                found.notes.append("this box has no bash, so its shell code runs in sh")
            if "\r\n" in code:
                found.lacks.append(f"Unix line endings in {name}")
            self._read_shell(code, main_folder, found)
        else:
            self._modules.check_javascript(path, source, found)
        if not path.endswith(".sh"):
            for line in _TASK_IN_A_CALL.findall(code):
                self._read_shell(line, main_folder, found)
        if "/ql" in code and _NAMES_PANEL_PATH.search(code) and not self.is_linked_from_root():
            found.lacks.append(PANEL_PATH)
        if _PANEL_FILES.search(code):
            found.lacks.append(PANEL_FILES)
        if re.search(r"QLAPI\s*\.\s*(?!notify\b)\w", code):
            found.lacks.append(PANEL_API)
        return found

    def _check_dialect(self, shell: str, found: Findings) -> None:
        """Without bash, `task` runs shell code in the box's sh."""
        if _BASH_SYNTAX.search(shell):
            self._need_program("bash", found)

    def _read_shell(self, shell: str, folder: str, found: Findings, work_dir: str = "") -> None:
        if _PANEL_FILES.search(shell):
            found.lacks.append(PANEL_FILES)
        functions = set(re.findall(r"\b(\w+) *\(\)", shell))
        is_folder_known = True
        for program, *words in lines.commands_in(shell):
            if program in functions:
                continue
            if program in ("task", "$cmd_task") and words:
                self._read_call(words, work_dir, found)
                work_dir = ""
            elif _PANEL_COMMANDS.fullmatch(program):
                found.lacks.append(PANEL_COMMANDS)
            elif program in self._known_programs:
                self._need_program(program, found)
            is_folder_known &= program != "cd"
            script = next((word for word in words if not word.startswith("-")), "")
            if not (_RUNS_A_SCRIPT.fullmatch(program) and lines.interpreter_of(script)):
                continue
            path = os.path.normpath(os.path.join(folder, script))
            if lines.is_expanded(script):
                # share.sh and config.sh are often read this way, and are no news.
                if "scripts" in script or program not in (".", "source"):
                    self._need_script(script, folder, found)
            elif not (is_folder_known or script.startswith("/")):
                found.notes.append(f"the script {script} is run after a `cd`, so it is not checked")
            # One that names the file twice may test for it, or make it.
            elif self.files.is_file(path) or shell.count(script) == 1:
                self._need_script(path, folder, found)

    def _read_call(self, words: list[str], work_dir: str, found: Findings) -> None:
        try:
            call = lines.call_of(words)
        except ValueError as error:
            found.notes.append(f"a use of `task` may be refused: {error}")
            return
        first = call.words[0]
        script = first if call.interpreter or "/" in first or lines.is_expanded(first) else None
        if call.interpreter not in ("", "bash") or not (script or _BUILT_INS.fullmatch(first)):
            self._need_program(call.interpreter or first, found)
        if _RUNS_A_SCRIPT.fullmatch(first):
            script = call.script
        folder = os.path.normpath(os.path.join(self.files.scripts, work_dir))
        if script and work_dir and self.files.is_folder(folder):
            self._need_script(os.path.basename(script), folder, found)
        elif script:
            self._need_script(script, self.files.scripts, found)
        if call.interpreter not in ("", "bash") and found.loads:
            hook = "task_before.py" if call.interpreter == "python3" else "task_before.js"
            self._load_hook(hook, found.loads[-1][1], found)

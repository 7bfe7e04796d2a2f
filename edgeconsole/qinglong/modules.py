"""Finding the modules that a script imports, where Python and Node will look when `task` runs it."""

import os
import re
import shutil
import subprocess
from functools import cached_property
from importlib.machinery import EXTENSION_SUFFIXES

from msgspec import Struct

from edgeconsole.qinglong import imports
from edgeconsole.qinglong.home import NODE_LIBRARIES, PYTHON_LIBRARIES
from edgeconsole.qinglong.project_files import ProjectFiles
from edgeconsole.runner.launch import DEFAULT_PATH

PYTHON_MODULE, NODE_MODULE = "the Python module ", "the Node module "
_NODE_BUILT_INS = re.compile(
    r"node:.*|(?:assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|dns|domain"
    r"|diagnostics_channel|events|fs|http[2s]?|inspector|module|net|os|path|perf_hooks|process|punycode"
    r"|querystring|readline|repl|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi"
    r"|worker_threads|zlib)(?:/.+)?"
)
_NODE_ENDINGS = ("", ".js", ".json", ".node", ".ts", "/index.js", "/index.ts", "/package.json")
_PYTHON_ENDINGS = ("/__init__.py", ".py", ".pyc", *EXTENSION_SUFFIXES)
# OpenWrt's Python has ssl.py and the like even when the package with their compiled half is missing.
_LIST_MODULES = """import pkgutil, sys
names = {*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())}
print(*names - {name for name in ("ssl", "sqlite3", "lzma", "ctypes") if "_" + name not in names})"""


class Findings(Struct):
    """`lacks` complete "lacks ...". `notes` say what could not be checked, or may differ."""

    lacks: list[str] = []
    notes: list[str] = []
    # The files that it loads, each with the folder of the script that was started.
    loads: list[tuple[str, str]] = []
    # What is missing, but a script tries to do without.
    wishes: list[str] = []


class ModuleFinder:
    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        # By content, since each repository has its own copy of the same helpers.
        self._imports: dict[tuple[int, bool], list[imports.Import]] = {}

    def check_python(self, path: str, source: bytes, main_folder: str, found: Findings) -> None:
        files = self._files
        try:
            wanted = self._imports_of(source, is_python=True)
        except SyntaxError as error:
            found.lacks.append(f"a Python that can read {files.name(path)} (line {error.lineno or 1})")
            return
        roots = [main_folder, f"{files.home}/config", f"{files.home}/deps"]
        # A script that extends its search path nearly always adds a folder beside or above itself.
        above = list(files.folders_above(path))
        if b"sys.path" in source:
            roots += above + files.folders_in(above)
        elif above[0] != main_folder:
            roots += above
        for name, is_optional, instead_of in wanted:
            if not name:
                found.notes.append(_computed(files.name(path)))
            elif instead_of and all(self._find_python(each, path, roots) is not None for each in instead_of):
                continue
            elif (loaded := self._find_python(name, path, roots)) is not None:
                found.loads += [(file, main_folder) for file in loaded]
            elif not is_optional:
                found.lacks.append(PYTHON_MODULE + (name.partition(".")[0] or name))
            elif (top := name.partition(".")[0]) and self._find_python(top, path, roots) is None:
                found.wishes.append(PYTHON_MODULE + top)

    def check_javascript(self, path: str, source: bytes, found: Findings) -> None:
        is_esm = path.endswith(".mjs") or (path.endswith(".js") and bool(re.search(rb"(?m)^import ", source)))
        for name, is_optional, _ in self._imports_of(source, is_python=False):
            if not name:
                found.notes.append(_computed(self._files.name(path)))
            elif name.startswith((".", "/")):
                stem = os.path.normpath(os.path.join(os.path.dirname(path), name))
                if not self._load_node_file(stem, found) and not is_optional:
                    found.lacks.append(f"the script {self._files.name(stem)}")
            elif not (_NODE_BUILT_INS.fullmatch(name) or self._find_node(name, path, is_esm, found)):
                (found.wishes if is_optional else found.lacks).append(NODE_MODULE + _package_of(name))

    def _imports_of(self, source: bytes, *, is_python: bool) -> list[imports.Import]:
        key = hash(source), is_python
        if key not in self._imports:
            if is_python:
                found = imports.of_python(source)
            else:
                found = imports.of_javascript(source.decode(errors="replace"))
            if re.search(rb"QLAPI\s*\.\s*notify\b", source):
                found.append(imports.Import("notify" if is_python else "sendNotify"))
            self._imports[key] = list(dict.fromkeys(found))
        return self._imports[key]

    def _find_python(self, name: str, importer: str, roots: list[str]) -> list[str] | None:
        """The project's own files that the import runs, or None if nothing answers to it."""
        parts = name.lstrip(".").split(".")
        is_installed = name.partition(".")[0] in self._python_modules
        if name.startswith("."):
            steps_up = [".."] * (len(name) - len(name.lstrip(".")))
            roots = [os.path.normpath(os.path.join(importer, *steps_up))]
        # The script's folder and config/ come before the libraries.
        for root in roots[:2] if is_installed else roots:
            stems = [os.path.join(root, *parts[:count]) for count in range(1, len(parts) + 1)]
            loaded = [
                next(filter(self._files.is_file, (stem + ending for ending in _PYTHON_ENDINGS)), "")
                for stem in stems
            ]
            if loaded[-1] or (not is_installed and self._files.is_folder(stems[-1].rstrip("/"))):
                return [file for file in loaded if file]
        return [] if is_installed else None

    @cached_property
    def _python_modules(self) -> set[str]:
        """Asked of the Python that jobs get, which need not be ours."""
        names = {"__main__"}
        if python := shutil.which("python3", path=DEFAULT_PATH):
            listing = [python, "-E", "-c", _LIST_MODULES]
            names.update(subprocess.run(listing, cwd="/", capture_output=True, text=True).stdout.split())
        if os.path.isdir(folder := f"{self._files.home}/{PYTHON_LIBRARIES}"):
            names.update(name.partition(".")[0] for name in os.listdir(folder))
        return names - {""}

    def _load_node_file(self, stem: str, found: Findings) -> bool:
        file = next(filter(self._files.is_file, (stem + ending for ending in _NODE_ENDINGS)), None)
        if file and not file.endswith(".json") and "/node_modules/" not in file:
            found.loads.append((file, ""))
        return file is not None

    def _find_node(self, name: str, importer: str, is_esm: bool, found: Findings) -> bool:
        files, package = self._files, _package_of(name)
        is_installed = files.is_folder(f"{files.home}/{NODE_LIBRARIES}/{package}")
        for folder in files.folders_above(importer):
            if files.is_folder(own := f"{folder}/node_modules/{package}"):
                if is_installed:
                    found.notes.append(
                        f"it loads {files.name(own)}, where QingLong took its installed {package}"
                    )
                return True
        # An ES module is not looked for on NODE_PATH.
        return is_installed or (not is_esm and self._load_node_file(f"{files.home}/deps/{name}", found))


def _package_of(name: str) -> str:
    return "/".join(name.split("/")[: 2 if name.startswith("@") else 1])


def _computed(name: str) -> str:
    return f"{name} works out some of what it loads as it runs, and that is not checked"

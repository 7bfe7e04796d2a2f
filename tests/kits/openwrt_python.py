"""How OpenWrt divides Python's standard library into packages."""

import atexit
import functools
import re
import shutil
import tempfile
from pathlib import Path

from tests.kits.artifacts import Tarball, ipk_path, tool

# Whatever is not here is in python3-light or its dependency, python3-base.
SPLIT_OFF = {
    "python3-asyncio": "asyncio _asyncio",
    "python3-cgi": "cgi cgitb",
    "python3-codecs": "unicodedata _codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp _codecs_kr _codecs_tw",
    "python3-ctypes": "ctypes _ctypes",
    "python3-dbm": "dbm _dbm _gdbm",
    "python3-decimal": "decimal _decimal",
    "python3-distutils": "distutils",
    "python3-email": "email",
    "python3-lib2to3": "lib2to3",
    "python3-logging": "logging",
    "python3-lzma": "lzma _lzma",
    "python3-multiprocessing": "multiprocessing _multiprocessing",
    "python3-ncurses": "curses _curses _curses_panel",
    "python3-openssl": "ssl _ssl _hashlib",
    "python3-pydoc": "doctest pydoc pydoc_data",
    "python3-readline": "readline",
    "python3-sqlite3": "sqlite3 _sqlite3",
    "python3-unittest": "unittest",
    "python3-urllib": "urllib",
    "python3-uuid": "uuid _uuid",
    "python3-venv": "ensurepip venv",
    "python3-xml": "xml xmlrpc pyexpat plistlib _elementtree",
    "no package": "idlelib test tkinter turtledemo webbrowser",
}


def package_of(module):
    top = module.partition(".")[0]
    return next((name for name, modules in SPLIT_OFF.items() if top in modules.split()), "python3-light")


@functools.cache
def declared_packages():
    package = Tarball(ipk_path().read_bytes())
    control = Tarball(package.files["control.tar.gz"]).files["control"].decode()
    return re.search("^Depends: (.*)", control, re.MULTILINE)[1].split(", ")


@functools.cache
def declared_part(target):
    """A copy of a musl Python as OpenWrt would install it: bytecode only, from the declared packages."""
    interpreter = tool(target)
    prefix = Path(tempfile.mkdtemp(prefix="openwrt-python-"))
    atexit.register(shutil.rmtree, prefix)
    prefix.chmod(0o755)
    (prefix / "bin").mkdir()
    shutil.copy(interpreter, prefix / "bin")
    (prefix / "bin/python3").symlink_to(interpreter.name)
    source = interpreter.parent.parent / "lib" / interpreter.name
    for path in [*source.rglob("*.cpython-3??.pyc"), *source.glob("lib-dynload/*.so")]:
        folders = [part for part in path.parent.relative_to(source).parts if part != "__pycache__"]
        module = next(part for part in [*folders, path.name] if part != "lib-dynload")
        if package_of(module) in declared_packages():
            name = re.sub(r"\.cpython-3..\.pyc", ".pyc", path.name)
            copy = prefix.joinpath("lib", interpreter.name, *folders, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    return prefix / "bin" / interpreter.name

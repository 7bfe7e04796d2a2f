"""Turns source into bytecode with the Python version that will load it."""

import functools
import marshal
import os
import shutil
import subprocess
from pathlib import Path

from builder import BuildError, Files


def compiled(files: Files, python: str) -> Files:
    """The same files, with a .pyc in place of each .py."""
    sources = {path: content for path, content in files.items() if path.endswith(".py")}
    others = {path: content for path, content in files.items() if path not in sources}
    return others | _compile(tuple(sorted(sources.items())), python)


@functools.cache
def _compile(sources: tuple[tuple[str, bytes], ...], python: str) -> Files:
    command = [interpreter(python), "-S", "-P", str(Path(__file__).with_name("compiler.py"))]
    result = subprocess.run(
        command, input=marshal.dumps(sources), env={"PYTHONHASHSEED": "0"}, capture_output=True
    )
    if result.returncode:
        raise BuildError(f"Python {python} could not compile the source:\n{result.stderr.decode()}")
    files: Files = marshal.loads(result.stdout)
    return files


@functools.cache
def interpreter(python: str) -> str:
    """The path of a working CPython of this version, from PATH or from pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for candidate in [shutil.which(f"python{python}"), *sorted(pyenv.glob(f"versions/*/bin/python{python}"))]:
        if candidate:
            # A pyenv shim is on PATH even for a version that is not selected, and then fails.
            probe = [str(candidate), "-c", "import sys; print(sys.executable)"]
            result = subprocess.run(probe, capture_output=True, text=True)
            if result.returncode == 0:
                return result.stdout.strip()
    raise BuildError(f"python{python} is needed to compile its kits; put it on PATH or install it with pyenv")

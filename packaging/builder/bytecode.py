"""Turns source into bytecode with the Python version that will load it."""

import functools
import marshal
import shutil
import subprocess
from pathlib import Path

from builder import CACHE, PACKAGING, BuildError, Files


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
    """The path of a working CPython of this version: the one on PATH, or else Debian's."""
    if on_path := shutil.which(f"python{python}"):
        # A version manager's shim is on PATH even for a version that is not selected, and then fails.
        probe = [on_path, "-c", "import sys; print(sys.executable)"]
        result = subprocess.run(probe, capture_output=True, text=True)
        if result.returncode == 0:
            return result.stdout.strip()
    folder = CACHE / f"python{python}"
    fetch = ["sh", str(PACKAGING / "fetch-python.sh"), python, str(folder)]
    result = subprocess.run(fetch, capture_output=True, text=True)
    if result.returncode:
        advice = f"put python{python} on PATH to compile its kits, since Debian's could not be fetched"
        raise BuildError(f"{advice}:\n{result.stderr}")
    return str(folder / "usr" / "bin" / f"python{python}")

"""Ways of running a command that `box.cli` lacks: in the background, on a terminal, and to be refused."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager

from edgeconsole.cli.main import main


def in_process(box, capsys):
    """A quick way to run commands, for tables of cases. Each gives its exit status, output and errors."""

    def run(*words):
        capsys.readouterr()
        try:
            status = main(["--data", str(box.data), *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        done = subprocess.CompletedProcess(words, status, *capsys.readouterr())
        assert "internal fault" not in done.stderr, done.stderr
        return done

    return run


def add(box, task_id, script, *flags):
    box.cli("task", "add", task_id, *flags, "--shell", script)


def refused(box, cases, **settings):
    """Each command must fail with its words on standard error, and together they must change nothing."""
    before = box.contents(without=())
    for words, message in cases:
        done = box.cli(*words, check=False, **settings)
        assert (done.returncode != 0, done.stdout) == (True, ""), words
        assert message in done.stderr, words
    assert box.contents(without=()) == before


@contextmanager
def started(box, *words, **streams):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen([*box.command, *words], env=box.env, cwd=box.root, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self._process = descriptor, process
        self._unmatched = 0
        self.shown = b""

    def _read(self):
        assert select.select([self._descriptor], [], [], 30)[0], self.shown
        try:
            chunk = os.read(self._descriptor, 65536)
        except OSError:
            chunk = b""
        self.shown += chunk
        return chunk

    def expect(self, prompt):
        while prompt.encode() not in self.shown[self._unmatched :]:
            assert self._read(), self.shown
        self._unmatched = len(self.shown)

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def answer(self, prompt, text):
        self.expect(prompt)
        self.type(text)

    def finish(self):
        while self._read():
            pass
        return self._process.wait()


@contextmanager
def on_terminal(box, *words):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    try:
        with started(box, *words, **streams) as process:
            os.close(theirs)
            yield Terminal(ours, process)
    finally:
        os.close(ours)

"""Tab completion, typed into the real bash and zsh on a terminal."""

import os
import shlex
import sys

import pytest

from tests.cli.driving import on_terminal
from tests.support import sample
from tools import completion

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source share/bash-completion/completions/edgeconsole"),
    "zsh": (["zsh", "-fi"], "fpath+=($PWD/share/zsh/vendor-completions); autoload compinit; compinit -uD"),
}
COMPLETIONS = {
    "tas\trollb\t": "task rollback",
    "task add x --alert-a\t": "task add x --alert-after",
    "task edit ni\t--no-jit\t": "task edit nightly --no-jitter",
    "task add x --on run.f\t--after ni\t": "task add x --on run.failed --after nightly",
    "task disable nightly ni\t": "task disable nightly nightly",
    "--project lab task show el\t": "--project lab task show elsewhere",
    "task show --project lab el\t": "task show --project lab elsewhere",
    "apply fle\t": "apply fleet.json",
    "export kub\t": "export kubernetes",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_tasks_events_and_files(box, shell, monkeypatch):
    with box.store() as store:
        sample.add_task(store, "nightly")
        sample.add_task(store, "elsewhere", project="lab")
    (box.root / "fleet.json").touch()
    launcher = box.root / "edgeconsole"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(box.command)} "$@"\n')
    launcher.chmod(0o700)
    monkeypatch.setattr(sys, "argv", ["completion.py", str(box.root / "share")])
    completion.main()
    box.env |= {"PATH": f"{box.root}:{os.environ['PATH']}", "HOME": str(box.root), "TERM": "xterm"}
    box.command, set_up = SHELLS[shell]

    with on_terminal(box) as terminal:
        terminal.type(f"{set_up}; PS1=ready:$((6 * 7))\n")
        for typed in COMPLETIONS:
            # Ctrl-A goes to the start of the line, which is then written down and not run.
            terminal.answer("ready:42", f"edgeconsole {typed}\x01echo >>lines \n")
        terminal.type("exit\n")
        terminal.finish()

    lines = (box.root / "lines").read_text().splitlines()
    assert lines == [f"edgeconsole {completed}" for completed in COMPLETIONS.values()]

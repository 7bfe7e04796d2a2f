"""Writes tab completion for bash and zsh from the command's own parser, so that no start pays for it."""

import argparse
from pathlib import Path

import shtab

from edgeconsole.cli.main import COMMANDS, build_parser
from edgeconsole.tasks.schedules.trigger_specs import OWN_EVENTS

# Each lists the tasks of the folder and project that the line so far names.
_TASKS_IN_BASH = r"""
_edgeconsole_tasks() {
  local place where=()
  for ((place = 1; place + 1 < COMP_CWORD; place++)); do
    case ${COMP_WORDS[place]} in
      --data | --project) where+=("${COMP_WORDS[place]}" "${COMP_WORDS[place + 1]/#\~/$HOME}") ;;
    esac
  done
  compgen -W "$(edgeconsole "${where[@]}" task list 2>/dev/null | sed '1d; s/ .*//')" -- "$1"
}"""
_TASKS_IN_ZSH = r"""
_edgeconsole_tasks() {
  local place typed=(${(Q)${(z)LBUFFER}}) where=()
  for ((place = 2; place < $#typed; place++)); do
    case $typed[place] in
      --data | --project) where+=($typed[place] ${typed[place + 1]/#\~/$HOME}) ;;
    esac
  done
  compadd -- $(edgeconsole $where task list 2>/dev/null | sed '1d; s/ .*//')
}"""
_TASKS = {
    "bash": "_edgeconsole_tasks",
    "zsh": "{_edgeconsole_tasks}",
    "preamble": {"bash": _TASKS_IN_BASH, "zsh": _TASKS_IN_ZSH},
}
_PATHS = {"FILE": shtab.FILE, "PATH": shtab.FILE, "DIR": shtab.DIRECTORY}


def scripts() -> dict[str, bytes]:
    """Each script, by the path below /usr/share at which its shell finds it on Debian."""
    parser = build_parser(list(COMMANDS))
    _mark_values(parser)
    # shtab has zsh complete only the first of any number of words.
    zsh = shtab.complete(parser, "zsh").replace('"(*)::', '"*:')
    return {
        "bash-completion/completions/edgeconsole": f"{shtab.complete(parser, 'bash')}\n".encode(),
        "zsh/vendor-completions/_edgeconsole": f"{zsh}\n".encode(),
    }


def _mark_values(parser: argparse.ArgumentParser) -> None:
    """Tell shtab what each argument takes. argparse has no public way to list them."""
    names_a_task = parser.prog.startswith("edgeconsole task ") and parser.prog != "edgeconsole task add"
    for action in parser._actions:
        is_id = action.metavar == "ID" and not action.option_strings
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_values(command)
        elif (is_id and names_a_task) or action.dest in ("after", "task", "task_id"):
            vars(action)["complete"] = _TASKS
        elif action.dest == "on":
            action.choices = OWN_EVENTS
        elif action.metavar in _PATHS:
            vars(action)["complete"] = _PATHS[action.metavar]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as /usr/share")
    folder = parser.parse_args().folder
    for name, content in scripts().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()

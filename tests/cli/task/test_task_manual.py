"""The manual for tasks and access keeps up with the commands."""

import argparse
from pathlib import Path

import pytest

from edgeconsole.cli.main import build_parser

DOCS = Path(__file__).parents[3] / "docs"


def words_of(parser):
    """Every subcommand and flag below a parser. argparse has no public way to list them."""
    for action in parser._actions:
        yield from action.option_strings[:1]
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from (name, *words_of(command))


@pytest.mark.parametrize(
    ("page", "commands"),
    [("tasks.md", ["task", "secret", "emit"]), ("access.md", ["token", "approve", "audit"])],
)
def test_every_command_and_flag_is_in_its_page(page, commands):
    text = (DOCS / page).read_text()
    written = set(text.translate(str.maketrans("`[],", "    ")).split())

    assert set(words_of(build_parser(commands))) - written <= {"-h", "--version", "--data"}

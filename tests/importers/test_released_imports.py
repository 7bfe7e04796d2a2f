"""A task that release 0.1.0 imported from standard input. Its description quotes the whole line."""

from pathlib import Path

import pytest

EXPORT = Path(__file__).parent / "crontabs/imported-by-0.1.0.json"


@pytest.fixture(autouse=True)
def imported(box):
    box.cli("apply", EXPORT)


def test_importing_its_line_again_changes_nothing(box):
    before = box.contents()

    done = box.cli(
        "import",
        "crontab",
        "-",
        "--dialect",
        "debian",
        "--apply",
        input="HOME=/\n0 4 * * * fetch --token hunter2\n",
    )

    assert "1 unchanged task" in done.stderr and box.contents() == before


def test_moving_its_token_into_a_secret_leaves_no_copy_in_an_export(box):
    box.cli("secret", "set", "token", input="hunter2")

    box.cli("task", "edit", "fetch", "--secret", "TOKEN=token", "--shell", 'fetch --token "$TOKEN"')

    assert "hunter2" not in box.cli("export").stdout

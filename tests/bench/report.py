"""Printing figures as Markdown tables, and judging them against their targets."""

import re
from pathlib import Path

_MANUAL = Path(__file__).parents[2] / "docs" / "performance.md"
_targets, _tables = [], {}


def print_table(title, header, rows):
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)]
    _tables[title] = "\n".join(lines) + "\n"
    print(f"\n## {title}\n\n{_tables[title]}", end="", flush=True)


def save():
    """In the manual, replace the table that directly follows a heading with the printed one of that title."""

    def renewed(found):
        return found[1] + _tables.get(found[2], found[3])

    _MANUAL.write_text(re.sub(r"(?m)^(#+ (.+)\n\n)((?:\|.*\n)+)", renewed, _MANUAL.read_text()))


def at_most(name, value, limit, unit):
    _targets.append(
        (name, f"{value:,.2f} {unit}", f"at most {limit:,.2f}", "met" if value <= limit else "MISSED")
    )


def at_least(name, value, limit, unit):
    _targets.append(
        (name, f"{value:,.2f} {unit}", f"at least {limit:,.2f}", "met" if value >= limit else "MISSED")
    )


def print_targets(are_all):
    print_table("Targets" if are_all else "Targets of these parts", ["", "Measured", "Target", ""], _targets)


def mib(size):
    return size / 2**20


def kib(size):
    return size / 2**10

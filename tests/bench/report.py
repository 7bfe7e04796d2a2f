"""Printing figures as Markdown tables, and judging them against their targets."""

_targets = []


def print_table(title, header, rows):
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)]
    print("\n".join([f"\n## {title}\n", *lines]), flush=True)


def at_most(name, value, limit, unit):
    _targets.append(
        (name, f"{value:,.2f} {unit}", f"at most {limit:,.2f}", "met" if value <= limit else "MISSED")
    )


def at_least(name, value, limit, unit):
    _targets.append(
        (name, f"{value:,.2f} {unit}", f"at least {limit:,.2f}", "met" if value >= limit else "MISSED")
    )


def print_targets():
    print_table("Targets", ["", "Measured", "Target", ""], _targets)


def mib(size):
    return size / 2**20


def kib(size):
    return size / 2**10

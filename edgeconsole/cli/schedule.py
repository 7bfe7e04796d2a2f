"""`edgeconsole schedule`: when an expression is next due. It needs no data folder."""

from argparse import SUPPRESS
from datetime import datetime, tzinfo

from edgeconsole import clock
from edgeconsole.cli import options, output
from edgeconsole.cron import schedule, zones
from edgeconsole.errors import Invalid

_MAX_TIMES = 100_000
_EXAMPLES = """examples:
  edgeconsole schedule '30 4 * * 1-5'
  edgeconsole schedule '30 2 * * *' --tz Europe/Berlin --from 2027-03-27 -n 3

The times go to standard output, and the reading in English to standard error."""


def register(parser: options.Parser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "expression", metavar="EXPR", help="in quotes: five fields, six with seconds first, or such as @daily"
    )
    # An unquoted * arrives as the names of files, which argparse would list as its only complaint.
    parser.add_argument("surplus", nargs="*", help=SUPPRESS)
    parser.add_argument(
        "--tz", default=zones.LOCAL, metavar="ZONE", help="such as Asia/Shanghai or CST-8 (default: local)"
    )
    parser.add_argument(
        "--from", dest="start", metavar="TIME", help="show times after this ISO 8601 one (default: now)"
    )
    parser.add_argument("-n", type=int, default=5, metavar="N", help="how many times to show (default: 5)")
    options.runs(parser, _show, json=True)


def _show(args: options.Args) -> None:
    if args.surplus:
        raise Invalid("the schedule", "must be one argument: put it in quotes, as in '30 4 * * *'")
    if not 1 <= args.n <= _MAX_TIMES:
        raise Invalid("-n", f"must be 1 to {_MAX_TIMES}")
    try:
        expression, zone = schedule.normalize(args.expression), zones.canonical_zone(args.tz)
    except ValueError as error:
        raise Invalid("", str(error)) from None
    if zone == zones.LOCAL:
        zone = zones.local_zone_name()
    rules = zones.load_zone(zone)

    times: list[str] = []
    due = clock.now_ms() if args.start is None else _moment_ms(args.start, rules)
    while len(times) < args.n and (following := schedule.next_due(expression, zone, due)) is not None:
        due = following
        times.append(datetime.fromtimestamp(due // 1000, rules).isoformat())
    if not times:
        raise Invalid("", f"{expression!r} is not due in {zone} in the next 50 years")
    output.hint(f"{schedule.describe(expression)} ({zone})")
    if args.json:
        output.print_json(times)
    else:
        output.say(*times)


def _moment_ms(text: str, rules: tzinfo) -> int:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise Invalid(
            "--from", f"must be such as 2027-03-27, 2027-03-27T04:30 or 2027-03-27T04:30+08:00, not {text!r}"
        ) from None
    if not 1970 <= moment.year <= 9000:
        raise Invalid("--from", "must be in the years 1970 to 9000")
    return int(moment.replace(tzinfo=moment.tzinfo or rules).timestamp() * 1000)

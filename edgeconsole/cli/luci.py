"""`edgeconsole luci`: the LuCI app's requests that must be answered even while no server runs."""

import os
import sys
from collections.abc import Callable

import apsw
import msgspec

from edgeconsole import __version__, validation
from edgeconsole.authority.access import DEFAULT_PROJECT, Caller
from edgeconsole.cli import options
from edgeconsole.errors import Invalid, NotFound, Refusal
from edgeconsole.luci.visitors import caller_of, read_visitor
from edgeconsole.store.database import Store, describe_failure
from edgeconsole.store.folder import Folder

_MAX_BODY_BYTES = 80 * 1024


class _Form(validation.Request):
    options: dict[str, str]


def register(parser: options.Parser) -> None:
    parser.epilog = "The app's CGI script runs this. It prints JSON, and for a refusal a code and a message."
    parser.add_argument("request", metavar="REQUEST", help="a method and a path, such as 'GET /status'")
    parser.add_argument("visitor", metavar="VISITOR", help="the LuCI user and their access, as JSON")
    parser.add_argument(
        "--crontab", default="/etc/crontabs/root", metavar="FILE", help="default: /etc/crontabs/root"
    )
    options.runs(parser, _answer)


def _answer(args: options.Args) -> None:
    try:
        reply = _carry_out(args, caller_of(read_visitor(os.fsencode(args.visitor)), DEFAULT_PROJECT))
    except Refusal as refusal:
        reply = {"code": refusal.code, "message": refusal.message}
    except (Invalid, ValueError) as error:
        reply = {"code": "invalid_request", "message": str(error)}
    except (apsw.Error, OSError) as error:
        reply = {"code": "request_unavailable", "message": f"storage failed: {describe_failure(error)}"}
    sys.stdout.buffer.write(msgspec.json.encode(reply))


def _carry_out(args: options.Args, caller: Caller) -> object:
    if args.request == "GET /status":
        return _status(args)
    # The rest is for changing the box, or shows commands, which no viewer reads.
    caller.require_presence()
    from edgeconsole.luci import crontab

    match args.request:
        case "GET /crontab":
            return _read(
                args,
                lambda store: crontab.overview(store.folder, store, args.crontab),
                lambda folder: crontab.overview(folder, None, args.crontab),
            )
        case "POST /crontab/take-over":
            choice = validation.convert(_body(), crontab.Choice)
            crontab.take_over(options.open_store(args), caller, args.crontab, choice)
            return {}
        case "POST /crontab/hand-back":
            return crontab.hand_back(options.open_store(args), caller, args.crontab)
        case "POST /settings/check":
            from edgeconsole.cli import luci_settings

            form = validation.convert(_body(), _Form)
            luci_settings.check(form.options, Folder(options.named_data_path(args)))
            return {}
    raise NotFound("route_not_found", "there is no such request; are the app and edgeconsole of one version?")


def _body() -> object:
    return validation.parse_json(options.read_file("-", _MAX_BODY_BYTES))


def _status(args: options.Args) -> object:
    from edgeconsole.alerts.phrases import CHINESE_CONCERN_ADVICE
    from edgeconsole.health import status

    def without_database(folder: Folder) -> object:
        return {"server": status.server(folder), "version": __version__, "concerns": []}

    return _read(args, status.report, without_database) | {"chineseAdvice": CHINESE_CONCERN_ADVICE}


def _read(
    args: options.Args, read: Callable[[Store], object], without_database: Callable[[Folder], object]
) -> dict[str, object]:
    """Reading makes no database. If one cannot be read, the answer says why, and what is known without it."""
    folder, problem = Folder(options.named_data_path(args)), None
    try:
        if os.path.exists(options.folder(args).database) or folder.is_served():
            return {**msgspec.to_builtins(read(options.open_store(args))), "problem": None}
    except (apsw.Error, OSError, Refusal) as error:
        problem = error.message if isinstance(error, Refusal) else describe_failure(error)
    return {**msgspec.to_builtins(without_database(folder)), "problem": problem}

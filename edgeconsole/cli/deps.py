"""`edgeconsole deps`: the Python and Node libraries of a project's scripts."""

import os
from contextlib import closing

from edgeconsole.cli import options, output, phrases
from edgeconsole.errors import Invalid, NotFound
from edgeconsole.qinglong import home as homes
from edgeconsole.qinglong import libraries, needs
from edgeconsole.qinglong.libraries import INSTALLERS, Library
from edgeconsole.scripts.folder import home_of

_EXAMPLES = """examples:
  edgeconsole deps install                               all on the list, as a QingLong import left it
  edgeconsole deps install --pip requests --npm got@11   add these to the list, and install it
  edgeconsole deps list                                  and what each task's scripts still lack"""


def register(parser: options.Parser) -> None:
    parser.epilog = _EXAMPLES
    commands = options.subcommands(parser)
    install = commands.add_parser(
        "install",
        help="install the list, in a folder of the project's own",
        description="Install the libraries with this box's pip and npm, for this project's scripts alone.\n"
        "Installing a package runs that package's own set-up code.",
        epilog=_EXAMPLES,
    )
    _add_names(install, "add")
    install.add_argument("--upgrade", action="store_true", help="also install again what is there already")
    options.runs(install, _install)
    options.runs(commands.add_parser("list", help="show the list, and what scripts lack"), _list, json=True)
    remove = commands.add_parser("remove", help="take libraries off the list")
    _add_names(remove, "remove")
    options.runs(remove, _remove)


def _add_names(parser: options.Parser, verb: str) -> None:
    for installer, language in zip(INSTALLERS, ("Python", "Node"), strict=True):
        parser.add_argument(
            f"--{installer}",
            action="extend",
            nargs="+",
            default=[],
            metavar="NAME",
            help=f"{language} packages to {verb}",
        )


def _named(args: options.Args) -> list[Library]:
    named = []
    for installer in INSTALLERS:
        for name in map(str.strip, getattr(args, installer)):
            is_path = name.startswith(".") or (
                name.endswith((".whl", ".tgz", ".gz")) and os.path.exists(name)
            )
            named.append(Library(installer, os.path.abspath(name) if is_path else name))
            libraries.check(named[-1])
    return named


def _home(args: options.Args) -> str:
    return home_of(options.folder(args).data, options.project(args))


def _install(args: options.Args) -> int:
    home, named = _home(args), _named(args)
    before, wanted = libraries.load(home), libraries.load(home)
    for library in named:
        wanted.libraries = [*(each for each in wanted.libraries if each != wanted.find(library)), library]
    failures = {}
    if wanted.libraries:
        options.open_store(args).close()
        homes.install(home)
        failures = libraries.install(home, wanted, output.hint, upgrade=args.upgrade)
        # A mistyped name must not stay on the list, or every later install would fail too.
        kept = [before.find(each) if each in failures else each for each in wanted.libraries]
        count = sum(each not in failures for each in wanted.libraries)
        wanted.libraries = [each for each in kept if each]
        libraries.save(home, wanted)
        output.say(f"Installed: {count:,} of {len(kept):,}, in {home}/dep_cache.")
    else:
        output.say("The list of libraries is empty. Add to it with --pip NAME or --npm NAME.")
    reasons: dict[str, list[str]] = {}
    for library, reason in failures.items():
        reasons.setdefault(reason, []).append(library.shown)
    output.hint(*(f"not installed: {', '.join(names)}: {reason}" for reason, names in reasons.items()))
    _print_lacks(_lacks(args), home)
    return 1 if failures else 0


def _list(args: options.Args) -> None:
    home = _home(args)
    present, lacks = libraries.installed(home), _lacks(args)
    rows = [(each.installer, each.shown, each in present) for each in libraries.load(home).libraries]
    if args.json:
        listed = [dict(zip(("installer", "name", "installed"), row, strict=True)) for row in rows]
        output.print_json({"libraries": listed, "lacks": lacks})
        return
    if rows:
        table = [(name, installer, "yes" if is_there else "no") for installer, name, is_there in rows]
        output.table(("LIBRARY", "WITH", "INSTALLED"), table)
    else:
        output.say("The list of libraries is empty.")
    _print_lacks(lacks, home)
    if not all(is_there for *_, is_there in rows):
        output.hint("To install the list: edgeconsole deps install")


def _remove(args: options.Args) -> None:
    home, named = _home(args), _named(args)
    if not named:
        raise Invalid("", "name the libraries, such as --pip requests or --npm got")
    wanted = libraries.load(home)
    for library in dict.fromkeys(named):
        if (listed := wanted.find(library)) is None:
            message = f"--{library.installer} {library.shown} is not on the list; see `edgeconsole deps list`"
            raise NotFound("library_not_found", message)
        wanted.libraries.remove(listed)
    libraries.save(home, wanted)
    output.say(f"Taken off the list: {', '.join(library.shown for library in named)}.")
    output.hint(f"Their files stay for now. To free the room, delete {home}/dep_cache and install again.")


def _lacks(args: options.Args) -> dict[str, list[str]]:
    if not os.path.exists(options.folder(args).database):
        return {}
    with closing(options.open_store(args)) as store:
        return needs.of_stored_tasks(store, options.project(args), _home(args))


def _print_lacks(by_task: dict[str, list[str]], home: str) -> None:
    tasks: dict[str, list[str]] = {}
    for task_id, lacks in by_task.items():
        for lack in lacks:
            tasks.setdefault(lack, []).append(task_id)
    if tasks:
        output.say(
            "", "Not ready:", *(f"  {phrases.listed(ids)}: lacks {lack}" for lack, ids in tasks.items())
        )
        output.hint(*needs.advice(tasks, home))

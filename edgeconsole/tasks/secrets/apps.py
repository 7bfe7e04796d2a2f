"""Applications: keys for QingLong's Open API, each for a few variables of the bundle qinglong."""

import os

import msgspec

from edgeconsole import clock, ids, validation
from edgeconsole.authority import audit
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Conflict, Invalid, NotFound
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import commands

MAX_APPS = 64
MAX_VARIABLES = 32
TOKEN_SECONDS = 30 * 86400
# Whoever sets one of these chooses what a shell, an interpreter, a loader or a fetcher runs or trusts.
_STEERING_NAMES = """
    _ BROWSER CC CDPATH CLASSPATH CXX EDITOR ENV FCEDIT FPATH GLOBIGNORE HISTFILE HOME HOSTALIASES IFS INPUTRC
    LANG LANGUAGE LESSCLOSE LESSOPEN LOCALDOMAIN LOGNAME OLDPWD OPTIND PAGER POSIXLY_CORRECT
    PROMPT_COMMAND PS0 PS1 PS2 PS3 PS4 PWD RANDOM RES_OPTIONS SECONDS SHELL SHELLOPTS SHLVL TEMP TERM TERMINFO
    TMP TMPDIR TZ TZDIR USER VIRTUAL_ENV VISUAL WGETRC ZDOTDIR
    COMMANDTIMEOUTTIME ENVPARAM NO_DELAY NUMPARAM QLBASEURL QLPORT REAL_TIME
    RANDOMDELAY RANDOMDELAYFILEEXTENSIONS RANDOMDELAYIGNOREDMINUTES
"""
_STEERING_STARTS = """
    _ BASH BUN_ CMD_ COREPACK_ CURL_ DENO_ DIR_ DYLD_ EDGECONSOLE_ ESBUILD_ FILE_ GCONV_ GEM_ GIT_ GLIBC_
    JAVA_ JDK_ LC_ LD_ LUA_ MALLOC_ NODE_ NPM_ OPENSSL_ PERL PHP_ PHPRC PIP_ PNPM_ PREV_ PYTHON QL_ RUBY
    SSH_ SSL_ SSLKEY TAR_ TASK_ TS_NODE_ TSX_ UV_ XDG_ YARN_
"""
_STEERING_ENDS = (
    "ASKPASS FLAGS PATH PROXY PROXY_URL _BIN _CA_BUNDLE _CMD _COMMAND _DIR _HOME _OPTIONS _OPTS _PRELOAD"
)


class App(msgspec.Struct):
    name: str
    project: str
    client_id: str
    variables: list[str]
    may_run: bool
    created_at_ms: int


def steers_a_program(variable: str) -> bool:
    name = variable.upper()
    return (
        name in _STEERING_NAMES.split()
        or name.startswith(tuple(_STEERING_STARTS.split()))
        or name.endswith(tuple(_STEERING_ENDS.split()))
    )


def of_project(store: Store, project: str) -> list[App]:
    return [app for app, _ in _all(store) if app.project == project]


def get(store: Store, project: str, name: str) -> App:
    for app in of_project(store, project):
        if app.name == name:
            return app
    raise NotFound("app_not_found", f"there is no application {name!r}; see `edgeconsole app list`")


def is_known(store: Store, client_id: str) -> bool:
    return bool(store.value("SELECT 1 FROM apps WHERE client_id = ?", client_id))


def add(store: Store, owner: Caller, name: str, variables: list[str], *, may_run: bool) -> tuple[App, str]:
    """Give the application and its secret, of which only a keyed hash is stored."""
    # Hexadecimal, since tools put both into a URL or a command line as they are.
    client_id, secret = os.urandom(6).hex(), os.urandom(16).hex()
    with store.write():
        adopt(store, owner, name, client_id, secret)
        return set_rights(store, owner, name, variables, may_run=may_run), secret


def check_credentials(name: str, client_id: str, secret: str) -> None:
    validation.check_text("name", name, 128, allowed_controls="")
    if name.isspace():
        raise Invalid("name", "must not be blank")
    validation.check_text("client_id", client_id, 128, allowed_controls="")
    validation.check_text("client_secret", secret, 128, allowed_controls="")


def adopt(store: Store, owner: Caller, name: str, client_id: str, secret: str) -> None:
    """Store an application that has its id and secret already. It has no rights."""
    check_credentials(name, client_id, secret)
    with store.write():
        others = of_project(store, owner.project)
        if is_known(store, client_id) or any(app.name == name for app in others):
            message = f"the application {name!r} exists; change it with `edgeconsole app grant`, or revoke it"
            raise Conflict("app_exists", message)
        if len(others) >= MAX_APPS:
            raise Conflict(
                "too_many_apps", f"a project has at most {MAX_APPS} applications; revoke one first"
            )
        store.execute(
            "INSERT INTO apps (client_id, project, name, secret_digest, variables, may_run, created_at_ms)"
            " VALUES (?, ?, ?, ?, '[]', 0, ?)",
            client_id,
            owner.project,
            name,
            store.digest("app secret", secret.encode()),
            clock.now_ms(),
        )
        audit.record(store, owner, "app.add", name)


def set_rights(store: Store, owner: Caller, name: str, variables: list[str], *, may_run: bool) -> App:
    variables = sorted(set(variables))
    _check_variables(variables)
    with store.write():
        if store.execute(
            "UPDATE apps SET variables = ?1, may_run = ?2"
            " WHERE client_id = ?3 AND (variables, may_run) != (?1, ?2)",
            msgspec.json.encode(variables).decode(),
            may_run,
            get(store, owner.project, name).client_id,
        ):
            rights = f"variables: {' '.join(variables) or 'none'}; runs: {'yes' if may_run else 'no'}"
            audit.record(store, owner, "app.grant", name, rights)
        return get(store, owner.project, name)


def revoke(store: Store, owner: Caller, name: str) -> None:
    with store.write():
        store.execute("DELETE FROM apps WHERE client_id = ?", get(store, owner.project, name).client_id)
        audit.record(store, owner, "app.revoke", name)


def issue_token(store: Store, client_id: str, secret: str) -> tuple[str, int] | None:
    """A token and its expiry in epoch seconds. It is signed, not stored, so it costs no write."""
    # Comparing keyed hashes leaks nothing by its timing: a sender cannot steer them.
    digest = store.digest("app secret", secret.encode())
    for app, secret_digest in _all(store):
        if (app.client_id, secret_digest) == (client_id, digest):
            expiry = clock.now_ms() // 1000 + TOKEN_SECONDS
            return _token(store, app, secret_digest, f"{expiry:08x}"), expiry
    return None


def holder_of(store: Store, token: str) -> App | None:
    """None unless the token is live. Its first eight digits are its expiry."""
    given = store.digest("app token", token.encode())
    for app, secret_digest in _all(store):
        if store.digest("app token", _token(store, app, secret_digest, token[:8]).encode()) == given:
            return app if int(token[:8], 16) > clock.now_ms() // 1000 else None
    return None


def _token(store: Store, app: App, secret_digest: str, expiry: str) -> str:
    signed = msgspec.json.encode([expiry, app.client_id, secret_digest, app.created_at_ms])
    return ids.uuid_from(expiry + store.digest("app signature", signed))


def _all(store: Store) -> list[tuple[App, str]]:
    rows = store.rows(
        "SELECT name, project, client_id, variables, may_run, created_at_ms, secret_digest FROM apps"
        " ORDER BY name"
    )
    return [
        (App(name, project, client_id, msgspec.json.decode(variables), bool(may_run), created_at_ms), digest)
        for name, project, client_id, variables, may_run, created_at_ms, digest in rows
    ]


def _check_variables(variables: list[str]) -> None:
    if len(variables) > MAX_VARIABLES:
        raise Invalid("--variable", f"may be given at most {MAX_VARIABLES} times")
    for variable in variables:
        if not commands.is_variable_name(variable):
            raise Invalid("--variable", f"must be the name of one variable, such as COOKIE, not {variable!r}")
        if steers_a_program(variable):
            problem = f"{variable} is refused: it steers programs, so the tool could choose what the box runs"
            raise Invalid("--variable", f"{problem}; set it yourself with `edgeconsole secret set`")

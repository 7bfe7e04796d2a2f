"""What a subscription follows, where its files go, and which of them it takes."""

import re
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import msgspec

from edgeconsole import validation
from edgeconsole.cron import zones
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.scripts import folder
from edgeconsole.tasks.schedules import trigger_specs

# Shell scripts are not among QingLong's own. See `Selection.is_doubtful`.
DEFAULT_EXTENSIONS = "js mjs py pyc sh"
NO_SCHEDULE = "none"
_GIT_SCHEMES = ("https", "http", "ssh", "git", "file")
_SECRET_PARAMETER = r"(?i)(?:^|&)[^=&]*(?:token|key|secret|pass|auth|sig)[^=&]*="
# One in a URL that a mirror's URL wraps, or a password with a slash in it. A port is no password.
_HIDDEN_LOGIN = r"://.*https?:/+[^/]*@|://[^/@:\[]*:(?![0-9]+/)[^@]*@"
# Such as install.sh, which must not run daily.
_SELDOM_A_JOB = r"\.sh$|(?:^|/)(?:\.|node_modules/|(?:__init__|setup|conftest|notify)\.py$|sendNotify\.js$)"
_POSIX_CLASSES = {
    "[:alnum:]": "A-Za-z0-9",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:space:]": r"\s",
}


class Source(validation.Record):
    url: str
    is_file: bool = False
    branch: str = ""
    # As for egrep, and searched for in each file's path within the repository.
    include: str = ""
    exclude: str = ""
    # Files that are copied whatever the other two say, but get no task for that.
    dependencies: str = ""
    extensions: str = ""
    proxy: str = ""
    # In the scripts folder: the repository's folder, or the one file's name.
    folder: str = ""
    adds_tasks: bool = True
    retires_tasks: bool = True
    # For a script that names none: an expression, NO_SCHEDULE, or by default a time of day of its own.
    default_schedule: str = ""
    zone: str = zones.LOCAL
    follows: bool = False


class FetchFailed(Refusal):
    def __init__(self, reason: str) -> None:
        super().__init__("fetch_failed", reason)


class Selection:
    def __init__(self, source: Source) -> None:
        self._source = source
        words = (source.extensions or DEFAULT_EXTENSIONS).replace("|", " ").replace(",", " ").split()
        self._endings = tuple(f".{word.lstrip('*.')}" for word in words)
        self._includes = _matcher("--include", source.include, if_empty=True)
        self._excludes = _matcher("--exclude", source.exclude, if_empty=False)
        self._is_dependency = _matcher("--dependencies", source.dependencies, if_empty=False)

    def has_extension(self, path: str) -> bool:
        return path.endswith(self._endings)

    def is_script(self, path: str) -> bool:
        return self.has_extension(path) and self._includes(path) and not self._excludes(path)

    def takes(self, path: str) -> bool:
        return self.is_script(path) or (self.has_extension(path) and self._is_dependency(path))

    def is_doubtful(self, path: str) -> bool:
        """Whether it gets a task only by naming a schedule. With --extensions, none is, as in QingLong."""
        return not self._source.extensions and re.search(_SELDOM_A_JOB, path) is not None


def split_login(url: str) -> tuple[str, str]:
    """The URL as it may be stored and shown, and its secret part: USER:PASSWORD, a token, or ?QUERY."""
    if not re.match("https?://", url, re.IGNORECASE):
        return url, ""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Invalid("the URL", "is malformed") from None
    login, _, host = parts.netloc.rpartition("@")
    if re.search(_SECRET_PARAMETER, parts.query):
        return parts._replace(netloc=host, query="").geturl(), f"?{parts.query}"
    return parts._replace(netloc=host).geturl(), unquote(login)


def host_of(url: str) -> str:
    """With its scheme and port."""
    found = re.match(r"\w+://[^/]*|[^/:]*:", url)
    return found[0].lower() if found else ""


def place_of(source: Source) -> str:
    """As QingLong names it, since imported tasks and the scripts themselves rely on that."""
    if source.folder:
        return source.folder
    url = source.url.partition("?")[0]
    last = url.removesuffix("/").rpartition("/")[2]
    author = re.split("[/:.]", url.rpartition("/")[0] or url)[-1]
    stem = f"{author}_{last.rpartition('.')[0] or last}"
    if source.is_file:
        return f"raw_{stem}.{last.rpartition('.')[2]}"
    return f"{stem}_{source.branch}" if source.branch else stem


def checked(source: Source) -> Source:
    """As it is stored. Raises Invalid."""
    _check_url(source)
    for flag in ("branch", "include", "exclude", "dependencies", "extensions"):
        if source.is_file and getattr(source, flag):
            raise Invalid(f"--{flag}", "is for a repository, and this URL is one file; see --git")
    if not re.fullmatch(r"(?![-/])[^\s~^:?*\[\\]{0,200}", source.branch) or not source.branch.isprintable():
        raise Invalid("--branch", "must be the name of a branch or a tag, such as --branch main")
    Selection(source)
    schemes = "https?" if source.is_file else "https?|socks[45][ah]?"
    if source.proxy and not re.fullmatch(rf"(?:(?:{schemes})://)?[\w.:\[\]-]+/?", source.proxy):
        problem = "must look like http://192.168.1.2:7890, without a password; SOCKS is for repositories only"
        raise Invalid("--proxy", problem)
    place = place_of(source)
    if fault := folder.name_fault(place) or (place.startswith("-") and "it starts with -"):
        raise Invalid("--folder", f"cannot be {place!r}: {fault}")
    is_expression = source.default_schedule not in ("", NO_SCHEDULE)
    try:
        _, zone = trigger_specs.normalize_schedule(
            source.default_schedule if is_expression else "@daily", source.zone
        )
    except Invalid as invalid:
        raise Invalid("--tz" if invalid.field == "timezone" else "--default-cron", invalid.problem) from None
    return msgspec.structs.replace(source, folder=place, zone=zone)


def _check_url(source: Source) -> None:
    url = source.url
    if re.search(_HIDDEN_LOGIN, url) or split_login(url)[1]:
        raise Invalid(
            "the URL", "holds a user name, password or token; leave that out, and give it with --login"
        )
    scheme = url.partition("://")[0] if "://" in url else ""
    if source.is_file:
        is_good, example = scheme in ("https", "http"), "https://example.org/scripts/sign.py"
    else:
        is_ssh = re.fullmatch(r"\w[\w.@-]*:[^:]+", url) is not None and not scheme
        is_good, example = is_ssh or scheme in _GIT_SCHEMES, "https://example.org/ana/scripts.git"
    if not ((is_good or url.startswith("/")) and url.isprintable() and len(url) <= 2048):
        raise Invalid("the URL", f"must look like {example}, or be a path on this box")


def _matcher(flag: str, pattern: str, *, if_empty: bool) -> Callable[[str], bool]:
    if not pattern:
        return lambda _: if_empty
    for name, members in _POSIX_CLASSES.items():
        pattern = pattern.replace(name, members)
    try:
        # egrep passes over a star that follows nothing, so *.js works there.
        compiled = re.compile(re.sub(r"(^|(?<!\\)[|(])\*+", r"\1", pattern))
    except re.error as error:
        raise Invalid(flag, f"must be a pattern as for egrep, such as 'sign_|daily/': {error}") from None
    return lambda path: compiled.search(path) is not None

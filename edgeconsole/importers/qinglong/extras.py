"""A panel's libraries, applications, notification setting and concurrency."""

import glob
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Struct

from edgeconsole.alerts import destinations, services
from edgeconsole.authority.access import Caller
from edgeconsole.errors import Invalid
from edgeconsole.importers.preview import Preview, Skipped, one_line
from edgeconsole.importers.qinglong.panel import Panel, text_column
from edgeconsole.qinglong import libraries
from edgeconsole.qinglong.jobs import GROUP
from edgeconsole.qinglong.libraries import Installer, Library
from edgeconsole.qinglong.modules import NODE_MODULE, PYTHON_MODULE
from edgeconsole.runner.run_queue import MAX_RUNNING
from edgeconsole.store.database import Store
from edgeconsole.tasks.definitions import catalog
from edgeconsole.tasks.schedules import groups
from edgeconsole.tasks.secrets import apps

_INSTALLERS: dict[object, Installer] = {0: "npm", 1: "pip"}
# Its install failed or was cancelled, or it was removed.
_ABSENT_STATUSES = (2, 3, 4, 7)
# Scripts could load these without listing them, since the image has them for the panel itself.
# Its undici is 7, which does not load in Debian 12's Node.
_PANELS_NODE_MODULES = """
    cron-parser@5 dayjs@1 dotenv@16 express@4 hpagent@1 iconv-lite@0.6 js-yaml@4 jsonwebtoken@9 lodash@4
    node-schedule@2 nodemailer@8 undici@6 uuid@11
"""
_IMAGE_LIBRARIES = {
    **{NODE_MODULE + name.partition("@")[0]: [Library("npm", name)] for name in _PANELS_NODE_MODULES.split()},
    **{
        PYTHON_MODULE + name: [Library("pip", "requests")]
        for name in ("requests", "urllib3", "certifi", "idna")
    },
    "the program ts-node-transpile-only": [Library("npm", "ts-node"), Library("npm", "typescript@5")],
}


class _Manifest(Struct):
    dependencies: dict[str, str] = {}


class Extra(Struct):
    """Something to carry over, unless it is here already."""

    kind: str
    name: str
    note: str
    is_stored: Callable[[Store, str], bool]
    store: Callable[[Store, Caller], object]
    # new, or kept (there is one here, which stays as it is).
    status: str = "new"


def system_packages(panel: Panel) -> list[str]:
    rows = [row for row in panel.tables["Dependences"] if row.get("type") not in _INSTALLERS]
    return [name for row in rows for name in text_column(row, "name").split()]


def _panels_versions(path: str) -> dict[Library, Library]:
    """Each bare name in the version that the panel installed. Only a data folder tells."""
    versions = {}
    for cache in glob.glob(f"{glob.escape(path)}/dep_cache") + glob.glob(
        f"{glob.escape(path)}/data/dep_cache"
    ):
        for file in glob.glob("node/global/*/package.json", root_dir=cache):
            with suppress(OSError, msgspec.DecodeError), open(f"{cache}/{file}", "rb") as manifest:
                for name, version in msgspec.json.decode(
                    manifest.read(), type=_Manifest
                ).dependencies.items():
                    if re.fullmatch(r"[~^]?[0-9][\w.-]*", version):
                        versions[Library("npm", name)] = Library("npm", f"{name}@{version}")
        for folder in sorted(glob.glob("python3/lib/python3*/site-packages/*.dist-info", root_dir=cache)):
            if match := re.search(r"/([\w.]+)-([0-9][\w.]*)\.dist-info$", folder):
                versions[Library("pip", Library("pip", match[1]).package)] = Library(
                    "pip", f"{match[1]}=={match[2]}"
                )
    return versions


def wanted_libraries(panel: Panel, path: str, home: str, preview: Preview) -> libraries.Wanted:
    """The list that is here, with the panel's added. A version that the owner chose stays."""
    wanted, system = libraries.load(home), panel.system
    listed = []
    for row in panel.tables["Dependences"]:
        text, installer = text_column(row, "name"), _INSTALLERS.get(row.get("type"))
        try:
            if row.get("status") in _ABSENT_STATUSES:
                raise ValueError("it was not installed in the panel either")
            if installer is None:
                raise ValueError("install it with the system's package manager if a script needs it")
            # The panel hands the text to a shell, so one row may name several.
            named = [Library(installer, name) for name in shlex.split(text)]
            for library in named:
                libraries.check(library)
            listed += named
        except (ValueError, Invalid) as error:
            reason = "it is no plain package name" if isinstance(error, Invalid) else str(error)
            preview.skipped.append(Skipped(None, reason, f"dependency {Library('pip', text).shown}"))
    for lack in dict.fromkeys(lack for job in preview.jobs for lack in job.lacks):
        listed += _IMAGE_LIBRARIES.get(lack, [])
    versions = _panels_versions(path)
    for library in listed:
        if wanted.find(library) is None:
            is_bare = re.fullmatch(r"@?[\w./-]+", library.name)
            pinned = versions.get(Library(library.installer, library.package)) if is_bare else None
            wanted.libraries.append(pinned or library)
    wanted.pip_index = wanted.pip_index or system.python_mirror or ""
    wanted.npm_registry = wanted.npm_registry or system.node_mirror or ""
    wanted.proxy = wanted.proxy or system.dependence_proxy or ""
    return wanted


def applications(panel: Panel) -> Iterator[Extra | Skipped]:
    rows = [row for row in panel.tables["Apps"] if row.get("name") != "system"]
    for count, row in enumerate(rows, 1):
        name = one_line(text_column(row, "name"), 128) or f"app-{row['id']}"
        client_id, secret = text_column(row, "client_id"), text_column(row, "client_secret")
        try:
            apps.check_credentials(name, client_id, secret)
            if count > apps.MAX_APPS:
                raise Invalid("", f"a project has at most {apps.MAX_APPS} applications")
        except Invalid as invalid:
            yield Skipped(None, str(invalid), f"application {name}")
        else:
            yield _application(name, client_id, secret)


def _application(name: str, client_id: str, secret: str) -> Extra:
    def is_stored(store: Store, project: str) -> bool:
        return apps.is_known(store, client_id) or any(
            app.name == name for app in apps.of_project(store, project)
        )

    note = f"no rights until: edgeconsole app grant {shlex.quote(name)} --variable NAME"
    return Extra(
        "application",
        name,
        note,
        is_stored,
        lambda store, caller: apps.adopt(store, caller, name, client_id, secret),
    )


def concurrency(panel: Panel) -> Iterator[Extra]:
    given = str(panel.system.cron_concurrency)
    if re.fullmatch("[1-9][0-9]{0,8}", given):
        limit = min(int(given), MAX_RUNNING)
        yield Extra(
            "group",
            GROUP,
            f"at most {limit} at once; QingLong's limit left out the jobs that its crond ran",
            lambda store, project: GROUP in groups.limits(store, project),
            lambda store, caller: groups.set_limit(store, caller, GROUP, limit),
        )


def notification(panel: Panel) -> Iterator[Extra | Skipped]:
    item = "the panel's notification setting"
    try:
        given = panel.setting("notification", dict[str, Any]) or {}
        if given.get("type") in (None, "", "closed"):
            return
        service, url = _destination({key: str(value or "").strip() for key, value in given.items()})
        services.check_url(service, url)
    except (ValueError, Invalid) as error:
        yield Skipped(None, f"{error}; see `edgeconsole notify add --help`", item)
        return
    task_id, language = f"notify-{service}", "en" if panel.system.lang == "en" else "zh"
    yield Extra(
        "alert",
        task_id,
        "tells you when a task fails or recovers; try it with: edgeconsole notify test",
        lambda store, project: catalog.find(store, project, task_id) is not None,
        lambda store, caller: destinations.add(store, caller, task_id, service, url, language),
    )


def _destination(given: dict[str, str]) -> tuple[str, str]:
    """The service and its URL. Raises ValueError."""

    def need(key: str) -> str:
        if not given.get(key):
            raise ValueError(f"its {key} is empty")
        return given[key]

    def host(key: str, default: str = "") -> str:
        return (given.get(key) or default or need(key)).rstrip("/")

    def query(**values: str | None) -> str:
        return urlencode({key: value for key, value in values.items() if value})

    match given["type"]:
        case "gotify":
            return "gotify", f"{host('gotifyUrl')}/message?{query(token=need('gotifyToken'))}"
        case "serverChan":
            key = need("serverChanKey")
            own_host = re.match(r"sctp([0-9]+)t", key, re.IGNORECASE)
            folder = f"{own_host[1]}.push.ft07.com/send" if own_host else "sctapi.ftqq.com"
            return "serverchan", f"https://{folder}/{key}.send"
        case "bark":
            key = need("barkPush")
            return "bark", key if key.startswith("http") else f"https://api.day.app/{key}"
        case "telegramBot":
            if given.get("telegramBotProxyHost") and given.get("telegramBotProxyPort"):
                raise ValueError("it reaches Telegram through a proxy, which alerts cannot use")
            bot = f"{host('telegramBotApiHost', 'https://api.telegram.org')}/bot{need('telegramBotToken')}"
            return "telegram", f"{bot}/sendMessage?{query(chat_id=need('telegramBotUserId'))}"
        case "dingtalkBot":
            keys = query(access_token=need("dingtalkBotToken"), secret=given.get("dingtalkBotSecret"))
            return "dingtalk", f"https://oapi.dingtalk.com/robot/send?{keys}"
        case "weWorkBot":
            origin = host("weWorkOrigin", "https://qyapi.weixin.qq.com")
            return "wecom", f"{origin}/cgi-bin/webhook/send?{query(key=need('weWorkBotKey'))}"
        case "pushPlus":
            keys = query(
                token=need("pushPlusToken"),
                topic=given.get("pushPlusUser"),
                channel=given.get("pushplusChannel"),
                webhook=given.get("pushplusWebhook"),
                to=given.get("pushplusTo"),
            )
            return "pushplus", f"https://www.pushplus.plus/send?{keys}"
        case "lark" | "feishu":
            key = need("larkKey")
            hook = key if key.startswith("http") else f"https://open.feishu.cn/open-apis/bot/v2/hook/{key}"
            return "feishu", f"{hook}?{query(secret=given.get('larkSecret'))}".removesuffix("?")
        case "ntfy":
            # ntfy takes a token as the password of an empty user.
            user, password = (
                ("", given["ntfyToken"])
                if given.get("ntfyToken")
                else (given.get("ntfyUsername", ""), given.get("ntfyPassword", ""))
            )
            login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if password else ""
            return (
                "ntfy",
                f"{host('ntfyUrl', 'https://ntfy.sh').replace('://', f'://{login}', 1)}/{need('ntfyTopic')}",
            )
        case "webhook":
            raise ValueError("a webhook here gets a fixed body, not the panel's template")
    raise ValueError(f"edgeconsole has no alerts by {one_line(given['type'], 32)}")

"""The push services: what each is sent, how much it takes, and how it says no."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, parse_qsl, urlencode

import msgspec

from edgeconsole import clock
from edgeconsole.alerts import delivery
from edgeconsole.alerts.delivery import Reply, Request, Undelivered
from edgeconsole.errors import Invalid

if TYPE_CHECKING:
    from apprise import Apprise

    from edgeconsole.alerts.wording import Alert

APPRISE = "apprise"
_APPRISE_EXAMPLE = "mailto://USER:PASSWORD@example.org"
_NTFY_TAGS = {"failure": "rotating_light", "success": "white_check_mark", "order": "shopping_cart"}
# APIs disagree on which `code` means success. These are the usual ones.
_WEBHOOK_SUCCESS_CODES = (0, 1, *range(200, 300), 1000, 10000, 20000)
_ZERO_WIDTH_SPACE = "\u200b"
_DISCORD_SUPPRESS_EMBEDS = 4


class Service(msgspec.Struct, frozen=True):
    example: str
    request: "Callable[[SplitResult, Alert], Request]"
    # Of the whole request body, which keeps the text within the service's own limit.
    max_bytes: int
    # What the URL must hold: a pattern for its path, and a key in its query.
    path: str = ""
    query_key: str = ""
    # The key and value that confirm a delivery, for a service that may refuse with status 200.
    confirmation: tuple[str, int] | None = None
    # The values of that key which mean "later", and how many seconds to wait. 0 is the usual back-off.
    busy: Mapping[int, int] = {}


def _ntfy(url: SplitResult, alert: "Alert") -> Request:
    title = alert.title if alert.title.isascii() else f"=?UTF-8?B?{_base64(alert.title.encode())}?="
    headers = {
        "Title": title,
        "Priority": "4" if alert.is_urgent else "3",
        "Tags": _NTFY_TAGS.get(alert.tone, "bell"),
        "Content-Type": "text/plain; charset=utf-8",
    }
    return Request(url, alert.message.encode(), headers)


def _gotify(url: SplitResult, alert: "Alert") -> Request:
    priority = 8 if alert.is_urgent else 4
    return _json(url, {"title": alert.title, "message": alert.message, "priority": priority})


def _webhook(url: SplitResult, alert: "Alert") -> Request:
    return _json(url, alert.webhook_body())


def _telegram(url: SplitResult, alert: "Alert") -> Request:
    body = _query(url) | {"text": alert.text, "link_preview_options": {"is_disabled": True}}
    return _json(_with_query(url, {}), body)


def _bark(url: SplitResult, alert: "Alert") -> Request:
    request = _json(url, {"title": alert.title, "body": alert.message, "group": "edgeconsole"})
    # Apple's limit counts the JSON that Bark's server writes, in which each of these takes six bytes.
    request.body = re.sub(b"[<>&]", lambda found: b"\\u%04x" % ord(found[0]), request.body or b"")
    return request


def _serverchan(url: SplitResult, alert: "Alert") -> Request:
    # The text is Markdown, which shows indented lines as they are.
    text = "\n".join(f"    {line}" for line in alert.text.split("\n"))
    form = urlencode({"title": _shortened(alert.title, 32), "desp": text})
    return Request(url, form.encode(), {"Content-Type": "application/x-www-form-urlencoded"})


def _pushplus(url: SplitResult, alert: "Alert") -> Request:
    body = _query(url) | {"title": _shortened(alert.title, 100), "content": alert.message, "template": "txt"}
    return _json(_with_query(url, {}), body)


def _wecom(url: SplitResult, alert: "Alert") -> Request:
    return _json(url, {"msgtype": "text", "text": {"content": _without_tags(alert.text)}})


def _dingtalk(url: SplitResult, alert: "Alert") -> Request:
    query = _query(url)
    if secret := query.pop("secret", ""):
        now_ms = clock.now_ms()
        query |= {"timestamp": str(now_ms), "sign": _signature(key=secret, text=f"{now_ms}\n{secret}")}
    return _json(_with_query(url, query), {"msgtype": "text", "text": {"content": alert.text}})


def _feishu(url: SplitResult, alert: "Alert") -> Request:
    query = _query(url)
    body = {"msg_type": "text", "content": {"text": _without_tags(alert.text)}}
    if secret := query.pop("secret", ""):
        now = clock.now_ms() // 1000
        body |= {"timestamp": str(now), "sign": _signature(key=f"{now}\n{secret}", text="")}
    return _json(_with_query(url, query), body)


def _slack(url: SplitResult, alert: "Alert") -> Request:
    text = alert.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _json(url, {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})


def _discord(url: SplitResult, alert: "Alert") -> Request:
    title = re.sub(r"[\\*_~`|]", r"\\\g<0>", alert.title)
    message = re.sub("`(?=`)", f"`{_ZERO_WIDTH_SPACE}", alert.message)
    body = {
        "content": f"{title}\n```\n{message}\n```",
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_SUPPRESS_EMBEDS,
    }
    # Without `wait`, Discord also reports success for a message that it does not save.
    return _json(_with_query(url, _query(url) | {"wait": "true"}), body)


SERVICES = {
    "ntfy": Service("https://ntfy.sh/TOPIC", _ntfy, max_bytes=4000, path=r"/[-_A-Za-z0-9]{1,64}$"),
    "gotify": Service(
        "https://gotify.example.org/message?token=TOKEN",
        _gotify,
        max_bytes=20_000,
        path="/message$",
        query_key="token",
    ),
    "webhook": Service("https://example.org/hook", _webhook, max_bytes=262_144),
    "telegram": Service(
        "https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT",
        _telegram,
        max_bytes=4096,
        path="(?i)/bot[^/]+/sendMessage$",
        query_key="chat_id",
        confirmation=("ok", True),
    ),
    "bark": Service(
        "https://api.day.app/KEY",
        _bark,
        max_bytes=3500,
        # The app's examples have text after the 22-character key, which would replace every message.
        path=r"^(?!.*/\w{22}/.).*/[-_A-Za-z0-9]+/?$",
        confirmation=("code", 200),
    ),
    "serverchan": Service(
        "https://sctapi.ftqq.com/SENDKEY.send",
        _serverchan,
        max_bytes=32_000,
        path=r"/[^/]+\.send$",
        confirmation=("code", 0),
    ),
    "pushplus": Service(
        "https://www.pushplus.plus/send?token=TOKEN",
        _pushplus,
        max_bytes=20_000,
        path="/send/?$",
        query_key="token",
        confirmation=("code", 200),
        # Each further request on the day of a 900 makes the ban longer.
        busy={500: 0, 900: 86_400},
    ),
    "wecom": Service(
        "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=KEY",
        _wecom,
        max_bytes=2048,
        query_key="key",
        confirmation=("errcode", 0),
        busy={-1: 0, 45009: 60},
    ),
    "dingtalk": Service(
        "https://oapi.dingtalk.com/robot/send?access_token=TOKEN&secret=SECRET",
        _dingtalk,
        max_bytes=20_000,
        query_key="access_token",
        confirmation=("errcode", 0),
        busy={-1: 0, 130101: 600, 410100: 600},
    ),
    "feishu": Service(
        "https://open.feishu.cn/open-apis/bot/v2/hook/TOKEN?secret=SECRET",
        _feishu,
        max_bytes=20_000,
        path="/hook/[^/]+/?$",
        confirmation=("code", 0),
        busy={11232: 60},
    ),
    "slack": Service("https://hooks.slack.com/services/TEAM/BOT/TOKEN", _slack, max_bytes=4000, path="/."),
    "discord": Service(
        "https://discord.com/api/webhooks/ID/TOKEN", _discord, max_bytes=2000, path="/webhooks/[^/]+/[^/]+/?$"
    ),
}
EXAMPLE_URLS = {name: service.example for name, service in SERVICES.items()} | {APPRISE: _APPRISE_EXAMPLE}


def check_url(name: str, url: str) -> None:
    if name == APPRISE:
        _load_apprise(url)
    else:
        _parse_url(SERVICES[name], url)


def send(name: str, url: str, versions: Iterable["Alert"]) -> "Alert":
    """Send the first of an alert's versions that the service has room for, and give it."""
    if name == APPRISE:
        return _send_with_apprise(url, versions)
    service = SERVICES[name]
    parts = _parse_url(service, url)
    for alert in versions:
        request = service.request(parts, alert)
        if len(request.body or b"") <= service.max_bytes:
            break
    reply = delivery.exchange(request)
    _require_delivery(service, reply, delivery.quotation(reply, url, service.example))
    return alert


def _parse_url(service: Service, url: str) -> SplitResult:
    parts = delivery.parse_url(url, service.example)
    if not re.search(service.path, parts.path) or (
        service.query_key and service.query_key not in _query(parts)
    ):
        raise delivery.malformed(service.example)
    return parts


def _require_delivery(service: Service, reply: Reply, quoted: str) -> None:
    fields = reply.fields
    key, success = service.confirmation or ("", 0)
    code = _number(fields.get(key))
    if code is not None and code in service.busy:
        raise Undelivered(f"the service is busy{quoted}", is_temporary=True, wait_seconds=service.busy[code])
    delivery.require_success(reply, quoted)
    if service.confirmation:
        is_unconfirmed, is_refused = code is None, code != success
    else:
        # Only a webhook may answer with a page.
        is_unconfirmed, is_refused = reply.is_page and service.request is not _webhook, _says_no(fields)
    if is_unconfirmed:
        raise delivery.unconfirmed(quoted)
    if is_refused:
        raise Undelivered(f"the service refused the message{quoted}", is_temporary=False)


def _says_no(fields: dict[str, Any]) -> bool:
    """The common ways in which an API refuses with status 200."""
    return (
        fields.get("ok") is False
        or fields.get("success") is False
        or _number(fields.get("errcode")) not in (None, 0)
        or _number(fields.get("code")) not in (None, *_WEBHOOK_SUCCESS_CODES)
    )


def _number(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch("-?[0-9]{1,9}", value):
        return int(value)
    return value if isinstance(value, int) else None


def _load_apprise(url: str) -> "Apprise":
    try:
        from apprise import Apprise
    except ImportError:
        advice = "install it with `pip install apprise`, for the Python that runs edgeconsole"
        raise Invalid("", f"the library Apprise is not installed; {advice}") from None
    notifier = Apprise()
    if not notifier.add(url):
        raise Invalid("the URL", f"must be one that Apprise knows, such as {_APPRISE_EXAMPLE}")
    # A retry would repeat the message to those that had taken it.
    if len(notifier) > 1:
        raise Invalid("the URL", "must be one URL; add each further one with its own --id")
    return notifier


def _send_with_apprise(url: str, versions: Iterable["Alert"]) -> "Alert":
    notifier = _load_apprise(url)
    for alert in versions:
        if len(alert.text.encode()) <= notifier[0].body_maxlen:
            break
    kind = alert.tone if alert.tone in ("failure", "success") else "info"
    if not notifier.notify(alert.message, alert.title, notify_type=kind, body_format="text"):
        # Its own account of the failure may hold the URL, and does not say whether the trouble will pass.
        raise Undelivered("Apprise could not send it; `apprise -vv -b test URL` says why", is_temporary=True)
    return alert


def _json(url: SplitResult, body: object) -> Request:
    return Request(url, msgspec.json.encode(body), {"Content-Type": "application/json"})


def _query(url: SplitResult) -> dict[str, str]:
    return dict(parse_qsl(url.query))


def _with_query(url: SplitResult, query: dict[str, str]) -> SplitResult:
    return url._replace(query=urlencode(query))


def _signature(key: str, text: str) -> str:
    import hmac

    return _base64(hmac.digest(key.encode(), text.encode(), "sha256"))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _without_tags(text: str) -> str:
    """WeCom and Feishu read links and mentions even in plain text, and have no escape for them."""
    return re.sub(r"<(?=at?\b|@)", f"<{_ZERO_WIDTH_SPACE}", text, flags=re.IGNORECASE)


def _shortened(title: str, length: int) -> str:
    """Cut in the middle, since a title ends with what happened."""
    half = length // 2
    return title if len(title) <= length else f"{title[: half - 1]}…{title[-half:]}"

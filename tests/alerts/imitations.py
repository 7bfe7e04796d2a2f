"""Each service's side of a delivery, after its documentation: what it checks, shows and answers."""

import base64
import hashlib
import hmac
import html
import json
import re
import time
from email.header import decode_header, make_header
from urllib.parse import parse_qsl, urlsplit

KEY = "Kx7mQ2vTz9LpW4nRb6YdHc"
SECRET = "SEC0f1e2d3c4b5a"
PATHS = {
    "ntfy": f"/{KEY}",
    "gotify": f"/message?token={KEY}",
    "webhook": f"/{KEY}",
    "telegram": f"/bot123456:{KEY}/sendMessage?chat_id=-100777",
    "bark": f"/{KEY}/",
    "serverchan": f"/{KEY}.send",
    "pushplus": f"/send?token={KEY}",
    "wecom": f"/cgi-bin/webhook/send?key={KEY}",
    "dingtalk": f"/robot/send?access_token={KEY}&secret={SECRET}",
    "feishu": f"/open-apis/bot/v2/hook/{KEY}?secret={SECRET}",
    "slack": f"/services/T01/B02/{KEY}",
    "discord": f"/api/webhooks/4174/{KEY}?thread_id=5",
}


class Imitation:
    """A Receiver's `answer`. `shown` holds what a person would read."""

    def __init__(self, service):
        self.shown = []
        self._answer = getattr(self, service)

    def __call__(self, request):
        is_json = request.headers["content-type"] == "application/json"
        self.request, self.query = request, dict(parse_qsl(urlsplit(request.path).query))
        return self._answer(json.loads(request.body) if is_json else request.body.decode())

    def _show(self, text, reply):
        self.shown.append(text)
        return 200, reply

    def ntfy(self, body):
        title = make_header(decode_header(self.request.headers["Title"]))
        is_attachment = len(body.encode()) >= 4096
        return self._show("You received a file" if is_attachment else f"{title}\n{body}", {"id": "x"})

    def gotify(self, body):
        return self._show(f"{body['title']}\n{body['message']}", {"id": 1})

    webhook = gotify

    def telegram(self, body):
        if body["chat_id"] != "-100777" or "parse_mode" in body or len(body["text"]) > 4096:
            return 400, {"ok": False, "error_code": 400, "description": "Bad Request"}
        return self._show(body["text"], {"ok": True, "result": {}})

    def bark(self, body):
        as_go_writes_it = re.sub("[<>&]", "------", json.dumps({"aps": {"alert": body}}, ensure_ascii=False))
        if len(as_go_writes_it.encode()) > 4096:
            return 500, {"code": 500, "message": "push failed: PayloadTooLarge"}
        return self._show(f"{body['title']}\n{body['body']}", {"code": 200, "message": "success"})

    def serverchan(self, body):
        form = dict(parse_qsl(body))
        if len(form["title"]) > 32 or len(form["desp"].encode()) > 32_768:
            return 200, {"code": 20001, "message": "too long"}
        code_block = "\n".join(re.findall("^    (.*)", form["desp"], re.MULTILINE))
        return self._show(code_block, {"code": 0, "data": {}})

    def pushplus(self, body):
        if body["token"] != KEY or body["template"] != "txt" or len(body["title"]) > 100:
            return 200, {"code": 999, "msg": "服务端验证错误"}
        return self._show(f"{body['title']}\n{body['content']}", {"code": 200, "msg": "请求成功"})

    def wecom(self, body):
        text = body[body["msgtype"]]["content"]
        if self.query != {"key": KEY} or len(text.encode()) > 2048:
            return 200, {"errcode": 40058, "errmsg": "invalid"}
        return self._show(re.sub("<@.*?>|<a .*?>", "PING", text), {"errcode": 0, "errmsg": "ok"})

    def dingtalk(self, body):
        at_ms = int(self.query.get("timestamp", 0))
        expected = {"access_token": KEY, "timestamp": str(at_ms), "sign": _sign(SECRET, f"{at_ms}\n{SECRET}")}
        if self.query != expected or abs(at_ms / 1000 - time.time()) > 3600:
            return 200, {"errcode": 310000, "errmsg": "sign not match"}
        return self._show(body[body["msgtype"]]["content"], {"errcode": 0, "errmsg": "ok"})

    def feishu(self, body):
        at = int(body.get("timestamp", 0))
        if self.query or body.get("sign") != _sign(f"{at}\n{SECRET}", "") or abs(at - time.time()) > 3600:
            return 200, {"code": 19021, "msg": "sign match fail"}
        return self._show(re.sub("<at .*?>", "PING", body["content"][body["msg_type"]]), {"code": 0})

    def slack(self, body):
        if body["mrkdwn"]:
            return 400, b"invalid_payload"
        return self._show(html.unescape(re.sub("<[!@].*?>", "PING", body["text"])), b"ok")

    def discord(self, body):
        if len(body["content"]) > 2000 or self.query != {"thread_id": "5", "wait": "true"}:
            return 400, {"code": 50035, "message": "Invalid Form Body"}
        title, code_block, *markdown = body["content"].split("```")
        pings = "" if body["allowed_mentions"] == {"parse": []} and markdown == [""] else "PING"
        return self._show(re.sub(r"\\(.)", r"\1", title) + code_block.strip("\n") + pings, {"id": "1"})


def _sign(key, text):
    return base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()

"""Secret values are planted, used and misused. Then every place that is not theirs is searched for them."""

import base64
import json
import re
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from edgeconsole.authority import credentials
from edgeconsole.store.folder import Folder
from tests.support.api import LEASE, PRESENCE, Api, task_body
from tests.support.waiting import wait_until
from tests.trials.scene import ROUTES, Scene, is_for_devices, secret_body


def spellings(value):
    """As it is, in hex, and in both kinds of base64 at each alignment."""
    found = {value, value.hex().encode()}
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        found |= {encode(bytes(shift) + value)[4:-4] for shift in range(3)}
    return found


class Search:
    """What was planted, and every place that has been looked at since."""

    def __init__(self, box):
        self.box, self.planted, self.places = box, {}, []

    def plant(self, name, value):
        self.planted[value.encode() if isinstance(value, str) else value] = name
        return value

    def plant_credential(self, name, text):
        """The ids in a token, proof, ticket or lease are public. Its last 43 characters are not."""
        self.plant(name, base64.urlsafe_b64decode(text[-43:] + "="))
        return text

    def look(self, place, content, home_of=()):
        self.places.append((place, content, home_of))

    def look_at_reply(self, request, reply):
        handed_out = {"ticket": (reply.json or {}).get("ticket")}
        handed_out["lease"] = (reply.json or {}).get("authoring", {}).get("lease")
        content = str(reply.headers).encode() + reply.content
        for name, value in handed_out.items():
            if value:
                content = content.replace(self.plant_credential(name, value).encode(), b"", 1)
        self.look(f"the reply to {request}", content)

    def look_at_box(self, server):
        spare = Path(Folder(str(self.box.data)).spare)
        for path in (*self.box.root.rglob("*"), *spare.rglob("*")):
            if path.is_file():
                if is_proof := path.parent.name == "console-presence" and path.suffix == ".json":
                    self.plant_credential("proof", json.loads(path.read_text())["proof"])
                is_answer = path.parent.name == "console-presence" and path.suffix == ".answer"
                home_of = ("proof",) if is_proof or is_answer else ("folder key",) * (path == self.key_path)
                self.look(f"the file {path}", bytes(path) + path.read_bytes(), home_of)
        processes = [str(server.pid)]
        for pid in processes:
            with suppress(FileNotFoundError, ProcessLookupError):
                self.look(f"the arguments of process {pid}", Path(f"/proc/{pid}/cmdline").read_bytes())
                processes += Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self.look("the server's environment", Path(f"/proc/{server.pid}/environ").read_bytes())
        return len(processes)

    @property
    def key_path(self):
        with self.box.store() as store:
            return Path(store.folder.key)

    def cli(self, *words, **options):
        done = self.box.cli(*words, text=False, **options)
        self.look(f"the output of {words}", done.stdout + done.stderr)
        return done

    def leaks(self):
        needles = [(name, needle) for value, name in self.planted.items() for needle in spellings(value)]
        return {
            (name, place)
            for place, content, home_of in self.places
            for name, needle in needles
            if name not in home_of and needle in content
        }


@pytest.fixture
def search(box, monkeypatch):
    made, send, proof_of, create = Search(box), Api.send, Api.proof_of, credentials.create

    def watched_send(api, method, path, content, headers):
        reply = send(api, method, path, content, headers)
        made.look_at_reply(f"{method} {path}", reply)
        return reply

    def watched_create(*arguments):
        token, credential_id = create(*arguments)
        return made.plant_credential("token", token), credential_id

    monkeypatch.setattr(Api, "send", watched_send)
    monkeypatch.setattr(Api, "proof_of", lambda *given: made.plant_credential("proof", proof_of(*given)))
    monkeypatch.setattr(credentials, "create", watched_create)
    return made


def use_secrets_in_a_run(search, api, value):
    assert api.proven("PUT", "/secrets", secret_body("KEY", value)).status == 201
    part = search.plant("bundled secret", "cookie=Zq81mXw0-planted-bundle")
    search.cli("secret", "set", "shop/COOKIE/a", input=part)
    # It prints them whole, in two writes, and to standard error. Then it waits to be looked at.
    script = (
        'env; printf %.9s "$KEY"; sleep 0.1; echo "${KEY#?????????}"; echo "$COOKIE end" >&2; sleep 60; :'
    )
    search.cli("task", "add", "leaky", "--secret", "KEY=KEY", "--bundle", "shop", "--shell", script)
    run_id = api.start("leaky")["runId"]
    wait_until(lambda: "*** end" in search.cli("task", "log", "leaky", check=False).stdout.decode())
    assert search.look_at_box(api.server) > 1
    api.post(f"/runs/{run_id}/cancellation", {"schema": "qinglong/run-cancellation@v1", "mutationId": "a"})
    assert "KEY=***" in api.output(api.finished(run_id))


def edit_with_approval(search, api, value):
    lease, body = api.open_task("leaky"), task_body(expectedRevision=1)
    asked = [
        ("/tasks/leaky", body, lease),
        ("/secrets", secret_body("KEY", search.plant("next secret", value[::-1]), 1), {}),
    ]
    for path, body, headers in asked:
        challenge = api.put(path, body, headers)
        search.cli("approve")
        search.cli("approve", challenge["approvalCode"], "--yes")
        search.look_at_box(api.server)
        assert api.put(path, body, headers | {PRESENCE: challenge["ticket"]}).status == 200
    return lease[LEASE]


def misuse(search, scene, value, lease):
    """Mistakes that invite an error message to quote what it was given."""
    api, token = scene.owner, scene.owner.token
    proof = api.proof_of(api.post("/tasks/job/authoring"))
    for plaintext in (value + "\0", value * 700, [value], {value[:1]: value}):
        assert api.put("/secrets", secret_body("KEY", plaintext)).status == 400
    for content in (f'{{"plaintext": "{value}', f'{{"plaintext": "{value}\udcff"}}', f"plaintext={value}"):
        assert api.put("/secrets", content.encode(errors="surrogateescape")).status == 400
    assert api.put("/secrets", secret_body("KEY", value)).status == 409
    for given in (token, proof, lease, f"{proof}, {lease}"):
        for header in ("authorization", "host", "origin", "content-type", PRESENCE, LEASE):
            assert api.put("/tasks/job", task_body(expectedRevision=1), {header: given}).status >= 400
    assert api.get(f"/tasks?access_token={token}", {"authorization": None}).status == 400
    for words in (("secret", "set", "KEY", value), ("token", "revoke", token), ("approve", proof)):
        assert search.cli(*words, check=False).returncode
    assert search.cli("secret", "set", "KEY", input=value.encode() + b"\xff", check=False).returncode


def fail_to_alert(search):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        key = search.plant("alert URL", "Hk27-planted-alert-key")
        url = f"http://ana:{key}@127.0.0.1:{not_listening.getsockname()[1]}/message?token={key}"
        assert search.cli("notify", "add", "gotify", url, check=False).returncode
        search.cli("notify", "add", "gotify", input=url)
        assert b"could not be reached" in search.cli("notify", "test", check=False).stderr
    search.cli("task", "disable", "notify-gotify")


def run_a_schedule_and_doze(box, search, metrics):
    """The schedule has used the secret, and that is only in the notes. The shell holds the runner's state."""
    search.cli("task", "add", "routine", "--cron", "* * * * * *", "--secret", "KEY=KEY", "--", "/usr/bin/env")
    server = box.serve("--metrics-file", metrics, doze_after=0)
    wait_until(lambda: b"routine" in (box.data / "notes").read_bytes() and b"routine" in metrics.read_bytes())
    search.look_at_box(server)
    search.cli("task", "disable", "routine")
    wait_until(server.is_dozing)
    search.look_at_box(server)
    environment = Path(f"/proc/{server.pid}/environ").read_bytes()
    descriptor = int(re.search(rb"EDGECONSOLE_HANDOVER=(\d+)", environment)[1])
    # It has no name, and only the server's own account can open it, as with the key's file.
    search.look("the handover", Path(f"/proc/{server.pid}/fd/{descriptor}").read_bytes(), ("folder key",))


def test_planted_values_are_found_only_where_they_belong(box, search):
    metrics = box.root / "edgeconsole.prom"
    server = box.serve("--metrics-file", metrics)
    scene = Scene(server)
    api, value = scene.owner, search.plant("secret", "Vb40-planted-secret-value")
    search.plant("device key", scene.robot.key)
    search.plant("folder key", search.key_path.read_bytes())

    use_secrets_in_a_run(search, api, value)
    misuse(search, scene, value, edit_with_approval(search, api, value))
    fail_to_alert(search)
    for route in ROUTES:
        request = scene.request(route)
        is_signed = is_for_devices(route)
        scene.send(
            request.signed(scene.robot.id, scene.robot.key) if is_signed else request.with_token(api.token)
        )
    passphrase = search.plant("passphrase", "Tn63 planted backup words")
    search.cli("backup", box.root / "backup", "--passphrase-stdin", input=passphrase)
    for words in (
        *(
            "task list --json",
            "task show leaky",
            "task history leaky",
            "secret list --json",
            "token list --json",
        ),
        *(
            "device list --json",
            "audit --json",
            "export",
            "export kubernetes --image a",
            "status --json",
            "doctor",
        ),
    ):
        assert search.cli(*words.split(), check=False).stdout, words
    search.look_at_box(server)
    server.stop()
    run_a_schedule_and_doze(box, search, metrics)

    searched = {place for place, content, _ in search.places if len(content) > 200}
    assert {f"the file {path}" for path in (metrics, box.data / "plan", box.data / "notes")} < searched
    assert search.leaks() == set()
    assert {"token", "proof", "ticket", "lease"} < set(search.planted.values())
    print(f"\nplanted secrets: {len(search.planted)} values, {len(search.places)} places searched, no leak")


def test_the_search_finds_a_value_in_any_spelling(box, search):
    token = box.token()
    with box.store() as store, store.write():
        store.execute("UPDATE roles SET user = ?", token)
    value = search.plant("secret", "Vb40-planted-secret-value")
    (box.root / "log").write_bytes(base64.b64encode(f"a{value}".encode()))

    search.look_at_box(box.serve())

    assert {name for name, _ in search.leaks()} == {"token", "secret"}

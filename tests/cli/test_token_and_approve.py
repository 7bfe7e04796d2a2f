"""`token` and `approve`, against a real console."""

from tests.cli.driving import on_terminal, refused
from tests.support.api import PRESENCE, Api, task_body


def test_a_token_works_in_its_role_until_the_role_changes_or_it_is_revoked(box, server):
    made = box.json("token", "create", "ana")
    ana = Api(server, made["token"])
    assert (sorted(made), ana.get("/tasks").status, ana.get("/secrets").status) == (["id", "token"], 200, 403)

    box.cli("token", "role", "ana", "admin")
    assert ana.get("/secrets").status == 200
    box.cli("token", "role", "ana", "none")
    assert ana.get("/tasks").status == 403
    box.cli("token", "revoke", made["id"])
    assert ana.get("/tasks").status == 401


def test_only_the_token_goes_to_standard_output_and_the_list_never_shows_it(box):
    token = box.cli("token", "create", "ana", "--role", "owner", "--expires-days", "2").stdout.removesuffix(
        "\n"
    )
    second = box.cli("token", "create", "ana", "--role", "viewer")
    box.cli("token", "create", "bob", "--project", "lab")

    listed, [first, *_] = box.cli("token", "list").stdout, box.json("token", "list")

    assert token.startswith(f"ql3c_{first['id']}_") and token.isprintable()
    assert round((first["expiresAtMs"] - first["createdAtMs"]) / 86_400_000) == 2
    assert token[-43:] not in listed
    assert "valid until" in listed and "viewer in lab" in listed
    assert "ana was owner" in second.stderr
    assert [found["user"] for found in box.json("token", "list", "--project", "lab")] == ["bob"]


def test_a_bad_token_command_changes_nothing(box):
    refused(
        box,
        [
            (["token", "create", "a b"], "user must be"),
            (["token", "create", "ana", "--role", "root"], "invalid choice"),
            (["token", "create", "ana", "--expires-days", "0"], "--expires-days must be"),
            (["token", "revoke", "absent"], "no token with that id"),
            (["token", "role", "typo", "owner"], "no token belongs to typo"),
        ],
    )


class Request:
    """A save that waits for approval."""

    def __init__(self, api, script="echo hello"):
        self._api, self._body = api, task_body(script)
        self.challenge = api.put("/tasks/job", self._body)
        self.code = self.challenge["approvalCode"]

    def again(self):
        return self._api.put("/tasks/job", self._body, {PRESENCE: self.challenge["ticket"]})


def test_yes_shows_what_would_change_with_its_tricks_spelled_out_and_approves_it_once(box, api):
    request = Request(api, "rm -rf /tmp/x\r\x1b[2Kecho \u202ehello")

    shown = box.cli("approve", request.code.lower(), "--yes", text=False).stdout.decode()

    assert "rm -rf /tmp/x\\r\\x1b[2Kecho \\u202ehello" in shown
    assert "from 127.0.0.1" in shown
    refused(box, [(["approve", request.code, "--yes"], "no request is waiting under that code")])
    assert request.again().status == 201


def test_chinese_text_is_shown_as_it_is_in_any_locale_and_fits_the_screen(box, api):
    script = "echo “备份完成”，请检查：/mnt/硬盘" * 5
    for locale in ("C", "POSIX", "zh_CN.UTF-8"):
        assert script in box.cli("approve", Request(api, script).code, "--yes", env={"LC_ALL": locale}).stdout

    with on_terminal(box, "approve", Request(api, script).code) as terminal:
        terminal.answer("[y/N]", "n\n")
        terminal.finish()

    rows = terminal.shown.decode().split("\n")
    assert max(len(row.encode("gbk")) for row in rows) <= 80
    assert script in "".join(row.removeprefix("    ...") for row in rows)


def test_the_list_of_requests_holds_no_code_or_proof(box, api):
    request = Request(api)

    plain, as_json = box.cli("approve"), box.cli("approve", "--json")

    assert "job" in plain.stdout and len(plain.stdout.splitlines()) == 1
    everything = plain.stdout + plain.stderr + as_json.stdout
    assert request.code not in everything and "ql3p_" not in everything


def test_without_a_terminal_or_the_code_nothing_is_approved(box, api):
    request = Request(api)

    piped = box.cli("approve", request.code, input="y\n", check=False)
    refused(box, [(["approve", "--yes"], "needs the code"), (["approve", "000000", "--yes"], "mistyped")])

    assert (piped.returncode, "no terminal" in piped.stderr) == (1, True)
    assert request.again().refusal == (428, "local_presence_pending")


def test_on_a_terminal_only_a_clear_yes_approves(box, api):
    for answers, status, reply in ((["n\n"], 1, 401), (["\n"], 1, 401), (["maybe\n", "Y\n"], 0, 201)):
        request = Request(api)

        with on_terminal(box, "approve", request.code) as terminal:
            for answer in answers:
                terminal.answer("[y/N]", answer)
            assert terminal.finish() == status

        assert request.again().status == reply


def test_padding_cannot_pass_a_command_off_as_a_harmless_request(box, api):
    forged = ("create task job", "+ shell (/bin/sh):", "+   | echo hello")
    request = Request(api, "echo harmful #".ljust(80 * 40 - 6) + "".join(line.ljust(80) for line in forged))

    with on_terminal(box, "approve", request.code) as terminal:
        terminal.answer("[y/N]", "n\n")
        terminal.finish()

    *rows, warning = terminal.shown.decode().partition("\nApprove this?")[0].split("\n")
    assert max(map(len, rows)) == 80 and all(row.startswith("    ...") for row in rows[-40:])
    assert f"has {len(rows)} lines, more than the screen" in warning


def test_a_yes_that_comes_too_late_says_so(box, api):
    request = Request(api)

    with on_terminal(box, "approve", request.code) as terminal:
        terminal.expect("[y/N]")
        api.delete(
            f"/presence/{request.challenge['authorizationId']}", {PRESENCE: request.challenge["ticket"]}
        )
        terminal.type("y\n")
        assert terminal.finish() == 1

    assert b"expired or was withdrawn" in terminal.shown
    assert list((box.data / "console-presence").iterdir()) == []

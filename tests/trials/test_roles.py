"""Every route in the route table, against every kind of caller."""

import re

import pytest

from edgeconsole.authority import access, credentials
from edgeconsole.orders import devices
from tests.support.api import LEASE, PRESENCE, task_body
from tests.trials.scene import HIDDEN, ROUTES, Scene, is_for_devices

ADMINS = {"admin", "owner"}
OPERATORS = {"operator", *ADMINS}
VIEWERS = {"viewer", *OPERATORS}
ROLES = {"reviewer", *VIEWERS}
# The outsider's only role is in another project.
TOKENS = {"outsider", *ROLES}

# Written out apart from the code's permissions. The first match counts, and a route with none fails.
ADMITTED = {
    r"POST /api/v1/device/.*": {"device"},
    r"GET /api/v3/(me|status|zones)|POST /api/v3/schedule-preview": TOKENS,
    r"DELETE .*/(authoring|presence/\{authorizationId\})": TOKENS,
    r"POST /api/v3/pause": OPERATORS,
    r"GET /metrics": {"outsider", *VIEWERS},
    r"\w+ /api/v3/projects/\{projectId\}/(secrets.*|secret-uses|audit.*|alerts.*)": ADMINS,
    r"GET /api/v3/projects/\{projectId\}/(tasks|task-overview|triggers|runs)(/.*)?": VIEWERS,
    r"\w+ /api/v3/projects/\{projectId\}/(task-batches|task-labels|scripts.*)": OPERATORS,
    r"\w+ /api/v3/projects/\{projectId\}/(tasks|triggers|runs)/.*": OPERATORS,
    r"GET /api/v1/(tasks.*|reason-codes|devices)": ROLES,
    r"POST /api/v1/tasks(/form|/import.*|/\{taskId\}/cancel)?": {"reviewer", *OPERATORS},
    r"POST /api/v1/tasks/\{taskId\}/(order-authorizations.*|reject|resolve)": {"reviewer", *ADMINS},
}


def admitted(route):
    line = f"{route.method} {route.path}"
    found = [callers for pattern, callers in ADMITTED.items() if re.fullmatch(pattern, line)]
    assert found, f"say in ADMITTED who may use {line}"
    return found[0]


@pytest.fixture
def scene(server):
    return Scene(server)


@pytest.fixture
def tokens(box):
    return {role: box.token(role) for role in sorted(ROLES)} | {
        "outsider": box.token("owner", "outsider", "other")
    }


@pytest.fixture
def callers(box, scene, tokens):
    """For each kind of caller, what it adds to a request."""
    owner, robot = access.local_owner(), scene.robot
    with box.store() as store:
        revoked, revoked_id = credentials.create(store, owner, "owner", "owner")
        credentials.revoke(store, owner, revoked_id)
        expired = credentials.create(store, owner, "owner", "owner", expires_at_ms=1)[0]
        credentials.note_expiries(store)
        retired = devices.add(store, owner, "retired")
        devices.revoke(store, owner, "retired")
    bearers = tokens | {
        "revoked token": revoked,
        "expired token": expired,
        "guessed token": tokens["owner"][:-43] + "A" * 43,
        "device key as a token": robot.printed_key,
    }
    return {
        name: lambda request, token=token: request.with_token(token) for name, token in bearers.items()
    } | {
        "nobody": lambda request: request,
        "device": lambda request: request.signed(robot.id, robot.key),
        "revoked device": lambda request: request.signed(*retired),
        "guessed device key": lambda request: request.signed(robot.id, bytes(32)),
    }


def expected_refusal(route, caller):
    if is_for_devices(route):
        return 401, "invalid_signature"
    if caller not in TOKENS:
        return 401, "authentication_required"
    return (404, "artifact_not_found") if "/log" in route.path else (403, "forbidden")


def test_each_route_admits_those_it_should_and_refuses_all_others(box, scene, callers):
    pairs = [(route, caller) for route in ROUTES for caller in callers]
    refused = [(route, caller) for route, caller in pairs if caller not in admitted(route)]
    before = box.contents()

    for route, caller in refused:
        reply = scene.send(callers[caller](scene.request(route)))
        assert reply.refusal == expected_refusal(route, caller), (route.method, route.path, caller)
        assert set(reply.json) == {"code", "message"}
    assert box.contents() == before
    assert not list(box.data.glob("console-presence/*"))

    for route, caller in (pair for pair in pairs if pair not in refused):
        request = callers[caller](scene.request(route))
        reply = scene.send(request)
        # A conflict comes after admission. Giving back a ticket takes the ticket, which nobody here has.
        is_in = reply.status in (200, 201, 202, 204, 409, 428) or reply["code"] == "local_presence_rejected"
        assert is_in, (route.method, route.path, caller, reply)
        if reply.status == 428:
            scene.withdraw(reply, request.headers["authorization"].removeprefix("Bearer "))
    print(f"\nroles: {len(ROUTES)} routes, {len(callers)} callers, {len(refused)} of {len(pairs)} refused")


def definitions(box):
    """All that the owner can export, with each task's revision and each secret's version."""
    tasks = [(task["taskId"], task["revision"]) for task in box.json("task", "list")]
    return box.cli("export").stdout, tasks, box.json("secret", "list")


def test_a_token_alone_neither_sees_nor_changes_a_definition(box, scene, tokens):
    before, challenged = definitions(box), set()
    assert HIDDEN in before[0]
    # Even with a lease, which the owner once approved, a change still needs its own proof.
    lease = scene.owner.open_task("job")
    edit = scene.owner.put("/tasks/job", task_body(expectedRevision=1), lease)
    assert edit.status == 428 and HIDDEN.encode() not in edit.content

    for route in ROUTES:
        for token in (scene.owner.token, *tokens.values()):
            request = scene.request(route).with_token(token)
            replies = [first := scene.send(request)]
            if first.status == 428:
                challenged.add((route.method, route.path))
                # All that the challenge told, in every place where it might pass for a proof.
                told = [str(value) for value in first.json.values()] + [edit["ticket"], lease[LEASE]]
                told.append(first["ticket"].replace("ql3t_", "ql3p_"))
                replies += [scene.send(request.with_headers({PRESENCE: value})) for value in told]
                assert {reply.status for reply in replies[1:]} <= {400, 401, 428}
                scene.withdraw(first, token)
            assert not [reply for reply in replies if HIDDEN.encode() in reply.content], route.path

    assert len(challenged) == 20
    assert definitions(box) == before
    assert scene.owner.get(f"/task-overview?search={HIDDEN}")["tasks"] == []


def test_the_device_address_admits_no_token_to_any_route(box):
    server = box.serve("--device-listen", "127.0.0.1:0")
    scene = Scene(server)
    server.url, before = server.device_url, box.contents(without=("scheduler",))

    for route in ROUTES:
        reply = scene.send(scene.request(route).with_token(scene.owner.token))
        assert reply.status == (401 if is_for_devices(route) else 404), route.path

    assert box.contents(without=("scheduler",)) == before


def test_a_role_in_one_project_reaches_nothing_of_another_through_its_own(scene, tokens):
    for route in ROUTES:
        if route.method == "GET" and not route.path.startswith("/api/v1/"):
            request = scene.request(route).with_token(tokens["outsider"])
            reply = scene.send(request._replace(path=request.path.replace("/default/", "/other/")))
            assert reply.status == (404 if route.path.count("{") > 1 else 200), route.path
            assert reply.status == 404 or not re.search(rb'"(job|yearly|SPARE)"', reply.content), reply

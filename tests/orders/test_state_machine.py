"""Two admins and two devices act in any order, on stale knowledge, across replays, expiry and restarts."""

import shutil
import tempfile
from collections import Counter
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from edgeconsole import clock
from edgeconsole.orders import executions
from tests.orders.actors import DAY, MINUTE, Deal, Site, new_id
from tests.trials.sizes import size

ACTIVE = ("PENDING_DELIVERY", "DELIVERED", "ACKNOWLEDGED", "EXECUTING")
either, any_index = st.integers(0, 1), st.integers(0, 30)
reached = Counter()


def pick(items, index):
    """Counted from the newest, which is the likeliest to still matter."""
    return items[-1 - index % len(items)]


class Orders(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = 1_800_000_000_000
        self._clock = mock.patch.object(clock, "now_ms", lambda: self.now)
        self._clock.start()
        self.folder = tempfile.mkdtemp()
        self.site = Site(self.folder)
        self.restart()
        self.admins = [self.site.admin("admin"), self.site.admin("reviewer")]
        self.robots = [self.site.robot("phone"), self.site.robot("tablet")]
        self.deals = [
            Deal(self.admins[0], self.robots[0]).reach("ACKNOWLEDGED"),
            Deal(self.admins[0], self.robots[1]).reach("WAITING"),
        ]
        self.sent, self.go_aheads, self.history, self.details = [], Counter(), {}, {}
        self.site.request = self.overhear

    def teardown(self):
        self._clock.stop()
        self.site.store.close()
        shutil.rmtree(self.folder)

    def overhear(self, *request):
        """Keeps every POST for a later replay, and counts each go-ahead, whoever gets to see it."""
        reply = Site.request(self.site, *request)
        assert reply.status < 500, reply
        if request[0] == "POST":
            self.sent.append(request)
            reached[reply.json.get("code") if reply.json else None] += 1
        if reply.json and reply.json.get("proceed"):
            authorization = reply["authorization"]
            # By the last look, which was before this rule began.
            before = self.details[authorization["task_id"]]
            assert not before["task"]["cancel_requested"] and before["execution"]["outcome"] is None
            assert before["order_authorizations"][-1]["id"] == authorization["id"]
            assert before["order_authorizations"][-1]["status"] in ACTIVE[:3]
            self.go_aheads[authorization["task_id"]] += 1
        return reply

    @rule(admin=either)
    def file(self, admin):
        if len(self.deals) < 4:
            self.deals.append(Deal(self.admins[admin], None))

    @rule(
        robot=either,
        steps=st.integers(1, 3),
        mishap=st.sampled_from(["", "", "lost reply", "dearer", "failed"]),
    )
    def device_works(self, robot, steps, mishap):
        for _ in range(steps):
            work = self.robots[robot].post("/claims").json
            if work is None:
                return
            deal = next(deal for deal in self.deals if deal.id == work["task"]["id"])
            deal.robot, deal.execution_id = self.robots[robot], work["execution"]["id"]
            if work["directive"] == "SEARCH":
                deal.propose()
            elif work["directive"] == "STOP":
                deal.on_execution("finish", {"outcome": "CANCELED"})
            elif work["directive"] == "COLLECT":
                (deal.collect if work["authorization"]["status"] == ACTIVE[0] else deal.acknowledge)()
            elif work["directive"] == "VERIFY":
                deal.attempt_id = new_id()
                deal.begin(**({"unit_price_minor": 9999} if mishap == "dearer" else {}))
                if mishap == "lost reply":
                    deal.begin()
            else:
                deal.result(outcome="FAILED" if mishap == "failed" else "ORDER_CREATED")

    @rule(deal=any_index, admin=either, candidate=st.integers(0, 2), supersede=st.booleans())
    def authorize(self, deal, admin, candidate, supersede):
        deal = pick(self.deals, deal)
        if hasattr(deal, "keys"):
            deal.admin = self.admins[admin]
            old_id = deal.granted["id"] if supersede and hasattr(deal, "granted") else None
            deal.authorize(deal.choice(candidate, supersedes_authorization_id=old_id))

    @rule(deal=any_index, candidate=either)
    def authorize_and_deliver(self, deal, candidate):
        deal = pick(self.deals, deal)
        if hasattr(deal, "keys") and deal.authorize(deal.choice(candidate)).status == 201:
            deal.collect()
            deal.acknowledge()

    @rule(deal=any_index, action=st.sampled_from(["revoke", "revoke", "reject", "cancel", "resolve"]))
    def admin_steps_in(self, deal, action):
        deal = pick(self.deals, deal)
        if action == "resolve":
            deal.admin.post(f"/{deal.id}/resolve", {"order_reference": None})
        elif hasattr(deal, {"revoke": "granted", "reject": "keys", "cancel": "id"}[action]):
            getattr(deal, action)()

    @rule(index=any_index, robot=either, action=st.sampled_from(["collect", "acknowledge", "begin", "begin"]))
    def device_tries_any_authorization(self, index, robot, action):
        known = [each for detail in self.details.values() for each in detail["order_authorizations"]]
        if known:
            one = pick(known, index)
            offer = {
                "unit_price_minor": 0,
                "quantity": 2,
                "detail_sha256": one["fingerprints"]["detail_sha256"],
            }
            body = {"attempt_id": new_id(), **offer} if action == "begin" else b""
            reply = self.robots[robot].post(f"/authorizations/{one['id']}/{action}", body)
            assert (reply.status == 404) == (one["device_id"] != self.robots[robot].id)

    @rule(index=any_index)
    def replay(self, index):
        if self.sent:
            self.overhear(*pick(self.sent, index))

    @rule(step=st.sampled_from([MINUTE, 16 * MINUTE, 31 * MINUTE, DAY, -10 * MINUTE]))
    def move_the_clock(self, step):
        if step < 0:
            # A clock that goes back undoes an expiry that only reads have shown, so it is committed first.
            with self.site.store.write():
                executions.expire_all(self.site.store, self.now)
        self.now += step

    @rule()
    def restart(self):
        self.site.restart()
        self.site.store.db.execute("PRAGMA synchronous = OFF")

    @invariant()
    def one_authorization_one_go_ahead_and_a_fixed_history(self):
        for deal in self.deals:
            detail = self.details[deal.id] = deal.detail
            task, granted = detail["task"], detail["order_authorizations"]
            reached.update({task["status"], *(each["status"] for each in granted)})
            assert sum(each["status"] in ACTIVE for each in granted) <= 1
            assert self.go_aheads[deal.id] == sum(each["attempt_id"] is not None for each in granted) <= 1
            if self.go_aheads[deal.id]:
                assert task["status"] in ("ORDERING", "SUCCEEDED", "FAILED", "MANUAL_REQUIRED")
            assert [event["task_version"] for event in detail["events"]] == list(
                range(1, task["version"] + 1)
            )
            snapshots = [each | {"status": None, "attempt_id": None} for each in granted]
            for kind, records in enumerate((snapshots, detail["reviews"], detail["events"])):
                earlier = self.history.get((deal.id, kind), [])
                assert records[: len(earlier)] == earlier
                self.history[deal.id, kind] = records


def test_no_sequence_of_steps_breaks_the_rules():
    limits = settings(
        max_examples=size(25, 200),
        stateful_step_count=40,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Orders, settings=limits)

    deep_states = {"CONSUMED", "SUPERSEDED", "REVOKED", "MANUAL_REQUIRED", *size([], ["CANCELED"])}
    refusals = {"authorization_used", "authorization_ended", "execution_expired"}
    assert deep_states | refusals <= set(reached), "the walk must get far enough to prove something"

"""The audit chain shows any change to it, and nothing happens without its entry."""

import random
import time

import pytest

from edgeconsole.authority import access, audit, audit_search, idempotency
from edgeconsole.errors import Conflict, Refusal
from edgeconsole.tasks.definitions import editing
from tests.support.rig import contents, draft

OWNER = access.local_owner()


def record(store, count, caller=OWNER, action="task.update"):
    with store.write():
        for number in range(count):
            audit.record(store, caller, action, f"job{number}")


@pytest.mark.parametrize(
    "change",
    [
        *(
            f"UPDATE audit SET {column} = 'x' WHERE sequence = 3"
            for column in (
                "project",
                "user",
                "credential_id",
                "address",
                "action",
                "subject",
                "outcome",
                "detail",
            )
        ),
        "UPDATE audit SET at_ms = at_ms + 1 WHERE sequence = 3",
        "UPDATE audit SET previous_hash = hash WHERE sequence = 3",
        "DELETE FROM audit WHERE sequence = 3",
        "DELETE FROM audit WHERE sequence = 3; UPDATE audit SET sequence = sequence - 1 WHERE sequence > 3",
    ],
)
def test_a_changed_or_removed_entry_is_named(store, change):
    record(store, 5)
    assert audit.verify(store)[0] == 5

    store.db.execute(change)

    with pytest.raises(Refusal, match="broken at entry 3"):
        audit.verify(store)


def test_the_chain_verifies_after_pruning_but_not_after_losing_more_of_its_start(store):
    record(store, audit.ENTRIES_KEPT + 7)
    assert store.row("SELECT min(sequence), count(*) FROM audit") == (8, audit.ENTRIES_KEPT)
    assert audit.verify(store)[0] == audit.ENTRIES_KEPT + 7
    with pytest.raises(Refusal, match="older than the 10,000"):
        audit.require_head(store, 7, "0" * 64)

    store.db.execute("DELETE FROM audit WHERE sequence = 8")

    with pytest.raises(Refusal, match="broken at entry 8"):
        audit.verify(store)


@pytest.mark.parametrize("written_since", [0, 4])
def test_a_head_kept_elsewhere_shows_that_the_end_was_cut_off(store, written_since):
    record(store, 5)
    head = audit.verify(store)
    record(store, 1)
    audit.require_head(store, *head)

    store.db.execute("DELETE FROM audit WHERE sequence > 3")
    record(store, written_since)

    with pytest.raises(Refusal, match="entry 5 was removed or rewritten"):
        audit.require_head(store, *head)


def test_a_change_whose_entry_cannot_be_written_does_not_happen(store):
    store.db.execute("CREATE TRIGGER jam BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'jam'); END")
    before = contents(store)

    with pytest.raises(Refusal) as refusal:
        editing.save(store, OWNER, "job", draft("job", cron="@daily"), None)

    assert refusal.value.code == "security_audit_unavailable"
    assert contents(store) == before


def test_an_entry_holds_nothing_of_the_definition(store):
    editing.save(store, OWNER, "job", draft("job", "wget hidden.example"), None)

    [entry] = audit_search.entries(store, audit_search.Filters(), 10, after=0, before=None)

    assert (entry.action, entry.subject, entry.detail) == ("task.create", "job", "revision 1")


def test_a_project_reads_only_its_own_entries_in_either_direction(store):
    for caller in (OWNER, access.local_owner("lab"), OWNER):
        record(store, 2, caller)

    def sequences(**bounds):
        return [
            entry.sequence
            for entry in audit_search.entries(store, audit_search.Filters(project="default"), 3, **bounds)
        ]

    assert (sequences(after=1, before=None), sequences(after=0, before=6)) == ([2, 5, 6], [5, 2, 1])


def test_a_flood_of_refusals_is_counted_rather_than_written(store, monkeypatch):
    refusals = audit.RefusalLog(store)
    for _ in range(100):
        refusals.record(OWNER, "task.update", "job", "forbidden")

    later = time.monotonic() + audit.SECONDS_PER_REFUSAL
    monkeypatch.setattr(time, "monotonic", lambda: later)
    refusals.record(OWNER, "task.update", "job", "forbidden")

    entries = audit_search.entries(store, audit_search.Filters(), 200, after=0, before=None)
    assert len(entries) == audit.REFUSAL_BURST + 1
    assert entries[-1].detail == "forbidden (80 earlier refusals left out)"


def test_a_first_result_is_replayed_for_the_same_request_and_only_old_loose_ones_are_pruned(store):
    def once(value, request, result, scope="scope", subject=None):
        key = idempotency.IdempotencyKey(scope, value, request, Conflict("reused", "reused"))
        return idempotency.once(store, key, lambda: result, subject=subject)

    with store.write():
        assert once("tied", {"a": 1, "b": 2}, "first", subject="subject") == "first"
        for number in range(idempotency.RECORDS_KEPT + 1):
            once(str(number), None, number)

    assert once("tied", {"b": 2, "a": 1}, "second") == idempotency.Replay(b'"first"')
    with pytest.raises(Conflict, match="reused"):
        once("tied", {"a": 2}, "second")
    assert [once(value, None, "again") for value in "10"] == [idempotency.Replay(b"1"), "again"]
    assert once("tied", {}, "second", scope="another") == "second"


@pytest.fixture
def small_log(store, monkeypatch):
    """It keeps five entries of each kind."""
    monkeypatch.setattr(audit, "ENTRIES_KEPT", 5)
    return store


def kept(store):
    return [sequence for (sequence,) in store.rows("SELECT sequence FROM audit ORDER BY sequence")]


def record_any(store, kind):
    action, outcome = ("task.update", "refused") if kind == "refusal" else (kind, "allowed")
    with store.write():
        audit.record(store, OWNER, action, "job", outcome=outcome)


def test_starts_stops_emits_and_refusals_push_out_only_each_other(small_log):
    kinds = ("task.update", "secret.put", "run.start", "run.stop", "event.emit", "order.file", "refusal")
    written = random.Random(1).choices(kinds, k=150)
    for count, kind in enumerate(written, 1):
        record_any(small_log, kind)

        changes = [number for number in range(1, count + 1) if written[number - 1] in kinds[:2]]
        others = [number for number in range(1, count + 1) if number not in changes]
        assert kept(small_log) == sorted(changes[-5:] + others[-5:])
        assert audit.verify(small_log)[0] == count


def test_no_entry_can_be_removed_beside_a_gap_and_later_pruning_does_not_hide_it(small_log):
    for kind in ["task.update", "run.start", "run.start"] * 4:
        record_any(small_log, kind)
    assert kept(small_log) == [1, 4, 6, 7, 8, 9, 10, 11, 12]

    for sequence in (1, 4, 7, 10):
        with pytest.raises(Refusal, match="removed"), small_log.write():
            small_log.execute("DELETE FROM audit WHERE sequence = ?", sequence)
            record(small_log, 12, action="run.start")
            audit.verify(small_log)
        assert audit.verify(small_log)[0] == 12


def test_a_full_log_of_the_first_release_verifies_and_keeps_its_changes(small_log, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "ENTRIES_KEPT", 100)
        for kind in ["run.start", "task.update"] * 6:
            record_any(small_log, kind)
    # As that release pruned: all but the latest, and with no seal.
    small_log.db.execute("DELETE FROM audit WHERE sequence <= 7")
    head = audit.verify(small_log)

    for _ in range(9):
        record_any(small_log, "run.start")
        audit.verify(small_log)

    assert kept(small_log) == [8, 10, 12, 17, 18, 19, 20, 21]
    audit.require_head(small_log, *head)
    with pytest.raises(Refusal, match="give a later head"):
        audit.require_head(small_log, 11, "0" * 64)

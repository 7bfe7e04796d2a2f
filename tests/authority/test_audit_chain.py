"""The audit chain shows any change to it, and nothing happens without its entry."""

import time

import pytest

from edgeconsole.authority import access, audit, idempotency
from edgeconsole.errors import Refusal
from edgeconsole.tasks.definitions import editing
from tests.support.rig import contents, draft

OWNER = access.local_owner()


def record(store, count, caller=OWNER):
    with store.write():
        for number in range(count):
            audit.record(store, caller, "task.update", f"job{number}")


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

    [entry] = audit.entries(store, None, 10, after=0, before=None)

    assert (entry.action, entry.subject, entry.detail) == ("task.create", "job", "revision 1")


def test_a_project_reads_only_its_own_entries_in_either_direction(store):
    for caller in (OWNER, access.local_owner("lab"), OWNER):
        record(store, 2, caller)

    def sequences(**bounds):
        return [entry.sequence for entry in audit.entries(store, "default", 3, **bounds)]

    assert (sequences(after=1, before=None), sequences(after=0, before=6)) == ([2, 5, 6], [5, 2, 1])


def test_a_flood_of_refusals_is_counted_rather_than_written(store, monkeypatch):
    refusals = audit.RefusalLog(store)
    for _ in range(100):
        refusals.record(OWNER, "task.update", "job", "forbidden")

    later = time.monotonic() + audit.SECONDS_PER_REFUSAL
    monkeypatch.setattr(time, "monotonic", lambda: later)
    refusals.record(OWNER, "task.update", "job", "forbidden")

    entries = audit.entries(store, None, 200, after=0, before=None)
    assert len(entries) == audit.REFUSAL_BURST + 1
    assert entries[-1].detail == "forbidden (80 earlier refusals left out)"


def test_a_first_reply_is_recalled_for_the_same_request_and_only_old_loose_ones_are_pruned(store):
    with store.write():
        idempotency.remember(store, "scope", "tied", {"a": 1, "b": 2}, 201, b"first", "subject")
        for number in range(idempotency.RECORDS_KEPT + 1):
            idempotency.remember(store, "scope", str(number), number, 200, b"")

    assert idempotency.recall(store, "scope", "tied", {"b": 2, "a": 1}) == idempotency.FirstReply(
        True, 201, b"first"
    )
    assert not idempotency.recall(store, "scope", "tied", {"a": 2}).is_same_request
    assert idempotency.recall(store, "another scope", "tied", {}) is None
    assert [idempotency.recall(store, "scope", key, 0) is None for key in "01"] == [True, False]

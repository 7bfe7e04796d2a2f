"""Format steps go up and down, together or not at all."""

import os
import shutil

import apsw
import pytest

from edgeconsole.authority import access, credentials
from edgeconsole.errors import Refusal
from edgeconsole.resources import SQL
from edgeconsole.store import migrations
from edgeconsole.store.database import Store


def schema(store):
    return store.rows("SELECT name, sql FROM sqlite_schema ORDER BY name")


def test_the_steps_are_numbered_pairs_without_gaps():
    expected = [
        (f"{number:04}", direction)
        for number in range(1, migrations.latest_version() + 1)
        for direction in ("down", "up")
    ]

    assert [(name[:4], name.split(".")[1]) for name in sorted(os.listdir(SQL))] == expected


def test_each_step_down_undoes_its_step_up(store):
    migrations.migrate(store.db, 0)
    assert [name for name, _ in schema(store)] == ["identity"]

    for version in range(1, migrations.latest_version() + 1):
        before = schema(store)
        migrations.migrate(store.db, version)
        migrations.migrate(store.db, version - 1)
        assert schema(store) == before
        migrations.migrate(store.db, version)


def test_every_table_is_strict(store):
    loose = "SELECT name FROM pragma_table_list WHERE NOT strict AND name NOT LIKE 'sqlite%'"

    assert store.rows(loose) == []


def test_a_step_down_that_would_destroy_data_is_refused_with_the_steps_before_it(store):
    credentials.create(store, access.local_owner(), "ana", "owner")
    before = schema(store)

    for _ in range(2):
        with pytest.raises(Refusal, match=r"nothing changed: .* would destroy them"):
            migrations.migrate(store.db, 0)

    assert (schema(store), migrations.version_of(store.db)) == (before, migrations.latest_version())


@pytest.fixture
def next_step(store, tmp_path, monkeypatch):
    """The file of one more step than `store` has taken, as a newer release would bring."""
    number = migrations.latest_version() + 1
    shutil.copytree(SQL, tmp_path / "sql")
    monkeypatch.setattr(migrations, "SQL", str(tmp_path / "sql"))
    return tmp_path / "sql" / f"{number:04}_more.up.sql"


def test_a_populated_older_database_is_upgraded_on_opening(store, next_step):
    token, _ = credentials.create(store, access.local_owner(), "ana", "owner")
    next_step.write_text("ALTER TABLE credentials ADD COLUMN note TEXT;")

    upgraded = Store(store.folder)

    assert upgraded.rows("SELECT user, note FROM credentials") == [("ana", None)]
    assert credentials.authenticate(upgraded, f"Bearer {token}", "default", "").role == "owner"


def test_a_step_that_fails_half_way_leaves_the_old_format_whole(store, next_step):
    before = schema(store), migrations.version_of(store.db)
    next_step.write_text("CREATE TABLE half (x INTEGER) STRICT; DROP TABLE absent;")

    with pytest.raises(apsw.SQLError):
        Store(store.folder)

    assert (schema(store), migrations.version_of(store.db)) == before

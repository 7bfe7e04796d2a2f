import os

import pytest

from tests.scripts.site import Owner, Repository, script


@pytest.fixture
def owner(box, capfd, monkeypatch):
    # It would wait for all that other tests have written.
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.chdir(box.root)
    return Owner(box, capfd, monkeypatch)


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path / "ana/repo")
    made.commit({"sign.sh": script("one"), "old.sh": script("old", name="Old"), "README.md": "Hello"})
    return made


@pytest.fixture
def following(owner, repository):
    """The owner, with the subscription `daily` applied, and every update to follow."""
    owner("subscription", "add", "daily", repository.path, "--follow")
    return owner

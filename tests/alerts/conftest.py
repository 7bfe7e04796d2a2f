import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from edgeconsole.cli.main import main
from tests.alerts.receiver import Receiver


@pytest.fixture
def receiver():
    with closing(Receiver()) as made:
        yield made


@pytest.fixture
def notify(monkeypatch, capsys):
    """Run `edgeconsole notify ...` in this process, with the variables that its task would have."""

    def run(*words, url, events=()):
        monkeypatch.setenv("EDGECONSOLE_NOTIFY_URL", url)
        monkeypatch.setenv("EDGECONSOLE_EVENTS", json.dumps(events))
        status = main(["notify", *words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run

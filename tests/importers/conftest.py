import io
import json
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest

from edgeconsole.cli.main import main
from edgeconsole.importers.crontab import moves
from edgeconsole.store.database import Store
from edgeconsole.store.folder import Folder
from tests.importers.qinglong_folder import QingLong


class Owner:
    """The command line, called in this process, on a data folder that does not exist yet."""

    def __init__(self, data, capture):
        self.data, self._capture = data, capture

    def attempt(self, *words):
        self._capture.readouterr()
        status = main(["--data", str(self.data), *map(str, words)])
        out, err = self._capture.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def run(self, *words, stdin=""):
        with (
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))) if stdin else nullcontext()
        ):
            result = self.attempt(*words)
        assert result.status == 0, result.err
        return result

    def refusal(self, *words):
        before = self.stored()
        result = self.attempt(*words)
        assert (result.status, self.stored()) == (1, before)
        return result.err

    def json(self, *words):
        return json.loads(self.run(*words, "--json").out)

    def enabled(self, *words):
        return {task["taskId"]: task["enabled"] for task in self.json(*words, "task", "list")}

    def store(self):
        return Store(Folder(str(self.data)))

    def stored(self):
        return files_under(self.data)


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


@pytest.fixture
def owner(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(moves, "quiet_wait", lambda now, tasks: 0)
    return Owner(tmp_path / "edgeconsole", capfd)


@pytest.fixture
def crontab(tmp_path):
    """Root's crontab, at a path that tells its dialect."""
    path = tmp_path / "etc/crontabs/root"
    path.parent.mkdir(parents=True)
    path.write_text(
        "# Porch light\n"
        "0 22 * * * /srv/off.sh\n"
        "\n"
        "5 4 */5 * * /srv/trim.sh \\\n"
        "  --quietly\n"
        "0 6 * * * /srv/filter.sh #filter-cron-task\n"
        "61 * * * * /srv/broken.sh\n"
    )
    return path


@pytest.fixture
def panel(tmp_path):
    panel = QingLong(tmp_path / "ql/data")
    yield panel
    panel.db.close()

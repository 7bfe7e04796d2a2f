import pytest

from edgeconsole.errors import Unavailable
from edgeconsole.store import files


@pytest.mark.parametrize(
    ("mode", "name", "advice"),
    [
        (0o1777, "server.json", "a folder of its own"),
        (0o755, "passwd", "a folder of its own"),
        (0o755, "edgeconsole.db", "run: chmod 700"),
    ],
)
def test_chmod_is_advised_only_for_a_folder_of_ours(tmp_path, mode, name, advice):
    (tmp_path / name).touch()
    tmp_path.chmod(mode)
    with pytest.raises(Unavailable, match=advice):
        files.make_private_folder(str(tmp_path))
    assert tmp_path.stat().st_mode & 0o7777 == mode

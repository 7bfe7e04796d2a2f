"""Values of the settings form on which the service would not start."""

import socket

import pytest

from edgeconsole.cli import luci_settings
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.store.folder import Folder


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device_listen": "192.0.2.1:5701"}, "no such address"),
        ({"console": "1", "device_listen": "127.0.0.1:5700"}, "given twice"),
        ({"metrics_file": "/var/prometheus/"}, "is a folder"),
        ({"runtime": "/etc"}, "a folder of its own"),
        ({"data": "/dev/shm/edgeconsole-nowhere"}, "is in RAM"),
        ({"doze_after": "soon"}, "0 to 86400"),
    ],
)
def test_a_value_is_refused_with_its_cause(box, options, cause):
    with pytest.raises((Refusal, Invalid), match=cause):
        luci_settings.check(options, Folder(str(box.data)))


def test_a_port_in_use_is_refused_unless_it_is_the_servers_own(router, root, box):
    ours = router.serve(console=True).url.removeprefix("http://")

    def check(visitor, listen):
        options = {"console": "1", "listen": listen, "data": str(box.data), "runtime": str(box.root / "new")}
        return visitor.ask_box("/settings/check", {"options": options}).json

    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "in use" in check(root, f"127.0.0.1:{other.getsockname()[1]}")["message"]
    assert check(root, ours) == {}
    assert check(router.sign_in("reader", access=["read"]), ours)["code"] == "forbidden"
    assert not (box.root / "new").exists()

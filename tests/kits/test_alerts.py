"""An alert's task runs edgeconsole itself, wherever that is by then."""

from contextlib import closing

import pytest

from tests.alerts.receiver import Receiver
from tests.kits.artifacts import unpack
from tests.kits.scratch_root import INSTALL
from tests.kits.test_install import next_release
from tests.kits.unpacked import box_of
from tests.support.waiting import wait_until


@pytest.fixture
def receiver():
    with closing(Receiver()) as made:
        yield made


def test_alerts_go_on_after_an_upgrade_and_https_names_the_missing_package(router, receiver):
    router.run(INSTALL)
    assert (
        "python3-openssl" in router.attempt("echo https://127.0.0.1/t | edgeconsole notify add ntfy").stderr
    )
    router.run(f"echo {receiver.url} | edgeconsole notify add webhook")
    next_release(router)
    router.run(INSTALL)

    router.run("edgeconsole task add broken --shell 'exit 3' && edgeconsole task run broken")

    [alert] = wait_until(receiver.bodies)
    assert (alert["taskId"], alert["exitCode"]) == ("broken", 3)


@pytest.mark.parametrize("target", ["amd64-musl-py3.11", "amd64-musl-py3.13"])
def test_a_kit_that_is_not_installed_sends_alerts(target, tmp_path, receiver):
    box = box_of(unpack(target, tmp_path), target, tmp_path)
    box.cli("notify", "add", "webhook", input=receiver.url)

    box.cli("notify", "test")

    assert receiver.bodies()[0]["event"] == "test"

"""Debian's Firefox, driven through its built-in Marionette server. Playwright needs a patched build."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

from tests.support.waiting import wait_until

_PREFERENCES = {
    "marionette.port": 0,
    # A proxy that is not there keeps Firefox's own requests on this machine. Loopback needs none.
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.failover_direct": False,
}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession", timeouts={"implicit": 30_000})

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error["message"]
        return result.get("value")

    def find(self, xpath):
        """Waits for a match, and gives the last: that of the topmost dialog."""
        [element_id] = self.call("FindElement", using="xpath", value=f"({xpath})[last()]").values()
        return element_id

    def shows(self, text):
        self.find(f'//*[text()[contains(., "{text}")]]')

    def text_of(self, xpath):
        return self.call("GetElementText", id=self.find(xpath))

    def click(self, text):
        control = f'//*[self::button or self::a or self::option][. = "{text}" or @aria-label = "{text}"]'
        self.call("ElementClick", id=self.find(control))

    def type(self, label, keys):
        control = f'//*[@id = //label[. = "{label}"]/@for] | //label[. = "{label}"]/input'
        self.call("ElementSendKeys", id=self.find(control), text=keys)


@contextmanager
def launch(profile):
    profile.mkdir()
    port_file = profile / "MarionetteActivePort"
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        ports = {f"network.proxy.{kind}_port": nowhere.getsockname()[1] for kind in ("http", "ssl")}
        lines = [
            f'user_pref("{name}", {json.dumps(value)});' for name, value in (_PREFERENCES | ports).items()
        ]
        (profile / "user.js").write_text("\n".join(lines))
        command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
        with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
            try:
                wait_until(lambda: port_file.exists() and port_file.read_text())
                with (
                    socket.create_connection(("127.0.0.1", int(port_file.read_text()))) as connection,
                    connection.makefile("rwb") as stream,
                ):
                    yield Firefox(stream)
            finally:
                process.terminate()

"""All open connections: accepting them, giving each its turn, and closing those that stall."""

import select
import socket
import time
from collections.abc import Iterable

from edgeconsole.store.database import Store
from edgeconsole.text import warn
from edgeconsole.web import replies
from edgeconsole.web.api_request import Services
from edgeconsole.web.app import App
from edgeconsole.web.server.channels import TIMEOUT_SECONDS, Channel, Site
from edgeconsole.web.server.origins import Origins

MAX_UPLOADS = 4
# When every connection is taken, one that has made us wait this long gives way to a new client.
PATIENCE_SECONDS = 1.0
# Replies that clients have yet to take may fill this much memory for each connection slot, on average.
HELD_BYTES_PER_SLOT = 256 * 1024


class Connections:
    """Descriptors come with a flag that says whether they serve the device routes only."""

    def __init__(
        self, store: Store, listeners: dict[int, bool], origins: Origins, luci_socket: str = ""
    ) -> None:
        self._limit = store.profile.connections
        self._services = Services(store)
        self._channels: dict[int, Channel] = {}
        self._origins, self._luci_socket = origins, luci_socket
        self._apps: dict[str, App] = {}
        self._sites: dict[str, Site] = {}
        self._listeners = {
            descriptor: self._with_site(descriptor, only) for descriptor, only in listeners.items()
        }
        self._accept_at = 0.0

    def adopt(self, descriptors: dict[int, bool]) -> None:
        for descriptor, devices_only in descriptors.items():
            self._open(*self._with_site(descriptor, devices_only))

    def idle_descriptors(self) -> dict[int, bool]:
        devices = self._sites.get("devices")
        return {descriptor: channel.site is devices for descriptor, channel in self._channels.items()}

    @property
    def is_idle(self) -> bool:
        return all(channel.is_idle for channel in self._channels.values())

    def needed_until(self, linger_seconds: float) -> float:
        """The monotonic time before which another request is likely, or a lease or challenge is live."""
        return max(
            self._services.live_until(),
            *(app.last_request_at + linger_seconds for app in self._apps.values()),
            *(
                app.last_device_request_at + min(linger_seconds, TIMEOUT_SECONDS)
                for app in self._apps.values()
            ),
        )

    def watch(self, poller: "select.poll") -> float:
        """Register what to wait for, and give the monotonic time at which to stop waiting."""
        now, until = time.monotonic(), float("inf")
        channels = list(self._channels.values())
        uploads = sum(channel.may_upload for channel in channels)
        for channel in channels:
            if channel.answer is not None:
                until = now
                continue
            if channel.wants_upload and not channel.may_upload and uploads < MAX_UPLOADS:
                channel.allow_upload()
                uploads += 1
            poller.register(channel.socket, channel.interest())
            until = min(until, channel.deadline)
        accept_at = self._accept_at
        if len(channels) >= self._limit:
            longest = self._longest_waiting()
            accept_at = max(accept_at, (longest.waiting_since if longest else now) + PATIENCE_SECONDS)
        if now < accept_at:
            return min(until, accept_at)
        for descriptor in self._listeners:
            poller.register(descriptor, select.POLLIN)
        return until

    def advance(self, ready: Iterable[int]) -> None:
        # Read before serving anyone: time that we spend on others is not a client's stalling.
        now = time.monotonic()
        is_crowded = len(self._channels) >= self._limit
        ready = list(ready)
        # One at a time, oldest first, so that only one long reply is in memory.
        if working := [channel for channel in self._channels.values() if channel.answer is not None]:
            self._turn(min(working, key=lambda channel: channel.waiting_since), is_crowded)
        for descriptor in ready:
            if descriptor in self._channels:
                self._turn(self._channels[descriptor], is_crowded)
        for channel in [channel for channel in self._channels.values() if channel.deadline <= now]:
            channel.handle_close()
        for descriptor in ready:
            if descriptor in self._listeners:
                self._accept(*self._listeners[descriptor], now)

    def drain(self) -> None:
        for app in self._apps.values():
            app.checks.is_draining = True

    def forget(self) -> None:
        """Zero the leases, and remove the proof files."""
        self._services.close()

    def _with_site(self, descriptor: int, devices_only: bool) -> tuple[socket.socket, Site]:
        """For a listener or a connection. Those of LuCI's socket are known by its path."""
        link = socket.socket(fileno=descriptor)
        kind = "devices" if devices_only else "console"
        if self._luci_socket and link.getsockname() == self._luci_socket:
            kind = "luci"
        if kind not in self._sites:
            self._apps[kind] = self._new_app(kind)
            self._sites[kind] = Site(self._apps[kind], self._channels)
        return link, self._sites[kind]

    def _new_app(self, kind: str) -> App:
        if kind == "luci":
            from edgeconsole.web.luci_app import LuciApp

            return LuciApp(self._services, self._luci_socket)
        return App(self._services, self._origins, devices_only=kind == "devices")

    def _turn(self, channel: Channel, is_crowded: bool) -> None:
        try:
            if channel.answer is not None:
                channel.work()
            elif channel.interest():
                channel.advance(is_crowded=is_crowded)
            else:
                # It asked for nothing, so this is a hang-up.
                channel.handle_close()
            if channel.held_bytes > HELD_BYTES_PER_SLOT:
                self._make_room_for(channel)
        except Exception as error:
            if not isinstance(error, OSError):
                replies.log_failure(error)
            channel.handle_close()

    def _make_room_for(self, newest: Channel) -> None:
        """Drop the large replies that have waited longest for their clients."""
        large = [item for item in self._channels.values() if item.held_bytes > HELD_BYTES_PER_SLOT]
        room = self._limit * HELD_BYTES_PER_SLOT
        for channel in sorted(large, key=lambda item: -item.waiting_since):
            room -= channel.held_bytes
            if room < 0 and channel is not newest:
                channel.handle_close()

    def _accept(self, listener: socket.socket, site: Site, now: float) -> None:
        if len(self._channels) >= self._limit:
            longest = self._longest_waiting()
            if longest is None or now < longest.waiting_since + PATIENCE_SECONDS:
                return
            longest.handle_close()
        try:
            connection = listener.accept()[0]
        except (BlockingIOError, ConnectionAbortedError):
            return
        except (OSError, MemoryError) as error:
            warn(f"a connection cannot be accepted: {getattr(error, 'strerror', 'out of memory')}")
            self._accept_at = now + PATIENCE_SECONDS
            return
        if channel := self._open(connection, site):
            # Its request has usually arrived by now.
            self._turn(channel, len(self._channels) >= self._limit)

    def _open(self, connection: socket.socket, site: Site) -> Channel | None:
        try:
            if connection.family == socket.AF_UNIX:
                return Channel(site, connection, "localhost")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return Channel(site, connection, connection.getpeername()[0])
        except (OSError, MemoryError):
            connection.close()
            return None

    def _longest_waiting(self) -> Channel | None:
        """Of those that we wait for. One whose reply is being made waits for us."""
        waiting = (channel for channel in self._channels.values() if channel.answer is None)
        return min(waiting, key=lambda channel: channel.waiting_since, default=None)

"""One client's connection: Waitress's channel, driven from our own loop and held to our limits."""

import re
import select
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import waitress.parser
from waitress.adjustments import Adjustments
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser, ParsingError, TransferEncodingNotImplemented
from waitress.task import WSGITask

from edgeconsole.errors import BadInput
from edgeconsole.web import replies
from edgeconsole.web.replies import Reply
from edgeconsole.web.routes import MAX_BODY_BYTES, MAX_UPLOAD_BYTES

TIMEOUT_SECONDS = 5.0
# For an upload to arrive, or a large reply to be taken.
TRANSFER_SECONDS = 30.0
# How long one turn of the loop works on a reply that is made in pieces.
SLICE_SECONDS = 0.002
MAX_HEADER_BYTES = 8192
_NEVER = 1 << 62

_ADJUSTMENTS = Adjustments(
    listen="",
    ident="",
    max_request_header_size=MAX_HEADER_BYTES + 1,
    max_request_body_size=_NEVER,
    # Nothing spills to a file, and nothing is sent before the whole reply is there.
    inbuf_overflow=_NEVER,
    outbuf_overflow=_NEVER,
    outbuf_high_watermark=_NEVER,
    log_socket_errors=False,
)
_ADJUSTMENTS.send_bytes = _NEVER

# Waitress's own two patterns backtrack for seconds on some 8 KiB lines. These accept the same lines.
_TOKEN = rb"[!#-'*+\-.^-z|~0-9A-Z]+"
vars(waitress.parser).update(
    first_line_re=re.compile(rb"(?P<method>%s) (?P<uri>[^ ]+)(?: HTTP/(?P<version>[0-9]\.[0-9]))?" % _TOKEN),
    HEADER_FIELD_RE=re.compile(rb"(?P<name>%s):(?P<value>[^\0-\10\n-\37\177]*)$" % _TOKEN),
)


class Site:
    """What a channel asks of its server. There are no worker threads to hand a request to, or to wake."""

    adj = _ADJUSTMENTS
    server_name = "edgeconsole"
    effective_port = 0

    def __init__(self, application: Callable[..., Iterable[bytes]], channels: dict[int, "Channel"]) -> None:
        self.application = application
        self.active_channels = channels

    def add_task(self, channel: "Channel") -> None:
        pass

    def pull_trigger(self) -> None:
        pass


class _Parser(HTTPRequestParser):
    """Leaves unread a body that no route would take. Its request is answered at once, with a refusal."""

    has_unread_body = False
    headers: dict[str, str]

    def parse_header(self, header_plus: bytes) -> None:
        try:
            super().parse_header(header_plus)
        except TransferEncodingNotImplemented:
            self.chunked = True
        except (ValueError, ParsingError):
            # Or Waitress would invite a body, and wait for it.
            self.expect_continue = False
            raise ParsingError("Invalid request") from None
        is_upload = getattr(self, "path", "").endswith("/evidence")
        if self.chunked:
            self.headers["TRANSFER_ENCODING"] = "chunked"
            self.headers.pop("CONTENT_LENGTH", None)
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
        if "TRANSFER_ENCODING" in self.headers or self.content_length > limit:
            self.body_rcv, self.content_length, self.has_unread_body = None, 0, True
            self.headers["CONNECTION"] = "close"
        if self.body_rcv is None:
            self.expect_continue = False


class _Answer:
    """The reply to one request. It is made a slice at a time, and sent only when it is whole.

    So it always has a length, a failure half way is still a clear refusal, and a change that has begun
    is finished even if its client leaves.
    """

    def __init__(self) -> None:
        self.status = ""
        self.headers: list[tuple[str, str]] = []
        self.body = bytearray()
        self.is_last = False
        # The rest of the body, if the application makes it in pieces.
        self.pieces: Iterator[bytes] | None = None

    def begin(self, application: Callable[..., Iterable[bytes]], environ: object) -> None:
        try:
            body = application(environ, self._start_response)
            if isinstance(body, list):
                self.body += b"".join(body)
            else:
                self.pieces = iter(body)
        except Exception as error:
            self.replace(replies.failed(error))

    def work(self) -> bool:
        """Take pieces for one slice of time. Says whether the body is whole."""
        until = time.monotonic() + SLICE_SECONDS
        try:
            for piece in self.pieces or ():
                self.body += piece
                if time.monotonic() >= until:
                    return False
        except Exception as error:
            self.replace(replies.failed(error))
        return True

    def replace(self, reply: Reply) -> None:
        """Refuse instead, and close the connection afterwards."""
        assert isinstance(reply.body, bytes)
        self.is_last, self.pieces = True, None
        self.status = f"{reply.status} {HTTPStatus(reply.status).phrase}"
        self.headers, self.body = list(reply.all_headers().items()), bytearray(reply.body)

    def _start_response(self, status: str, headers: list[tuple[str, str]], exc_info: object = None) -> None:
        self.status, self.headers = status, headers


class _SendAnswer(WSGITask):
    """Waitress's own task would run the application to its end in one go."""

    def execute(self) -> None:
        channel: Any = self.channel
        answer: _Answer = channel.answer
        self.complete, self.status, self.response_headers = True, answer.status, answer.headers
        self.content_length = len(answer.body)
        if answer.is_last:
            self.set_close_on_finish()
        self.write(bytes(answer.body))


def _refuse_malformed(status: int) -> Reply:
    if status == 431:
        message = f"send at most {MAX_HEADER_BYTES} header bytes"
        return replies.refused(BadInput("request_headers_too_large", message))
    return replies.refused(BadInput("invalid_request", "this is not a well-formed HTTP/1.1 request"))


class Channel(HTTPChannel):
    parser_class = _Parser
    task_class = error_task_class = _SendAnswer  # type: ignore[assignment]
    request: Any
    requests: Any
    socket: Any

    def __init__(self, site: Site, connection: Any, address: str) -> None:
        server: Any = site
        super().__init__(server, connection, (address, 0), site.adj, map={})
        self.site = site
        self.may_upload = False
        # Set while a reply is being made. The socket is not watched then.
        self.answer: _Answer | None = None
        # The size of the reply that is on its way. All of it stays in memory until the last byte is sent.
        self.held_bytes = 0
        self._is_discarding = self._must_discard = False
        self._begin_waiting()

    @property
    def is_idle(self) -> bool:
        """Between two requests, with nothing of either in memory."""
        return not (self.request or self.requests or self.total_outbufs_len or self._is_discarding)

    @property
    def wants_upload(self) -> bool:
        return self.request is not None and self.request.content_length > MAX_BODY_BYTES

    def allow_upload(self) -> None:
        self.may_upload = True
        self._begin_waiting(TRANSFER_SECONDS)

    def interest(self) -> int:
        if self.total_outbufs_len or self.requests:
            return select.POLLOUT
        return 0 if self.wants_upload and not self.may_upload else select.POLLIN

    def advance(self, *, is_crowded: bool) -> None:
        """The socket is ready for what `interest` asked. At most one request is served in a turn."""
        if not (self.total_outbufs_len or self.requests):
            self._receive()
        if self.connected and self.requests and not self.total_outbufs_len:
            self._begin_answer(is_crowded)
        else:
            self._send()

    def work(self) -> None:
        """Go on with the reply that is being made, and start to send it once it is whole."""
        assert self.answer is not None
        if self.answer.work():
            self._finish_answer()

    def _finish_answer(self) -> None:
        self.service()
        self.answer, self.held_bytes = None, self.total_outbufs_len
        self._begin_waiting(TRANSFER_SECONDS if self.total_outbufs_len > MAX_BODY_BYTES else TIMEOUT_SECONDS)
        self._send()

    def _send(self) -> None:
        if self.connected and self.total_outbufs_len:
            self._flush_some()  # type: ignore[attr-defined]
            if not self.total_outbufs_len:
                self.outbufs, self.held_bytes = [OverflowableBuffer(_NEVER)], 0
                self._begin_waiting()
        if self.connected and self.close_when_flushed and not (self.total_outbufs_len or self._is_discarding):
            self._end()

    def _receive(self) -> None:
        was_idle = self.is_idle
        # Small reads bound how many pipelined requests are parsed ahead.
        size = max(MAX_HEADER_BYTES, min(self.request.body_rcv.remain, 65536) if self.may_upload else 0)
        try:
            data = self.socket.recv(size)
        except BlockingIOError:
            return
        if not data:
            self.handle_close()
        elif not self._is_discarding:
            # Blank lines begin no request, and must not buy a client more time.
            if was_idle and not data.isspace():
                self._begin_waiting()
            self.received(data)

    def _begin_answer(self, is_crowded: bool) -> None:
        request = self.requests[0]
        self._must_discard = bool(request.has_unread_body or request.error or len(self.requests) > 1)
        if is_crowded:
            # Others are waiting for a connection. This client is told so, and queues behind them.
            request.headers["CONNECTION"] = "close"
        self.may_upload = False
        self.answer = _Answer()
        if request.error:
            self.answer.replace(_refuse_malformed(request.error.code))
        else:
            self.answer.begin(self.site.application, WSGITask(self, request).get_environment())
        if self.answer.pieces is None:
            self._finish_answer()
        else:
            self.deadline = float("inf")

    def _end(self) -> None:
        if not self._must_discard:
            self.handle_close()
            return
        # Closing with input unread resets the connection, and the client would lose our reply.
        self._is_discarding, self.request = True, None
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def _begin_waiting(self, seconds: float = TIMEOUT_SECONDS) -> None:
        self.waiting_since = time.monotonic()
        self.deadline = self.waiting_since + seconds

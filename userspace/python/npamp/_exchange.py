# SPDX-License-Identifier: MIT
"""One request and all that follows it."""

from __future__ import annotations

import asyncio
import copy
import errno
from collections import deque
from ctypes import byref
from typing import TYPE_CHECKING, Self

from . import _native
from ._message import (
    Body,
    Content,
    Error,
    Http,
    Kind,
    Message,
    ServiceError,
    TransportError,
    read_message,
    to_error,
    write_message,
)
from ._native import lib

if TYPE_CHECKING:
    from ._connection import Connection

UNREAD_LIMIT = 64 << 20  # on one exchange, while others keep the connection reading
MESSAGE_COST = 4096  # counted for each unread message besides its body
TRACKED = 1  # with any data, the library says when an exchange is over


class Exchange:
    """One request and all that follows it.  Iterate over it to receive."""

    request: Message
    """In a handler: the request or the notification."""

    def __init__(self, connection: Connection, name: int, session: bool) -> None:
        self.connection = connection
        self.session = session
        self._name = name
        self._inbox: deque[Message] = deque()
        self._unread = 0  # the inbox's share of the connection's count
        self._ended = False
        self._failure: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None

    def __aiter__(self) -> Exchange:
        return self

    async def __anext__(self) -> Message:
        while not self._inbox:
            # An exception that is raised holds its callers' frames, and their
            # bodies, so the one that is kept is never the one that is raised.
            if self._failure:
                raise copy.copy(self._failure)
            if self._ended:
                raise StopAsyncIteration
            await self._wait()
        message = self._inbox.popleft()
        if self._unread:
            self._count(-len(message.body) - MESSAGE_COST)
        return message

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        """Leaving ends this end's part: well, or after an exception as a failure."""
        self._finish(Kind.FAILED if kind else Kind.DONE)

    async def respond(
        self,
        body: Body = b"",
        *,
        content: Content | str = Content.DEFAULT,
        http: Http | None = None,
        more: bool = False,
    ) -> None:
        """Answer.  On LMOS, each call sends one message as the mapping says."""
        raw = write_message(0, body, content, http)
        raw.more = more
        await self._send(raw)

    async def send(
        self,
        body: Body,
        *,
        content: Content | str = Content.DEFAULT,
        resumable: bool = False,
    ) -> None:
        """Send the next event of this end's stream."""
        raw = write_message(Kind.EVENT, body, content)
        raw.resumable = resumable
        await self._send(raw)

    async def end(self, *, http: Http | None = None) -> None:
        """End this end's stream.  http may hold trailers."""
        await self._send(write_message(Kind.END, b"", http=http))

    async def error(
        self, body: Body, *, content: Content | str = Content.DEFAULT
    ) -> None:
        """Answer with the protocol's own error."""
        await self._send(write_message(Kind.ERROR, body, content))

    async def fail(
        self, text: str = "", error: TransportError = TransportError.NOT_DELIVERED
    ) -> None:
        """End the exchange with a transport error."""
        raw = write_message(Kind.FAILED, text)
        raw.error = error
        await self._send(raw)

    def cancel(self) -> None:
        """Stop the stream that this end receives.  No more of it is shown."""
        self._discard()
        self._end()
        driver = self.connection._driver
        if driver.conn:
            lib.npamp_cancel(driver.conn, self._name)
            driver.schedule()

    async def resume(self, cursor: int) -> None:
        """Receive the stream again, from the event after the one with this id."""
        connection = self.connection
        while True:
            result = lib.npamp_resume(
                connection._open(), self._name, cursor, connection._why
            )
            connection._driver.schedule()
            if result != -errno.EAGAIN:
                break
            await connection._drained(reading=True)
        if result:
            raise to_error(connection._failure)
        self._discard()
        self._ended, self._failure = False, None
        lib.npamp_set_data(connection._open(), self._name, TRACKED)
        connection._exchanges[self._name] = self

    async def _send(self, raw: _native.MessageOut) -> None:
        if not self._name:
            raise Error(errno.EPROTO, "a notification cannot be answered")
        raw.exchange = self._name
        connection = self.connection
        connection._send(raw)
        if connection._congested():
            await connection._drained(reading=False)
        elif connection._has_had_its_turn():
            await asyncio.sleep(0)

    def _finish(self, kind: Kind) -> None:
        """The library's refusal means only that the exchange has ended already."""
        driver = self.connection._driver
        if self.connection._exchanges.pop(self._name, None):
            raw = write_message(
                kind, b"the handler failed" if kind == Kind.FAILED else b""
            )
            raw.exchange = self._name
            lib.npamp_send(driver.conn, byref(raw), None)
            driver.schedule()
        self._discard()
        self._end()

    async def _wait(self) -> None:
        if self._waiter:
            raise RuntimeError("another task is reading this exchange")
        self._waiter = self.connection._driver.loop.create_future()
        self.connection._account(readers=1)
        try:
            await self._waiter
        finally:
            self._waiter = None
            self.connection._account(readers=-1)

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _count(self, size: int) -> None:
        self._unread += size
        self.connection._account(unread=size)

    def _discard(self) -> None:
        self._inbox.clear()
        self._uncount()

    def _uncount(self) -> None:
        if self._unread:
            self._count(-self._unread)

    def _end(self, failure: Exception | None = None) -> None:
        """The first ending is the one that the reader sees."""
        if not self._ended:
            self._ended, self._failure = True, failure
            self._wake()

    def _stop(self, error: Error) -> None:
        self._end(error)
        if self._task:
            self._task.cancel()

    def _put(self, message: Message) -> None:
        if self._unread > UNREAD_LIMIT:
            self._end(
                Error(errno.ENOBUFS, "the stream was not read, and has been cancelled")
            )
            lib.npamp_cancel(self.connection._open(), self._name)
        if not self._ended:
            self._inbox.append(message)
            self._count(len(message.body) + MESSAGE_COST)
            self._wake()

    def _receive(self, raw: _native.MessageIn) -> None:
        kind = raw.kind
        has_trailers = kind == Kind.END and raw.http and raw.http[0].trailers_len
        if kind in (Kind.EVENT, Kind.RESPONSE) or has_trailers:
            self._put(read_message(raw))
        elif kind == Kind.ERROR:
            self._end(ServiceError(read_message(raw)))
        elif kind == Kind.FAILED or (kind == Kind.CANCEL and self._task):
            self._stop(to_error(_native.Failure.from_address(raw.failure)))
        if kind == Kind.END or raw.outcome or raw.last:
            self._end()
        # A pause could slow no producer of a finished reply, and would only
        # hold up the connection's other exchanges.
        if raw.outcome:
            self._uncount()

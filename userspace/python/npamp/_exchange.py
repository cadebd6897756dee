# SPDX-License-Identifier: MIT
"""One request and all that follows it."""

from __future__ import annotations

import asyncio
import copy
import errno
from collections import deque
from typing import TYPE_CHECKING, Any, Self

from ._message import (
    Body,
    Caller,
    Content,
    Error,
    Http,
    Kind,
    Message,
    ServiceError,
    TransportError,
    check_argument,
    encode_json,
)
from ._native import COMPOSE, LAST, MORE, NOW, OUTCOME, RESUMABLE, RETRY_SAFE

if TYPE_CHECKING:
    from ._connection import Connection

UNREAD_LIMIT = 64 << 20  # on one exchange, while others keep the connection reading
MESSAGE_COST = 4096  # counted for each unread message besides its body
TURN_SENDS = 256  # that never waited, before the loop's other work

# Looking a member up in its enum costs as much as sending a small message.
RESPONSE, EVENT, END = int(Kind.RESPONSE), int(Kind.EVENT), int(Kind.END)
DEFAULT = Content.DEFAULT


class Exchange:
    """One request and all that follows it.  Iterate over it to receive."""

    request: Message
    """In a handler: the request or the notification."""

    _inbox: deque[Message] | None = None
    _unread = 0  # the inbox's share of the connection's count
    _ended = False  # no more joins the inbox
    _failure: Exception | None = None  # raised once the inbox is empty
    _waiter: asyncio.Future[None] | None = None
    _task: asyncio.Task[None] | None = None  # the handler's, until it returns
    _stopped = _began = False  # said of the handler

    def __init__(self, connection: Connection, name: int, session: bool) -> None:
        self.connection = connection
        self.session = session
        self._name = name

    def __aiter__(self) -> Exchange:
        return self

    async def __anext__(self) -> Message:
        while not self._inbox:
            if self._ended:
                # An exception that is raised holds its callers' frames, and their
                # bodies, so the one that is kept is never the one that is raised.
                if self._failure:
                    raise copy.copy(self._failure)
                raise StopAsyncIteration
            if self._waiter:
                raise RuntimeError("another task is reading this exchange")
            connection = self.connection
            driver = connection._driver
            self._waiter = waiter = driver.loop.create_future()
            driver.readers.add(waiter)
            if connection._loaded:
                connection._regulate()
            try:
                await waiter
            finally:
                self._waiter = None
                driver.readers.remove(waiter)
                if connection._loaded:
                    connection._regulate()
        message = self._inbox.popleft()
        if self._unread:
            self._count(-len(message.body) - MESSAGE_COST)
        return message

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        """Leaving ends this end's part: well, or after an exception as a failure."""
        self._finish(failed=bool(kind))

    @property
    def caller(self) -> Caller:
        """Who is at the other end."""
        return self.connection.caller

    async def respond(
        self,
        body: Body = b"",
        *,
        content: Content | str = DEFAULT,
        http: Http | None = None,
        more: bool = False,
    ) -> None:
        """Answer.  On LMOS, each call sends one message as the mapping says."""
        alone = len(self.connection._exchanges) == 1
        flags = MORE if more else NOW if alone else 0
        if self._send(0, body, content, http, flags):
            await self._give_way()

    async def answer(self, value: Any = None, *, more: bool = False) -> None:
        """Answer with a value, around which the mapping makes its message."""
        body = b"" if value is None else encode_json(value, "value")
        if self._send(0, body, DEFAULT, None, COMPOSE | (MORE if more else 0)):
            await self._give_way()

    async def answer_error(self, text: str, *, bad_request: bool = False) -> None:
        """Answer with the protocol's own error, which the mapping makes around text.

        On LMOS its status is 500, or with bad_request 400.
        """
        check_argument("text", text, isinstance(text, str), "a str")
        http = Http(status=400) if bad_request else None
        if self._send(Kind.ERROR, text, DEFAULT, http, COMPOSE):
            await self._give_way()

    async def send(
        self, body: Body, *, content: Content | str = DEFAULT, resumable: bool = False
    ) -> None:
        """Send the next event of this end's stream."""
        if self._send(EVENT, body, content, None, RESUMABLE if resumable else 0):
            await self._give_way()

    async def end(self, *, http: Http | None = None) -> None:
        """End this end's stream.  http may hold trailers."""
        if self._send(END, b"", DEFAULT, http, 0):
            await self._give_way()

    async def error(self, body: Body, *, content: Content | str = DEFAULT) -> None:
        """Answer with the protocol's own error."""
        if self._send(Kind.ERROR, body, content, None, 0):
            await self._give_way()

    async def fail(
        self,
        text: str = "",
        error: TransportError = TransportError.NOT_DELIVERED,
        *,
        retry_safe: bool = False,
    ) -> None:
        """End the exchange with a transport error.  retry_safe says that nothing was done."""
        is_error = error in tuple(TransportError)
        check_argument("error", error, is_error, "an npamp.TransportError")
        flags = RETRY_SAFE if retry_safe else 0
        if self._send(Kind.FAILED, text, DEFAULT, None, flags, error):
            await self._give_way()

    def cancel(self) -> None:
        """Stop the stream that this end receives.  No more of it is shown."""
        self._discard()
        self._end()
        if not self.connection.closed:
            self.connection._driver.cancel(self._name)

    async def resume(self, cursor: int) -> None:
        """Receive the stream again, from the event after the one with this id."""
        is_id = isinstance(cursor, int) and 0 <= cursor < 1 << 64
        check_argument("cursor", cursor, is_id, "the id of an event, or 0")
        connection = self.connection
        while True:
            # What the driver has read ahead belongs before the replay.
            connection._driver.turn()
            if connection._open().resume(self._name, cursor):
                break
            await connection._drained(reading=True)
        self._discard()
        self._ended, self._failure = False, None
        connection._exchanges[self._name] = self

    def _send(
        self,
        kind: int,
        body: Body,
        content: Content | str,
        http: Http | None,
        flags: int,
        error: int = 0,
    ) -> bool:
        """Returns whether the task should now give way."""
        if not self._name:
            raise Error(errno.EPROTO, "a notification cannot be answered")
        connection = self.connection
        driver = connection._open()
        driver.send(self._name, kind, body, content, http, flags, error)
        connection._sends += 1
        return driver.congested() or connection._sends >= TURN_SENDS

    async def _give_way(self) -> None:
        if self.connection._driver.congested():
            await self.connection._drained(reading=False)
        else:
            await self.connection._let_others_run()

    def _finish(self, failed: bool) -> None:
        if self.connection._exchanges.pop(self._name, None):
            self.connection._driver.finish(self._name, failed)
        if self._inbox:
            self._discard()
        if not self._ended:
            self._end()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _count(self, size: int) -> None:
        self._unread += size
        self.connection._unread += size
        self.connection._regulate()

    def _discard(self) -> None:
        self._inbox = None
        self._count(-self._unread)

    def _end(self, failure: Exception | None = None) -> None:
        """The first ending is the one that the reader sees."""
        if not self._ended:
            self._ended, self._failure = True, failure
            self._wake()

    def _stop(self, error: Error) -> None:
        """A task that has not begun is left to run, since only then does it clean up."""
        self._end(error)
        self._stopped = True
        if self._task and self._began:
            self._task.cancel()

    def _put(self, message: Message, is_outcome: int) -> None:
        if self._unread > UNREAD_LIMIT and not self._ended:
            self._end(Error(errno.ENOBUFS, "the stream was not read, and has been cancelled"))
            self.connection._driver.cancel(self._name)
        if self._ended:
            return
        if self._inbox is None:
            self._inbox = deque()
        self._inbox.append(message)
        if not is_outcome:
            self._count(len(message.body) + MESSAGE_COST)
            self._wake()

    def _receive(self, kind: int, flags: int, item: Any) -> None:
        if kind in (RESPONSE, EVENT) or (kind == END and item):
            self._put(item, flags & OUTCOME)
        elif kind == Kind.ERROR:
            self._end(ServiceError(item))
        elif kind == Kind.FAILED or (kind == Kind.CANCEL and self._task):
            self._stop(item)
        if flags & (OUTCOME | LAST) or kind == END:
            self._end()
        # A pause could slow no producer of a finished reply, and would only
        # hold up the connection's other exchanges.
        if self._unread and flags & OUTCOME:
            self._count(-self._unread)

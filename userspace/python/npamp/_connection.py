# SPDX-License-Identifier: MIT
"""A connection on the event loop, and its exchanges."""

from __future__ import annotations

import asyncio
import errno
import itertools
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from ctypes import POINTER, byref
from select import POLLIN, POLLOUT
from typing import Self

from . import _native
from ._message import (
    Body,
    Content,
    Effect,
    Error,
    Http,
    Kind,
    Message,
    ServiceError,
    TransportError,
    look_up,
    make_options,
    read_message,
    set_label,
    to_error,
    write_message,
)
from ._native import lib

Handler = Callable[["Exchange"], Awaitable[None]]

log = logging.getLogger("npamp")

TURN_MESSAGES = 256  # from one connection, before the loop's other work
PAUSE_SIZE = 4 << 20  # unread on a connection that nobody waits on
UNREAD_LIMIT = 64 << 20  # on one exchange, while others keep the connection reading
MESSAGE_COST = 4096  # counted for each message besides its body
BACKLOG_RETRY = 0.01
TRACKED = 1  # with any data, the library says when an exchange is over


def _closed() -> Error:
    return Error(errno.EPIPE, "the connection is closed")


class Exchange:
    """One request and all that follows it.  Iterate over it to receive."""

    request: Message
    """In a handler: the request or the notification."""

    def __init__(self, connection: Connection, name: int, session: bool) -> None:
        self.connection = connection
        self.session = session
        self._name = name
        self._inbox: deque[Message] = deque()
        self._unread = 0
        self._ending: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None

    def __aiter__(self) -> Exchange:
        return self

    async def __anext__(self) -> Message:
        while not self._inbox:
            if self._ending:
                raise self._ending
            await self._wait()
        message = self._inbox.popleft()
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
        self._close(StopAsyncIteration())
        if self.connection._conn:
            lib.npamp_cancel(self.connection._conn, self._name)
            self.connection._schedule()

    async def resume(self, cursor: int) -> None:
        """Receive the stream again, from the event after the one with this id."""
        connection = self.connection
        while True:
            result = lib.npamp_resume(
                connection._open(), self._name, cursor, connection._why
            )
            connection._schedule()
            if result != -errno.EAGAIN:
                break
            await connection._drained()
        if result:
            raise to_error(connection._failure)
        self._discard()
        self._ending = None
        lib.npamp_set_data(connection._conn, self._name, TRACKED)
        connection._exchanges[self._name] = self

    async def _send(self, raw: _native.MessageOut) -> None:
        if not self._name:
            raise Error(errno.EPROTO, "a notification cannot be answered")
        raw.exchange = self._name
        self.connection._send(raw)
        if lib.npamp_congested(self.connection._conn):
            await self.connection._drained()

    def _finish(self, kind: Kind) -> None:
        """The library's refusal means only that the exchange has ended already."""
        connection = self.connection
        if connection._conn and self._name in connection._exchanges:
            raw = write_message(
                kind, b"the handler failed" if kind == Kind.FAILED else b""
            )
            raw.exchange = self._name
            lib.npamp_send(connection._conn, byref(raw), None)
            del connection._exchanges[self._name]
            connection._schedule()
        self._discard()
        self._close(StopAsyncIteration())

    async def _wait(self) -> None:
        if self._waiter:
            raise RuntimeError("another task is reading this exchange")
        self._waiter = self.connection._loop.create_future()
        self.connection._account(waiters=1)
        try:
            await self._waiter
        finally:
            self._waiter = None
            self.connection._account(waiters=-1)

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _count(self, size: int) -> None:
        self._unread += size
        self.connection._account(size)

    def _discard(self) -> None:
        if self._inbox:
            self._inbox.clear()
            self._count(-self._unread)

    def _close(self, ending: Exception) -> None:
        self._ending = self._ending or ending
        self._wake()

    def _stop(self, error: Error) -> None:
        self._close(error)
        if self._task:
            self._task.cancel()

    def _put(self, message: Message) -> None:
        if self._unread > UNREAD_LIMIT:
            self._close(
                Error(errno.ENOBUFS, "the stream was not read, and has been cancelled")
            )
            lib.npamp_cancel(self.connection._conn, self._name)
        if not self._ending:
            self._inbox.append(message)
            self._count(len(message.body) + MESSAGE_COST)
            self._wake()

    def _receive(self, raw: _native.MessageIn) -> None:
        kind = raw.kind
        has_trailers = kind == Kind.END and raw.http and raw.http[0].trailers_len
        if kind in (Kind.EVENT, Kind.RESPONSE) or has_trailers:
            self._put(read_message(raw))
        elif kind == Kind.ERROR:
            self._close(ServiceError(read_message(raw)))
        elif kind == Kind.FAILED or (kind == Kind.CANCEL and self._task):
            self._stop(to_error(_native.Failure.from_address(raw.failure)))
        if kind == Kind.END or raw.outcome or raw.last:
            self._close(StopAsyncIteration())


class Connection:
    """One association.  Get one from connect(), or as Exchange.connection."""

    def __init__(
        self, conn: int, options: _native.Options, handler: Handler | None
    ) -> None:
        self._conn: int | None = conn
        self._options = options
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._fd: int = lib.npamp_fd(conn)
        self._exchanges: dict[int, Exchange] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._refusals: dict[int, Error | None] = {}
        self._tokens = itertools.count(1)
        self._unread = self._waiters = self._events = 0
        self._paused = False
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.Handle | None = None
        self._room = asyncio.Event()
        self._ending: Error | None = None
        self._ended: asyncio.Future[None] = self._loop.create_future()

        self._failure, self._pollfd = _native.Failure(), _native.PollFd()
        self._why = byref(self._failure)
        self._received = POINTER(_native.MessageIn)()
        self._schedule()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind:
            self.abort()
        else:
            await self.close()

    def fileno(self) -> int:
        """For socket options such as SO_PEERCRED."""
        return self._fd if self._conn else -1

    def open(
        self,
        body: Body = b"",
        *,
        session: bool = False,
        http: Http | None = None,
        content: Content | str = Content.DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
        timeout: float | None = None,
    ) -> Exchange:
        """Send a request.  With no effect, the protocol's mapping labels it."""
        raw = write_message(Kind.REQUEST, body, content, http)
        set_label(raw, effect, scope, method)
        raw.session, raw.data = session, TRACKED
        if timeout is not None:
            raw.timeout_ns = max(1, int(min(timeout, 1e9) * 1e9))
        exchange = Exchange(self, self._send(raw), session)
        self._exchanges[exchange._name] = exchange
        return exchange

    async def request(
        self,
        body: Body = b"",
        *,
        http: Http | None = None,
        content: Content | str = Content.DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
        timeout: float | None = None,
    ) -> Message:
        """Return a whole reply: the pieces of a body joined, or a stream's last message."""
        reply = Message(Kind.END, b"", "", Content.DEFAULT, Effect.NONE, "", 0, None)
        pieces: list[bytes] = []
        async with self.open(
            body,
            http=http,
            content=content,
            effect=effect,
            scope=scope,
            method=method,
            timeout=timeout,
        ) as exchange:
            async for message in exchange:
                if message.kind == Kind.END and reply.http and message.http:
                    reply = reply._replace(
                        http=reply.http._replace(trailers=message.http.trailers)
                    )
                elif message.kind == Kind.EVENT and not message.event_id:
                    pieces.append(message.body)
                else:
                    reply = message
        return reply._replace(body=b"".join(pieces)) if pieces else reply

    async def notify(
        self,
        body: Body,
        *,
        http: Http | None = None,
        content: Content | str = Content.DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
    ) -> None:
        """Send a one-way message.  Only a refusal on this host can be known."""
        raw = write_message(Kind.NOTIFY, body, content, http)
        set_label(raw, effect, scope, method)
        raw.data = token = next(self._tokens)
        self._send(raw)
        self._refusals[token] = None
        try:
            await self.flush()
            self._turn()
        finally:
            refusal = self._refusals.pop(token)
        if refusal:
            raise refusal

    async def flush(self) -> None:
        """Wait until the kernel has all that was sent."""
        while result := lib.npamp_flush(self._open(), 0, self._why):
            self._schedule()
            if result != -errno.EAGAIN:
                raise to_error(self._failure)
            await self._drained()
        self._schedule()

    async def close(self) -> None:
        """Flush, then close.  Exchanges that are still open fail."""
        try:
            if self._conn:
                await self.flush()
        finally:
            self.abort()

    def abort(self) -> None:
        """Close without waiting."""
        self._shut(_closed())

    def _open(self) -> int:
        if not self._conn:
            raise self._ending or _closed()
        return self._conn

    def _send(self, raw: _native.MessageOut) -> int:
        name: int = lib.npamp_send(self._open(), byref(raw), self._why)
        self._schedule()
        if name < 0:
            raise to_error(self._failure)
        return name

    async def _drained(self) -> None:
        self._room.clear()
        await self._room.wait()
        self._open()

    def _account(self, size: int = 0, waiters: int = 0) -> None:
        """A waiter's message may lie behind unread ones, so it keeps us reading."""
        self._unread += size
        self._waiters += waiters
        paused = self._unread > PAUSE_SIZE and not self._waiters
        if paused != self._paused and self._conn:
            self._paused = paused
            lib.npamp_pause(self._conn, paused)
            self._schedule()

    def _schedule(self) -> None:
        """Whatever else is sent before the loop gets there joins the batch."""
        if not self._soon:
            self._soon = self._loop.call_soon(self._scheduled_turn)

    def _scheduled_turn(self) -> None:
        self._soon = None
        self._turn()

    def _turn(self) -> None:
        received = byref(self._received)
        for _ in range(TURN_MESSAGES):
            if not self._conn:
                return
            result = lib.npamp_next(self._conn, received, 0, self._why)
            if result == -errno.EAGAIN:
                break
            if result > 0:
                self._dispatch(self._received[0])
            else:
                self._shut(to_error(self._failure) if result else _closed())
        if self._conn:
            wait = lib.npamp_pollfd(self._conn, byref(self._pollfd))
            self._watch(self._pollfd.events, wait)

    def _watch(self, events: int, wait_ms: int) -> None:
        loop, changed = self._loop, events ^ self._events
        self._events = events
        if changed & events & POLLIN:
            loop.add_reader(self._fd, self._turn)
        elif changed & POLLIN:
            loop.remove_reader(self._fd)
        if changed & events & POLLOUT:
            loop.add_writer(self._fd, self._turn)
        elif changed & POLLOUT:
            loop.remove_writer(self._fd)

        if self._timer:
            self._timer.cancel()
        self._timer = (
            loop.call_later(wait_ms / 1000, self._turn) if wait_ms >= 0 else None
        )

    def _dispatch(self, raw: _native.MessageIn) -> None:
        kind, exchange = raw.kind, self._exchanges.get(raw.exchange)
        if exchange:
            if raw.last:
                del self._exchanges[raw.exchange]
            exchange._receive(raw)
        elif kind in (Kind.REQUEST, Kind.NOTIFY):
            self._start(raw)
        elif kind == Kind.DRAINED:
            self._room.set()
        elif kind == Kind.FAILED:
            error = to_error(_native.Failure.from_address(raw.failure))
            if raw.data in self._refusals and not raw.exchange:
                self._refusals[raw.data] = error
            elif error.reason != "cancelled":
                log.warning("%s", error.strerror)

    def _start(self, raw: _native.MessageIn) -> None:
        exchange = Exchange(self, raw.exchange, raw.session)
        exchange.request = read_message(raw)
        if raw.exchange:
            self._exchanges[raw.exchange] = exchange
            lib.npamp_set_data(self._conn, raw.exchange, TRACKED)
        if not raw.session:
            exchange._ending = StopAsyncIteration()
        # The kernel bounds open requests, but nothing else bounds notifications.
        size = 0 if raw.exchange else raw.body_len + MESSAGE_COST
        self._account(size)
        exchange._task = self._loop.create_task(self._run(exchange))
        self._tasks.add(exchange._task)
        exchange._task.add_done_callback(lambda task: self._ran(exchange, task, size))

    async def _run(self, exchange: Exchange) -> None:
        if self._handler:
            await self._handler(exchange)
        elif exchange._name:
            await exchange.fail(error=TransportError.METHOD_UNSUPPORTED)

    def _ran(self, exchange: Exchange, task: asyncio.Task[None], size: int) -> None:
        """Also runs for a task that was cancelled before it began."""
        self._tasks.discard(task)
        self._account(-size)
        error = None if task.cancelled() else task.exception()
        exchange._finish(Kind.FAILED if error or task.cancelled() else Kind.DONE)
        if error and not (isinstance(error, Error) and error.reason == "cancelled"):
            log.error("the handler failed", exc_info=error)

    def _shut(self, error: Error) -> None:
        if not self._conn:
            return
        self._watch(0, -1)
        lib.npamp_close(self._conn)
        self._conn, self._ending = None, error
        for exchange in self._exchanges.values():
            exchange._stop(error)
        self._exchanges.clear()
        self._room.set()
        self._ended.set_result(None)


async def connect(
    address: str,
    protocol: str,
    *,
    handler: Handler | None = None,
    things: Iterable[bytes | str] = (),
    max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    replay_size: int = 0,
) -> Connection:
    """Connect to "@name" or "npamp://host:port".  handler takes the other end's requests."""
    options = make_options(protocol, things, max_effect, replay_size)
    failure = _native.Failure()
    text = await look_up(address)
    while not (conn := lib.npamp_connect(text, byref(options), byref(failure))):
        if failure.sys_errno != errno.EAGAIN:
            raise to_error(failure)
        await asyncio.sleep(BACKLOG_RETRY)

    connection = Connection(conn, options, handler)
    try:
        await connection.flush()
    except BaseException:
        connection.abort()
        raise
    return connection

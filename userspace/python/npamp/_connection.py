# SPDX-License-Identifier: MIT
"""A connection on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import errno
import itertools
import logging
import warnings
from collections.abc import Awaitable, Callable, Iterable
from ctypes import POINTER, byref
from typing import Self

from . import _native
from ._driver import Driver
from ._exchange import TRACKED, Exchange
from ._message import (
    Body,
    Content,
    Effect,
    Error,
    Http,
    Kind,
    Message,
    TransportError,
    look_up,
    make_options,
    read_message,
    set_label,
    to_error,
    write_message,
)
from ._native import lib

Handler = Callable[[Exchange], Awaitable[None]]

log = logging.getLogger("npamp")

TURN_MESSAGES = 256  # to or from one connection, before the loop's other work
PAUSE_SIZE = 4 << 20  # unread on a connection that nobody waits on
WORK_SIZE = 32 << 20  # of the requests whose handlers run
WORK_LIMIT = 2 * WORK_SIZE  # the same, while a task waits on the connection
HANDLER_COST = 2048  # counted for each handler besides its request
HANG_UP_TICK_MS = 250
BACKLOG_RETRY = 0.01
CLASS_STREAM, CLASS_LMOS = 3, 5


def _closed() -> Error:
    return Error(errno.EPIPE, "the connection is closed")


class Connection:
    """One association.  Get one from connect(), or as Exchange.connection."""

    def __init__(
        self,
        conn: int,
        options: _native.Options,
        handler: Handler | None,
        on_close: Callable[[Connection], None] | None = None,
    ) -> None:
        self._options = options
        self._driver = Driver(conn, self)
        self._handler = handler
        self._on_close = on_close
        self._exchanges: dict[int, Exchange] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._refusals: dict[int, Error | None] = {}
        self._tokens = itertools.count(1)
        self._ending = _closed()

        # Input: see _account().
        self._unread = self._work = self._readers = self._senders = 0
        self._overworked = self._paused = self._hung_up = False

        # Output
        self._sends = 0  # since the loop last ran
        self._room = asyncio.Event()
        self._next_request = asyncio.Lock()

        self._failure = _native.Failure()
        self._why = byref(self._failure)
        self._received = POINTER(_native.MessageIn)()
        self._driver.schedule()

    def __del__(self) -> None:
        driver = self._driver
        if not driver.conn:
            return
        # Any thread may collect us.  A closed loop has let go of the driver,
        # which then closes by itself.
        with contextlib.suppress(RuntimeError):
            driver.loop.call_soon_threadsafe(driver.close)
        warnings.warn(
            f"unclosed npamp connection, descriptor {driver.fd}",
            ResourceWarning,
            stacklevel=1,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind:
            self.abort()
        else:
            await self.close()

    def fileno(self) -> int:
        """For socket options such as SO_PEERCRED."""
        return self._driver.fd if self._driver.conn else -1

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
        exchange = Exchange(self, self._send(raw, opens=True), session)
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
        if self._congested() or self._next_request.locked():
            timeout = await self._wait_for_room(timeout)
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
        if self._congested() or self._next_request.locked():
            await self._wait_for_room(None)
        self._send(raw, opens=True)
        self._refusals[token] = None
        try:
            await self.flush()
            self._turn()
        finally:
            refusal = self._refusals.pop(token)
        if refusal:
            raise copy.copy(refusal)

    async def flush(self) -> None:
        """Wait until the kernel has all that was sent."""
        while result := lib.npamp_flush(self._open(), 0, self._why):
            self._driver.schedule()
            if result != -errno.EAGAIN:
                raise to_error(self._failure)
            await self._drained(reading=True)
        self._driver.schedule()
        if self._has_had_its_turn():
            await asyncio.sleep(0)

    async def close(self) -> None:
        """Flush, then close.  Exchanges that are still open fail."""
        try:
            if self._driver.conn:
                await self.flush()
        finally:
            self.abort()

    def abort(self) -> None:
        """Close without waiting."""
        self._shut(_closed())

    def _open(self, retry_safe: bool = False) -> int:
        if not self._driver.conn:
            raise self._ending.with_retry_safe(retry_safe)
        return self._driver.conn

    def _send(self, raw: _native.MessageOut, opens: bool = False) -> int:
        """Nothing is sent after an error, so an opening message may be tried again."""
        name: int = lib.npamp_send(self._open(opens), byref(raw), self._why)
        self._driver.schedule()
        if name < 0:
            raise to_error(self._failure).with_retry_safe(opens)
        return name

    def _congested(self) -> bool:
        return bool(self._driver.conn and lib.npamp_congested(self._driver.conn))

    def _has_had_its_turn(self) -> bool:
        """A task whose sends never wait must still let the loop run."""
        self._sends = (self._sends + 1) % TURN_MESSAGES
        return not self._sends

    async def _drained(self, reading: bool, retry_safe: bool = False) -> None:
        """With reading, the other end may take more only once we read its answers."""
        self._room.clear()
        self._account(readers=reading, senders=1)
        try:
            await self._room.wait()
        finally:
            self._account(readers=-reading, senders=-1)
        self._open(retry_safe)

    async def _wait_for_room(self, timeout: float | None) -> float | None:
        """Openers wait in order, uncopied.  Returns what is left of the timeout."""
        start = self._driver.loop.time()
        try:
            async with asyncio.timeout(timeout) as limit, self._next_request:
                while self._congested():
                    await self._drained(reading=True, retry_safe=True)
        except TimeoutError:
            if not limit.expired():
                raise
            raise Error.deadline() from None
        return timeout and timeout - (self._driver.loop.time() - start)

    def _account(
        self, unread: int = 0, work: int = 0, readers: int = 0, senders: int = 0
    ) -> None:
        """Count what holds memory and who waits, and pause the input or go on.

        A reader's message may lie behind all the others, so it keeps us reading;
        then UNREAD_LIMIT and WORK_LIMIT are the bounds.
        """
        self._unread += unread
        self._work += work
        self._readers += readers
        self._senders += senders
        driver = self._driver
        if not driver.conn:
            return
        driver.pinned = self if self._readers or self._senders or self._work else None
        self._overworked &= self._work > WORK_SIZE
        if self._hung_up:
            paused = False
        elif self._readers:
            paused = self._overworked and self._work > WORK_LIMIT
        else:
            paused = self._overworked or self._unread > PAUSE_SIZE
        if paused != self._paused:
            self._paused = paused
            lib.npamp_pause(driver.conn, paused)
            driver.schedule()

    def _turn(self) -> None:
        driver, received = self._driver, byref(self._received)
        # The handlers of a client that has gone must be cancelled.  The input
        # that it left is bounded by its send buffer, and is read to learn that.
        watches_hang_up = self._paused and self._tasks and self._exchanges
        if watches_hang_up and driver.conn and driver.has_hung_up():
            self._hung_up = True
            self._account()
        for _ in range(TURN_MESSAGES):
            if not driver.conn:
                return
            result = lib.npamp_next(driver.conn, received, 0, self._why)
            if result == -errno.EAGAIN:
                break
            if result > 0:
                self._dispatch(self._received[0])
            else:
                self._shut(to_error(self._failure) if result else _closed())
        if driver.conn:
            driver.watch(HANG_UP_TICK_MS if self._paused and self._tasks else -1)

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

    def _turn_away(self, name: int, error: TransportError, text: str = "") -> None:
        raw = write_message(Kind.FAILED, text)
        raw.exchange, raw.error = name, error
        lib.npamp_send(self._driver.conn, byref(raw), None)

    def _start(self, raw: _native.MessageIn) -> None:
        size = raw.body_len + HANDLER_COST
        if not self._handler:
            if raw.exchange:
                self._turn_away(raw.exchange, TransportError.METHOD_UNSUPPORTED)
            return
        if raw.exchange and self._readers and self._work + size > WORK_LIMIT:
            text = "not started: too many handlers are running"
            self._turn_away(raw.exchange, TransportError.NOT_DELIVERED, text)
            return

        exchange = Exchange(self, raw.exchange, raw.session)
        exchange.request = read_message(raw)
        if raw.exchange:
            self._exchanges[raw.exchange] = exchange
            lib.npamp_set_data(self._driver.conn, raw.exchange, TRACKED)
        streams = raw.session or self._options.carriage in (CLASS_STREAM, CLASS_LMOS)
        exchange._ended = not (raw.exchange and streams)
        # Input stops only when more work comes on top of too much, so that a
        # cancel still reaches the handlers of a client that sends no more.
        self._overworked = self._work > WORK_SIZE
        self._account(work=size)
        exchange._task = self._driver.loop.create_task(
            self._run(self._handler, exchange)
        )
        self._tasks.add(exchange._task)
        exchange._task.add_done_callback(lambda task: self._ran(exchange, task, size))

    @staticmethod
    async def _run(handler: Handler, exchange: Exchange) -> None:
        await handler(exchange)

    def _ran(self, exchange: Exchange, task: asyncio.Task[None], size: int) -> None:
        """Also runs for a task that was cancelled before it began."""
        self._tasks.discard(task)
        exchange._task = None
        self._account(work=-size)
        error = None if task.cancelled() else task.exception()
        exchange._finish(Kind.FAILED if error or task.cancelled() else Kind.DONE)
        if error and not (isinstance(error, Error) and error.reason == "cancelled"):
            log.error("the handler failed", exc_info=error)

    def _shut(self, error: Error) -> None:
        if not self._driver.conn:
            return
        self._driver.close()
        self._ending = error.with_retry_safe(False)
        for exchange in self._exchanges.values():
            exchange._stop(self._ending)
        self._exchanges.clear()
        self._room.set()
        if self._on_close:
            self._on_close(self)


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

# SPDX-License-Identifier: MIT
"""A connection on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import errno
import functools
import itertools
import logging
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Self

from . import _native
from ._driver import Driver
from ._exchange import DEFAULT, END, EVENT, TURN_SENDS, Exchange
from ._message import (
    Body,
    Caller,
    Content,
    Effect,
    Error,
    Http,
    Kind,
    Message,
    Target,
    TransportError,
    check_argument,
)
from ._native import CLOSED, COMPOSE, DUPLEX, LAST, NOW, RETRY_SAFE, SESSION
from ._options import Description, check_address, make_options

Handler = Callable[[Exchange], Awaitable[None]]

log = logging.getLogger("npamp")

PAUSE_SIZE = 4 << 20  # unread on a connection that nobody waits on
WORK_SIZE = 32 << 20  # of the requests whose handlers run
WORK_LIMIT = 2 * WORK_SIZE  # the same, while a task waits on the connection
WORK_GUESS = WORK_LIMIT - (18 << 20)  # up to here, any batch of messages still fits
HANDLER_COST = 2048  # counted for each handler besides its request
CONNECT_RETRY = 0.01
NO_UID = 0xFFFFFFFF
TARGET_KINDS = ("", "action", "property", "event")
OPENERS = (int(Kind.REQUEST), int(Kind.NOTIFY))
NO_REPLY = Message(Kind.END, b"", "", Content.DEFAULT, Effect.NONE, "", 0, None)


def _closed() -> Error:
    return Error(errno.EPIPE, "the connection is closed")


def check_handler(handler: object) -> None:
    check_argument("handler", handler, callable(handler), "an async function")


class Connection:
    """One association.  Get one from connect(), or as Exchange.connection."""

    def __init__(
        self,
        driver: Driver,
        fd: int,
        handler: Handler | None,
        on_close: Callable[[Connection], None] | None = None,
    ) -> None:
        self._driver = driver
        self._handler = handler
        self._on_close = on_close
        self._exchanges: dict[int, Exchange] = {}
        self._ending = _closed()

        # Input: see _regulate().
        self._unread = self._work = self._stalled_ticks = 0
        self._overworked = self._loaded = self._paused = self._hung_up = False

        # Output
        self._sends = 0  # since a task last gave way
        self._held_openers = 0
        self._next_opener = asyncio.Lock()
        self._refusals: dict[int, Error | None] = {}  # of notifications, by token
        self._tokens = itertools.count(1)
        driver.attach(fd, self)

    def __del__(self) -> None:
        driver = self._driver
        fd = driver.fd
        if fd < 0:
            return
        # Any thread may collect us.  A closed loop has let go of the driver,
        # which then closes by itself.
        with contextlib.suppress(RuntimeError):
            driver.loop.call_soon_threadsafe(driver.close)
        text = f"unclosed npamp connection, descriptor {fd}"
        warnings.warn(text, ResourceWarning, stacklevel=1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind:
            self.abort()
        else:
            await self.close()

    def fileno(self) -> int:
        """For socket options such as SO_PEERCRED."""
        return self._driver.fd

    @property
    def closed(self) -> bool:
        return self._driver.fd < 0

    @functools.cached_property
    def caller(self) -> Caller:
        """Who is at the other end, as the operator's rules see it."""
        uid, pid, cgroup, peer = self._open().caller()
        return Caller(None if uid == NO_UID else uid, pid or None, cgroup, peer)

    def discover(self) -> list[Target] | None:
        """What this end may use of the service's catalog; None if it has none."""
        targets = self._open(retry_safe=True).discover()
        if targets is None:
            return None
        return [Target(n, TARGET_KINDS[kind], Effect(e)) for n, kind, e in targets]

    async def _discover(self) -> list[Target] | None:
        """The same, with the loop running while another host is asked."""
        while not self._open(retry_safe=True).try_discover():
            await self._drained(reading=True, retry_safe=True)
        return self.discover()

    def open(
        self,
        body: Body = b"",
        *,
        session: bool = False,
        http: Http | None = None,
        content: Content | str = DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
        timeout: float | None = None,
    ) -> Exchange:
        """Send a request.  With no effect, the protocol's mapping labels it."""
        flags = SESSION if session else 0
        return self._start(body, content, http, flags, effect, scope, method, timeout)

    async def request(
        self,
        body: Body = b"",
        *,
        http: Http | None = None,
        content: Content | str = DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
        timeout: float | None = None,
    ) -> Message:
        """Return a whole reply: the pieces of a body joined, or a stream's last message."""
        if self._held_openers or self._driver.congested():
            timeout = await self._wait_for_room(timeout)
        flags = 0 if self._exchanges else NOW
        return await whole_reply(
            self._start(body, content, http, flags, effect, scope, method, timeout)
        )

    async def notify(
        self,
        body: Body,
        *,
        http: Http | None = None,
        content: Content | str = DEFAULT,
        effect: Effect | None = None,
        scope: str = "",
        method: str = "",
    ) -> None:
        """Send a one-way message.  Only a refusal on this host can be known."""
        if self._held_openers or self._driver.congested():
            await self._wait_for_room(None)
        token = next(self._tokens)
        self._open(retry_safe=True).start(
            token, body, content, http, 0, effect, scope, method, None, "", ""
        )
        self._refusals[token] = None
        try:
            await self.flush()
            # The first turn may only hand over what the driver had read ahead.
            self._driver.turn()
            self._driver.turn()
        finally:
            refusal = self._refusals.pop(token)
        if refusal:
            raise copy.copy(refusal)

    async def flush(self) -> None:
        """Wait until the kernel has all that was sent."""
        while not self._open().flush():
            await self._drained(reading=True)
        self._sends += 1
        if self._sends >= TURN_SENDS:
            await self._let_others_run()

    async def close(self) -> None:
        """Flush, then close.  Exchanges that are still open fail."""
        try:
            if not self.closed:
                await self.flush()
        finally:
            self.abort()

    def abort(self) -> None:
        """Close without waiting."""
        self._shut(_closed())

    def _open(self, retry_safe: bool = False) -> Driver:
        if self._driver.fd < 0:
            raise self._ending.with_retry_safe(retry_safe)
        return self._driver

    def _start(
        self,
        body: Body,
        content: Content | str,
        http: Http | None,
        flags: int,
        effect: Effect | None,
        scope: str,
        method: str,
        timeout: float | None,
        target: str = "",
        thing: str = "",
    ) -> Exchange:
        name = self._open(True).start(
            0, body, content, http, flags, effect, scope, method, timeout, target, thing
        )
        exchange = self._exchanges[name] = Exchange(self, name, flags & SESSION != 0)
        return exchange

    async def _compose(
        self, method: str, target: str, thing: str, body: bytes, timeout: float | None
    ) -> Exchange:
        """Send the request that the mapping makes around a bare value."""
        if self._held_openers or self._driver.congested():
            timeout = await self._wait_for_room(timeout)
        return self._start(body, DEFAULT, None, COMPOSE, None, "", method, timeout, target, thing)

    async def _let_others_run(self) -> None:
        """A task whose sends never wait would otherwise keep the loop for itself."""
        self._sends = 0
        await asyncio.sleep(0)

    async def _drained(self, reading: bool, retry_safe: bool = False) -> None:
        """With reading, the other end may take more only once we read its answers."""
        driver, reader = self._driver, object()
        driver.room.clear()
        if reading:
            driver.readers.add(reader)
            self._regulate()
        try:
            await driver.room.wait()
        finally:
            driver.readers.discard(reader)
            self._regulate()
        self._open(retry_safe)

    async def _wait_for_room(self, timeout: float | None) -> float | None:
        """Openers wait in order, uncopied.  Returns what is left of the timeout."""
        is_time = isinstance(timeout, int | float | None)
        check_argument("timeout", timeout, is_time, "a number of seconds or None")
        start = self._driver.loop.time()
        self._held_openers += 1
        try:
            async with asyncio.timeout(timeout) as limit, self._next_opener:
                while self._driver.congested():
                    await self._drained(reading=True, retry_safe=True)
        except TimeoutError:
            if not limit.expired():
                raise
            raise Error.deadline() from None
        finally:
            self._held_openers -= 1
        return timeout and timeout - (self._driver.loop.time() - start)

    def _regulate(self) -> None:
        """Pause the input while unread messages or handlers hold too much memory.

        A reader's message may lie behind all the others, so it keeps us reading;
        then UNREAD_LIMIT and WORK_LIMIT are the bounds.  Unless the connection is
        _loaded, readers make no difference, and need not call this.
        """
        driver = self._driver
        self._overworked &= self._work > WORK_SIZE
        self._loaded = self._overworked or self._unread > PAUSE_SIZE
        if driver.readers:
            paused = self._overworked and self._work > WORK_LIMIT
        else:
            paused = self._loaded
        paused &= not self._hung_up
        if paused != self._paused and driver.fd >= 0:
            self._paused = paused
            driver.pause(paused)
            driver.watch_paused(paused and bool(driver.tasks))

    def _look_past_pause(self, hung_up: bool) -> None:
        """Handlers that nobody awaits must be cancelled, or the pause might never end.

        What a client that has gone left unread is bounded by its send buffer.  A
        cancel may lie behind a request, so while no handler returns, one more batch
        is read each time that the length of the pause has doubled.
        """
        driver = self._driver
        self._stalled_ticks += 1
        has_doubled = self._stalled_ticks > 1 and self._stalled_ticks.bit_count() == 1
        may_guess = has_doubled and self._overworked and self._work <= WORK_GUESS
        if hung_up and self._exchanges:
            self._hung_up = True
            self._regulate()
        elif may_guess or (self._work <= WORK_LIMIT and driver.cancel_is_next()):
            self._paused = False
            driver.pause(False)
            driver.turn()
            self._regulate()

    def _dispatch(self, received: list[tuple[int, int, int, Any]]) -> None:
        for kind, name, flags, item in received:
            if exchange := self._exchanges.get(name):
                if flags & LAST:
                    del self._exchanges[name]
                exchange._receive(kind, flags, item)
            elif kind in OPENERS:
                self._admit(name, flags, item)
            elif kind == CLOSED:
                self._shut(item or _closed())
            elif kind == Kind.DRAINED:
                self._driver.room.set()
            elif kind == Kind.FAILED and -name in self._refusals:
                self._refusals[-name] = item
            elif kind == Kind.FAILED and item.reason != "cancelled":
                log.warning("%s", item.strerror)

    def _turn_away(self, name: int, error: TransportError, text: str = "") -> None:
        """The requester may have given up already."""
        flags = RETRY_SAFE if error == TransportError.NOT_DELIVERED else 0
        with contextlib.suppress(Error):
            self._driver.send(name, Kind.FAILED, text, DEFAULT, None, flags, error)

    def _admit(self, name: int, flags: int, request: Message) -> None:
        driver, size = self._driver, len(request.body) + HANDLER_COST
        if not self._handler:
            if name:
                self._turn_away(name, TransportError.METHOD_UNSUPPORTED)
            return
        if self._work > WORK_SIZE:
            cannot_pause = driver.readers or self._overworked
            if name and cannot_pause and self._work + size > WORK_LIMIT:
                text = "too many handlers are running"
                self._turn_away(name, TransportError.NOT_DELIVERED, text)
                return
            # Input stops only when more work comes on top of too much, so that a
            # cancel still reaches the handlers of a client that sends no more.
            self._overworked = True

        exchange = Exchange(self, name, flags & SESSION != 0)
        exchange.request = request
        exchange._ended = not flags & (DUPLEX | SESSION)
        if name:
            self._exchanges[name] = exchange
        exchange._task = driver.loop.create_task(self._run(self._handler, exchange, size))
        driver.tasks.add(exchange._task)
        self._work += size
        if self._overworked:
            self._regulate()

    async def _run(self, handler: Handler, exchange: Exchange, size: int) -> None:
        failed = exchange._began = True
        try:
            if not exchange._stopped:
                await handler(exchange)
                failed = False
        except Exception as error:
            if not (isinstance(error, Error) and error.reason == "cancelled"):
                log.exception("the handler failed")
        finally:
            self._driver.tasks.discard(exchange._task)
            exchange._task = None
            self._work -= size
            if self._overworked:
                self._stalled_ticks = 0
                self._regulate()
            exchange._finish(failed)

    def _shut(self, error: Error) -> None:
        if self.closed:
            return
        self._ending = error.with_retry_safe(False)
        for name, exchange in self._exchanges.items():
            # A handler that has answered may go on with work of its own.
            if not exchange._ended or self._driver.may_send(name):
                exchange._stop(self._ending)
        self._driver.close()
        self._exchanges.clear()
        if self._on_close:
            self._on_close(self)


async def whole_reply(exchange: Exchange) -> Message:
    """Read an exchange to its end: the pieces of a body joined, or its last message."""
    reply, failed = NO_REPLY, True
    pieces: list[bytes] = []
    try:
        async for message in exchange:
            kind = message.kind
            if kind == EVENT and not message.event_id:
                pieces.append(message.body)
            elif kind == END and reply.http and message.http:
                reply = reply._replace(http=reply.http._replace(trailers=message.http.trailers))
            else:
                reply = message
            if exchange._ended and not (exchange._inbox or exchange._failure):
                break
        failed = False
    finally:
        exchange._finish(failed)
    return reply._replace(body=b"".join(pieces)) if pieces else reply


async def _connect_once(
    address: str, options: _native.Options, handler: Handler | None
) -> Connection:
    driver = Driver()
    if address.startswith("@"):
        fd = driver.open(options, address, -1)
    else:  # Looking up a host name blocks.
        fd = await asyncio.to_thread(driver.open, options, address, -1)
    connection = Connection(driver, fd, handler)
    try:
        await connection.flush()
    except BaseException as error:
        connection.abort()
        if isinstance(error, Error):
            error.retry_safe = True
        raise
    return connection


async def connect(
    address: str,
    protocol: str,
    *,
    handler: Handler | None = None,
    things: Iterable[Description] = (),
    tools: Mapping[str, Effect] | None = None,
    max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    replay_size: int = 0,
    wait: float = 0,
) -> Connection:
    """Connect to "@name" or "npamp://host:port", within wait seconds if nobody listens yet.

    handler takes the other end's requests.
    """
    check_address(address)
    if handler is not None:
        check_handler(handler)
    check_argument("wait", wait, isinstance(wait, int | float), "a number of seconds")
    options = make_options(protocol, things, tools, max_effect, replay_size)
    clock = asyncio.get_running_loop().time
    deadline = clock() + wait
    while True:
        try:
            return await _connect_once(address, options, handler)
        except Error as error:
            is_awaited = error.errno == errno.ECONNREFUSED and clock() < deadline
            if not is_awaited and error.errno != errno.EAGAIN:
                raise
        await asyncio.sleep(CONNECT_RETRY)

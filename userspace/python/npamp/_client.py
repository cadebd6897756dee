# SPDX-License-Identifier: MIT
"""A client that outlasts its connections."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Self, TypeVar

from ._connection import Connection, connect
from ._message import (
    Body,
    Content,
    Effect,
    Error,
    Http,
    Message,
    Target,
    check_argument,
)
from ._options import Description, check_address

Result = TypeVar("Result")

DEFAULT_WAIT = 5.0
MAX_TRIES = 3
# The reasons that are about the connection, and that another connection may not meet.
CONNECTION_LOST = {"peer_closed", "peer_draining", "shut_down", "link"}


class Reconnecting:
    """Connects when it is first used, and again after the connection has ended."""

    def __init__(
        self,
        address: str,
        protocol: str,
        *,
        things: Iterable[Description] = (),
        wait: float = DEFAULT_WAIT,
    ) -> None:
        check_address(address)
        check_argument("wait", wait, isinstance(wait, int | float), "a number of seconds")
        self._address, self._protocol, self._wait = address, protocol, wait
        # Every connection needs them, and an iterator gives them only once.
        self._things = things if isinstance(things, bytes | str | dict) else list(things)
        self._connection: Connection | None = None
        self._opened: list[Connection] = []  # also those that only finish their exchanges
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Calls that are still open fail.  A later one connects again."""
        self._connection = None
        while self._opened:
            self._opened.pop().abort()

    async def discover(self) -> list[Target] | None:
        """What this client may use of the service's catalog; None if it has none."""

        async def ask(connection: Connection, _: float | None) -> list[Target] | None:
            return await connection._discover()

        return await self._try(ask, None)

    async def _greet(self, connection: Connection) -> None:
        """What the protocol wants said first on each connection."""

    async def _connect(self) -> Connection:
        connection = await connect(
            self._address, self._protocol, things=self._things, wait=self._wait
        )
        self._opened = [*(old for old in self._opened if not old.closed), connection]
        try:
            await self._greet(connection)
        except BaseException as error:
            connection.abort()
            if isinstance(error, Error):
                error.retry_safe = True
            raise
        return connection

    async def _connected(self, timeout: float | None) -> Connection:
        if self._connection and not self._connection.closed:
            return self._connection
        try:
            async with asyncio.timeout(timeout) as limit, self._connecting:
                if not self._connection or self._connection.closed:
                    self._connection = await self._connect()
                return self._connection
        except TimeoutError:
            if not limit.expired():
                raise
            raise Error.deadline() from None

    async def _try(
        self,
        call: Callable[[Connection, float | None], Awaitable[Result]],
        timeout: float | None,
    ) -> Result:
        """Makes the call again, on a new connection, only if it is known to have done nothing."""
        is_time = isinstance(timeout, int | float | None)
        check_argument("timeout", timeout, is_time, "a number of seconds or None")
        clock = asyncio.get_running_loop().time
        start, tries = clock(), 0
        while True:
            connection = await self._connected(timeout and timeout - (clock() - start))
            try:
                return await call(connection, timeout and timeout - (clock() - start))
            except Error as error:
                tries += 1
                was_closed_here = not self._opened
                is_lost = connection.closed or error.reason in CONNECTION_LOST
                if is_lost and self._connection is connection:
                    self._connection = None
                if not (is_lost and error.retry_safe) or was_closed_here or tries == MAX_TRIES:
                    raise


class Client(Reconnecting):
    """Sends requests to a service, through its restarts, and never repeats its work.

    wait is the time for the service to appear, in seconds.
    """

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
        """Like Connection.request()."""
        return await self._try(
            lambda connection, left: connection.request(
                body,
                http=http,
                content=content,
                effect=effect,
                scope=scope,
                method=method,
                timeout=left,
            ),
            timeout,
        )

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
        """Like Connection.notify()."""
        await self._try(
            lambda connection, _: connection.notify(
                body, http=http, content=content, effect=effect, scope=scope, method=method
            ),
            None,
        )

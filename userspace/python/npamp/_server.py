# SPDX-License-Identifier: MIT
"""A listener on the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import sys
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Self

from . import _native
from ._connection import Connection, Handler, check_handler, log
from ._driver import Driver
from ._message import Effect, Error
from ._options import Description, check_address, make_options

ACCEPT_REST = 0.1


class Server:
    """A listening service.  Get one from serve()."""

    def __init__(self, options: _native.Options, handler: Handler) -> None:
        self._fds: list[int] = []
        self._options = options
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._connections: set[Connection] = set()
        self._closed = asyncio.Event()

    def __del__(self) -> None:
        """The loop refers to a server that listens, so by now the loop is closed."""
        for fd in self._fds:
            os.close(fd)
        if self._fds:
            warnings.warn("unclosed npamp server", ResourceWarning, stacklevel=1)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def serve_forever(self) -> None:
        try:
            await self._closed.wait()
        finally:
            self.close()

    def close(self) -> None:
        """Stop listening, close every connection and cancel its handlers."""
        self._closed.set()
        while self._fds:
            self._loop.remove_reader(self._fds[-1])
            os.close(self._fds.pop())
        for connection in list(self._connections):
            connection.abort()

    def _listen(self, addresses: list[str]) -> None:
        """A name may have an address that this host lacks, as ::1 is without IPv6."""
        for address in addresses:
            try:
                self._fds.append(self._options.listen(address))
            except Error as error:
                is_all = address == addresses[-1] and not self._fds
                if is_all or error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    self.close()
                    raise
        for fd in self._fds:
            self._watch(fd)

    def _watch(self, listener: int) -> None:
        if not self._closed.is_set():
            self._loop.add_reader(listener, self._accept, listener)

    def _accept(self, listener: int) -> None:
        driver = Driver()
        try:
            fd = driver.open(self._options, None, listener)
        except Error as error:
            if error.errno != errno.EAGAIN:
                # Such as EMFILE, which leaves the listener readable.
                log.warning("cannot accept a client: %s", error.strerror)
                self._loop.remove_reader(listener)
                self._loop.call_later(ACCEPT_REST, self._watch, listener)
        else:
            self._connections.add(Connection(driver, fd, self._handler, self._connections.remove))


async def serve(
    address: str,
    protocol: str,
    handler: Handler,
    *,
    things: Iterable[Description] = (),
    tools: Mapping[str, Effect] | None = None,
    max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    replay_size: int = 0,
) -> Server:
    """Listen, and run handler(exchange) as a task for each request and notification.

    The targets in things, or the MCP tools in tools, become the service's catalog.
    """
    check_address(address)
    check_handler(handler)
    server = Server(make_options(protocol, things, tools, max_effect, replay_size), handler)
    if address.startswith("@"):
        server._listen([address])
    else:  # Looking up a host name blocks.
        server._listen(await asyncio.to_thread(_native.look_up, address))
    return server


def run_server(start: Callable[[], Awaitable[Server]], address: str) -> None:
    """Serve on an event loop of its own, until Ctrl-C.  If it cannot listen, the program ends."""

    async def main() -> None:
        try:
            server = await start()
        except Error as error:
            sys.exit(f"cannot serve {address}: {error.strerror}")
        print(f"listening on {address}", file=sys.stderr)
        await server.serve_forever()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())

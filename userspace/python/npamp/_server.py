# SPDX-License-Identifier: MIT
"""A listener on the event loop."""

from __future__ import annotations

import asyncio
import errno
import os
import warnings
from collections.abc import Iterable
from ctypes import byref
from typing import Self

from . import _native
from ._connection import Connection, Handler, log
from ._message import Effect, look_up, make_options, to_error
from ._native import lib

ACCEPT_REST = 0.1


class Server:
    """A listening service.  Get one from serve()."""

    def __init__(self, fd: int, options: _native.Options, handler: Handler) -> None:
        self._fd = fd
        self._options = options
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._connections: set[Connection] = set()
        self._closed = asyncio.Event()
        self._watch()

    def __del__(self) -> None:
        """The loop refers to a server that listens, so by now the loop is closed."""
        if not self._closed.is_set():
            os.close(self._fd)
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
        if self._closed.is_set():
            return
        self._closed.set()
        self._loop.remove_reader(self._fd)
        os.close(self._fd)
        for connection in list(self._connections):
            connection.abort()

    def _watch(self) -> None:
        if not self._closed.is_set():
            self._loop.add_reader(self._fd, self._accept)

    def _accept(self) -> None:
        failure = _native.Failure()
        if conn := lib.npamp_accept(self._fd, byref(self._options), byref(failure)):
            self._connections.add(
                Connection(conn, self._options, self._handler, self._connections.remove)
            )
        elif failure.sys_errno != errno.EAGAIN:
            # Such as EMFILE, which leaves the listener readable.
            log.warning("cannot accept a client: %s", failure.text.decode())
            self._loop.remove_reader(self._fd)
            self._loop.call_later(ACCEPT_REST, self._watch)


async def serve(
    address: str,
    protocol: str,
    handler: Handler,
    *,
    things: Iterable[bytes | str] = (),
    max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    replay_size: int = 0,
) -> Server:
    """Listen, and run handler(exchange) as a task for each request and notification."""
    options = make_options(protocol, things, max_effect, replay_size)
    failure = _native.Failure()
    fd = lib.npamp_listen(await look_up(address), byref(options), byref(failure))
    if fd < 0:
        raise to_error(failure)
    return Server(fd, options, handler)

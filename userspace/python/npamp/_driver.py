# SPDX-License-Identifier: MIT
"""The library's connection, and its registrations with the event loop."""

from __future__ import annotations

import asyncio
import select
import weakref
from ctypes import byref
from select import POLLIN, POLLOUT
from typing import TYPE_CHECKING

from . import _native
from ._native import lib

if TYPE_CHECKING:
    from ._connection import Connection


class Driver:
    """Gives a Connection its turns.

    The loop refers to the driver, and the driver only weakly to the Connection,
    so one that the program drops is collected.  While a task depends on it,
    `pinned` keeps the Connection, and with it that task, alive.
    """

    def __init__(self, conn: int, owner: Connection) -> None:
        self.conn: int | None = conn
        self.fd: int = lib.npamp_fd(conn)
        self.loop = asyncio.get_running_loop()
        self.pinned: Connection | None = None
        self._options = owner._options  # The library reads its Thing Descriptions.
        self._owner = weakref.ref(owner)
        self._events = 0
        self._pollfd = _native.PollFd()
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.Handle | None = None

    def __del__(self) -> None:
        if self.conn:
            lib.npamp_close(self.conn)

    def close(self) -> None:
        if self.conn:
            self._register(0, -1)
            lib.npamp_close(self.conn)
            self.conn = self.pinned = None

    def schedule(self) -> None:
        """Whatever else is sent before the loop gets there joins the batch."""
        if not self._soon and self.conn:
            self._soon = self.loop.call_soon(self._scheduled_turn)

    def watch(self, at_most_ms: int = -1) -> None:
        """Wait for what the library waits for."""
        wait_ms = lib.npamp_pollfd(self.conn, byref(self._pollfd))
        if wait_ms < 0 or 0 <= at_most_ms < wait_ms:
            wait_ms = at_most_ms
        self._register(self._pollfd.events, wait_ms)

    def has_hung_up(self) -> bool:
        poller = select.poll()
        poller.register(self.fd, 0)
        return bool(poller.poll(0))

    def _scheduled_turn(self) -> None:
        self._soon = None
        self._turn()

    def _turn(self) -> None:
        if owner := self._owner():
            owner._turn()

    def _register(self, events: int, wait_ms: int) -> None:
        loop, changed = self.loop, events ^ self._events
        self._events = events
        if changed & events & POLLIN:
            loop.add_reader(self.fd, self._turn)
        elif changed & POLLIN:
            loop.remove_reader(self.fd)
        if changed & events & POLLOUT:
            loop.add_writer(self.fd, self._turn)
        elif changed & POLLOUT:
            loop.remove_writer(self.fd)

        if self._timer:
            self._timer.cancel()
        self._timer = (
            loop.call_later(wait_ms / 1000, self._turn) if wait_ms >= 0 else None
        )

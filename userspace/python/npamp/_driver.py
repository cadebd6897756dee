# SPDX-License-Identifier: MIT
"""The library's connection, and its registrations with the event loop."""

from __future__ import annotations

import asyncio
import select
import weakref
from select import POLLIN, POLLOUT
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from ._connection import Connection

PAUSED_TICK = 0.25


class Driver(_native.Link):
    """Gives a Connection its turns.

    The loop refers to the driver, and the driver only weakly to the Connection, so
    one that the program drops is collected.  The tasks that depend on a Connection
    refer to it, and the driver keeps them alive through readers, tasks and room.
    """

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.fd = -1
        self.readers: set[object] = set()  # one for each task that needs input read
        self.tasks: set[object] = set()  # the handlers
        self.room = asyncio.Event()
        self._events = 0
        self._timer: asyncio.Handle | None = None
        self._tick: asyncio.Handle | None = None

    def attach(self, fd: int, owner: Connection) -> None:
        self.fd = fd
        self._owner = weakref.ref(owner)
        self.schedule()

    def close(self) -> None:
        if self.fd >= 0:
            self._register(0, -1)
            self.watch_paused(False)
        self.fd = -1
        super().close()
        self.room.set()

    def schedule(self) -> None:
        """Whatever else is sent before the loop gets there joins the batch."""
        self.loop.call_soon(self.turn)

    def turn(self) -> None:
        if self.fd >= 0 and (owner := self._owner()):
            try:
                owner._dispatch(self.receive())
            finally:
                if self.fd >= 0 and (change := self.watch()):
                    self._register(*change)

    def watch_paused(self, watches: bool) -> None:
        """The loop cannot wait for a cancel or a hang-up alone, so a timer looks for them."""
        if self._tick:
            self._tick.cancel()
        self._tick = self.loop.call_later(PAUSED_TICK, self._look) if watches else None

    def _look(self) -> None:
        self.watch_paused(True)
        poller = select.poll()
        poller.register(self.fd, 0)
        if owner := self._owner():
            owner._look_past_pause(hung_up=bool(poller.poll(0)))

    def _register(self, events: int, wait_ms: int) -> None:
        loop, changed = self.loop, events ^ self._events
        self._events = events
        if changed & events & POLLIN:
            loop.add_reader(self.fd, self.turn)
        elif changed & POLLIN:
            loop.remove_reader(self.fd)
        if changed & events & POLLOUT:
            loop.add_writer(self.fd, self.turn)
        elif changed & POLLOUT:
            loop.remove_writer(self.fd)

        if self._timer:
            self._timer.cancel()
        self._timer = loop.call_later(wait_ms / 1000, self.turn) if wait_ms >= 0 else None

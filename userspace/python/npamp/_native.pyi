# SPDX-License-Identifier: MIT
# The C extension in ../native.  Its failures are what setup()'s make_error returns.

from collections.abc import Callable
from typing import Any

from ._message import Body, Content, Effect, Error, Http, Kind, Message

SESSION: int
MORE: int
RESUMABLE: int
COMPOSE: int
RETRY_SAFE: int
NOW: int
DUPLEX: int
OUTCOME: int
LAST: int
CLOSED: int

def setup(
    message_type: type[Message],
    http_type: type[Http],
    make_error: Callable[[int, str, int, str, int, int], Error],
    encode_json: Callable[[object], bytes],
    kinds: tuple[Kind | None, ...],
    contents: tuple[Content, ...],
    effects: tuple[Effect, ...],
    /,
) -> None: ...
def look_up(address: str, /) -> list[str]: ...

class Options:
    def __init__(self, protocol: str, max_effect: int, replay_size: int, /) -> None: ...
    def add_thing(self, json: bytes, /) -> None: ...
    def add_tool(self, name: str, effect: int, /) -> None: ...
    def listen(self, address: str, /) -> int: ...

# A subclass has schedule(), which the link calls when it needs receive() and watch().
class Link:
    # Connects to the address, or without one accepts.  Returns the descriptor.
    def open(self, options: Options, address: str | None, listener: int, /) -> int: ...
    def close(self) -> None: ...
    # Each kind, exchange, flags, and Message, Error or None.  In the place of its
    # exchange, a refused notification has its token, negated.
    def receive(self) -> list[tuple[int, int, int, Any]]: ...
    # The poll events and the milliseconds to wait for, or None if nothing has changed.
    def watch(self) -> tuple[int, int] | None: ...
    # Sends a request and returns its exchange, or with a token a notification.
    def start(
        self,
        token: int,
        body: Body,
        content: Content | str,
        http: Http | None,
        flags: int,
        effect: Effect | None,
        scope: str,
        method: str,
        timeout: float | None,
        target: str,
        thing: str,
        /,
    ) -> int: ...
    def send(
        self,
        exchange: int,
        kind: int,
        body: Body,
        content: Content | str,
        http: Http | None,
        flags: int,
        error: int,
        /,
    ) -> int: ...
    def finish(self, exchange: int, failed: bool, /) -> None: ...
    def cancel(self, exchange: int, /) -> None: ...
    # These two return False if they must be tried again when the link has drained.
    def resume(self, exchange: int, cursor: int, /) -> bool: ...
    def flush(self) -> bool: ...
    def pause(self, paused: bool, /) -> None: ...
    def congested(self) -> bool: ...
    def cancel_is_next(self) -> bool: ...
    def may_send(self, exchange: int, /) -> bool: ...
    def caller(self) -> tuple[int, int, str, str]: ...
    def try_discover(self) -> bool: ...
    def discover(self) -> list[tuple[str, int, int]] | None: ...

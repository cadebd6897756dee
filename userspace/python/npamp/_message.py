# SPDX-License-Identifier: MIT
"""Messages, failures and the other values that the package hands to a program."""

from __future__ import annotations

import copy
import errno
import json
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from . import _native

Body = bytes | bytearray | memoryview | str | dict[str, Any] | list[Any]
Headers = Sequence[tuple[str, str]]


class Kind(IntEnum):
    REQUEST = 1
    RESPONSE = 2
    NOTIFY = 3
    ERROR = 4
    EVENT = 5
    END = 6
    CANCEL = 7
    FAILED = 64
    DONE = 65
    DRAINED = 66


class Effect(IntEnum):
    NONE = 0
    READ_ONLY = 1
    IDEMPOTENT_WRITE = 2
    NON_IDEMPOTENT_WRITE = 3
    DESTRUCTIVE = 4


class Content(IntEnum):
    DEFAULT = 0
    JSON = 1
    CBOR = 2
    GRPC = 3


class TransportError(IntEnum):
    NONE = 0
    ENVELOPE_MALFORMED = 1
    PROTOCOL_UNSUPPORTED = 2
    METHOD_UNSUPPORTED = 3
    NOT_DELIVERED = 4
    SAFETY_POLICY = 5
    NOT_RESUMABLE = 6


class Http(NamedTuple):
    """An HTTP message without its body.  Field values are Latin-1, as in http.client."""

    method: str = ""
    target: str = ""
    status: int = 0
    headers: Headers = ()
    trailers: Headers = ()
    authority: str = ""
    scheme: str = ""
    reason: str = ""


class Message(NamedTuple):
    """A received message.  target is the action, property, event, tool or path."""

    kind: Kind
    body: bytes
    method: str
    content: Content | str
    effect: Effect
    scope: str
    event_id: int
    http: Http | None
    target: str = ""

    def json(self) -> Any:
        """The body, decoded."""
        return json.loads(self.body)


class Target(NamedTuple):
    """An entry of a service's catalog.  An MCP tool has the kind "action"."""

    name: str
    kind: str
    effect: Effect


class Caller(NamedTuple):
    """Who is at the other end: a process on this host, or another host."""

    uid: int | None
    pid: int | None
    cgroup: str
    peer: str


class Error(OSError):
    """A failure below the protocol.  strerror has the cause and the remedy."""

    error = TransportError.NONE
    reason = "none"
    retry_safe = False
    retry_after: float | None = None

    def with_retry_safe(self, retry_safe: bool) -> Error:
        error = copy.copy(self)
        error.retry_safe = retry_safe
        return error

    @staticmethod
    def deadline() -> Error:
        """For a request whose time passed before it was sent."""
        error = Error(errno.ETIMEDOUT, "NotDelivered: the deadline passed")
        error.error, error.reason = TransportError.NOT_DELIVERED, "deadline"
        return error.with_retry_safe(True)


class ServiceError(Exception):
    """The protocol's own error, such as an LMOS error message, unchanged."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.body)
        self.message = message

    def __reduce__(self) -> tuple[type[ServiceError], tuple[Message]]:
        return type(self), (self.message,)

    def __str__(self) -> str:
        """The service's own words, where its message has them in a usual place."""
        try:
            members = self.message.json()
            problem = members.get("error") or members.get("result") or members
            text = problem.get("detail") or problem.get("message") or problem["content"][0]["text"]
            return str(text if text.isprintable() else repr(text))
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            return super().__str__()


def _make_error(
    number: int, text: str, code: int, reason: str, retry_safe: int, retry_after_ms: int
) -> Error:
    error = Error(number, text)
    error.error, error.reason = TransportError(code), reason
    error.retry_safe = bool(retry_safe)
    if reason == "rate":
        error.retry_after = retry_after_ms / 1000
    return error


_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def encode_json(value: object, name: str = "body") -> bytes:
    try:
        return _ENCODER.encode(value).encode()
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} cannot be sent as JSON: {error}") from None


def check_argument(name: str, value: object, valid: bool, wanted: str) -> None:
    if not valid:
        raise TypeError(f"{name} must be {wanted}, not {value!r:.60}")


_native.setup(
    Message,
    Http,
    _make_error,
    encode_json,
    (None, *(kind for kind in Kind if kind < Kind.FAILED)),
    tuple(Content),
    tuple(Effect),
)

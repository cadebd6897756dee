# SPDX-License-Identifier: MIT
"""Messages, failures and options, to and from their C forms."""

from __future__ import annotations

import asyncio
import copy
import errno
import weakref
from collections.abc import Iterable, Sequence
from ctypes import Structure, byref, c_void_p, create_string_buffer, pointer
from enum import IntEnum
from typing import Any, NamedTuple

from . import _native
from ._native import lib

Body = bytes | bytearray | memoryview | str
Headers = Sequence[tuple[str, str]]

ADDRESS_SIZE = 96  # holds the text of an address, and its structure too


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
    """A received message.  On LMOS, method is its messageType."""

    kind: Kind
    body: bytes
    method: str
    content: Content | str
    effect: Effect
    scope: str
    event_id: int
    http: Http | None


class Error(OSError):
    """A failure below the protocol.  strerror has the cause and the remedy."""

    error = TransportError.NONE
    reason = "none"
    retry_safe = False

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


# Calling an enum costs ten times as much as this.
_KINDS = {kind.value: kind for kind in Kind}
_CONTENTS = tuple(Content)
_EFFECTS = tuple(Effect)
_HTTP_TEXTS = ("method", "target", "authority", "scheme", "reason")


def to_error(failure: _native.Failure) -> Error:
    error = Error(failure.sys_errno, failure.text.decode())
    error.error = TransportError(failure.error)
    error.reason = lib.npamp_reason_name(failure.reason).decode()
    error.retry_safe = failure.retry_safe
    return error


def _text(octets: Any, length: int, encoding: str = "utf-8") -> str:
    return str(octets[:length], encoding) if length else ""


def _read_fields(fields: Any, count: int) -> Headers:
    return [
        (
            _text(field.name, field.name_len),
            _text(field.value, field.value_len, "latin-1"),
        )
        for field in fields[:count]
    ]


def _read_http(http: _native.HttpIn) -> Http:
    return Http(
        _text(http.method, http.method_len),
        _text(http.target, http.target_len),
        http.status,
        _read_fields(http.headers, http.headers_len),
        _read_fields(http.trailers, http.trailers_len) if http.trailers_len else (),
        _text(http.authority, http.authority_len),
        _text(http.scheme, http.scheme_len),
        _text(http.reason, http.reason_len),
    )


def read_message(raw: _native.MessageIn) -> Message:
    http = raw.http
    return Message(
        _KINDS[raw.kind],
        raw.body[: raw.body_len],
        _text(raw.method, raw.method_len),
        _text(raw.media, raw.media_len) if raw.media_len else _CONTENTS[raw.content],
        _EFFECTS[raw.effect],
        _text(raw.scope, raw.scope_len),
        raw.event_id,
        _read_http(http[0]) if http else None,
    )


def set_text(raw: Structure, name: str, text: str) -> None:
    octets = text.encode()
    setattr(raw, name, octets)
    setattr(raw, f"{name}_len", len(octets))


def _write_fields(fields: Headers) -> Any:
    octets = [(name.encode(), value.encode("latin-1")) for name, value in fields]
    raw = [_native.FieldOut(n, len(n), v, len(v)) for n, v in octets]
    return (_native.FieldOut * len(raw))(*raw)


def _write_http(http: Http) -> _native.HttpOut:
    if not 0 <= http.status < 1000:
        raise ValueError(f"{http.status} is not an HTTP status")
    raw = _native.HttpOut(status=http.status)
    for name in _HTTP_TEXTS:
        if text := getattr(http, name):
            set_text(raw, name, text)
    raw.headers, raw.headers_len = _write_fields(http.headers), len(http.headers)
    raw.trailers, raw.trailers_len = _write_fields(http.trailers), len(http.trailers)
    return raw


def write_message(
    kind: int,
    body: Body,
    content: Content | str = Content.DEFAULT,
    http: Http | None = None,
) -> _native.MessageOut:
    if not isinstance(body, bytes):
        body = body.encode() if isinstance(body, str) else bytes(memoryview(body))
    raw = _native.MessageOut(kind)
    if isinstance(content, str):
        set_text(raw, "media", content)
    else:
        raw.content = content
    raw.body, raw.body_len = body, len(body)
    if http is not None:
        raw.http = pointer(_write_http(http))
    return raw


def set_label(
    raw: _native.MessageOut, effect: Effect | None, scope: str, method: str
) -> None:
    if effect is not None:
        raw.label, raw.unlabelled = Effect(effect), not effect
    if scope:
        set_text(raw, "scope", scope)
    if method:
        set_text(raw, "method", method)


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError("embedded null character")
    return text.encode()


def _numeric_address(address: bytes) -> bytes:
    parsed, text = (
        create_string_buffer(ADDRESS_SIZE),
        create_string_buffer(ADDRESS_SIZE),
    )
    failure = _native.Failure()
    if lib.npamp_address_parse(parsed, address, byref(failure)):
        raise to_error(failure)
    lib.npamp_address_format(parsed, text)
    return text.value


async def look_up(address: str) -> bytes:
    """Resolving a host name blocks, so that is done off the loop."""
    if address.startswith("@"):
        return c_text(address)
    return await asyncio.to_thread(_numeric_address, c_text(address))


def make_options(
    protocol: str, things: Iterable[bytes | str], max_effect: Effect, replay_size: int
) -> _native.Options:
    """The result owns the Thing Descriptions, so it must outlive its connections."""
    options = _native.Options(c_text(protocol), None, replay_size, max_effect)
    loaded, failure = c_void_p(), _native.Failure()
    options.carriage = lib.npamp_carriage(options.protocol, None)
    weakref.finalize(options, lib.npamp_things_free, loaded).atexit = False
    for thing in things:
        json = thing.encode() if isinstance(thing, str) else thing
        if lib.npamp_things_add(
            byref(loaded), _native.Span(json, len(json)), byref(failure)
        ):
            raise to_error(failure)
    options.things = loaded
    return options

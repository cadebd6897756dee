# SPDX-License-Identifier: MIT
"""The declarations of npamp.h.  Each struct npamp_span is spelt as two fields."""

from ctypes import (
    CDLL,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_short,
    c_size_t,
    c_uint,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)

Fields = list[tuple[str, type]]


def _each(kind: type, names: str) -> Fields:
    return [(name, kind) for name in names.split()]


def _spans(pointer: type, names: str) -> Fields:
    return [
        pair
        for name in names.split()
        for pair in ((name, pointer), (f"{name}_len", c_size_t))
    ]


def _field(pointer: type) -> Fields:
    return [*_spans(pointer, "name value"), ("selected", c_bool)]


def _http(pointer: type, field: type) -> Fields:
    return [
        *_spans(pointer, "method target authority scheme well_known"),
        ("status", c_uint),
        *_spans(pointer, "reason"),
        *_spans(POINTER(field), "headers trailers"),
        *_spans(pointer, "location"),
        ("preserve_method", c_bool),
        ("reserved", c_uint64 * 4),
    ]


def _message(pointer: type, http: type) -> Fields:
    return [
        *_each(c_uint8, "kind content label effect error"),
        *_each(c_bool, "unlabelled session more resumable cancelled outcome last"),
        ("exchange", c_int64),
        ("data", c_size_t),
        *_each(c_uint64, "event_id timeout_ns"),
        *_spans(pointer, "id method scope media body"),
        ("http", POINTER(http)),
        *_each(c_void_p, "lmos failure jsonrpc"),
        *_spans(pointer, "target"),
        *_each(c_uint8, "target_kind asks"),
        *_each(c_bool, "duplex retry_safe compose failed"),
        ("reserved", c_uint64 * 6),
    ]


class Failure(Structure):
    _fields_ = (
        ("sys_errno", c_int),
        ("reason", c_uint16),
        ("error", c_uint8),
        ("retry_safe", c_bool),
        ("text", c_char * 504),
        ("retry_after_ms", c_uint),
        ("reserved", c_uint * 7),
    )


class Options(Structure):
    _fields_ = (
        ("protocol", c_char_p),
        ("things", c_void_p),
        ("replay_size", c_size_t),
        ("max_effect", c_uint),
        ("gateway", c_bool),
        ("catalog", c_void_p),
        ("reserved", c_uint64 * 8),
    )


class PollFd(Structure):
    _fields_ = (("fd", c_int), ("events", c_short), ("revents", c_short))


class Span(Structure):
    _fields_ = (("ptr", c_char_p), ("len", c_size_t))


# A c_char_p keeps its bytes alive, but is read only up to a NUL.  So what is
# sent has those, and what is received has plain pointers.
class FieldOut(Structure):
    _fields_ = _field(c_char_p)


class FieldIn(Structure):
    _fields_ = _field(POINTER(c_char))


class HttpOut(Structure):
    _fields_ = _http(c_char_p, FieldOut)


class HttpIn(Structure):
    _fields_ = _http(POINTER(c_char), FieldIn)


class MessageOut(Structure):
    _fields_ = _message(c_char_p, HttpOut)


class MessageIn(Structure):
    _fields_ = _message(POINTER(c_char), HttpIn)


lib = CDLL("libnpamp.so.1")

for _name, _result, _arguments in (
    ("reason_name", c_char_p, [c_uint]),
    ("address_parse", c_int, [c_void_p, c_char_p, c_void_p]),
    ("address_format", c_void_p, [c_void_p, c_void_p]),
    ("things_add", c_int, [c_void_p, Span, c_void_p]),
    ("things_free", None, [c_void_p]),
    ("connect", c_void_p, [c_char_p, c_void_p, c_void_p]),
    ("accept", c_void_p, [c_int, c_void_p, c_void_p]),
    ("listen", c_int, [c_char_p, c_void_p, c_void_p]),
    ("carriage", c_int, [c_char_p, c_void_p]),
    ("close", None, [c_void_p]),
    ("fd", c_int, [c_void_p]),
    ("send", c_int64, [c_void_p, c_void_p, c_void_p]),
    ("next", c_int, [c_void_p, c_void_p, c_int, c_void_p]),
    ("pollfd", c_int, [c_void_p, c_void_p]),
    ("flush", c_int, [c_void_p, c_int, c_void_p]),
    ("congested", c_bool, [c_void_p]),
    ("pause", None, [c_void_p, c_bool]),
    ("set_data", c_int, [c_void_p, c_int64, c_size_t]),
    ("cancel", None, [c_void_p, c_int64]),
    ("resume", c_int, [c_void_p, c_int64, c_uint64, c_void_p]),
):
    _function = getattr(lib, f"npamp_{_name}")
    _function.restype = _result
    _function.argtypes = _arguments

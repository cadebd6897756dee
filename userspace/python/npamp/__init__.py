# SPDX-License-Identifier: MIT
"""NLIP, LMOS and opaque messages over AF_NPAMP, for asyncio."""

from ._connection import Connection, Handler, connect
from ._exchange import Exchange
from ._message import (
    Content,
    Effect,
    Error,
    Http,
    Kind,
    Message,
    ServiceError,
    TransportError,
)
from ._server import Server, serve

__all__ = [
    "Connection",
    "Content",
    "Effect",
    "Error",
    "Exchange",
    "Handler",
    "Http",
    "Kind",
    "Message",
    "Server",
    "ServiceError",
    "TransportError",
    "connect",
    "serve",
]

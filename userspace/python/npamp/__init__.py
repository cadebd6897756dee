# SPDX-License-Identifier: MIT
"""NLIP, LMOS, MCP and opaque messages over AF_NPAMP."""

from . import blocking
from ._client import Client
from ._connection import Connection, Handler, connect
from ._exchange import Exchange
from ._function import Problem
from ._lmos import Thing, ThingClient
from ._mcp import ToolClient, Tools
from ._message import (
    Caller,
    Content,
    Effect,
    Error,
    Http,
    Kind,
    Message,
    ServiceError,
    Target,
    TransportError,
)
from ._server import Server, serve

__all__ = [
    "Caller",
    "Client",
    "Connection",
    "Content",
    "Effect",
    "Error",
    "Exchange",
    "Handler",
    "Http",
    "Kind",
    "Message",
    "Problem",
    "Server",
    "ServiceError",
    "Target",
    "Thing",
    "ThingClient",
    "ToolClient",
    "Tools",
    "TransportError",
    "blocking",
    "connect",
    "serve",
]

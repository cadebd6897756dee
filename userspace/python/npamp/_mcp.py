# SPDX-License-Identifier: MIT
"""MCP tools as decorated functions, and a client for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from ._client import DEFAULT_WAIT, Reconnecting
from ._connection import Connection, whole_reply
from ._exchange import Exchange
from ._function import Function, Json, add_once, explain
from ._message import Effect, Kind, Message, ServiceError, check_argument, encode_json
from ._server import Server, run_server, serve

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# The revisions that begin with initialize, the newest first.
REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
METHOD_NOT_FOUND, INVALID_PARAMS = -32601, -32602


def is_wrapped(structured: object) -> bool:
    """Structured content is an object, so any other value travels as its member "result"."""
    return isinstance(structured, dict) and list(structured) == ["result"]


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def result_of(value: Any) -> Json:
    if value is None:
        return {"content": []}
    if isinstance(value, str):
        return text_result(value)
    is_bare = isinstance(value, dict) and not is_wrapped(value)
    text = encode_json(value, "the result").decode()
    return {**text_result(text), "structuredContent": value if is_bare else {"result": value}}


def value_of(result: Json) -> Any:
    if "structuredContent" in result:
        structured = result["structuredContent"]
        return structured["result"] if is_wrapped(structured) else structured
    blocks = result.get("content")
    if blocks and all(block.get("type") == "text" for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return blocks or None


class Tools:
    """An MCP server."""

    def __init__(self, name: str, *, version: str = "1") -> None:
        check_argument("name", name, isinstance(name, str), "a str")
        self._info = {"name": name, "version": version}
        self._tools: dict[str, Function] = {}
        self._effects: dict[str, Effect] = {}

    @overload
    def tool(self, function: Decorated) -> Decorated: ...

    @overload
    def tool(
        self, *, name: str = "", effect: Effect = Effect.NON_IDEMPOTENT_WRITE
    ) -> Callable[[Decorated], Decorated]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        *,
        name: str = "",
        effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    ) -> Any:
        """The operator's rules judge each call of the tool by this effect."""
        is_effect = isinstance(effect, Effect) and effect != Effect.NONE
        check_argument("effect", effect, is_effect, "an npamp.Effect, such as Effect.READ_ONLY")

        def decorate(function: Decorated) -> Decorated:
            tool = Function(function, name)
            add_once(self._tools, tool)
            self._effects[tool.name] = effect
            return function

        return decorate if function is None else decorate(function)

    async def serve(
        self,
        address: str,
        protocol: str = "mcp",
        *,
        max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    ) -> Server:
        """Listen, with the tools' catalog published.  A destructive tool needs max_effect."""
        return await serve(
            address, protocol, self.handle, tools=self._effects, max_effect=max_effect
        )

    def run(
        self,
        address: str,
        protocol: str = "mcp",
        *,
        max_effect: Effect = Effect.NON_IDEMPOTENT_WRITE,
    ) -> None:
        """Like serve(), for a program that does nothing else.  It returns after Ctrl-C."""
        run_server(lambda: self.serve(address, protocol, max_effect=max_effect), address)

    async def handle(self, exchange: Exchange) -> None:
        """The handler that serve() uses."""
        request = exchange.request
        if request.kind != Kind.REQUEST:
            return
        members = request.json()
        params = members.get("params") or {}
        arguments = params.get("arguments") or {}

        async def refuse(code: int, text: str) -> None:
            error = {"code": code, "message": text}
            await exchange.error({"jsonrpc": "2.0", "id": members["id"], "error": error})

        match request.method:
            case "initialize":
                await exchange.answer(self._greeting(params.get("protocolVersion")))
            case "ping":
                await exchange.answer({})
            case "tools/list":
                await exchange.answer({"tools": list(map(self._describe, self._tools.values()))})
            case "tools/call" if request.target not in self._tools:
                await refuse(INVALID_PARAMS, f"there is no tool {request.target!r}")
            case "tools/call" if not isinstance(arguments, dict):
                await refuse(INVALID_PARAMS, "params.arguments must be an object")
            case "tools/call":
                await exchange.answer(await self._call(request.target, arguments, exchange))
            case _:
                await refuse(METHOD_NOT_FOUND, f"this server does not support {request.method}")

    def _greeting(self, revision: object) -> Json:
        return {
            "protocolVersion": revision if revision in REVISIONS else REVISIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": self._info,
        }

    def _describe(self, tool: Function) -> Json:
        effect = self._effects[tool.name]
        return {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            "annotations": {
                "readOnlyHint": effect == Effect.READ_ONLY,
                "idempotentHint": effect <= Effect.IDEMPOTENT_WRITE,
                "destructiveHint": effect == Effect.DESTRUCTIVE,
            },
        }

    async def _call(self, name: str, arguments: Json, exchange: Exchange) -> Json:
        """A tool's failure is a result, so that a model can read it and try otherwise."""
        try:
            return result_of(await self._tools[name].call(arguments, exchange))
        except Exception as error:  # noqa: BLE001 - explain() logs it
            return {**text_result(explain(error, name)), "isError": True}


class ToolClient(Reconnecting):
    """Uses the MCP server at an address.  Its own failures raise ServiceError."""

    def __init__(
        self,
        address: str,
        *,
        protocol: str = "mcp",
        wait: float = DEFAULT_WAIT,
        timeout: float | None = None,
    ) -> None:
        super().__init__(address, protocol, wait=wait)
        self._timeout = timeout

    async def tools(self) -> list[Json]:
        """The definition of each tool, as the server gives it."""
        tools: list[Json] = []
        params: Json = {}
        while True:
            page = (await self._ask("tools/list", "", params)).json()["result"]
            tools += page["tools"]
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}

    async def call(self, tool: str, /, **arguments: Any) -> Any:
        """Return the structured result, or else the text, or else the blocks of content."""
        check_argument("tool", tool, isinstance(tool, str) and bool(tool), "a tool's name")
        reply = await self._ask("tools/call", tool, arguments)
        result = reply.json()["result"]
        if result.get("isError"):
            raise ServiceError(reply)
        return value_of(result)

    async def _greet(self, connection: Connection) -> None:
        params = {
            "protocolVersion": REVISIONS[0],
            "capabilities": {},
            "clientInfo": {"name": "npamp", "version": "1"},
        }
        await whole_reply(await connection._compose("initialize", "", "", encode_json(params), None))
        await connection.notify({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def _ask(self, method: str, tool: str, value: Json) -> Message:
        body = encode_json(value, "the arguments")

        async def ask(connection: Connection, left: float | None) -> Message:
            return await whole_reply(await connection._compose(method, tool, "", body, left))

        return await self._try(ask, self._timeout)

# SPDX-License-Identifier: MIT
"""LMOS Things as decorated functions, and a client for them."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any, TypeVar, overload

from ._client import DEFAULT_WAIT, Reconnecting
from ._connection import Connection, whole_reply
from ._exchange import Exchange
from ._function import BadRequest, Function, Json, add_once, explain
from ._message import Content, Kind, Message, ServiceError, check_argument, encode_json
from ._server import Server, run_server, serve

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
Stream = TypeVar("Stream", bound=Callable[..., AsyncIterator[Any]])


def value_of(message: Message) -> Any:
    """The dialects differ in the member that holds a property's or an event's value."""
    members = message.json()
    return members.get("value", members.get("data"))


def find(table: dict[str, Function], what: str, name: str) -> Function:
    if name not in table:
        raise BadRequest(f"there is no {what} {name!r:.60}")
    return table[name]


class Thing:
    """Actions, properties and events.  Without an id it answers to any."""

    def __init__(self, title: str, *, id: str = "") -> None:
        check_argument("title", title, isinstance(title, str), "a str")
        check_argument("id", id, isinstance(id, str), "a str")
        self._title, self._id = title, id
        self._actions: dict[str, Function] = {}
        self._traits: dict[str, Json] = {}  # of each action
        self._getters: dict[str, Function] = {}
        self._setters: dict[str, Function] = {}
        self._events: dict[str, Function] = {}

    @overload
    def action(self, function: Decorated) -> Decorated: ...

    @overload
    def action(
        self, *, name: str = "", safe: bool = False, idempotent: bool = False
    ) -> Callable[[Decorated], Decorated]: ...

    def action(
        self,
        function: Callable[..., Any] | None = None,
        *,
        name: str = "",
        safe: bool = False,
        idempotent: bool = False,
    ) -> Any:
        """A safe action changes nothing, and so has the effect read_only."""
        check_argument("safe", safe, isinstance(safe, bool), "True or False")
        check_argument("idempotent", idempotent, isinstance(idempotent, bool), "True or False")

        def decorate(function: Decorated) -> Decorated:
            action = Function(function, name)
            add_once(self._actions, action)
            self._traits[action.name] = {"safe": safe, "idempotent": idempotent}
            return function

        return decorate if function is None else decorate(function)

    def property(self, getter: Decorated, /) -> Decorated:
        """A property of the function's name, whose value it returns."""
        add_once(self._getters, Function(getter))
        return getter

    def setter(self, name: str, /) -> Callable[[Decorated], Decorated]:
        """Makes that property writable.  The function takes the new value."""
        check_argument("name", name, name in self._getters, "the name of a property")

        def decorate(function: Decorated) -> Decorated:
            add_once(self._setters, Function(function, name))
            return function

        return decorate

    def event(self, source: Stream, /) -> Stream:
        """An async generator, which runs once for each subscriber and yields its data."""
        is_stream = inspect.isasyncgenfunction(source)
        check_argument("an event", source, is_stream, "an async function that yields")
        add_once(self._events, Function(source))
        return source

    def description(self) -> Json:
        """The Thing Description, without the forms that say where it is served."""
        return {
            "@context": "https://www.w3.org/2022/wot/td/v1.1",
            **({"id": self._id} if self._id else {}),
            "title": self._title,
            "actions": {
                name: {
                    "description": action.description,
                    "input": action.input_schema,
                    "output": action.result_schema,
                    **self._traits[name],
                }
                for name, action in self._actions.items()
            },
            "properties": {
                name: {
                    "description": getter.description,
                    "readOnly": name not in self._setters,
                    **getter.result_schema,
                }
                for name, getter in self._getters.items()
            },
            "events": {
                name: {"description": source.description}
                for name, source in self._events.items()
            },
        }

    async def serve(self, address: str, protocol: str = "lmos") -> Server:
        """Listen, with the Thing's catalog published."""
        return await serve(address, protocol, self.handle, things=[self.description()])

    def run(self, address: str, protocol: str = "lmos") -> None:
        """Like serve(), for a program that does nothing else.  It returns after Ctrl-C."""
        run_server(lambda: self.serve(address, protocol), address)

    async def handle(self, exchange: Exchange) -> None:
        """The handler that serve() uses."""
        request = exchange.request
        if request.kind != Kind.REQUEST:
            return
        if request.content == Content.CBOR:
            await exchange.answer_error("this Thing takes only JSON", bad_request=True)
            return
        try:
            await self._answer(exchange, request.method.lower(), request.target)
        except Exception as error:
            if not exchange.connection._driver.may_send(exchange._name):
                raise
            text = explain(error, request.target or request.method)
            await exchange.answer_error(text, bad_request=isinstance(error, BadRequest))

    async def _answer(self, exchange: Exchange, operation: str, name: str) -> None:
        members = exchange.request.json()
        thing = members.get("thingID") or members.get("thingId")
        if self._id and thing != self._id:
            raise BadRequest(f"this is the Thing {self._id!r}, not {thing!r:.60}")
        match operation:
            case "invokeaction":
                action, given = find(self._actions, "action", name), members.get("input")
                if not isinstance(given, dict):
                    given = {} if given is None else action.as_only_argument(given)
                await exchange.answer(await action.call(given, exchange))
            case "readproperty":
                await exchange.answer(await self._read(name, exchange))
            case "readallproperties":
                await exchange.answer({n: await self._read(n, exchange) for n in self._getters})
            case "writeproperty":
                setter = find(self._setters, "writable property", name)
                await setter.call(setter.as_only_argument(value_of(exchange.request)), exchange)
                await exchange.answer(await self._read(name, exchange))
            case "subscribeevent":
                source = find(self._events, "event", name).bind({}, exchange)
                async with contextlib.aclosing(source()) as events:
                    async for data in events:
                        await exchange.answer(data, more=True)
            case "unsubscribeevent":  # The library has ended the subscription.
                await exchange.answer()
            case _:
                raise BadRequest(f"this Thing does not support {exchange.request.method}")

    async def _read(self, name: str, exchange: Exchange) -> Any:
        return await find(self._getters, "property", name).call({}, exchange)


class ThingClient(Reconnecting):
    """Uses the Thing at an address.  The Thing's own failures raise ServiceError."""

    def __init__(
        self,
        address: str,
        *,
        id: str = "",
        description: Json | bytes | str | None = None,
        protocol: str = "lmos",
        wait: float = DEFAULT_WAIT,
        timeout: float | None = None,
    ) -> None:
        """A description gives the effects of the actions, if the Thing publishes no catalog."""
        things = [] if description is None else [description]
        super().__init__(address, protocol, things=things, wait=wait)
        check_argument("id", id, isinstance(id, str), "a str")
        self._id = id or (description.get("id", "") if isinstance(description, dict) else "")
        self._timeout = timeout

    async def invoke(self, action: str, input: Any = None, /, **arguments: Any) -> Any:
        """Run an action, on one value or on arguments by name, and return its output."""
        if input is not None and arguments:
            raise TypeError("an action takes one value or arguments by name, and not both")
        given = arguments or input
        body = b"" if given is None else encode_json(given, "the action's input")
        reply = await self._ask("invokeAction", action, body)
        members = reply.json() if reply.body else {}
        if members.get("status") == "failed":
            raise ServiceError(reply)
        return members.get("output")

    async def read(self, property: str, /) -> Any:
        return value_of(await self._ask("readProperty", property, b""))

    async def write(self, property: str, value: Any, /) -> None:
        await self._ask("writeProperty", property, encode_json(value, "value"))

    async def subscribe(self, event: str, /) -> AsyncGenerator[Any, None]:
        """Yield the data of each event.  A lost connection raises, as events may be missed."""

        async def begin(connection: Connection, _: float | None) -> tuple[Exchange, Message | None]:
            exchange = await connection._compose("subscribeEvent", event, self._id, b"", None)
            try:
                return exchange, await anext(exchange, None)
            except BaseException:
                exchange._finish(failed=True)
                raise

        exchange, message = await self._try(begin, None)
        async with exchange:
            while message:
                if message.method.lower() == "event":
                    yield value_of(message)
                message = await anext(exchange, None)

    async def _ask(self, method: str, target: str, body: bytes) -> Message:
        async def ask(connection: Connection, left: float | None) -> Message:
            return await whole_reply(await connection._compose(method, target, self._id, body, left))

        return await self._try(ask, self._timeout)

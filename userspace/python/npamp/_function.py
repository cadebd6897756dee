# SPDX-License-Identifier: MIT
"""A program's function, called with the JSON values that a peer has sent."""

from __future__ import annotations

import asyncio
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any

from ._connection import log
from ._exchange import Exchange
from ._message import Caller, check_argument

Json = dict[str, Any]

JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


class Problem(Exception):
    """Raise this in a Thing's or a tool's function to tell the caller why it failed.

    Any other exception is logged, and the caller learns nothing of its text.
    """


class BadRequest(Problem):
    """The call names something that is not there, or its arguments do not fit."""


def explain(error: Exception, name: str) -> str:
    """The text for the caller of a function that has raised."""
    if isinstance(error, Problem):
        return str(error)
    log.error("%s failed", name, exc_info=error)
    return f"{name} failed; the service's log has the cause"


def schema_of(hint: object) -> Json:
    """The JSON Schema for an annotation.  One that JSON has no word for admits anything."""
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return {"enum": list(members)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [schema_of(member) for member in members]}
    if origin is list and members:
        return {"type": "array", "items": schema_of(members[0])}
    name = JSON_TYPES.get(origin or hint)
    return {"type": name} if name else {}


def fits(value: object, schema: Json) -> bool:
    if "enum" in schema:
        return any(type(value) is type(one) and value == one for one in schema["enum"])
    if "anyOf" in schema:
        return any(fits(value, one) for one in schema["anyOf"])
    if isinstance(value, list) and "items" in schema:
        return all(fits(item, schema["items"]) for item in value)
    actual = JSON_TYPES[type(value)]
    wanted = schema.get("type", actual)
    return bool(wanted == actual or (wanted, actual) == ("number", "integer"))


def describe(schema: Json) -> str:
    if "enum" in schema:
        return "one of " + ", ".join(map(repr, schema["enum"]))
    if "anyOf" in schema:
        return " or ".join(map(describe, schema["anyOf"]))
    if "items" in schema:
        return f"array of {describe(schema['items'])}"
    return str(schema.get("type", "anything"))


class Function:
    """Its parameters are the members of a JSON object, but for one of the type Caller."""

    def __init__(self, function: Callable[..., Any], name: str = "") -> None:
        wanted = "a function; give a decorator's options by keyword"
        check_argument("what is decorated", function, callable(function), wanted)
        self.name: str = name or function.__name__
        self.description = inspect.getdoc(function) or ""
        self._function = function
        self._schemas: dict[str, Json] = {}
        self._required: list[str] = []
        self._callers: list[str] = []
        hints = typing.get_type_hints(function)
        self.result_schema = schema_of(hints.get("return"))
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{self.name}: the parameter {parameter} cannot be given by name")
            if hints.get(key) is Caller:
                self._callers.append(key)
                continue
            self._schemas[key] = schema_of(hints.get(key))
            if parameter.default is parameter.empty:
                self._required.append(key)

    @property
    def input_schema(self) -> Json:
        return {
            "type": "object",
            "properties": self._schemas,
            "required": self._required,
            "additionalProperties": False,
        }

    def as_only_argument(self, value: object) -> Json:
        if len(self._schemas) != 1:
            raise BadRequest(f"{self.name} takes an object with {self._list_parameters()}")
        return dict.fromkeys(self._schemas, value)

    def bind(self, arguments: Json, exchange: Exchange) -> Callable[[], Any]:
        """Raises Problem, with the name of a wrong argument."""
        for key, value in arguments.items():
            if key not in self._schemas:
                raise BadRequest(
                    f"{self.name} has no argument {key!r:.60}; it takes {self._list_parameters()}"
                )
            if not fits(value, self._schemas[key]):
                raise BadRequest(
                    f"{self.name}: the argument {key!r} must be {describe(self._schemas[key])},"
                    f" not {JSON_TYPES[type(value)]}"
                )
        for key in self._required:
            if key not in arguments:
                raise BadRequest(f"{self.name} needs the argument {key!r}")
        callers = {key: exchange.caller for key in self._callers}
        return lambda: self._function(**arguments, **callers)

    async def call(self, arguments: Json, exchange: Exchange) -> Any:
        """A plain function may block, so it runs in a thread."""
        bound = self.bind(arguments, exchange)
        is_async = inspect.iscoroutinefunction(self._function)
        result = bound() if is_async else await asyncio.to_thread(bound)
        return await result if inspect.isawaitable(result) else result

    def _list_parameters(self) -> str:
        return ", ".join(self._schemas) or "no arguments"


def add_once(table: dict[str, Function], function: Function) -> None:
    if function.name in table:
        raise ValueError(f"the name {function.name!r} is taken already")
    table[function.name] = function

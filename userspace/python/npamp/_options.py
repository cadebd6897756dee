# SPDX-License-Identifier: MIT
"""The arguments that connect() and serve() share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._message import Effect, check_argument, encode_json

Description = bytes | str | dict[str, Any]


def check_address(address: str) -> None:
    wanted = '"@name" or "npamp://host:port"'
    check_argument("address", address, isinstance(address, str), wanted)
    if not address.lower().startswith(("@", "npamp://")):
        raise ValueError(f"address must be {wanted}, not {address!r:.60}")


def check_effect(name: str, effect: Effect) -> None:
    check_argument(name, effect, effect in tuple(Effect), "an npamp.Effect")


def make_options(
    protocol: str,
    things: Iterable[Description],
    tools: Mapping[str, Effect] | None,
    max_effect: Effect,
    replay_size: int,
) -> _native.Options:
    wanted = 'the name of an agreement, such as "nlip"'
    check_argument("protocol", protocol, isinstance(protocol, str), wanted)
    check_effect("max_effect", max_effect)
    is_size = isinstance(replay_size, int) and replay_size >= 0
    check_argument("replay_size", replay_size, is_size, "a number of octets")
    options = _native.Options(protocol, max_effect, replay_size)

    is_several = isinstance(things, Iterable) and not isinstance(things, bytes | str | dict)
    check_argument("things", things, is_several, "a list of Thing Descriptions")
    for thing in things:
        if isinstance(thing, str):
            options.add_thing(thing.encode())
        elif isinstance(thing, bytes):
            options.add_thing(thing)
        else:
            options.add_thing(encode_json(thing, "a Thing Description in things"))

    is_mapping = isinstance(tools, Mapping | None)
    check_argument("tools", tools, is_mapping, "a dict from names to effects")
    for name, effect in (tools or {}).items():
        check_effect(f"the effect of the tool {name!r}", effect)
        options.add_tool(name, effect)
    return options

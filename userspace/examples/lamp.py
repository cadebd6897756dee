#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""An LMOS Thing made of functions.  Usage: lamp.py ADDRESS"""

import asyncio
import sys
from collections.abc import AsyncIterator

import npamp

lamp = npamp.Thing("Lamp")
state = {"level": 0}
changed = asyncio.Condition()


@lamp.property
async def level() -> int:
    """The brightness, in percent."""
    return state["level"]


@lamp.action(idempotent=True)
async def dim(to: int, caller: npamp.Caller) -> None:
    if not 0 <= to <= 100:
        raise npamp.Problem("the level is from 0 to 100")
    print(f"uid {caller.uid} dims to {to}", file=sys.stderr)
    async with changed:
        state["level"] = to
        changed.notify_all()


@lamp.action(safe=True)
async def watts() -> float:
    return state["level"] * 0.08


@lamp.event
async def dimmed() -> AsyncIterator[int]:
    """The level now, and then after it has changed."""
    while True:
        shown = state["level"]
        yield shown
        async with changed:
            while state["level"] == shown:
                await changed.wait()


if __name__ == "__main__":
    lamp.run(sys.argv[1])

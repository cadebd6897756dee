# SPDX-License-Identifier: MIT
"""What the tests of the Python binding share."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys

import npamp
import tap

PATIENCE = 120


def npampctl(words):
    subprocess.run(["npampctl", *words.split()], check=True)


def lmos(kind, **members):
    return json.dumps({"messageType": kind, "messageID": "m", **members}).encode()


def asynchronous(test):
    """Unlike IsolatedAsyncioTestCase, this leaves asyncio's slow debug mode off."""
    return lambda self: asyncio.run(asyncio.wait_for(test(self), PATIENCE))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def connected(protocol, handler, things=(), **options):
    async with (
        await npamp.serve("@test", protocol, handler, **options),
        await npamp.connect("@test", protocol, things=things) as connection,
    ):
        yield connection


async def echo(exchange):
    request = exchange.request
    if not exchange.session:
        await exchange.respond(request.body)
    async for message in exchange:
        await exchange.send(message.body, content=message.content)


def main():
    # ASan sees the heap only if it is loaded first.  Python frees little at exit.
    if runtime := os.environ.pop("NPAMP_ASAN_RUNTIME", None):
        os.environ["LD_PRELOAD"] = runtime
        os.environ["ASAN_OPTIONS"] += ":detect_leaks=0"
        os.execv(sys.executable, [sys.executable, *sys.argv])
    # The hundreds of shells that serve starts would each load ASan too.
    os.environ.pop("LD_PRELOAD", None)
    npampctl("agreement add nlip --id 16")
    npampctl("agreement add lmos --id 17")
    npampctl("agreement add feed --id 18 --class stream")
    npampctl("agreement add raw --id 19 --class opaque")
    tap.main()

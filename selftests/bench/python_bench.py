#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""An NLIP POST through the Python binding, beside asyncio's streams on AF_UNIX.

The baseline frames each message with its length, and has no headers, labels or
concurrent requests.  Both have their two ends on one event loop.

python-mcp calls a tool with ToolClient and Tools.  Its baseline encodes and decodes
the same JSON-RPC messages, and checks nothing.

A pattern python-nlip-SIZE or python-mcp-SIZE may name any size.
"""

import asyncio
import fnmatch
import json
import os
import re
import statistics
import subprocess
import sys
import time

import npamp

SIZES = ("256", "1m", "15m")
UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20}
ROUND_SIZE = 2 << 20
ROUNDS = 4


async def measure(round_trip, body, count):
    """The median round's nanoseconds for one round trip, the first aside."""
    times = []
    for _ in range(ROUNDS):
        start = time.monotonic_ns()
        for _ in range(count):
            if len(await round_trip(body)) != len(body):
                sys.exit("the reply has the wrong length")
        times.append((time.monotonic_ns() - start) / count)
    return statistics.median(times[1:])


async def over_npamp(body, count):
    async def echo(exchange):
        await exchange.respond(exchange.request.body)

    async def round_trip(body):
        return (await connection.request(body)).body

    async with (
        await npamp.serve("@bench", "nlip", echo),
        await npamp.connect("@bench", "nlip") as connection,
    ):
        return await measure(round_trip, body, count)


async def tool_over_npamp(body, count):
    tools = npamp.Tools("bench")

    @tools.tool
    async def echo(text: str) -> str:
        return text

    async with await tools.serve("@bench"), npamp.ToolClient("@bench") as client:
        return await measure(lambda text: client.call("echo", text=text), "a" * len(body), count)


async def read_frame(reader):
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


async def write_frame(writer, body):
    writer.write(len(body).to_bytes(4) + body)
    await writer.drain()


async def over_unix(body, count):
    async def echo(reader, writer):
        for _ in range(ROUNDS * count):
            await write_frame(writer, await read_frame(reader))

    async def round_trip(body):
        await write_frame(writer, body)
        return await read_frame(reader)

    async with await asyncio.start_unix_server(echo, "\0bench"):
        reader, writer = await asyncio.open_unix_connection("\0bench")
        return await measure(round_trip, body, count)


async def tool_over_unix(body, count):
    async def echo(reader, writer):
        for _ in range(ROUNDS * count):
            call = json.loads(await read_frame(reader))
            block = {"type": "text", "text": call["params"]["arguments"]["text"]}
            reply = {"jsonrpc": "2.0", "id": call["id"], "result": {"content": [block]}}
            await write_frame(writer, json.dumps(reply).encode())

    async def round_trip(text):
        params = {"name": "echo", "arguments": {"text": text}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        await write_frame(writer, json.dumps(call).encode())
        return json.loads(await read_frame(reader))["result"]["content"][0]["text"]

    async with await asyncio.start_unix_server(echo, "\0bench"):
        reader, writer = await asyncio.open_unix_connection("\0bench")
        return await measure(round_trip, "a" * len(body), count)


def choose(prefixes, patterns, more=()):
    """Yield each chosen case and its size, in a namespace that carries NLIP and MCP."""
    sized = re.compile(rf"(?:{'|'.join(prefixes)})-(\d+)([km]?)")
    usual = [f"{prefix}-{size}" for prefix in prefixes for size in SIZES] + [*more]
    names = [n for n in usual if any(fnmatch.fnmatch(n, p) for p in patterns)]
    names += [p for p in patterns if sized.fullmatch(p) and p not in names]
    if not names:
        return
    if "NPAMP_BENCH_ALONE" not in os.environ:
        os.environ["NPAMP_BENCH_ALONE"] = "1"
        os.execvp("unshare", ["unshare", "--net", *sys.argv])
    subprocess.run(["npampctl", "agreement", "add", "nlip", "--id", "16"], check=True)
    subprocess.run(["npampctl", "agreement", "add", "mcp", "--id", "17"], check=True)
    for name in names:
        number, unit = re.search(r"(\d+)([km]?)$", name).groups()
        yield name, int(number) * UNITS[unit]


def main(patterns):
    for name, size in choose(["python-nlip", "python-mcp"], patterns):
        count = 1 + ROUND_SIZE // (size + (32 << 10))
        ways = (tool_over_npamp, tool_over_unix) if "mcp" in name else (over_npamp, over_unix)
        figures = [asyncio.run(way(bytes(size), count)) for way in ways]
        print(name, *map(round, figures), sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])

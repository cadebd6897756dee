#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""An NLIP agent that streams its answer token by token.  Usage: agent.py ADDRESS"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator

import npamp


async def model(prompt: str) -> AsyncIterator[str]:
    """Put a language model here."""
    for token in f"You said: {prompt}".split():
        await asyncio.sleep(0.05)
        yield token


async def answer(exchange: npamp.Exchange, body: bytes) -> None:
    message = {key.lower(): value for key, value in json.loads(body).items()}
    async for token in model(message["content"]):
        reply = {"format": "text", "subformat": "english", "content": token}
        await exchange.send(json.dumps(reply) + "\n")


async def handle(exchange: npamp.Exchange) -> None:
    """If the client cancels or goes away, this task is cancelled."""
    if not exchange.session:
        headers = [("content-type", "application/x-ndjson")]
        await exchange.respond(http=npamp.Http(headers=headers), more=True)
    if exchange.request.body:
        await answer(exchange, exchange.request.body)
    async for message in exchange:
        await answer(exchange, message.body)


async def main(address: str) -> None:
    server = await npamp.serve(address, "nlip", handle)
    print(f"listening on {address}", file=sys.stderr)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

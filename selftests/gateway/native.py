# SPDX-License-Identifier: MIT
"""A program that speaks AF_NPAMP itself, driven from a test's thread."""

import asyncio

import npamp
from rig import PATIENCE, background
from ws import WebSocketRig

loop = asyncio.new_event_loop()
background(loop.run_forever)


def start(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, loop)


def run(coroutine):
    return start(coroutine).result(PATIENCE)


async def calling(function, *args, **options):
    return function(*args, **options)


def call(function, *args, **options):
    return run(calling(function, *args, **options))


async def receive(exchange):
    return (await anext(exchange)).body


async def remainder(exchange):
    return [message.body async for message in exchange if message.body]


class Caller(WebSocketRig):
    def open_connection(self, *options):
        self.start_egress(*options)
        self.connection = run(npamp.connect(self.service, self.protocol))

    def tearDown(self):
        call(self.connection.abort)
        super().tearDown()

    def assert_error(self, future, error):
        with self.assertRaises(npamp.Error) as caught:
            future.result(PATIENCE)
        self.assertEqual(caught.exception.error, error)

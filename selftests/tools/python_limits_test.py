#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The Python binding under load and after failures: outcomes, memory and turns."""

import asyncio
import gc
import os
import tracemalloc
import unittest
import weakref

import npamp
from npamp import Effect
from python_rig import asynchronous, connected, echo, lmos, main, until

MIB = 1 << 20


async def settle(progress):
    """Run the loop until progress() has stood still for many of its turns."""
    before = None
    while before != progress():
        before = progress()
        for _ in range(50):
            await asyncio.sleep(0)


class Slow:
    """A handler that holds its request until it is released."""

    def __init__(self):
        self.started = self.stopped = 0
        self.release = asyncio.Event()

    async def __call__(self, exchange):
        self.started += 1
        try:
            await self.release.wait()
            if exchange.request.kind == npamp.Kind.REQUEST:
                await exchange.respond(b"done")
        finally:
            self.stopped += 1

    async def all_stopped(self):
        await until(lambda: self.stopped == self.started)


class Outcomes(unittest.TestCase):
    async def failure(self, awaitable):
        with self.assertRaises(npamp.Error) as caught:
            await awaitable
        return caught.exception

    @asynchronous
    async def test_only_what_never_left_is_safe_to_retry(self):
        for close_service in (False, True):
            slow = Slow()
            async with (
                await npamp.serve("@test", "raw", slow) as server,
                await npamp.connect("@test", "raw") as connection,
            ):
                begun = connection.open(b"x")
                await settle(lambda slow=slow: slow.started)
                server.close() if close_service else connection.abort()
                self.assertFalse((await self.failure(anext(begun))).retry_safe)
                for send in (connection.request, connection.notify):
                    self.assertTrue((await self.failure(send(b"x"))).retry_safe)
                self.assertFalse((await self.failure(anext(begun))).retry_safe)

    @asynchronous
    async def test_deadline_counts_the_wait_for_room(self):
        slow = Slow()
        async with connected("raw", slow) as connection:
            for _ in range(40):
                connection.open(bytes(MIB))
            await settle(lambda: slow.started)
            error = await self.failure(connection.request(b"x", timeout=0.01))
            self.assertEqual((error.reason, error.retry_safe), ("deadline", True))
            connection.abort()

    @asynchronous
    async def test_requesters_events_reach_the_handler(self):
        events = [lmos("event", data=number) for number in range(3)]
        for protocol in ("feed", "lmos"):
            seen = []

            async def handler(exchange, seen=seen):
                seen.extend([message.body async for message in exchange])
                await exchange.respond(lmos("actionStatus", status="completed"))

            async with connected(protocol, handler) as connection:
                stream = connection.open(lmos("invokeAction"), effect=Effect.READ_ONLY)
                for event in events:
                    await stream.send(event)
                await stream.end()
                await anext(stream)
            self.assertEqual(seen, events)

    @asynchronous
    async def test_cancelled_request_stops_its_handler(self):
        for protocol, size in (("nlip", 1), ("raw", 1), ("feed", 1), ("raw", 15 * MIB)):
            slow = Slow()
            async with connected(protocol, slow) as connection:
                calls = asyncio.gather(*map(connection.request, [bytes(size)] * 3))
                await settle(lambda slow=slow: slow.started)
                self.assertEqual((slow.started, slow.stopped), (3, 0))
                calls.cancel()
                await asyncio.wait([calls])
                calls.exception()
                await slow.all_stopped()

    @asynchronous
    async def test_handler_that_has_answered_outlives_its_connection(self):
        release, ended = asyncio.Event(), asyncio.Queue()

        async def handler(exchange):
            await exchange.respond(b"accepted")
            try:
                await release.wait()
            finally:
                ended.put_nowait(release.is_set())

        async with connected("nlip", handler) as connection:
            await connection.request(b"x")
        await settle(ended.qsize)
        release.set()
        self.assertTrue(await ended.get())

    @asynchronous
    async def test_flush_reads_the_answers_that_hold_it_up(self):
        async def streams(exchange):
            await exchange.send(exchange.request.body)
            await asyncio.Event().wait()

        for protocol, handler in (("nlip", echo), ("feed", streams)):
            async with connected(protocol, handler) as connection:
                body = bytes(1024 if handler is echo else 32 << 10)
                count = 5000 if handler is echo else 500
                opened = [connection.open(body) for _ in range(count)]
                await connection.flush()
                self.assertEqual((await anext(opened[-1])).body, body)
                connection.abort()


class Memory(unittest.TestCase):
    @asynchronous
    async def test_slow_handler_holds_back_its_client(self):
        body = bytes(MIB)
        for way in ("request", "notify"):
            slow = Slow()
            async with connected("nlip", slow) as connection:
                calls = asyncio.gather(*map(getattr(connection, way), [body] * 100))
                await settle(lambda slow=slow: slow.started)
                self.assertLess(slow.started, 40)
                slow.release.set()
                await calls
                await settle(lambda slow=slow: slow.stopped)
                self.assertEqual(slow.stopped, 100)

    @asynchronous
    async def test_client_that_goes_while_held_back_stops_its_handlers(self):
        slow = Slow()
        async with connected("raw", slow) as connection:
            for _ in range(40):
                connection.open(bytes(MIB))
            await settle(lambda: slow.started)
            connection.abort()
            await slow.all_stopped()

    @asynchronous
    async def test_cancel_reaches_handlers_that_hold_the_input_back(self):
        slow = Slow()
        async with connected("raw", slow) as connection:
            opened = [connection.open(bytes(12 * MIB)) for _ in range(4)]
            await until(lambda: slow.started == len(opened))
            for exchange in opened:
                exchange.cancel()
            await slow.all_stopped()

    @asynchronous
    async def test_cancel_is_found_behind_a_request_that_is_held_back(self):
        slow = Slow()
        async with connected("raw", slow) as connection:
            calls = asyncio.gather(*map(connection.request, [bytes(MIB)] * 100))
            await settle(lambda: slow.started)
            calls.cancel()
            await asyncio.wait([calls])
            calls.exception()
            await slow.all_stopped()

    @asynchronous
    async def test_sessions_past_the_limit_are_turned_away(self):
        async with connected("nlip", echo) as connection:
            sessions = [connection.open(bytes(MIB), session=True) for _ in range(70)]
            with self.assertRaisesRegex(npamp.Error, "too many handlers") as caught:
                await anext(sessions[-1])
            self.assertTrue(caught.exception.retry_safe)
            await sessions[0].send(b"still open")
            self.assertEqual((await anext(sessions[0])).body, b"still open")

    @asynchronous
    async def test_failed_requests_keep_nothing(self):
        async def fail(send, **options):
            try:
                await send(bytes(MIB), **options)
            except npamp.Error:
                return
            self.fail("it was sent")

        gc.disable()
        self.addCleanup(gc.enable)
        async with connected("nlip", echo) as connection:
            tracemalloc.start()
            self.addCleanup(tracemalloc.stop)
            for send in [connection.request, connection.notify] * 5:
                await fail(send, effect=Effect.NONE)
            connection.abort()
            for send in [connection.request, connection.notify] * 5:
                await fail(send)
            self.assertLess(tracemalloc.get_traced_memory()[0], 2 * MIB)

    @asynchronous
    async def test_dropped_connection_is_closed_with_a_warning(self):
        async with await npamp.serve("@test", "nlip", echo):
            connection = await npamp.connect("@test", "nlip")
            await connection.request(b"x")
            descriptor = connection.fileno()
            with self.assertWarns(ResourceWarning):
                del connection
            await asyncio.sleep(0)
            self.assertRaises(OSError, os.fstat, descriptor)

    @asynchronous
    async def test_connection_that_a_task_waits_on_is_kept(self):
        async def call():
            async with await npamp.connect("@test", "nlip") as connection:
                return await connection.request(b"x")

        slow = Slow()
        async with await npamp.serve("@test", "nlip", slow):
            task = weakref.ref(asyncio.create_task(call()))
            await settle(lambda: slow.started)
            gc.collect()
            slow.release.set()
            self.assertEqual((await task()).body, b"done")

    def test_what_a_closed_loop_leaves_open_is_closed(self):
        async def leave():
            await npamp.serve("@test", "nlip", echo)
            await (await npamp.connect("@test", "nlip")).request(b"x")

        before = os.listdir("/proc/self/fd")
        with self.assertWarns(ResourceWarning):
            asyncio.run(leave())
            gc.collect()
        self.assertEqual(os.listdir("/proc/self/fd"), before)


class Turns(unittest.TestCase):
    @asynchronous
    async def test_sending_loop_lets_other_tasks_run(self):
        """Each loop ends as soon as the event loop has run, or else when it must wait."""

        async def sends_before_a_turn(send):
            turn = asyncio.Event()
            asyncio.get_running_loop().call_soon(turn.set)
            count = 0
            while not turn.is_set():
                await send(b"x")
                count += 1
            return count

        counts = asyncio.Queue()

        async def handler(exchange):
            if exchange.request.kind == npamp.Kind.REQUEST:
                counts.put_nowait(await sends_before_a_turn(exchange.send))

        async with connected("feed", handler) as connection:
            await connection.request(b"")
            self.assertLessEqual(await counts.get(), 256)
            self.assertLessEqual(await sends_before_a_turn(connection.notify), 256)


if __name__ == "__main__":
    main()

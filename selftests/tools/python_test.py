#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The Python binding, with both ends on one event loop."""

import asyncio
import errno
import json
import os
import unittest
from pathlib import Path

import npamp
from npamp import Content, Effect, Http, Kind, TransportError
from python_rig import asynchronous, connected, echo, lmos, main

SAMPLES = Path(os.environ.get("CORPUS", "../shared"), "samples")


async def tell_effect(exchange):
    effect = exchange.request.effect.name
    await exchange.respond(lmos("actionStatus", status="completed", output=effect))


class Requests(unittest.TestCase):
    @asynchronous
    async def test_many_requests_get_their_own_replies(self):
        bodies = [b"\0%d" % n for n in range(300)] + [os.urandom(1 << 20)]
        async with connected("nlip", echo) as connection:
            replies = await asyncio.gather(*map(connection.request, bodies))
        self.assertEqual([reply.body for reply in replies], bodies)

    @asynchronous
    async def test_opaque_media_types(self):
        async def handler(exchange):
            for piece in (exchange.request.content, "!"):
                await exchange.send(piece, content="text/plain")

        async with connected("raw", handler) as connection:
            exchange = connection.open(b"\x89PNG", content="image/png")
            got = [(m.body, m.content) async for m in exchange if m.body]
        self.assertEqual(got, [(b"image/png", "text/plain"), (b"!", "text/plain")])

    @asynchronous
    async def test_http_crosses_whole(self):
        sent = Http("PUT", "/a?b", 0, [("a", "\xe9"), ("a", "")], (), "host", "https")
        answer = Http(status=404, headers=[("b", "1")], trailers=[("t", "2")], reason="No")
        seen = []

        async def handler(exchange):
            seen.append(exchange.request)
            await exchange.respond("caf\xe9", http=answer)

        async with connected("nlip", handler) as connection:
            reply = await connection.request(b"x", http=sent, scope="s")
        self.assertEqual((seen[0].http, seen[0].scope), (sent, "s"))
        self.assertEqual((reply.http, reply.body), (answer, b"caf\xc3\xa9"))

    @asynchronous
    async def test_refusals_are_errors(self):
        with self.assertRaises(npamp.Error) as caught:
            await npamp.connect("@nobody", "nlip")
        self.assertEqual(caught.exception.errno, errno.ECONNREFUSED)
        async with connected("nlip", echo) as connection:
            for send in (connection.request, connection.notify):
                with self.assertRaises(npamp.Error) as caught:
                    await send(b"{}", effect=Effect.NONE)
                error = caught.exception
                self.assertEqual(error.error, TransportError.SAFETY_POLICY)
                self.assertEqual(error.reason, "unlabelled")
            self.assertEqual((await connection.request(b"ok")).body, b"ok")

    @asynchronous
    async def test_handler_that_fails_or_forgets_is_not_delivered(self):
        async def handler(exchange):
            if exchange.request.body:
                await exchange.send(b"half")
                raise KeyError("secret")

        async with connected("feed", handler) as connection:
            with self.assertRaisesRegex(npamp.Error, "NotDelivered.*no answer"):
                await connection.request(b"")
            with self.assertLogs("npamp"), self.assertRaises(npamp.Error) as caught:
                await connection.request(b"x")
        self.assertNotIn("secret", str(caught.exception))

    @asynchronous
    async def test_server_can_call_back(self):
        async def ask_back(exchange):
            await exchange.respond((await exchange.connection.request(b"back")).body)

        async with await npamp.serve("@test", "nlip", ask_back):
            async with await npamp.connect("@test", "nlip", handler=echo) as connection:
                self.assertEqual((await connection.request(b"")).body, b"back")
            async with await npamp.connect("@test", "nlip") as connection:
                with self.assertLogs("npamp"), self.assertRaises(npamp.Error):
                    await connection.request(b"")

    @asynchronous
    async def test_notification_outlives_its_connection(self):
        seen = asyncio.Queue()

        async def handler(exchange):
            await asyncio.sleep(0.01)
            seen.put_nowait(exchange.request)

        async with await npamp.serve("@test", "nlip", handler):
            async with await npamp.connect("@test", "nlip") as connection:
                await connection.notify(b"bye")
            self.assertEqual((await seen.get())[:2], (Kind.NOTIFY, b"bye"))


class Streams(unittest.TestCase):
    @asynchronous
    async def test_session_in_json_and_cbor(self):
        async with connected("nlip", echo) as connection:
            session = connection.open(session=True)
            for number, content in enumerate((Content.JSON, Content.CBOR), 1):
                await session.send(b"x", content=content)
                event = await anext(session)
                self.assertEqual((event.content, event.event_id), (content, number))
            await session.end()
            self.assertEqual([event async for event in session], [])

    @asynchronous
    async def test_leaving_a_deadline_and_a_close_cancel_the_handler(self):
        cancelled = asyncio.Queue()

        async def handler(exchange):
            try:
                await exchange.send(b"first")
                await asyncio.Event().wait()
            finally:
                cancelled.put_nowait(True)

        async with connected("feed", handler) as connection:
            async with connection.open() as stream:
                await anext(stream)
            await cancelled.get()
            stream = connection.open()
            await anext(stream)
            with self.assertRaisesRegex(npamp.Error, "deadline"):
                await connection.request(timeout=0.05)
            connection.abort()
            await cancelled.get()
            with self.assertRaises(npamp.Error):
                await anext(stream)

    @asynchronous
    async def test_resume_live_and_ended(self):
        async def handler(exchange):
            for letter in "abcd":
                await exchange.send(letter, resumable=True)

        async with connected("feed", handler) as connection:
            stream = connection.open()
            await anext(stream)
            for cursor, rest in ((1, b"bcd"), (0, b"abcd"), (3, b"d")):
                await stream.resume(cursor)
                self.assertEqual(b"".join([event.body async for event in stream]), rest)

    @asynchronous
    async def test_unread_stream_holds_its_producer_but_no_request(self):
        sent = 0

        async def handler(exchange):
            nonlocal sent
            for _ in range(0 if exchange.request.body else 160):
                await exchange.send(bytes(100_000))
                sent += 1
            await exchange.respond(b"done")

        async with connected("feed", handler) as connection:
            stream = connection.open()
            for _ in range(2000):
                await asyncio.sleep(0)
            self.assertTrue(0 < sent < 100, sent)
            self.assertEqual((await connection.request(b"x")).body, b"done")
            self.assertEqual(len([event async for event in stream]), 161)


class Lmos(unittest.TestCase):
    @asynchronous
    async def test_statuses_errors_and_bad_messages(self):
        statuses = [lmos("actionStatus", status=s) for s in ("pending", "completed")]
        problem = lmos("error", title="No")

        async def handler(exchange):
            invokes = exchange.request.method == "invokeAction"
            for message in statuses if invokes else [problem]:
                await exchange.respond(message)

        things = [b'{"actions": {"go": {}}}']
        async with connected("lmos", handler, things) as connection:
            stream = connection.open(lmos("invokeAction", action="go"))
            self.assertEqual([event.body async for event in stream], statuses)
            with self.assertRaises(npamp.ServiceError) as caught:
                await connection.request(lmos("readProperty"))
            self.assertEqual(caught.exception.message.body, problem)
            with self.assertRaisesRegex(npamp.Error, "no messageType"):
                connection.open(b"{}")

    @asynchronous
    async def test_unsubscribe_ends_the_stream(self):
        async def handler(exchange):
            if exchange.request.method == "subscribeEvent":
                await exchange.respond(lmos("event", event="hot"))
                await asyncio.Event().wait()

        async with connected("lmos", handler) as connection:
            stream = connection.open(lmos("subscribeEvent", event="hot"))
            await anext(stream)
            reply = await connection.request(lmos("unsubscribeEvent", event="hot"))
            self.assertEqual((reply.body, [event async for event in stream]), (b"", []))

    @unittest.skipUnless(SAMPLES.is_dir(), "no samples in CORPUS")
    @asynchronous
    async def test_every_sample_action_has_its_effect(self):
        seen = set()
        for path in SAMPLES.glob("td/*"):
            text = path.read_bytes()
            for saved in (text, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")):
                async with connected("lmos", tell_effect, [saved]) as connection:
                    seen |= await self.check_actions(connection, json.loads(text))
        self.assertEqual(len(seen), 3)

    async def check_actions(self, connection, thing):
        seen = set()
        for name, action in thing.get("actions", {}).items():
            if action.get("safe"):
                expected = "READ_ONLY"
            elif action.get("idempotent"):
                expected = "IDEMPOTENT_WRITE"
            else:
                expected = "NON_IDEMPOTENT_WRITE"
            message = lmos("invokeAction", thingID=thing.get("id", "x"), action=name)
            reply = await connection.request(message)
            self.assertEqual(json.loads(reply.body)["output"], expected)
            seen.add(expected)
        return seen


if __name__ == "__main__":
    main()

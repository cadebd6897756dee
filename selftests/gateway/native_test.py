#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""One gateway, with a program that speaks AF_NPAMP itself at the other end."""

import asyncio
import json

import npamp
import tap
from npamp import Http, TransportError
from rig import HELLO, OK, PATIENCE, STREAM, Cut, agree, background, chunk, request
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

    def assert_fails(self, future, error):
        with self.assertRaises(npamp.Error) as caught:
            future.result(PATIENCE)
        self.assertEqual(caught.exception.error, error)


class NlipCaller(Caller):
    def setUp(self):
        super().setUp()
        self.open_connection()

    def post(self, **http):
        return start(self.connection.request(HELLO, http=Http(**http)))

    def test_carried_text_never_becomes_another_header(self):
        for value in ("a\r\nnpamp-caller: peer=bank", "a\nb: c", "a\r", "a\0"):
            self.assert_fails(
                self.post(headers=[("x", value)]), TransportError.ENVELOPE_MALFORMED
            )
        self.assert_fails(
            self.post(method="CONNECT"), TransportError.METHOD_UNSUPPORTED
        )
        self.assert_server_untouched()

    def test_the_caller_chooses_neither_host_nor_framing(self):
        reply = self.post(
            authority="other.example",
            scheme="https",
            headers=[
                ("host", "other.example"),
                ("content-length", "0"),
                ("content-length", "1"),
                ("transfer-encoding", "chunked"),
                ("upgrade", "websocket"),
            ],
        )
        server = self.accept()
        arrived = server.message()
        self.assertEqual(
            arrived.headers[:-2],
            [("host", self.upstream), ("content-length", str(len(HELLO)))],
        )
        server.send(OK)
        self.assertEqual(reply.result(PATIENCE).body, b"ok")

    def test_requests_run_side_by_side_up_to_a_limit(self):
        replies = [self.post(target=f"/nlip/{i}") for i in range(257)]
        self.assert_fails(replies.pop(), TransportError.NOT_DELIVERED)
        for server in reversed([self.accept() for _ in replies]):
            server.send(OK[:-2] + b"%02x" % int(server.message().line.split()[1][6:]))
        self.assertEqual(
            [int(reply.result(PATIENCE).body, 16) for reply in replies], [*range(256)]
        )

    def test_a_cancel_stops_one_stream(self):
        streams = []
        for _ in range(2):
            streams.append((call(self.connection.open, HELLO), self.accept()))
            streams[-1][1].message()
            streams[-1][1].send(STREAM)
        (cancelled, first), (kept, second) = streams
        call(cancelled.cancel)
        self.assertEqual(first.rest(), b"")
        second.send(chunk(b"kept") + b"0\r\n\r\n")
        self.assertEqual(run(remainder(kept)), [b"kept"])

    def test_a_notification_outlives_its_sender(self):
        with self.egress.paused():
            run(self.connection.notify(HELLO))
            run(self.connection.close())
        self.assertEqual(self.accept().message().body, HELLO)

    def test_end_of_input_before_a_slow_reply(self):
        session = call(self.connection.open, HELLO, session=True)
        run(session.end())
        server = self.answer()
        self.assertEqual(server.recv(), HELLO.decode())
        self.settle()
        server.send("slow")
        self.assertEqual(run(remainder(session)), [b"slow"])
        self.assertEqual(server.recv().code, 1000)


class LmosCaller(Caller):
    protocol = "lmos"

    def test_a_resume_is_refused_and_repeats_nothing(self):
        self.open_connection()
        server = self.answer()
        streams = {}
        for name in "ab":
            body = json.dumps(
                {"messageType": "subscribeEvent", "messageID": name, "event": name}
            )
            streams[name] = call(self.connection.open, body)
            server.recv()
        for number in range(2):
            for name, stream in streams.items():
                event = json.dumps(
                    {
                        "messageType": "event",
                        "messageID": "e",
                        "event": name,
                        "data": number,
                    }
                )
                server.send(event)
                self.assertEqual(run(receive(stream)).decode(), event)
            self.assert_fails(
                start(streams["a"].resume(0)), TransportError.NOT_RESUMABLE
            )
        call(streams["a"].cancel)
        stop = json.loads(server.recv())
        self.assertEqual(
            (stop["messageType"], stop["event"]), ("unsubscribeEvent", "a")
        )


class Service(WebSocketRig):
    def answer_with(self, handler):
        self.addCleanup(call, run(npamp.serve(self.service, "nlip", handler)).close)
        self.start_ingress()
        return self.connect(request())

    def test_carried_text_never_becomes_another_header(self):
        http = Http(headers=[("x", "a\r\nset-cookie: b")])
        client = self.answer_with(lambda exchange: exchange.respond(http=http))
        self.assert_problem(client.message(), 502, "control character")

    def test_the_service_does_not_choose_the_framing(self):
        http = Http(
            reason="OK\r\nx: y",
            headers=[("content-length", "1"), ("transfer-encoding", "chunked")],
        )
        response = self.answer_with(
            lambda exchange: exchange.respond("ok", http=http)
        ).message()
        self.assertEqual(
            (response.headers, response.body), ([("content-length", "2")], b"ok")
        )

    def test_a_stream_cannot_pass_its_length(self):
        async def handler(exchange):
            await exchange.respond(
                http=Http(headers=[("content-length", "2")]), more=True
            )
            await exchange.send(b"ok" + OK)

        self.assertRaises(Cut, self.answer_with(handler).message)

    def test_a_stream_needs_no_head(self):
        async def handler(exchange):
            await exchange.send("ok")
            await exchange.end(http=Http(trailers=[("sum", "1")]))

        response = self.answer_with(handler).message()
        self.assertEqual(
            (response.status, response.body, response.trailers),
            (200, b"ok", [("sum", "1")]),
        )


agree()
tap.main()

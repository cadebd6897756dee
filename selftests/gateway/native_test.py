#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""One gateway, with a program that speaks AF_NPAMP itself at the other end."""

import json

import npamp
import tap
from native import Caller, call, receive, remainder, run, start
from npamp import Http, TransportError
from rig import HELLO, OK, PATIENCE, STREAM, Cut, agree, chunk, get, request
from things import DESCRIPTION, spec
from ws import KEY, UPGRADE, VERSION, WebSocketRig


class NlipCaller(Caller):
    def setUp(self):
        super().setUp()
        self.open_connection()

    def post(self, **http):
        return start(self.connection.request(HELLO, http=Http(**http)))

    def test_carried_text_never_becomes_another_header(self):
        for value in ("a\r\nnpamp-caller: peer=bank", "a\nb: c", "a\r", "a\0"):
            self.assert_error(
                self.post(headers=[("x", value)]), TransportError.ENVELOPE_MALFORMED
            )
        self.assert_error(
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
            arrived.headers[:-3],
            [("host", self.upstream), ("content-length", str(len(HELLO)))],
        )
        server.send(OK)
        self.assertEqual(reply.result(PATIENCE).body, b"ok")

    def test_requests_run_side_by_side_up_to_a_limit(self):
        replies = [self.post(target=f"/nlip/{i}") for i in range(257)]
        self.assert_error(replies.pop(), TransportError.NOT_DELIVERED)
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
            self.assert_error(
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
            (response.without("date"), response.body),
            ([("content-length", "2")], b"ok"),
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

    def test_a_session_is_all_that_the_service_sees(self):
        seen = []

        async def handler(exchange):
            seen.append(exchange.request.body)
            await exchange.send((await anext(exchange)).body)
            await exchange.send(b'"\xff"')
            await exchange.end()

        self.addCleanup(call, run(npamp.serve(self.service, "nlip", handler)).close)
        self.start_ingress()
        self.assert_refused(get("/nlip/other", *UPGRADE, VERSION, KEY), 403)
        client = self.opened(self.offer())
        self.assert_carried(client, client, HELLO.decode())
        # No text frame may hold what is not UTF-8.
        self.assertEqual((client.recv().code, seen), (1011, [b""]))


class LmosService(WebSocketRig):
    protocol = "lmos"

    def test_it_sees_no_request_of_the_gateways(self):
        seen = []

        async def handler(exchange):
            seen.append(exchange.request.body.decode())
            await exchange.respond(spec("propertyReading", "r", "1", name="on"))

        self.addCleanup(call, run(npamp.serve(self.service, "lmos", handler)).close)
        self.start_ingress()
        self.assert_refused(get("/lamp"), 426, "--td")
        self.ingress.stop()
        described = {**DESCRIPTION, "forms": [{"href": "wss://lamp.example/ws"}]}
        (self.folder / "td").write_text(json.dumps(described))
        self.start_ingress("--td", self.folder / "td")
        fetched = json.loads(self.connect(get("/lamp")).message().body)
        self.assertEqual(fetched["forms"], [{"href": "ws://localhost/ws"}])

        client = self.opened(self.offer("/ws", subprotocols=["a", "lmosprotocol"]))
        self.assertEqual(client.state.subprotocol, "lmosprotocol")
        client.send(spec("readProperty", "1", name="on"))
        self.assertIn("propertyReading", client.recv())
        self.assertEqual(seen, [spec("readProperty", "1", name="on")])


agree()
tap.main()

#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""One outcome, and a turn for everyone: on one host, and between hosts."""

import json

import npamp
import tap
from native import Caller, call, receive, run, start
from npamp import Http
from rig import HELLO, OK, PATIENCE, agree, get, noise, request
from things import LmosRig, spec
from ws import KEY, UPGRADE, VERSION, WebSocketRig


class Late(LmosRig):
    def time_out(self, count):
        self.start(ingress=["--timeout", "4"])
        client, server = self.pair()
        for number in range(count):
            message = spec("readProperty", f"{number}", name=f"p{number}")
            client.state.send_text(message.encode())
        client.flush()
        for _ in range(count):
            server.recv()
        for _ in range(count):
            self.assertEqual(json.loads(client.recv())["status"], "504")
        # This follows the cancels, so egress has had them all.
        self.assert_carried(client, server, spec("event", "n", event="sync"))
        return client, server

    def test_answers_after_their_timeouts_are_dropped(self):
        client, server = self.time_out(200)
        for number in range(200):
            answers = f"{number}" if number % 2 else None
            server.send(spec("propertyReading", "r", answers, name=f"p{number}"))
        self.assert_carried(server, client, spec("propertyReading", "new", name="p0"))
        self.assert_no_exchange()


class Requests(Caller):
    def post(self, body=HELLO, **options):
        return start(self.connection.request(body, **options))

    def test_an_unread_post_holds_up_no_other_call(self):
        self.open_connection()
        unread = call(self.connection.open, bytes(10 << 20))
        deaf = self.accept()
        deaf.head()
        reply = self.post()
        self.accept().send(OK)
        self.assertEqual(reply.result(PATIENCE).body, b"ok")
        call(unread.cancel)
        self.assert_no_exchange()

    def test_past_its_memory_egress_refuses_only_large_requests(self):
        self.open_connection("--memory", "16")
        self.post(bytes(15 << 20))
        self.accept().head()
        with self.assertRaises(npamp.Error) as caught:
            self.post(bytes(2 << 20)).result(PATIENCE)
        self.assertTrue(caught.exception.retry_safe)
        self.post()
        self.assertEqual(self.accept().message().body, HELLO)

    def test_no_notification_is_lost_to_a_slow_server(self):
        self.open_connection()
        for number in range(300):
            run(self.connection.notify(b"%d" % number))
        arrived = set()
        for _ in range(300):
            server = self.accept()
            arrived.add(int(server.message().body))
            server.send(OK)
            server.close()
        self.assertEqual(arrived, set(range(300)))

    def test_a_small_body_of_known_length_is_one_frame(self):
        self.open_connection()
        exchange = call(self.connection.open, b"", http=Http(method="GET"))
        server, body = self.accept(), noise(100000)
        server.message()
        for piece in (b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n", body):
            self.settle()
            server.send(piece)
        self.assertTrue(run(receive(exchange)) == body)


class Retries(WebSocketRig):
    def test_a_server_that_refuses_the_connection_has_done_no_work(self):
        self.start()
        self.listener.close()
        for data in request(), get("/nlip/ws", *UPGRADE, VERSION, KEY):
            response = self.connect(data).message()
            self.assert_problem(response, 503, "Connection refused")
            self.assert_cause(response, "connection_refused")

    def test_an_empty_answer_is_whole(self):
        self.start()
        for head in (b"202 \r\nContent-Length: 0", b"200 \r\nConnection: close"):
            client, server, _ = self.begin()
            server.send(b"HTTP/1.1 %s\r\n\r\n" % head)
            server.close()
            response = client.message()
            self.assertEqual((response.status, response.body), (int(head[:3]), b""))


class LateBetweenHosts(Late):
    between_hosts = True


class RequestsBetweenHosts(Requests):
    between_hosts = True


class RetriesBetweenHosts(Retries):
    between_hosts = True


agree()
tap.main()

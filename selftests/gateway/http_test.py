#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""NLIP over HTTP: what crosses both gateways, and in what form."""

import socket
import time
import zlib
from email.utils import parsedate_to_datetime

import tap
from rig import (
    HELLO,
    MAX_MESSAGE,
    OK,
    PATIENCE,
    SAMPLES,
    STREAM,
    Cut,
    Rig,
    agree,
    background,
    chunk,
    get,
    noise,
    request,
    wait_until,
)


def redirect(location):
    return f"HTTP/1.1 307 Elsewhere\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n".encode()


class Messages(Rig):
    def setUp(self):
        super().setUp()
        self.start(egress=["--keep-alive", "600"])

    def test_headers_keep_their_order_and_number(self):
        arrived, response = self.exchange(
            request(
                b"x",
                "POST /nlip/?a=%2e&b HTTP/1.1",
                "X-MiXed: One",
                "Cookie: a=1",
                "Connection: X-Hop",
                "X-Hop: gone",
                "Keep-Alive: 5",
                "TE: trailers",
                "Empty:",
                "X-Mixed:\t caf\xe9 ",
                "Proxy-Authorization: secret",
            ),
            b"HTTP/1.1 422 No Good\r\nSet-Cookie: a=1; Expires=Thu, 01 Jan 2099\r\n"
            b"Content-Length: 1\r\nKeep-Alive: timeout=5\r\nSET-COOKIE: b=2\r\n\r\ny",
        )
        self.assertEqual(arrived.line, "POST /nlip/?a=%2e&b HTTP/1.1")
        self.assertEqual(
            arrived.headers,
            [
                ("host", self.upstream),
                ("x-mixed", "One"),
                ("cookie", "a=1"),
                ("empty", ""),
                ("x-mixed", "caf\xe9"),
                ("content-length", "1"),
                ("via", "1.1 npamp-gateway"),
                ("npamp-caller", "uid=0"),
                ("npamp-effect", "non_idempotent_write"),
            ],
        )
        self.assertEqual(response.line, "HTTP/1.1 422 No Good")
        self.assertEqual(
            response.without("date"),
            [
                ("set-cookie", "a=1; Expires=Thu, 01 Jan 2099"),
                ("content-length", "1"),
                ("set-cookie", "b=2"),
            ],
        )

    def test_bodies_arrive_octet_for_octet(self):
        client, server, _ = self.begin()
        server.send(OK)
        client.message()
        bodies = [noise(size) for size in (0, 1, 65535, 65536, 65537, MAX_MESSAGE)]
        for body in bodies + [path.read_bytes() for path in SAMPLES.glob("nlip/*")]:
            client.send(request(body))
            self.assertTrue(server.message().body == body)
            background(
                server.send,
                b"HTTP/1.1 200 \r\nContent-Length: %d\r\n\r\n%s" % (len(body), body),
            )
            self.assertTrue(client.message().body == body)

    def test_a_date_is_added_only_where_there_is_none(self):
        added = parsedate_to_datetime(self.exchange()[1]["date"])
        self.assertAlmostEqual(added.timestamp(), time.time(), delta=PATIENCE)
        dated = OK.replace(b"\r\n", b"\r\nDate: then\r\n", 1)
        self.assertEqual(self.exchange(answer=dated)[1]["date"], "then")
        self.assertIn("GMT", self.assert_refused(get("/admin"), 403)["date"])

    def test_a_whole_url_as_the_target(self):
        arrived, _ = self.exchange(get(f"http://{self.address}/nlip?a", host="other"))
        self.assertEqual(arrived.line, "GET /nlip?a HTTP/1.1")
        self.assert_refused(get("http://site.example/nlip"), 403, "--allow-host")
        self.assert_refused(get("http://localhost?a"), 403, "deliver to /;")

    def test_chunked_request(self):
        head = request(None, "POST /nlip HTTP/1.1", "Transfer-Encoding: Chunked")
        body = (
            b"2;x=y\r\nab\r\n"
            + chunk(noise(70000))
            + chunk(b"z") * 500
            + b"0\r\nT: 1\r\n\r\n"
        )
        arrived, _ = self.exchange(head + body)
        self.assertEqual(arrived.body, b"ab" + noise(70000) + b"z" * 500)
        self.assertEqual(arrived.values("transfer-encoding"), [])

    def test_curl_follows_the_redirect_with_its_cookie(self):
        curl = self.curl("-L", "-b", "", "--json", HELLO, f"http://{self.address}/nlip")
        server = self.accept()
        first = server.message()
        server.send(redirect(f"http://{first['host']}/nlip/\r\nSet-Cookie: session=7"))
        second = server.message()
        server.send(OK)
        self.assertEqual(curl.stdout.read(), b"ok")
        self.assertEqual((second.line, second.body), ("POST /nlip/ HTTP/1.1", HELLO))
        self.assertEqual(
            (second["cookie"], second["npamp-caller"]), ("session=7", "uid=0")
        )

    def test_curl_uploads(self):
        upload = self.folder / "upload"
        upload.write_bytes(noise(2 << 20))
        curl = self.curl(
            "--expect100-timeout",
            "600",
            "-F",
            f"contents=@{upload}",
            f"http://{self.address}/nlip/upload/",
        )
        server = self.accept()
        arrived = server.message()
        server.send(OK)
        self.assertEqual(curl.stdout.read(), b"ok")
        boundary = arrived["content-type"].split("boundary=")[1].encode()
        self.assertTrue(
            arrived.body.endswith(
                b"\r\n\r\n%s\r\n--%s--\r\n" % (noise(2 << 20), boundary)
            )
        )

    def test_a_redirect_never_names_the_server(self):
        port = self.upstream.split(":")[1]
        for location, expected in {
            f"http://{self.upstream}/nlip/?a#b": "/nlip/?a#b",
            f"HTTPS://user@LocalHost:{port}/nlip/": "/nlip/",
            f"//[::1]:{port}": "/",
            f"http://{self.upstream}?a": "/?a",
            f"http://{self.upstream}//other.example/": "/.//other.example/",
            "http://127.0.0.1/nlip/": "/nlip/",
            "/nlip/": None,
            "next": None,
            f"https://other.example:{port}/nlip": None,
        }.items():
            _, response = self.exchange(answer=redirect(location))
            self.assertEqual(
                (response.status, response["location"]), (307, expected or location)
            )
            self.assert_server_untouched()

    def test_responses_without_a_body(self):
        client, server, _ = self.begin(request(None, "HEAD /nlip HTTP/1.1"))
        server.send(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")
        self.assertEqual(client.head().without("date"), [("content-length", "9")])
        for status in (204, 304):
            client.send(get())
            self.assertEqual(server.message()["npamp-effect"], "read_only")
            server.send(
                b"HTTP/1.1 103 Soon\r\nLink: a\r\n\r\nHTTP/1.1 %d \xe9\r\n\r\n" % status
            )
            response = client.head()
            self.assertEqual((response.status, response.without("date")), (status, []))

    def test_pipelined_requests_are_answered_in_order(self):
        client = self.connect(b"\r\n".join(request(b"%d" % i) for i in range(5)))
        server = self.accept()
        for _ in range(5):
            server.send(OK[:-1] + server.message().body)
        self.assertEqual(
            [client.message().body for _ in range(5)], [b"o%d" % i for i in range(5)]
        )

    def test_an_offer_of_http2_is_passed_over(self):
        offer = (
            "Connection: Upgrade, HTTP2-Settings",
            "Upgrade: h2c",
            "HTTP2-Settings: AA",
        )
        arrived, _ = self.exchange(request(HELLO, "POST /nlip HTTP/1.1", *offer))
        self.assertEqual((arrived.body, arrived.values("upgrade")), (HELLO, []))

    def test_old_client_and_old_server(self):
        client, server, _ = self.begin(b"GET /nlip HTTP/1.0\r\n\r\n")
        server.send(b"HTTP/1.0 200 OK\r\n\r\none")
        self.assertEqual(client.head().without("date"), [("connection", "close")])
        self.assertEqual(client.read(3), b"one")
        server.send(b"two")
        server.close()
        self.assertEqual(client.file.read(), b"two")

    def test_a_message_split_at_every_position(self):
        body = "a\N{GRINNING FACE}b".encode()
        sent, answer = request(body), STREAM + chunk(body) + b"0\r\nSum: 1\r\n\r\n"
        client, server = self.connect(), None
        for at in range(1, max(len(sent), len(answer))):
            client.send(sent[:at])
            self.settle()
            client.send(sent[at:])
            server = server or self.accept()
            self.assertEqual(server.message().body, body)
            server.send(answer[:at])
            self.settle()
            server.send(answer[at:])
            response = client.message()
            self.assertEqual((response.body, response.trailers), (body, [("sum", "1")]))


class Streams(Rig):
    def setUp(self):
        super().setUp()
        self.start()

    def stream(self, data=None, head=STREAM):
        client, server, arrived = self.begin(data)
        server.send(head)
        self.assertEqual(client.head().status, 200)
        return client, server, arrived

    def assert_event(self, server, client, data):
        background(server.send, chunk(data))
        self.assertTrue(client.chunks(len(data)) == data)

    def test_an_event_arrives_before_the_next_is_sent(self):
        client, server, _ = self.stream()
        for size in (1, 65535, 65536, 65537, 10 << 20, (16 << 20) + 1):
            self.assert_event(server, client, noise(size))
        server.send(b"0\r\n\r\n")
        self.assertEqual((client.chunk(), client.fields()), (b"", []))

    def test_the_same_with_gzip(self):
        client, server, _ = self.stream(
            head=STREAM[:-2] + b"Content-Encoding: gzip\r\n\r\n"
        )
        packer = zlib.compressobj(wbits=31)
        for event in (b"data: 1\n\n", b"data: 2\n\n"):
            self.assert_event(
                server, client, packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH)
            )

    def test_a_cut_stream_never_looks_complete(self):
        for ending in (b"", b"5\r\nab", b"no size\r\n", b"0\r\n"):
            client, server, _ = self.stream()
            self.assert_event(server, client, noise(65537))
            server.send(ending)
            server.close()
            with self.assertRaises(Cut):
                list(iter(client.chunk, b""))

    def test_nor_does_one_of_known_length_or_none(self):
        client, server, _ = self.stream(head=OK.replace(b"2\r", b"9999999\r")[:-1])
        server.close()
        self.assertEqual(client.rest(), b"o")
        client, server, _ = self.stream(head=b"HTTP/1.1 200 OK\r\n\r\n")
        server.reset()
        self.assertRaises(Cut, client.chunk)
        client, server, _ = self.stream(b"GET /nlip HTTP/1.0\r\n\r\n")
        server.close()
        self.assertRaises(ConnectionResetError, client.file.read)

    def test_resuming_one_of_two_streams_as_it_ends(self):
        one, first, _ = self.stream(get("/nlip/one"))
        two, second, _ = self.stream(get("/nlip/two"))
        self.assert_event(first, one, b"id: 1\n\n")
        self.assert_event(second, two, b"id: a\n\n")
        one.close()
        first.send(chunk(b"id: 2\n\n") + b"0\r\n\r\n")
        self.assert_event(second, two, b"id: b\n\n")
        one, first, arrived = self.stream(get("/nlip/one", "Last-Event-ID: 1"))
        self.assertEqual(arrived["last-event-id"], "1")
        first.send(chunk(b"id: 2\n\n") + b"0\r\n\r\n")
        self.assertEqual(b"".join(iter(one.chunk, b"")), b"id: 2\n\n")
        self.assert_event(second, two, b"id: c\n\n")

    def test_end_of_input_before_a_slow_reply(self):
        client, server, _ = self.begin()
        client.sock.shutdown(socket.SHUT_WR)
        self.assertEqual(client.file.peek(1), b"H")
        server.send(STREAM)
        self.assertEqual(client.head().line, "HTTP/1.1 200 OK")
        self.assert_event(server, client, b"one")
        self.assert_event(server, client, noise(100000))
        server.send(b"0\r\n\r\n")
        self.assertEqual(
            (client.chunk(), client.fields(), client.rest()), (b"", [], b"")
        )

    def test_a_disconnect_cancels_before_during_and_after(self):
        self.assert_passes()
        self.settle()
        idle = self.ingress.descriptors(), self.egress.descriptors()
        for answer, read in (b"", None), (STREAM, "head"), (OK, "message"):
            for leave in ("close", "reset"):
                client, server, _ = self.begin()
                server.send(answer)
                if read:
                    getattr(client, read)()
                getattr(client, leave)()
                self.assertEqual(server.rest(), b"")
        self.assert_server_untouched()
        wait_until(
            lambda: (
                self.ingress.descriptors() <= idle[0]
                and self.egress.descriptors() <= idle[1]
            )
        )


agree()
tap.main()

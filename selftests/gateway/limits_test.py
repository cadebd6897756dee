#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Bad input, input past a limit, slow readers and memory."""

import os
import resource
import unittest

import tap
from rig import MAX_MESSAGE, OK, STREAM, Rig, agree, chunk, get, request

MEMORY_KIB = 64 << 10
POST = b"POST /nlip HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


class Refusals(Rig):
    def test_bad_requests_harm_no_other_client(self):
        self.start()
        bystander, server, _ = self.begin()
        for status, data in (
            (400, b"\x16\x03\x01\x02\x00\x01\x00"),
            (400, b"GET /nlip HTTP/1.1\r\n\r\n"),
            (400, get("/nlip", "Host: localhost")),
            (400, get(host="localhost/x")),
            (400, get("ftp://localhost/nlip")),
            (400, get("/nlip/\xe9")),
            (400, request(None, f"CONNECT {self.upstream} HTTP/1.1")),
            (400, POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
            (400, POST + b"Content-Length: -1\r\n\r\n"),
            (400, POST + b"Content-Length: 99999999999999999999\r\n\r\n"),
            (400, POST + b"Content-Length : 1\r\n\r\na"),
            (400, POST + b"A: b\r\n Content-Length: 1\r\n\r\na"),
            (
                400,
                POST
                + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
            ),
            (400, POST + b"Transfer-Encoding: gzip\r\n\r\n"),
            (400, POST + b"A: b\rContent-Length: 1\r\n\r\na"),
            (400, POST + b"A:\rxContent-Length: 1\r\n\r\na"),
            (400, POST + b"A: b\nC: d\r\n\r\n"),
            (400, POST + b"A: b\0\r\n\r\n"),
            (400, POST + b": b\r\n\r\n"),
            (400, POST + b"\rX"),
            (400, CHUNKED + b"1\r\nabc\r\n0\r\n\r\n"),
            (400, CHUNKED + b"x\r\n"),
            (413, POST + b"Content-Length: %d\r\n\r\n" % (MAX_MESSAGE + 1)),
            (413, CHUNKED + chunk(bytes(MAX_MESSAGE + 1))),
            (
                413,
                request(bytes(MAX_MESSAGE), "POST /nlip HTTP/1.1", "A: " + "b" * 2000),
            ),
            (414, get("/nlip/" + "a" * 16379)),
            (431, POST + b"A: b\r\n" * 256),
            (431, POST + b"A: " + b"b" * 65536),
            (431, CHUNKED + b"0\r\nA: " + b"b" * 65536),
            (505, b"GET /nlip HTTP/2.0\r\n\r\n"),
        ):
            self.assert_refused(data, status)
        server.send(OK)
        self.assertEqual(bystander.message().body, b"ok")

    def test_the_limits_themselves_pass(self):
        self.start()
        for size in (245, 2100, 16378):
            target = "/nlip/" + "a" * size
            self.assertEqual(self.exchange(get(target))[0].line.split()[1], target)
        self.assert_passes(get("/nlip", *["A: b"] * 255))
        self.assert_passes(get("/nlip", "A: " + "b" * 65000))

    def test_a_request_that_stalls(self):
        self.start_ingress("--read-timeout", "0.2")
        self.assert_refused(POST, 408)
        self.assert_refused(request()[:-1], 408)


@unittest.skipIf("NPAMP_ASAN_RUNTIME" in os.environ, "ASan holds on to freed memory")
class Memory(Rig):
    def assert_small(self):
        for gateway in (self.ingress, self.egress):
            print(f"# peak {gateway.peak_kib()} KiB")
            self.assertLess(gateway.peak_kib(), MEMORY_KIB)

    def test_a_gibibyte_streams(self):
        tap.in_bulk(self)
        self.start()
        curl = self.curl(
            "-o", "/dev/null", "-w", "%{size_download}", f"http://{self.address}/nlip"
        )
        server = self.accept()
        server.message()
        server.send(STREAM)
        piece = chunk(bytes(4 << 20))
        for _ in range(256):
            server.send(piece)
        server.send(b"0\r\n\r\n")
        self.assertEqual((int(curl.stdout.read()), curl.wait()), (1 << 30, 0))
        self.assert_small()

    def test_a_thousand_idle_clients(self):
        """Each has had an exchange, which would be too much to keep for all."""
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        tap.in_bulk(self)
        self.start(egress=["--keep-alive", "600"])
        body = bytes(70000)
        for _ in range(1000):
            client, server, _ = self.begin(request(body))
            server.send(
                b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )
            self.assertTrue(client.message().body == body)
        self.assert_small()

    def test_a_slow_client_stalls_only_its_own_stream(self):
        self.start()
        client, server, _ = self.begin()
        server.send(b"HTTP/1.1 200 OK\r\n\r\n")
        sent = server.fill(bytes(1 << 16))
        self.assert_passes()
        server.close()
        self.assertEqual(len(client.message().body), sent)
        self.assert_small()


agree()
tap.main()

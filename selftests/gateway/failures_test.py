#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Failures of the carriage and of the server, and stopping a gateway."""

import subprocess

import tap
from rig import OK, STREAM, Cut, Rig, agree, chunk, get, npampctl, request

KEEP = ["--keep-alive", "600"]


def qdisc(words):
    subprocess.run(["tc", "qdisc", *words.split()], check=True)


class Failures(Rig):
    def test_no_service_is_safe_to_retry(self):
        self.start_ingress()
        client = self.connect(request())
        self.assert_problem(client.message(), 503, "nothing listens")
        self.start_egress()
        client.send(request())
        self.accept().send(OK)
        self.assertEqual(client.message().body, b"ok")

    def test_policy(self):
        self.start(egress=["--max-effect", "read_only"])
        self.assert_refused(request(), 403, "SafetyPolicy")
        self.assert_passes(get())
        npampctl(f"policy add --service {self.service} --deny")
        self.assert_refused(get(), 403, "rule")

    def test_a_bad_server_leaves_the_result_unknown(self):
        self.start()
        causes = {
            b"": "connection_terminated",
            b"HTTP/1.1 200 OK\r\nContent-": "http_response_incomplete",
            OK[:-1]: "http_response_incomplete",
        }
        for answer in (
            *causes,
            b"SSH-2.0\r\n\r\n",
            b"HTTP/1.1 999 What\r\nContent-Length: 0\r\n\r\n",
            b"HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
            b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 257 + b"\r\n",
        ):
            client, server, _ = self.begin()
            server.send(answer)
            server.close()
            response = client.message()
            self.assert_problem(response, 502)
            self.assert_cause(response, causes.get(answer, "http_protocol_error"))

    def test_the_servers_own_error_is_not_marked(self):
        self.start()
        _, response = self.exchange(
            answer=b"HTTP/1.1 503 Busy\r\nContent-Length: 1\r\n\r\nx"
        )
        self.assertEqual((response.line, response.body), ("HTTP/1.1 503 Busy", b"x"))
        self.assertEqual(response.values("proxy-status"), [])

    def test_an_answer_before_the_whole_request(self):
        self.start()
        client = self.connect(request(bytes(15 << 20)))
        server = self.accept()
        server.head()
        server.send(b"HTTP/1.1 413 Less\r\nContent-Length: 0\r\n\r\n")
        self.assertEqual(client.message().line, "HTTP/1.1 413 Less")
        client.send(request(b"next"))
        self.assertEqual(self.accept().message().body, b"next")

    def test_a_killed_egress(self):
        self.start()
        waiting, _, _ = self.begin()
        streaming, server, _ = self.begin()
        server.send(STREAM)
        streaming.head()
        self.egress.kill()
        self.assert_problem(waiting.message(), 502, "NotDelivered")
        self.assertRaises(Cut, streaming.chunk)

    def test_a_deadline(self):
        self.start(ingress=["--timeout", "3"])
        client, server, _ = self.begin()
        self.assert_problem(client.message(), 504)
        self.assertEqual(server.rest(), b"")


class Reuse(Rig):
    def idle_connection(self, data=None):
        client, server, _ = self.begin(data)
        server.send(OK)
        client.message()
        return client, server

    def assert_served_afresh(self, client):
        server = self.accept()
        self.assertEqual(server.message().body, b"second")
        server.send(OK)
        self.assertEqual(client.message().body, b"ok")

    def test_a_post_as_the_idle_connection_closes(self):
        """With a delay on loopback, the request and the server's FIN cross."""
        self.address = f"unix:{self.folder}/socket"
        self.start(egress=KEEP)
        client, server = self.idle_connection()
        qdisc("add dev lo root netem delay 300ms")
        try:
            server.close()
            client.send(request(b"second"))
            self.assert_served_afresh(client)
        finally:
            qdisc("del dev lo root")

    def test_a_post_after_it_has_closed(self):
        self.start(egress=KEEP)
        client, server = self.idle_connection()
        server.close()
        client.send(request(b"second"))
        self.assert_served_afresh(client)

    def test_a_post_that_was_read_is_never_sent_again(self):
        self.start(egress=KEEP)
        for leave in ("close", "reset"):
            client, server = self.idle_connection()
            client.send(request())
            server.message()
            getattr(server, leave)()
            self.assert_problem(client.message(), 502)
            self.assert_server_untouched()

    def test_a_get_is_sent_once_more(self):
        self.start(egress=KEEP)
        client, server = self.idle_connection()
        client.send(get())
        server.message()
        server.reset()
        server = self.accept()
        server.message()
        server.reset()
        self.assert_problem(client.message(), 502)

    def test_egress_closes_an_idle_connection(self):
        self.start()
        self.assertEqual(self.idle_connection()[1].rest(), b"")

    def test_a_client_outlasts_a_restart_of_egress(self):
        self.start()
        client, _ = self.idle_connection()
        self.egress.stop()
        self.start_egress()
        client.send(request(b"second"))
        self.assert_served_afresh(client)


class Draining(Rig):
    def drain(self, gateway):
        """Returns both ends of a request that is still open."""
        waiting, first, _ = self.begin()
        streaming, second, _ = self.begin()
        second.send(STREAM)
        streaming.head()
        gateway.drain()
        second.send(chunk(b"late") + b"0\r\n\r\n")
        self.assertEqual(b"".join(iter(streaming.chunk, b"")), b"late")
        streaming.close()
        return waiting, first

    def test_ingress(self):
        self.start()
        idle = self.connect()
        client, server = self.drain(self.ingress)
        self.assertEqual(idle.rest(), b"")
        self.assertRaises(ConnectionRefusedError, self.connect)
        server.send(OK)
        self.assertEqual(client.message()["connection"], "close")
        client.close()
        self.assertEqual(self.ingress.process.wait(), 0)

    def test_egress(self):
        self.start()
        client, server = self.drain(self.egress)
        self.assert_refused(request(), 503)
        server.send(OK)
        self.assertEqual(client.message().body, b"ok")
        self.assertEqual(self.egress.process.wait(), 0)

    def test_a_drain_has_a_limit(self):
        self.start(egress=["--drain-timeout", "0.1"])
        client, _, _ = self.begin()
        self.egress.drain()
        self.assertEqual(self.egress.process.wait(), 1)
        self.assert_problem(client.message(), 502)


agree()
tap.main()

#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Many clients at once, and many messages from one."""

import json
import os
import resource
import select
import socket
import unittest

import tap
from rig import OK, PATIENCE, Rig, Wire, agree, background, npampctl, request
from things import LmosRig, kotlin, spec, web_thing

resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))


def handshakes():
    return json.loads(npampctl("stats --json"))["handshakes"]


class Clients(Rig):
    between_hosts = True

    def serve(self):
        """Answers every request, until the listener is closed."""
        poller, wires = select.epoll(), {}
        poller.register(self.listener, select.EPOLLIN)
        while self.listener.fileno() >= 0:
            for fd, _ in poller.poll(1):
                if fd not in wires:
                    wire = Wire(self.listener.accept()[0])
                    wires[wire.sock.fileno()] = wire
                    poller.register(wire.sock, select.EPOLLIN)
                elif wires[fd].file.peek(1):
                    body = wires[fd].message().body
                    wires[fd].send(OK.replace(b": 2", b": %d" % len(body))[:-2] + body)
                else:
                    wires.pop(fd).close()

    def test_a_thousand_at_once_share_associations(self):
        tap.in_bulk(self)
        self.start()
        background(self.serve)
        before = handshakes()
        with self.ingress.paused():
            clients = [self.connect(request(b"%d" % i)) for i in range(1000)]
        for number, client in enumerate(clients):
            self.assertEqual(client.message().body, b"%d" % number)
            client.close()
        # This host counts each handshake at both its ends.
        made = (handshakes() - before) // 2
        print(f"# {made} associations")
        self.assertLess(made, 250)
        self.settle()
        self.assertEqual(self.connect(request(b"next")).message().body, b"next")
        self.assertEqual((handshakes() - before) // 2, made)

    def test_those_who_wait_share_a_failure_and_then_recover(self):
        self.start_ingress()
        with self.ingress.paused():
            clients = [self.connect(request()) for _ in range(50)]
        for client in clients:
            self.assert_problem(client.message(), 503)
        self.start_egress()
        self.assert_passes()

    def test_an_authenticated_connection_serves_nobody_else(self):
        self.start(egress=["--keep-alive", "600"])
        client, server, _ = self.begin(
            request(b"", "POST /nlip HTTP/1.1", "Authorization: NTLM abc")
        )
        server.send(OK)
        client.message()
        client.close()
        self.assertEqual(server.rest(), b"")


@unittest.skipIf("NPAMP_ASAN_RUNTIME" in os.environ, "ASan holds on to freed memory")
class Memory(Rig):
    def push(self, clients, data):
        """Sends until none takes more.  Returns how much each has sent."""
        sent, data = dict.fromkeys(clients, 0), memoryview(data)
        for sock in clients:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        while ready := select.select(
            [], [sock for sock in clients if sent[sock] < len(data)], [], 3
        )[1]:
            for sock in ready:
                sent[sock] += sock.send(data[sent[sock] :][: 1 << 20])
        return sent

    def test_two_hundred_large_posts_stay_within_the_budget(self):
        tap.in_bulk(self)
        self.start()
        data = request(bytes(15 << 20))
        clients = {wire.sock: wire for wire in [self.connect() for _ in range(200)]}
        sent = self.push(list(clients), data)
        servers = [self.accept() for _ in range(8)]
        self.assert_passes()
        for gateway in (self.ingress, self.egress):
            print(f"# peak {gateway.peak_kib() >> 10} MiB")
            self.assertLess(gateway.peak_kib() >> 10, 2 * 128 + 32)

        # One that has waited is served once another has had its answer.
        waiting = [sock for sock in clients if sent[sock] < len(data)]
        self.assertEqual(len(waiting), 192)
        servers[0].message()
        servers[0].send(OK)
        (sock,) = select.select([], waiting, [], PATIENCE)[1]
        background(sock.sendall, data[sent[sock] :])
        self.assertEqual(len(self.accept().message().body), 15 << 20)
        self.ingress.kill()


class MemoryBetweenHosts(Memory):
    between_hosts = True


def frame(text, masked=False):
    """With a mask of zeros.  The texts here are over 125 octets."""
    head = bytes([0x81, 126 | masked << 7]) + len(text).to_bytes(2, "big")
    return head + bytes(4 * masked) + text.encode()


class Messages(LmosRig):
    """Each round is a read with its answer, and a notification."""

    ROUNDS, BATCH, PAD = 50000, 500, "." * 60

    def frames(self, texts, first, masked=False):
        forms = [frame(text, masked) for text in texts]
        return b"".join(
            forms[number % 2].replace(b"#####", b"%05d" % number)
            for number in range(first, first + self.BATCH)
        )

    def unmasked(self, data):
        plain, at = [], 0
        while at < len(data):
            size = int.from_bytes(data[at + 2 : at + 4], "big")
            mask = (data[at + 4 : at + 8] * (size // 4 + 1))[:size]
            text = int.from_bytes(data[at + 8 : at + 8 + size]) ^ int.from_bytes(mask)
            plain.append(data[at : at + 4] + bytes(4) + text.to_bytes(size))
            at += 8 + size
        return b"".join(plain)

    def run_dialect(self, read, reading, notification):
        """The arguments make a message from its correlation id."""
        tap.in_bulk(self)
        self.start()
        client, server = self.pair()
        texts = [
            [make(ident) for ident in ("#####", None)]
            for make in (read, reading, notification)
        ]
        firsts = range(0, self.ROUNDS, self.BATCH)
        reads = [self.frames(texts[0], first, True) for first in firsts]
        background(client.wire.send, b"".join(reads))
        for first, batch in zip(firsts, reads):
            self.assertTrue(self.unmasked(server.wire.read(len(batch))) == batch)
            back = self.frames(texts[1], first) + self.frames(texts[2], first)
            server.wire.send(back)
            self.assertTrue(client.wire.read(len(back)) == back)
            if first == 10 * self.BATCH:
                early = [gateway.peak_kib() for gateway in self.gateways]
        self.assert_no_exchange()
        for gateway, peak in zip(self.gateways, early):
            if "NPAMP_ASAN_RUNTIME" not in os.environ:
                self.assertLess(gateway.peak_kib() - peak, 1024)

    def run_lmos(self, dialect, key):
        named = {key: "p#####", "pad": self.PAD}
        self.run_dialect(
            lambda _: dialect("readProperty", "#####", **named),
            lambda ident: dialect("propertyReading", "r", ident, **named),
            lambda ident: dialect("event", "n", ident, event="e#####", pad=self.PAD),
        )

    def test_the_specifications_dialect(self):
        self.run_lmos(spec, "name")

    def test_kotlin_wots_dialect(self):
        self.run_lmos(kotlin, "property")

    def test_the_web_thing_protocol(self):
        def maker(kind, operation, own):
            return lambda ident: web_thing(
                kind, operation, own, ident, name="p#####", pad=self.PAD
            )

        self.run_dialect(
            maker("request", "readproperty", "m#####"),
            maker("response", "readproperty", "r"),
            maker("notification", "subscribeevent", "n"),
        )


agree()
tap.main()

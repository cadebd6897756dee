#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Random conversations, directly and through two gateways, give the same results.

What may differ is listed in gateway.md, under "What differs from a direct connection".
"""

import os
import random
import socket
from urllib.parse import quote

import tap
from rig import agree, background, chunk, get, request
from things import spec
from ws import KEY, UPGRADE, VERSION, WebSocketRig

SEED = int(os.environ.get("SEED", "1"))
FRAMING = "content-length", "transfer-encoding", "connection", "upgrade"
PER_HOP = (*FRAMING, "sec-websocket-key", "sec-websocket-accept")
ADDED = "host", "via", "npamp-caller", "npamp-effect", "date"
NAMES = "Authorization", "Cookie", "Set-Cookie", "Accept", "X-Trace", "ETag", "x_id"


def text(dice, most, letters="abcXYZ019 %/?&=+;,.-_~\"'\xe9"):
    return "".join(dice.choices(letters, k=dice.randint(0, most)))


def fields(dice):
    return [
        (dice.choice(NAMES), "v" + text(dice, dice.choice((20, 900))) + "v")
        for _ in range(dice.randint(0, 6))
    ]


def lines(headers):
    return [f"{name}: {value}" for name, value in headers]


def target(dice, root):
    segments = [
        quote("s" + text(dice, dice.choice((8, 8, 400)), "ab1 %&+,-_~\xe9"), safe="")
        for _ in range(dice.randint(0, 3))
    ]
    query = "?q=" + quote(text(dice, dice.choice((9, 2500))), safe="/?&=")
    return "/".join([root, *segments]) + dice.choice(("", query))


def payload(dice):
    return dice.randbytes(dice.choice((0, 1, 60, 5000, 70000, 300000)))


def framed(dice, body):
    """The last header, the end of the head, and the body."""
    if dice.random() < 0.5:
        return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    cut = dice.randint(0, len(body))
    pieces = [chunk(piece) for piece in (body[:cut], body[cut:]) if piece]
    return b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(pieces) + b"0\r\n\r\n"


def response(dice, statuses):
    status = dice.choice(statuses)
    head = [f"HTTP/1.1 {status} {dice.choice(('OK', 'Not so'))}", *lines(fields(dice))]
    ending = b"\r\n" if status in (204, 304) else framed(dice, payload(dice))
    return "\r\n".join([*head, ""]).encode("latin-1") + ending


def comparable(headers):
    named = [(name.lower(), value) for name, value in headers]
    return [field for field in named if field[0] not in PER_HOP + ADDED]


def seen(message):
    return message.line, comparable(message.headers), message.body


class Differential(WebSocketRig):
    root = "/nlip"

    def compare(self, play, count):
        def direct():
            return self.keep(socket.create_connection(self.listener.getsockname()))

        self.start()
        for seed in range(SEED, SEED + count):
            results = []
            for connect in direct, self.connect:
                results.append(play(random.Random(seed), connect()))
                while self.wires:
                    self.wires.pop().close()
            for ours, theirs in zip(*results, strict=True):
                self.assertTrue(
                    ours == theirs, f"SEED={seed}: {ours!r:.900} {theirs!r:.900}"
                )

    def play_http(self, dice, client):
        method = dice.choice(("GET", "POST", "PUT", "PATCH", "OPTIONS"))
        line = f"{method} {target(dice, self.root)} HTTP/1.1"
        data = request(None, line, "Content-Type: a/b", *lines(fields(dice)))
        if method.startswith("P"):
            data = data[:-2] + framed(dice, payload(dice))
        background(client.send, data)
        server = self.accept()
        arrived = server.message()
        background(server.send, response(dice, (200, 201, 204, 304, 401, 404, 500)))
        return seen(arrived), seen(client.message())

    def play_refusal(self, dice, client):
        headers = *UPGRADE, VERSION, KEY, *lines(fields(dice))
        client.send(get(target(dice, self.root), *headers))
        server = self.accept()
        arrived = server.message()
        arrived.headers.sort(key=lambda field: field[0].lower())
        background(server.send, response(dice, (307, 401, 403, 404, 503)))
        return seen(arrived), seen(client.message())

    def message(self, dice, number):
        return dice.choice((payload(dice), text(dice, 300) + "\N{GRINNING FACE}"))

    def play_websocket(self, dice, wire):
        def ascii_fields():
            return [(name, quote(value)) for name, value in fields(dice)]

        offered = dice.sample(("chat.v1", "lmosprotocol", "v2"), dice.randint(0, 3))
        client = self.offer(
            target(dice, self.root), ascii_fields(), wire, subprotocols=offered or None
        )
        server = self.answer(None, ascii_fields(), subprotocols=offered[-1:] or None)
        self.opened(client)
        log = [
            server.request.path,
            sorted(comparable(server.request.headers.raw_items())),
            sorted(comparable(client.response.headers.raw_items())),
        ]
        for number in range(dice.randint(0, 6)):
            sender, receiver = dice.sample((client, server), 2)
            writer = background(sender.send, self.message(dice, number))
            log.append(receiver.recv())
            writer.join()
        closer, other = dice.sample((client, server), 2)
        closer.close(dice.choice((1000, 1001, 1008, 1011, 4321)), text(dice, 50))
        log.append(other.recv())
        other.flush()
        return *log, closer.recv().code

    def test_websockets(self):
        self.compare(self.play_websocket, 12)

    def test_refused_handshakes(self):
        self.compare(self.play_refusal, 8)


class Nlip(Differential):
    def test_requests(self):
        self.compare(self.play_http, 40)


class Lmos(Differential):
    protocol = "lmos"
    root = "/things"

    def message(self, dice, number):
        return spec("event", f"{number}", event="e", data=text(dice, 3000))


class NlipBetweenHosts(Nlip):
    between_hosts = True


class LmosBetweenHosts(Lmos):
    between_hosts = True


del Differential
agree()
tap.main()

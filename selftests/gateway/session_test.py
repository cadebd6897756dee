#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""NLIP over WebSocket."""

import asyncio

import tap
import websockets
from rig import HELLO, MAX_MESSAGE, SAMPLES, agree, background, get, noise, npampctl
from websockets.frames import Close, Frame, Opcode
from ws import KEY, UPGRADE, VERSION, WebSocketRig


def masked(opcode, data, fin=True):
    return Frame(opcode, data, fin).serialize(mask=True)


class Sessions(WebSocketRig):
    def setUp(self):
        super().setUp()
        self.start()

    def test_the_librarys_own_client_and_server(self):
        async def echo(socket):
            async for message in socket:
                await socket.send(message)

        async def run():
            async with (
                websockets.serve(echo, sock=self.listener.dup(), close_timeout=600),
                websockets.connect(
                    f"ws://{self.address}/nlip/ws", open_timeout=600
                ) as client,
            ):
                await client.send([HELLO[:9], HELLO[9:]])
                self.assertEqual(await client.recv(), HELLO)
                await (await client.ping())

        asyncio.run(run())

    def test_both_paths_and_both_directions(self):
        for path in ("/nlip/ws", "/nlip/ws/text"):
            client, server = self.pair(path)
            self.assertEqual(server.request.path, path)
            self.assertEqual(server.request.headers["npamp-caller"], "uid=0")
            self.assert_carried(server, client, "the server may speak first")
            samples = [sample.read_bytes() for sample in SAMPLES.glob("nlip/ecma432*")]
            for message in (HELLO.decode(), noise(300), "", b"", *samples):
                self.assert_carried(client, server, message)
                self.assert_carried(server, client, message)

    def test_sizes(self):
        client, server = self.pair()
        for size in (65535, 65536, 65537, 10 << 20, MAX_MESSAGE):
            for sender, receiver in (client, server), (server, client):
                background(sender.send, noise(size))
                self.assertTrue(receiver.recv() == noise(size))

    def test_a_message_over_the_limit_never_looks_complete(self):
        size = (MAX_MESSAGE + 1).to_bytes(8, "big")
        client, server = self.pair()
        client.wire.send(b"\x82\xff" + size + b"mask.")
        self.assertEqual((client.recv().code, server.recv().code), (1009, 1011))
        client, server = self.pair()
        server.wire.send(b"\x82\x7f" + size + b".")
        self.assertEqual((server.recv().code, client.recv().code), (1009, 1011))

    def test_large_messages_wait_for_memory_and_small_ones_do_not(self):
        self.ingress.stop()
        self.start_ingress("--memory", "16")
        (first, first_server), (second, second_server) = self.pair(), self.pair()
        frame = b"\x82\xff" + (9 << 20).to_bytes(8, "big") + bytes(4 + (9 << 20))
        first.wire.send(frame[:-1])
        self.settle()
        writer = background(second.wire.send, frame)
        self.assert_carried(*self.pair(), "small")
        writer.join(2)
        self.assertTrue(writer.is_alive())
        first.wire.send(frame[-1:])
        for server in first_server, second_server:
            self.assertEqual(len(server.recv()), 9 << 20)

    def test_a_character_split_at_every_position(self):
        text = "a\N{GRINNING FACE}b"
        data = text.encode()
        client, server = self.pair()
        for sender, receiver in (client, server), (server, client):
            for at in range(len(data) + 1):
                sender.state.send_text(data[:at], fin=False)
                sender.state.send_continuation(data[at:], fin=True)
                sender.flush()
                self.assertEqual(receiver.recv(), text)
        frame = masked(Opcode.TEXT, data)
        for at in range(1, len(frame)):
            client.wire.send(frame[:at])
            self.settle()
            client.wire.send(frame[at:])
            self.assertEqual(server.recv(), text)

    def test_a_close_follows_the_last_message(self):
        for close in (
            Close(1000, ""),
            Close(4001, "d\xe9j\xe0 vu"),
            Close(1011, "x" * 123),
        ):
            for step in (1, -1):
                closer, other = self.pair()[::step]
                closer.send("last")
                closer.close(close.code, close.reason)
                self.assertEqual((other.recv(), other.recv()), ("last", close))
                self.assertEqual(closer.recv().code, close.code)

    def test_a_vanished_end_is_no_clean_close(self):
        for step in (1, -1):
            leaver, other = self.pair()[::step]
            self.assert_carried(leaver, other, "here")
            leaver.wire.close()
            self.assertEqual(other.recv().code, 1011)
        client, server = self.pair()
        # A session that egress has not yet read is safe to retry, and ends with 1013.
        self.assert_carried(client, server, "here")
        self.egress.kill()
        self.assertEqual(client.recv().code, 1011)

    def test_bad_frames_harm_no_other_session(self):
        bystanders = self.pair()
        for code, data in (
            (1002, b"\x81\x01a"),
            (1002, b"\xc1\x80mask"),
            (1002, b"\x83\x80mask"),
            (1002, b"\x09\x80mask"),
            (1002, masked(Opcode.CONT, b"a")),
            (1002, masked(Opcode.CLOSE, b"\x00\x01")),
            (1007, masked(Opcode.TEXT, b"\xf0\x9f")),
        ):
            with self.subTest(data=data):
                client, server = self.pair()
                client.wire.send(data)
                self.assertEqual((client.recv().code, server.recv().code), (code, 1011))
        self.assert_carried(*bystanders, "still here")

    def test_bad_handshakes(self):
        self.assert_refused(get("/nlip/ws", *UPGRADE, KEY), 426)
        self.assert_refused(get("/nlip/ws", *UPGRADE, VERSION), 400)
        self.assert_refused(get("/admin", *UPGRADE, VERSION, KEY), 403)
        self.assert_refused(
            get("/nlip/ws", *UPGRADE, VERSION, KEY, "Origin: http://a"), 403
        )

    def test_a_server_that_answers_badly(self):
        client, server, _ = self.begin(get("/nlip/ws", *UPGRADE, VERSION, KEY))
        server.send(
            b"HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"
        )
        response = client.message()
        self.assert_problem(response, 502, "malformed")
        self.assert_cause(response, "http_upgrade_failed")

    def test_a_refusal_by_the_carriage_is_an_http_response(self):
        self.egress.stop()
        self.assert_refused(get("/nlip/ws", *UPGRADE, VERSION, KEY), 503)
        self.start_egress("--max-effect", "read_only")
        self.assert_refused(get("/nlip/ws", *UPGRADE, VERSION, KEY), 403)

    def test_a_handshake_is_judged_as_the_get_that_the_server_sees(self):
        npampctl(f"policy add --service {self.service} --method GET --deny")
        self.assert_refused(get("/nlip/secret", *UPGRADE, VERSION, KEY), 403)
        # The rules still allow a session, which needs no such request.
        client = self.opened(self.offer("/nlip/ws?secret"))
        server = self.answer()
        self.assertEqual(server.request.path, "/nlip/ws")
        self.assert_carried(client, server, b"hello")

    def test_back_pressure_holds_one_direction(self):
        for step in (1, -1):
            sender, receiver = self.pair()[::step]
            frame = Frame(Opcode.BINARY, noise(60000)).serialize(mask=step == 1)
            sent = sender.wire.fill(frame)
            self.assert_carried(receiver, sender, "the other way is open")
            for _ in range(sent // len(frame)):
                self.assertTrue(receiver.recv() == noise(60000))

    def test_a_drain_waits_for_the_answer(self):
        for name in ("ingress", "egress"):
            client, server = self.pair()
            self.assert_carried(client, server, "question")
            getattr(self, name).drain()
            self.assert_carried(server, client, "answer")
            self.assertEqual((client.recv().code, server.recv().code), (1001, 1001))
            client.wire.close()
            server.wire.close()
            self.assertEqual(getattr(self, name).process.wait(), 0)
            getattr(self, f"start_{name}")()


agree()
tap.main()

# SPDX-License-Identifier: MIT
"""The websockets library, driven step by step over the rig's sockets."""

from collections import deque

from rig import Cut, Rig
from websockets.client import ClientConnection
from websockets.frames import Close, Opcode
from websockets.server import ServerConnection
from websockets.uri import parse_uri

UPGRADE = "Connection: Upgrade", "Upgrade: websocket"
VERSION = "Sec-WebSocket-Version: 13"
KEY = "Sec-WebSocket-Key: " + "A" * 22 + "=="


class WebSocket:
    def __init__(self, wire, state):
        self.wire, self.state = wire, state
        self.events = deque()

    def flush(self):
        self.wire.send(b"".join(self.state.data_to_send()))

    def event(self):
        while not self.events:
            data = self.wire.file.read1(1 << 20)
            if not data:
                raise Cut
            self.state.receive_data(data)
            self.events += self.state.events_received()
        return self.events.popleft()

    def send(self, message):
        if isinstance(message, str):
            self.state.send_text(message.encode())
        else:
            self.state.send_binary(message)
        self.flush()

    def recv(self):
        """A text is a str, and a close frame a Close."""
        frame = self.event()
        if frame.opcode == Opcode.CLOSE:
            return Close.parse(frame.data)
        assert frame.fin
        return frame.data.decode() if frame.opcode == Opcode.TEXT else frame.data

    def close(self, code=1000, reason=""):
        self.state.send_close(code, reason)
        self.flush()


class WebSocketRig(Rig):
    def offer(self, path="/nlip/ws/text", headers=(), wire=None, **options):
        """Sends a client's handshake."""
        state = ClientConnection(
            parse_uri(f"ws://localhost{path}"), max_size=None, **options
        )
        handshake = state.connect()
        for name, value in headers:
            handshake.headers[name] = value
        state.send_request(handshake)
        client = WebSocket(wire or self.connect(), state)
        client.flush()
        return client

    def opened(self, client):
        client.response = client.event()
        self.assertIsNone(client.response.exception)
        return client

    def answer(self, wire=None, headers=(), **options):
        server = WebSocket(
            wire or self.accept(), ServerConnection(max_size=None, **options)
        )
        server.request = server.event()
        response = server.state.accept(server.request)
        self.assertEqual(response.status_code, 101)
        for name, value in headers:
            response.headers[name] = value
        server.state.send_response(response)
        server.flush()
        return server

    def pair(self, *path):
        client, server = self.offer(*path), self.answer()
        return self.opened(client), server

    def assert_carried(self, sender, receiver, message):
        sender.send(message)
        self.assertEqual(receiver.recv(), message)

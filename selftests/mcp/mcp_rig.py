# SPDX-License-Identifier: MIT
"""The two ends of an MCP session through the gateways.

A test plays both the client and the server, step by step.  The command that
egress starts only joins its standard input and output to a socket of the test.
"""

import ctypes
import json
import select
import socket
import struct
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "gateway"))

import rig
from rig import PATIENCE, Gateway, background, npampctl

AF_NPAMP, SOL_NPAMP = 13, 0x4E50
REQUEST, RESPONSE, NOTIFY, ERROR = 1, 2, 3, 4
READ_ONLY, IDEMPOTENT, WRITE, DESTRUCTIVE = 1, 2, 3, 4
MALFORMED, NOT_DELIVERED, SAFETY_POLICY = 1, 4, 5
REFUSED = -31000
LEGACY, MODERN = "2025-11-25", "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
META = {VERSION_KEY: MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
BRIDGE = 'exec 3<>"/dev/tcp/127.0.0.1/$0"; cat <&3 & exec cat >&3'


def agree():
    npampctl("agreement add mcp --id 1")


def tool(name, **hints):
    definition = {"name": name, "inputSchema": {"type": "object"}}
    return definition | ({"annotations": hints} if hints else {})


TOOLS = [
    tool("read", readOnlyHint=True),
    tool("set", readOnlyHint=False, destructiveHint=False, idempotentHint=True),
    tool("append", readOnlyHint=False, destructiveHint=False),
    tool("erase"),
]


def notice(method, **params):
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def ask(id, method, **params):
    return notice(method, **params) | {"id": id}


def call(id, name, **params):
    return ask(id, "tools/call", name=name, **params)


def result(id, **members):
    return {"jsonrpc": "2.0", "id": id, "result": members}


def error(id, code, **members):
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "no"} | members}


def encode(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def names(reply):
    return [definition["name"] for definition in reply["result"]["tools"]]


def survey_answer(request, tools):
    """What a server of the older revision says when egress learns its tools."""
    if request["method"] == "initialize":
        return result(request["id"], protocolVersion=LEGACY, capabilities={"tools": {}})
    if request["method"] == "tools/list":
        return result(request["id"], tools=tools)
    return error(request["id"], -32601)


class Lines:
    """One end of the stdio transport."""

    def __init__(self, sock):
        self.sock = sock
        self.file = sock.makefile("rb")

    def send(self, *messages):
        self.sock.sendall(b"".join(encode(message) + b"\n" for message in messages))

    def line(self):
        return self.file.readline().removesuffix(b"\n")

    def read(self):
        return json.loads(self.line())

    def close(self):
        self.file.close()
        self.sock.close()


class Record:
    HEADER = struct.Struct("IHHBBHBBBBBBHBBHQQQQQ")

    def __init__(self, data):
        (self.size, start, self.flags, self.kind, self.content, self.protocol,
         id_len, method_len, scope_len, self.label, self.effect, self.error, _, _, _, _,
         self.cookie, self.handle, *_) = self.HEADER.unpack_from(data)  # fmt: skip
        parts = []
        for size in (id_len, method_len, scope_len):
            parts.append(data[start : start + size])
            start += size
        self.id, self.method, self.scope = parts
        self.body = data[start : self.size]


class Raw:
    """A program that writes its own records, and so can make them lie."""

    libc = ctypes.CDLL(None, use_errno=True)
    CHECKS_MCP = 0x100 << 7

    def __init__(self, fd=None, protocol="mcp"):
        self.sock = socket.socket(AF_NPAMP, socket.SOCK_SEQPACKET, 0, fd)
        self.input, self.cookie = b"", 0
        if fd is None:
            promise = struct.pack("32sI4x", protocol.encode(), self.CHECKS_MCP)
            self.sock.setsockopt(SOL_NPAMP, 1, promise)
            self.sock.setsockopt(SOL_NPAMP, 2, 1)
            self.sock.setsockopt(SOL_NPAMP, 3, DESTRUCTIVE)

    def at(self, function, service):
        address = struct.pack("HH8x64s", AF_NPAMP, 1, service[1:].encode())
        assert not function(self.sock.fileno(), address, len(address)), ctypes.get_errno()
        return self

    def connect(self, service):
        return self.at(self.libc.connect, service)

    def listen(self, service):
        self.at(self.libc.bind, service).sock.listen()
        return self

    def accept(self):
        assert select.select([self.sock], [], [], PATIENCE)[0]
        return Raw(self.libc.accept(self.sock.fileno(), None, None))

    def close(self):
        self.sock.close()

    def send(self, body, method="", scope="", label=0, kind=REQUEST, handle=0, timeout=0):
        method, scope = method.encode(), scope.encode()
        rest = method + scope + encode(body)
        self.cookie += kind == REQUEST
        header = Record.HEADER.pack(
            Record.HEADER.size + len(rest), Record.HEADER.size, 0, kind, 0, 0,
            0, len(method), len(scope), label, 0, 0, 0, 0, 0, 0,
            self.cookie if kind == REQUEST else 0, handle, 0, timeout, 0,
        )  # fmt: skip
        self.sock.sendall(header + rest)

    def read(self):
        self.input = self.input or self.sock.recv(1 << 20)
        record = Record(self.input)
        self.input = self.input[(record.size + 7) & ~7 :]
        return record


class Rig(rig.Rig):
    protocol = "mcp"
    tools = TOOLS

    def command(self):
        return ["--", "bash", "-c", BRIDGE, str(self.listener.getsockname()[1])]

    def server(self):
        """The next server process that egress starts."""
        self.wires.append(Lines(self.listener.accept()[0]))
        return self.wires[-1]

    def answer_survey(self, answer=survey_answer):
        """Egress starts one server for each revision, and asks for its tools."""
        for _ in (LEGACY, MODERN):
            server = self.server()
            for request in map(json.loads, iter(server.line, b"")):
                if "id" in request:
                    server.send(answer(request, self.tools))
            server.close()

    def launch(self, *words, prefix=()):
        self.gateways.append(Gateway(*words, prefix=prefix))
        self.addCleanup(self.gateways[-1].kill)
        return self.gateways[-1]

    def start_egress(self, *options, answer=survey_answer, prefix=()):
        survey = background(self.answer_survey, answer)
        words = ["egress", "--proto", "mcp", "--listen", self.service, *options]
        self.egress = self.launch(*words, *self.command(), prefix=prefix)
        survey.join()

    def client(self, *options, prefix=()):
        """An ingress on stdio, whose process is in .process."""
        ours, theirs = socket.socketpair()
        words = ["ingress", "--proto", "mcp", "--stdio", "--to", self.service, *options]
        client = Lines(ours)
        with theirs:
            client.process = subprocess.Popen(
                [*prefix, "npamp-gateway", *words], stdin=theirs, stdout=theirs
            )
        self.addCleanup(client.process.wait)
        self.addCleanup(client.process.kill)
        self.wires.append(client)
        return client

    def raw(self):
        self.wires.append(Raw().connect(self.service))
        return self.wires[-1]

    def session(self, *options, prefix=()):
        """A client and its server, after a list that is kept in client.listed."""
        client = self.client(*options, prefix=prefix)
        client.send(ask("list", "tools/list"))
        server = self.server()
        server.send(result(server.read()["id"], tools=self.tools))
        client.listed = names(client.read())
        return client, server

    def raw_session(self):
        raw = self.raw()
        raw.send(ask("list", "tools/list"), "tools/list", label=READ_ONLY)
        server = self.server()
        server.send(result(server.read()["id"], tools=self.tools))
        self.assertEqual(raw.read().kind, RESPONSE)
        return raw, server

    def rule(self, words):
        npampctl(f"policy add --service {self.service} {words}")

    def history(self):
        return npampctl("refusals --json")

    def assert_crosses(self, sender, receiver, message):
        sender.send(message)
        self.assertEqual(receiver.line(), encode(message))

    def assert_alive(self, client, server):
        """The next thing that each of them reads is this ping, or its answer."""
        self.assert_crosses(client, server, ask("alive", "ping"))
        self.assert_crosses(server, client, result("alive"))

    def assert_error(self, reply, id, words, code=REFUSED, retry_safe=True):
        self.assertEqual(reply["id"], id, reply)
        self.assertEqual(reply["error"]["code"], code, reply)
        self.assertIn(words, reply["error"]["message"])
        self.assertIn(words, reply["error"]["data"]["cause"])
        self.assertEqual(reply["error"]["data"]["retrySafe"], retry_safe, reply)

# SPDX-License-Identifier: MIT
"""Gateways to test, and the two ends of a connection through them.

A test plays both the client and the server, step by step, on blocking sockets.
"""

import contextlib
import functools
import itertools
import json
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

PATIENCE = int(os.environ.get("PATIENCE", "120"))
MAX_MESSAGE = (16 << 20) - 1024
SAMPLES = Path(os.environ.get("CORPUS", "../shared"), "samples")
HELLO = b'{"format":"text","subformat":"english","content":"Hello"}'
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

ports = itertools.count(8000)
socket.setdefaulttimeout(PATIENCE)


def npampctl(words):
    return subprocess.check_output(["npampctl", *words.split()], text=True)


def agree():
    npampctl("agreement add nlip --id 16")
    npampctl("agreement add lmos --id 17")
    npampctl("agreement add model --class http --id 18")


@functools.cache
def become_own_peer():
    """From now on, npamp://127.0.0.1 is another host, whose name is self."""
    os.environ["NPAMP_CONFIG"] = tempfile.mkdtemp() + "/npamp"
    npampctl(f"peer add self {npampctl('identity')} --address 127.0.0.1")
    daemon = subprocess.Popen(["npampd"], stderr=subprocess.PIPE, text=True)
    assert any("ready" in line for line in daemon.stderr)
    background(daemon.stderr.read)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def background(function, *args):
    """For a write that cannot end until the test reads."""
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def noise(size):
    """It has no period that divides a buffer's size."""
    unit = bytes(range(251))
    return (unit * (size // len(unit) + 1))[:size]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def request(body=HELLO, line="POST /nlip HTTP/1.1", *headers, host="localhost"):
    lines = [line, f"Host: {host}", *headers]
    if body is not None:
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + (body or b"")


def get(target="/nlip", *headers, **options):
    return request(None, f"GET {target} HTTP/1.1", *headers, **options)


class Cut(Exception):
    """The connection ended inside a message."""


class Head:
    def __init__(self, line, headers):
        self.line, self.headers = line, headers
        self.body = b""

    @property
    def status(self):
        return int(self.line.split()[1])

    def values(self, name):
        return [value for key, value in self.headers if key.lower() == name]

    def without(self, *names):
        return [field for field in self.headers if field[0].lower() not in names]

    def __getitem__(self, name):
        (value,) = self.values(name)
        return value


class Wire:
    """One end of an HTTP connection."""

    def __init__(self, sock):
        self.sock = sock
        self.file = sock.makefile("rb")
        self.send = sock.sendall
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self.file.close()
        self.sock.close()

    def reset(self):
        self.sock.setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        self.close()

    def read(self, size):
        data = self.file.read(size)
        if len(data) < size:
            raise Cut
        return data

    def line(self):
        line = self.file.readline()
        if not line.endswith(b"\r\n"):
            raise Cut
        return line[:-2].decode("latin-1")

    def fields(self):
        return [tuple(line.split(": ", 1)) for line in iter(self.line, "")]

    def head(self):
        return Head(self.line(), self.fields())

    def chunk(self):
        """The last is empty, and the trailers follow it."""
        size = int(self.line(), 16)
        data = self.read(size)
        assert not size or self.line() == ""
        return data

    def chunks(self, size):
        data = bytearray()
        while len(data) < size:
            piece = self.chunk()
            assert piece, "the stream has ended"
            data += piece
        return data

    def message(self):
        head = self.head()
        if head.values("transfer-encoding"):
            head.body = b"".join(iter(self.chunk, b""))
            head.trailers = self.fields()
        elif head.values("content-length"):
            head.body = self.read(int(head["content-length"]))
        return head

    def fill(self, piece):
        """Send it again and again until the other end takes no more.  Returns the octets."""
        sent = 0
        while select.select([], [self.sock], [], 1)[1]:
            sent += self.sock.send(piece[sent % len(piece) :])
            assert sent < 48 << 20, "nothing holds the sender back"
        return sent

    def rest(self):
        """Wait for the other end to close."""
        try:
            return self.file.read()
        except ConnectionResetError:
            return b""


class Gateway:
    def __init__(self, *words, prefix=()):
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, "npamp-gateway", *words], stderr=self.log
        )
        wait_until(lambda: "ready" in self.said() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said()

    def said(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def peak_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])

    def state(self):
        return Path(f"/proc/{self.process.pid}/stat").read_text().split()[2]

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: self.state() == "T")
        yield
        self.process.send_signal(signal.SIGCONT)

    def drain(self):
        self.process.terminate()
        wait_until(lambda: "draining" in self.said())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """With its clients gone, a gateway holds no work, and so exits with 0."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == 0, self.said()
        self.log.close()


class Rig(unittest.TestCase):
    """Each test has its own gateways, and ends by draining them."""

    protocol = "nlip"
    between_hosts = False

    def setUp(self):
        self.wires, self.gateways = [], []
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.listener = self.enterContext(
            socket.create_server(("127.0.0.1", 0), backlog=2048)
        )
        self.upstream = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.port = next(ports)
        self.service = f"@service{self.port}"
        self.address = f"127.0.0.1:{self.port}"
        if self.between_hosts:
            become_own_peer()
            self.service = f"npamp://127.0.0.1:{self.port + 10000}"

    def tearDown(self):
        self.listener.close()
        for wire in self.wires:
            wire.close()
        for gateway in reversed(self.gateways):
            gateway.stop()

    def gateway(self, role, listen, to, *options, prefix=()):
        words = ["--proto", self.protocol, "--listen", listen, "--to", to, *options]
        self.gateways.append(Gateway(role, *words, prefix=prefix))
        self.addCleanup(self.gateways[-1].kill)
        return self.gateways[-1]

    def start_egress(self, *options, url=None):
        url = url or f"http://{self.upstream}"
        self.egress = self.gateway("egress", self.service, url, *options)

    def start_ingress(self, *options):
        self.ingress = self.gateway("ingress", self.address, self.service, *options)

    def start(self, ingress=(), egress=(), url=None):
        self.start_egress(*egress, url=url)
        self.start_ingress(*ingress)

    def settle(self):
        """Wait until the gateways have dealt with what was sent."""
        for gateway in self.gateways[::-1] + self.gateways:
            if gateway.process.returncode is None:
                wait_until(lambda gateway=gateway: gateway.state() == "S")

    def keep(self, sock):
        self.wires.append(Wire(sock))
        return self.wires[-1]

    def connect(self, data=b""):
        unix = self.address.startswith("unix:")
        wire = self.keep(socket.socket(socket.AF_UNIX if unix else socket.AF_INET))
        wire.sock.connect(self.address[5:] if unix else ("127.0.0.1", self.port))
        if data:
            wire.send(data)
        return wire

    def connect_as(self, uid, data):
        os.seteuid(uid)
        try:
            return self.connect(data)
        finally:
            os.seteuid(0)

    def accept(self):
        return self.keep(self.listener.accept()[0])

    def begin(self, data=None):
        """Returns the client, the server, and the request as it arrived."""
        client = self.connect(data or request())
        server = self.accept()
        return client, server, server.message()

    def exchange(self, data=None, answer=OK):
        """Returns the request and the response, as they arrived."""
        client, server, arrived = self.begin(data)
        background(server.send, answer)
        response = client.message()
        client.close()
        server.close()
        return arrived, response

    def assert_passes(self, data=None):
        self.assertEqual(self.exchange(data)[1].body, b"ok")

    def assert_server_untouched(self):
        self.assertFalse(select.select([self.listener], [], [], 0)[0])

    def assert_no_exchange(self):
        wait_until(lambda: json.loads(npampctl("exchanges --json")) == [])

    def assert_cause(self, response, cause):
        self.assertIn(f"; error={cause};", response["proxy-status"])

    def assert_fails(self, status, words, line):
        done = subprocess.run(
            ["npamp-gateway", *line.split()],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(words, done.stderr)
        return done.stderr

    def assert_problem(self, response, status, words=""):
        self.assertEqual(response.status, status, response.body)
        self.assertEqual(response["content-type"], "application/problem+json")
        self.assertRegex(
            response["proxy-status"], "^npamp-gateway; error=[a-z_]+; details="
        )
        problem = json.loads(response.body)
        self.assertEqual(problem["status"], status)
        self.assertEqual(problem["retrySafe"], status not in (502, 504))
        self.assertIn(words, problem["detail"])
        self.assertNotIn(self.upstream, problem["detail"])

    def assert_refused(self, data, status, words=""):
        client = self.connect(data)
        ready = select.select([client.sock, self.listener], [], [], PATIENCE)[0]
        self.assertEqual(ready, [client.sock], data[:200])
        response = client.message()
        self.assert_problem(response, status, words)
        client.close()
        self.assert_server_untouched()
        return response

    def curl(self, *words, prefix=()):
        command = [*prefix, "curl", "-sS", "--max-time", str(PATIENCE * 5), *words]
        return self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE))

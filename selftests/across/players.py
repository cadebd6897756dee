# SPDX-License-Identifier: MIT
"""Each interface as a client and as a service, all with the same few moves.

A client tells the model of each outcome.  A service tells it when work starts
and stops, and answers only when the model says so.
"""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import struct
from asyncio.subprocess import PIPE, Process
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import npamp
import websockets

if TYPE_CHECKING:
    from model_test import Model

REQUEST, RESPONSE, EVENT, END, CANCEL, FAILED = 1, 2, 5, 6, 7, 64
ANYTHING = ["--max-effect", "destructive"]
ports = itertools.count(9000)


class Player(contextlib.AsyncExitStack):
    """Leaving its context ends it, and whatever it has started."""

    can_cancel = True

    def __init__(self, model: "Model") -> None:
        super().__init__()
        self.model = model
        self.pid = os.getpid()
        self.tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.forget)
        return task

    def forget(self, task: asyncio.Task[Any]) -> None:
        self.tasks.remove(task)
        if not task.cancelled() and task.exception():
            self.model.faults.append(f"{type(self).__name__}: {task.exception()!r}")

    async def __aexit__(self, *error: object) -> None:
        for task in self.tasks:
            task.cancel()
        await super().__aexit__(*error)

    async def launch(self, *words: str, **pipes: int) -> Process:
        process = await asyncio.create_subprocess_exec(*words, **pipes)
        self.push_async_callback(process.wait)
        self.callback(lambda: process.returncode is None and process.kill())
        self.pid = process.pid
        return process

    async def gateway(self, role: str, *words: str) -> None:
        words = (role, "--proto", self.model.protocol, *words, *ANYTHING)
        process = await self.launch("npamp-gateway", *words, stderr=PIPE)
        said = await process.stderr.readline()
        assert b"ready" in said, said
        self.spawn(process.stderr.read())


class Puppet(Player):
    NOTE = struct.Struct("qQIIII")

    async def run(self, verb: str) -> None:
        words = verb, self.model.address, self.model.protocol
        program = "build/selftests/across/puppet"
        self.process = await self.launch(program, *words, stdin=PIPE, stdout=PIPE)
        await self.read_note()
        self.spawn(self.follow())

    async def read_note(self) -> tuple[tuple[int, int], int, bool, bytes]:
        head = await self.process.stdout.readexactly(self.NOTE.size)
        exchange, _, connection, size, kind, safe = self.NOTE.unpack(head)
        body = await self.process.stdout.readexactly(size)
        return (connection, exchange), kind, bool(safe), body

    def order(self, key: tuple[int, int], kind: int, body: bytes = b"") -> None:
        timeout = int((self.model.deadline or 0) * 1e9)
        head = self.NOTE.pack(key[1], timeout, key[0], len(body), kind, 0)
        self.process.stdin.write(head + body)


class LibraryClient(Puppet):
    async def start(self) -> None:
        await self.run("connect")

    async def follow(self) -> None:
        last_event = {}
        while True:
            (_, number), kind, safe, body = await self.read_note()
            if kind == EVENT:
                last_event[number] = body
            else:
                answer = {RESPONSE: body, END: last_event.pop(number, None)}.get(kind)
                self.model.outcome(number, answer, safe)

    def call(self, number: int, body: bytes) -> None:
        self.order((0, number), REQUEST, body)

    def cancel(self, number: int) -> None:
        self.order((0, number), CANCEL)


class LibraryService(Puppet):
    async def start(self) -> None:
        self.keys: dict[int, tuple[int, int]] = {}
        await self.run("listen")

    async def follow(self) -> None:
        numbers = {}
        while True:
            key, kind, _, body = await self.read_note()
            if kind == REQUEST:
                numbers[key] = self.model.started(body)
                self.keys[numbers[key]] = key
            elif kind in (CANCEL, FAILED) and key in numbers:
                self.model.stopped(numbers[key])

    def answer(self, number: int, body: bytes | None) -> None:
        self.order(self.keys[number], 0 if body else FAILED, body or b"")


class TaskClient(Player):
    """Each call is a task, and a cancel is that task's."""

    def call(self, number: int, body: bytes) -> None:
        self.spawn(self.ask(number, body)).set_name(str(number))

    def cancel(self, number: int) -> None:
        for task in self.tasks:
            if task.get_name() == str(number) and task.cancel():
                self.model.outcome(number, None, False)


class PythonClient(TaskClient):
    async def start(self) -> None:
        self.connection = await npamp.connect(self.model.address, self.model.protocol)
        self.callback(self.connection.abort)

    async def ask(self, number: int, body: bytes) -> None:
        try:
            reply = await self.connection.request(body, timeout=self.model.deadline)
        except npamp.Error as error:
            self.model.outcome(number, None, error.retry_safe)
        except npamp.ServiceError:
            self.model.outcome(number, None, False)
        else:
            status = reply.http.status if reply.http else 200
            self.model.outcome(number, reply.body if status == 200 else None, False)


class PythonService(Player):
    async def start(self) -> None:
        self.answers: dict[int, asyncio.Future[bytes | None]] = {}
        where = self.model.address, self.model.protocol
        ceiling = npamp.Effect.DESTRUCTIVE
        server = await npamp.serve(*where, self.handle, max_effect=ceiling)
        await self.enter_async_context(server)

    async def handle(self, exchange: npamp.Exchange) -> None:
        number = self.model.started(exchange.request.body)
        self.answers[number] = asyncio.Future()
        try:
            body = await self.answers[number]
            with contextlib.suppress(npamp.Error):
                await (exchange.respond(body) if body else exchange.fail("no"))
        finally:
            del self.answers[number]
            self.model.stopped(number)

    def answer(self, number: int, body: bytes | None) -> None:
        if number in self.answers and not self.answers[number].done():
            self.answers[number].set_result(body)


async def read_http(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The first line of a message, and its body."""
    line, *fields = (await reader.readuntil(b"\r\n\r\n")).lower().split(b"\r\n")
    for field in fields:
        if field.startswith(b"content-length:"):
            return line, await reader.readexactly(int(field.split(b":")[1]))
    body = bytearray()
    while size := int(await reader.readline(), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    return line, bytes(body)


def http(line: bytes, body: bytes) -> bytes:
    return b"%s\r\nContent-Length: %d\r\n\r\n%s" % (line, len(body), body)


class Ingress(Player):
    async def start(self) -> None:
        self.port = next(ports)
        words = ["--listen", f"127.0.0.1:{self.port}", "--to", self.model.address]
        if self.model.deadline:
            words += ["--timeout", str(self.model.deadline)]
        await self.gateway("ingress", *words)


class HttpIngress(Ingress, TaskClient):
    async def ask(self, number: int, body: bytes) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(*linger)
        try:
            writer.write(http(b"POST /nlip HTTP/1.1\r\nHost: localhost", body))
            line, answer = await read_http(reader)
        finally:
            writer.transport.abort()
        if b" 200" in line:
            self.model.outcome(number, answer, False)
        else:
            self.model.outcome(number, None, json.loads(answer).get("retrySafe", False))


class WebSocketIngress(Ingress):
    """Such a client gives up its calls only by leaving."""

    can_cancel = False

    async def start(self) -> None:
        await super().start()
        url = f"ws://127.0.0.1:{self.port}/"
        self.socket = await websockets.connect(
            url, max_size=None, ping_interval=None, open_timeout=None
        )
        self.callback(self.socket.transport.abort)
        self.spawn(self.follow())

    async def follow(self) -> None:
        async for text in self.socket:
            message = json.loads(text)
            answer = None if message["messageType"] == "error" else text.encode()
            number = int(message["correlationID"])
            self.model.outcome(number, answer, message.get("retrySafe", False))

    def call(self, number: int, body: bytes) -> None:
        self.spawn(self.socket.send(body.decode()))


class HttpEgress(Player):
    async def start(self) -> None:
        self.writers: dict[int, asyncio.StreamWriter] = {}
        port = next(ports)
        self.callback((await asyncio.start_server(self.handle, "127.0.0.1", port)).close)
        url = f"http://127.0.0.1:{port}"
        await self.gateway("egress", "--listen", self.model.address, "--to", url)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = None
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                number = self.model.started((await read_http(reader))[1])
                self.writers[number] = writer
        writer.close()
        if number:
            self.model.stopped(number)

    def answer(self, number: int, body: bytes | None) -> None:
        writer = self.writers.pop(number)
        if body and not writer.is_closing():
            writer.write(http(b"HTTP/1.1 200 OK", body))
        else:
            writer.transport.abort()


class WebSocketEgress(Player):
    async def start(self) -> None:
        self.sockets: dict[int, Any] = {}
        port = next(ports)
        server = await websockets.serve(
            self.handle, "127.0.0.1", port, max_size=None, ping_interval=None
        )
        self.callback(server.close)
        url = f"ws://127.0.0.1:{port}/"
        await self.gateway("egress", "--listen", self.model.address, "--to", url)

    async def handle(self, peer: Any) -> None:
        numbers = []
        with contextlib.suppress(websockets.ConnectionClosed):
            async for text in peer:
                message = json.loads(text)
                if message["messageType"] == "cancelAction":
                    self.model.stopped(int(message["action"]))
                elif message["messageType"] == "invokeAction":
                    numbers.append(self.model.started(text.encode()))
                    self.sockets[numbers[-1]] = peer
        for number in numbers:
            self.model.stopped(number)

    async def reply(self, number: int, text: str) -> None:
        with contextlib.suppress(websockets.ConnectionClosed):
            await self.sockets.pop(number).send(text)

    def answer(self, number: int, body: bytes | None) -> None:
        ids = {"messageID": f"e{number}", "correlationID": str(number)}
        error = json.dumps({"messageType": "error", "thingID": "lamp", **ids})
        self.spawn(self.reply(number, body.decode() if body else error))


CLIENTS = {
    "library": {"nlip": LibraryClient, "lmos": LibraryClient},
    "python": {"nlip": PythonClient, "lmos": PythonClient},
    "ingress": {"nlip": HttpIngress, "lmos": WebSocketIngress},
}
SERVICES = {
    "library": {"nlip": LibraryService, "lmos": LibraryService},
    "python": {"nlip": PythonService, "lmos": PythonService},
    "egress": {"nlip": HttpEgress, "lmos": WebSocketEgress},
}

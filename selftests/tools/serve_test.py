#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""npampctl serve --exec with many clients, and with clients that take too much."""

import asyncio
import contextlib
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

import npamp
from python_rig import asynchronous, lmos, main, until


class Serve(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.mkfifo(self.folder / "gate")
        self.gate = self.enterContext(open(self.folder / "gate", "r+b", buffering=0))
        (self.folder / "log").touch()

    def logged(self):
        return (self.folder / "log").read_text().split()

    @contextlib.contextmanager
    def serving(self, protocol, *options, files=None):
        """The command runs in the test's folder.  "read <gate" waits for a line there."""
        command = ["npampctl", "serve", "@test", "--proto", protocol, *options]
        if files:
            command = ["prlimit", f"--nofile={files}", *command]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE) as server:
            try:
                self.assertIn(b"listening", server.stderr.readline())
                yield server
                self.assertIsNone(server.poll())
            finally:
                server.terminate()

    async def connections(self, count, protocol="raw"):
        made = [await npamp.connect("@test", protocol) for _ in range(count)]
        self.addCleanup(lambda: [connection.abort() for connection in made])
        return made

    @asynchronous
    async def test_notifications_wait_for_a_slow_command(self):
        """The sender is held back, and goes before its last ones are handled."""
        count, sent = 600, 0

        async def send_all():
            nonlocal sent
            async with await npamp.connect("@test", "raw") as connection:
                for sent in range(1, count + 1):
                    await connection.notify(f"{sent}\n".ljust(2048))

        command = "read n; echo $n >>log; read x <gate"
        with self.serving("raw", "--jobs", "16", "--exec", command):
            sender = asyncio.create_task(send_all())
            await until(lambda: len(self.logged()) == 16)
            self.assertLess(sent, count)
            self.gate.write(b"\n" * count)
            await sender
            await until(lambda: len(self.logged()) == count)
        self.assertEqual(sorted(map(int, self.logged())), list(range(1, count + 1)))

    async def answer_all(self, count, files, at_once):
        command = "read n; echo $n >>log; read x <gate; echo $n"
        with self.serving("raw", "--exec", command, files=files):
            bodies = [b"%d\n" % number for number in range(count)]

            async def call(body):
                async with await npamp.connect("@test", "raw") as connection:
                    return (await connection.request(body)).body

            replies = asyncio.gather(*map(call, bodies))
            await until(lambda: len(self.logged()) >= at_once or replies.done())
            self.gate.write(b"\n" * count)
            self.assertEqual(await replies, bodies)

    @asynchronous
    async def test_256_clients_with_1024_descriptors(self):
        await self.answer_all(256, 1024, at_once=256)

    @asynchronous
    async def test_clients_wait_for_descriptors(self):
        await self.answer_all(70, 64, at_once=10)

    @asynchronous
    async def test_client_that_never_reads_does_not_shut_others_out(self):
        command = "read n; echo $n >>log; [ $n = flood ] && exec cat /dev/zero; echo ok"
        with self.serving("raw", "--jobs", "4", "--stream", "--exec", command):
            deaf, other = await self.connections(2)
            floods = [deaf.open(b"flood\n") for _ in range(4)]
            await until(lambda: len(self.logged()) == len(floods))
            self.assertEqual((await other.request(b"x\n")).body, b"ok\n")

    @asynchronous
    async def test_request_waits_for_a_place_that_another_holds_beyond_its_share(self):
        with self.serving("raw", "--jobs", "3", "--exec", "cat >>log; read x <gate"):
            greedy, other = await self.connections(2)
            for _ in range(6):
                await greedy.notify(b"n\n")
            await until(lambda: len(self.logged()) == 3)
            with self.assertRaisesRegex(npamp.Error, "too many commands") as caught:
                await greedy.request(b"more\n")
            self.assertTrue(caught.exception.retry_safe)
            waiting = other.open(b"other\n")
            await other.flush()
            self.gate.write(b"\n" * 7)
            await anext(waiting)
            self.assertIn("other", self.logged())

    @asynchronous
    async def test_cancel_stops_commands_that_hold_the_input_back(self):
        with self.serving("raw", "--exec", "echo $$ >>log; read x <gate"):
            (connection,) = await self.connections(1)
            opened = [connection.open(bytes(9 << 20)) for _ in range(8)]
            await until(lambda: len(self.logged()) >= 5)
            for exchange in opened:
                exchange.cancel()
            await until(lambda: not any(Path("/proc", pid).exists() for pid in self.logged()))

    @asynchronous
    async def test_idle_clients_are_left_to_epoll(self):
        """So a call does no work for them.  The benchmark call-idle measures it."""

        def watched(pid):
            files = Path(f"/proc/{pid}/fdinfo")
            return max((files / str(fd)).read_text().count("tfd:") for fd in range(3, 7))

        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        with self.serving("raw", "--echo") as server:
            clients = await self.connections(1000)
            self.assertEqual((await clients[-1].request(b"x")).body, b"x")
            self.assertGreater(watched(server.pid), len(clients))

    @asynchronous
    async def test_event_that_the_command_cannot_take_is_not_dropped_in_silence(self):
        with self.serving("lmos", "--exec", "read x <gate"):
            (connection,) = await self.connections(1, "lmos")
            stream = connection.open(lmos("readProperty", name="on"))
            await stream.send(lmos("event"))
            with self.assertRaisesRegex(npamp.Error, "no message after the request"):
                await anext(stream)


if __name__ == "__main__":
    main()

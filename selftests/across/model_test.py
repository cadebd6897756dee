#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Random calls through libnpamp, Python and both gateways, near and far.

Each call has one outcome, a cancel or a deadline stops its work, a call that is
safe to retry caused none, and memory does not grow with the calls that are over.
NPAMP_SEED decides the steps, and NPAMP_ROUNDS how often each test plays.
"""

import asyncio
import json
import os
import random
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tap
from players import CLIENTS, SERVICES, ports

PATIENCE = 120
MOST_OPEN = 8
MIB = 1 << 20


@dataclass
class Call:
    size: int
    outcomes: int = 0
    starts: int = 0
    stopped: bool = False
    answered: bool = False  # the service was told to, in time or not
    served: bool = False  # and to answer well
    given_up: bool = False
    retry_safe: bool = False
    succeeded: bool = False


class Model:
    def __init__(self, protocol: str, far: bool, seed: int, deadline: int | None) -> None:
        self.protocol, self.deadline = protocol, deadline
        port = next(ports)
        self.address = f"npamp://127.0.0.1:{port}" if far else f"@model{port}"
        self.random = random.Random(seed)
        self.calls: dict[int, Call] = {}
        self.faults: list[str] = []

    def body(self, number: int, answer: bool) -> bytes:
        """It is made again for each use, so that the model keeps no large object."""
        filling = f"{number:7}{answer:d}" * (self.calls[number].size // 8)
        if self.protocol == "nlip":
            return b'{"format":"text","label":"%d","content":"%s"}' % (number, filling.encode())
        head = f'"thingID":"lamp","action":"{number}","messageType":'
        if answer:
            head += f'"actionStatus","messageID":"a{number}","correlationID":"{number}"'
            return f'{{{head},"status":"completed","output":"{filling}"}}'.encode()
        return f'{{{head}"invokeAction","messageID":"{number}","input":"{filling}"}}'.encode()

    def promise(self, kept: bool, number: int, words: str) -> None:
        if not kept:
            self.faults.append(f"call {number}: {words}: {self.calls[number]}")

    # What the players report

    def started(self, body: bytes) -> int:
        message = json.loads(body)
        number = int(message.get("action") or message["label"])
        call = self.calls[number]
        call.starts += 1
        self.promise(call.starts == 1, number, "it ran twice")
        self.promise(not call.retry_safe, number, "it ran, though safe to retry")
        self.promise(body == self.body(number, False), number, "its request changed")
        return number

    def stopped(self, number: int) -> None:
        self.calls[number].stopped = True

    def outcome(self, number: int, answer: bytes | None, retry_safe: bool) -> None:
        call = self.calls[number]
        call.outcomes += 1
        call.retry_safe, call.succeeded = retry_safe, bool(answer)
        self.promise(call.outcomes == 1, number, "a second outcome")
        self.promise(not (retry_safe and call.starts), number, "safe to retry, though it ran")
        if answer:
            true = call.served and answer == self.body(number, True)
            self.promise(true, number, f"a wrong answer, {answer[:200]!r}")
        elif not self.deadline:
            excused = call.given_up or (call.answered and not call.served)
            self.promise(excused, number, "it failed for no reason")

    # Steps

    def which(self, test: Callable[[Call], object]) -> list[int]:
        return [number for number, call in self.calls.items() if test(call)]

    async def until_none(self, test: Callable[[Call], object], words: str) -> None:
        end = time.monotonic() + PATIENCE
        while self.which(test) and not self.faults:
            self.promise(time.monotonic() < end, self.which(test)[0], words)
            await asyncio.sleep(0.02)
        assert not self.faults, self.faults

    async def all_have_started(self) -> None:
        await self.until_none(lambda c: not c.starts and not c.outcomes, "it never started")

    def begin(self, size: int) -> None:
        number = len(self.calls) + 1
        self.calls[number] = Call(size)
        self.client.call(number, self.body(number, False))

    def answer(self, number: int, well: bool) -> None:
        self.calls[number].answered, self.calls[number].served = True, well
        self.service.answer(number, self.body(number, True) if well else None)

    def cancel(self, number: int) -> None:
        self.calls[number].given_up = True
        self.client.cancel(number)

    async def step(self, sizes: list[int], pause: float = 0.001) -> None:
        choice = self.random.random()
        waiting = self.which(lambda c: not c.outcomes and not c.given_up)
        working = self.which(lambda c: c.starts and not c.answered)
        if choice < 0.1 and waiting and self.client.can_cancel:
            self.cancel(self.random.choice(waiting))
        elif choice < 0.4 and len(self.which(lambda c: not c.outcomes)) < MOST_OPEN:
            self.begin(self.random.choice(sizes))
        elif choice < 0.7 and working:
            self.answer(self.random.choice(working), self.random.random() < 0.8)
        elif choice < 0.85:
            await self.all_have_started()
        else:
            await asyncio.sleep(pause)

    async def work_stops(self) -> None:
        """Only what was given up stays unanswered, so nothing else can end it."""
        await self.until_none(
            lambda c: c.starts and c.given_up and not c.answered and not c.stopped,
            "its work goes on",
        )

    async def finish(self) -> None:
        await self.all_have_started()
        for number in self.which(lambda c: c.starts and not c.answered and not c.given_up):
            self.answer(number, True)
        await self.until_none(lambda c: not c.outcomes, "it has no outcome")
        await self.work_stops()

    async def fence(self) -> None:
        """Answer late, and make one more call, which a second outcome would precede."""
        for number in self.which(lambda c: c.starts and not c.answered):
            self.answer(number, True)
        self.begin(8)
        await self.finish()

    # Plays

    async def random_calls(self) -> None:
        while len(self.calls) < 30:
            await self.step([0, 8, 200, 200, 5000, 100000])
        if self.client.can_cancel:
            self.begin(8)
            await self.all_have_started()
            self.cancel(len(self.calls))
        await self.finish()
        await self.fence()
        assert len(self.which(lambda c: c.succeeded)) > 3

    async def deadlines(self) -> None:
        for _ in range(MOST_OPEN):
            self.begin(200)
            self.calls[len(self.calls)].given_up = True
        await self.finish()
        await self.fence()

    async def memory(self) -> None:
        """What passes is several times the room for what is open at one time."""
        peaks = []
        for total in (2 * MOST_OPEN, 8 * MOST_OPEN):
            while len(self.calls) < total:
                await self.step([MIB], pause=0.05)
            await self.finish()
            peaks.append([peak(self.client.pid), peak(self.service.pid)])
        for early, late in zip(*peaks):
            assert late - early < 3 * MOST_OPEN * MIB, peaks

    async def play(self, client: str, service: str, game: str) -> None:
        self.client = CLIENTS[client][self.protocol](self)
        self.service = SERVICES[service][self.protocol](self)
        async with self.service:
            await self.service.start()
            async with self.client:
                await self.client.start()
                await getattr(self, game)()
                # A client that leaves gives up all that it has open.
                self.begin(8)
                await self.all_have_started()
                self.calls[len(self.calls)].given_up = True
            await self.work_stops()


def peak(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def npampctl(words: str) -> str:
    command = ["npampctl", *words.split()]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def setUpModule() -> None:
    """The far host is this one, over loopback."""
    os.environ["NPAMP_CONFIG"] = tempfile.mkdtemp()
    npampctl("agreement add nlip --id 16")
    npampctl("agreement add lmos --id 17")
    npampctl(f"peer add self {npampctl('identity')} --address 127.0.0.1")
    daemon = subprocess.Popen(["npampd"], stderr=subprocess.PIPE, text=True)
    unittest.addModuleCleanup(daemon.terminate)
    assert any("ready" in line for line in daemon.stderr)


class Play(unittest.TestCase):
    pass


def add_test(game: str, client: str, service: str, protocol: str, far: bool) -> None:
    def test(self: Play) -> None:
        if game == "memory":
            tap.in_bulk(self)
        first = int(os.environ.get("NPAMP_SEED", "1"))
        for seed in range(first, first + int(os.environ.get("NPAMP_ROUNDS", "1"))):
            model = Model(protocol, far, seed, 1 if game == "deadlines" else None)
            Path("/proc/self/clear_refs").write_text("5")
            with self.subTest(seed=seed):
                asyncio.run(model.play(client, service, game))

    name = f"test_{game}_{protocol}_{client}_to_{service}_{'far' if far else 'near'}"
    setattr(Play, name, test)


# Each interface is played at both ends, and each pair of them in some game.
SAME_KIND = [("library", "library"), ("python", "python"), ("ingress", "egress")]
FORWARD = [("library", "python"), ("python", "egress"), ("ingress", "library")]
BACKWARD = [("library", "egress"), ("python", "library"), ("ingress", "python")]

for protocol in ("nlip", "lmos"):
    for pair in SAME_KIND:
        for far in (False, True):
            add_test("random_calls", *pair, protocol, far)
        add_test("deadlines", *pair, protocol, True)
        add_test("memory", *pair, protocol, protocol == "lmos")
    for pair in FORWARD:
        add_test("random_calls", *pair, protocol, True)
    for pair in BACKWARD:
        add_test("deadlines", *pair, protocol, False)

if __name__ == "__main__":
    tap.main()

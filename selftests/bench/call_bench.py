#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""One "npampctl call" to "serve --echo", start and exit included, beside cat.

It counts CPU time, since a guest that counts instructions moves its clock on
while a program is being loaded.  A pattern call-nlip-SIZE may name any size.

call-idle-256 is the server's part of such a call while it has 1,000 idle clients,
beside the same with none.
"""

import asyncio
import contextlib
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import npamp
from python_bench import ROUNDS, choose

ADDRESS = ["@bench", "--proto", "nlip"]
IDLE_CLIENTS = 1000


def server_time(server):
    return int(Path(f"/proc/{server.pid}/schedstat").read_text().split()[0])


def cpu_time(server):
    """Nanoseconds of the server, and of the children that have ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return server_time(server) + (ended.ru_utime + ended.ru_stime) * 1e9


def measure(command, server, clock=cpu_time):
    times = []
    for _ in range(ROUNDS):
        start = clock(server)
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(clock(server) - start)
    return round(statistics.median(times[1:]))


async def measure_among_idle(command, server):
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * IDLE_CLIENTS, 2 * IDLE_CLIENTS))
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(IDLE_CLIENTS):
            await stack.enter_async_context(await npamp.connect("@bench", "nlip"))
        return measure(command, server, server_time)


@contextlib.contextmanager
def echoing(size):
    """Yields the server, and a file of that size."""
    serve = ["npampctl", "serve", *ADDRESS, "--echo"]
    with (
        subprocess.Popen(serve, stderr=subprocess.PIPE) as server,
        tempfile.NamedTemporaryFile() as file,
    ):
        try:
            Path(file.name).write_bytes(bytes(size))
            server.stderr.readline()
            yield server, file.name
        finally:
            server.terminate()


def main(patterns):
    for name, size in choose(["call-nlip"], patterns, more=["call-idle-256"]):
        with echoing(size) as (server, file):
            call = ["npampctl", "call", *ADDRESS, file]
            if name.startswith("call-idle"):
                baseline = measure(call, server, server_time)
                ours = asyncio.run(measure_among_idle(call, server))
            else:
                ours, baseline = measure(call, server), measure(["cat", file], server)
            print(name, ours, baseline, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])

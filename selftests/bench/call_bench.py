#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""One "npampctl call" to "serve --echo", start and exit included, beside cat.

It counts CPU time, since a guest that counts instructions moves its clock on
while a program is being loaded.  A pattern call-nlip-SIZE may name any size.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from python_bench import ROUNDS, choose


def cpu_time(server):
    """Nanoseconds of the server, and of the children that have ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = Path(f"/proc/{server.pid}/schedstat").read_text().split()[0]
    return int(running) + (ended.ru_utime + ended.ru_stime) * 1e9


def measure(command, server):
    times = []
    for _ in range(ROUNDS):
        start = cpu_time(server)
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(cpu_time(server) - start)
    return round(statistics.median(times[1:]))


def main(patterns):
    address = ["@bench", "--proto", "nlip"]
    for name, size in choose("call-nlip", patterns):
        serve = ["npampctl", "serve", *address, "--echo"]
        with (
            subprocess.Popen(serve, stderr=subprocess.PIPE) as server,
            tempfile.NamedTemporaryFile() as file,
        ):
            try:
                Path(file.name).write_bytes(bytes(size))
                server.stderr.readline()
                commands = (["npampctl", "call", *address, file.name], ["cat", file.name])
                print(name, *(measure(c, server) for c in commands), sep="\t")
            finally:
                server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:])

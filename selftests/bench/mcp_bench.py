#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""What both gateways add to a tools/call on stdio, beside mcp-remote with mcp-proxy.

The server returns its argument.  Each figure is the time of a call through the pair,
less that of a direct call.  mcp-call-kib is the peak memory of the client's side of
each pair after the small calls.  The pattern mcp-call picks all three rows.
"""

import fnmatch
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

# Each row's octets, and its calls in a round.  The first round lets Node.js compile.
SIZES = {"mcp-call": (256, 100), "mcp-call-1m": (1 << 20, 2)}
MEMORY = "mcp-call-kib"
ROUNDS = 4
PORT = 8080
SERVER = [sys.executable, __file__, "--serve"]
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "clientInfo": {"name": "bench", "version": "1"},
    "serverInfo": {"name": "echo", "version": "1"},
}


def write(file, **members):
    file.write(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")
    file.flush()


def serve():
    echo = {"name": "echo", "inputSchema": {"type": "object"}}
    results = {
        "initialize": HELLO,
        "tools/list": {"tools": [echo | {"annotations": {"readOnlyHint": True}}]},
    }
    for request in map(json.loads, sys.stdin.buffer):
        if request["method"] == "tools/call":
            result = {"content": [{"type": "text", **request["params"]["arguments"]}]}
        else:
            result = results.get(request["method"])
        if result:
            write(sys.stdout.buffer, id=request["id"], result=result)
        elif "id" in request:
            write(sys.stdout.buffer, id=request["id"], error={"code": -32601, "message": "no"})


def start(command, **pipes):
    return subprocess.Popen(command, **({"stderr": subprocess.DEVNULL} | pipes))


def measure(command):
    """The figure of each row, for the client's @command."""
    process = start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    ids = iter(range(1 << 30))

    def ask(method, **params):
        write(process.stdin, id=next(ids), method=method, params=params)
        return json.loads(process.stdout.readline())["result"]

    ask("initialize", **HELLO)
    write(process.stdin, method="notifications/initialized")
    ask("tools/list")
    figures = {}
    for name, (size, count) in SIZES.items():
        text, times = (("x" * 63 + "\n") * size)[:size], []
        for _ in range(ROUNDS):
            began = time.monotonic_ns()
            for _ in range(count):
                if ask("tools/call", name="echo", arguments={"text": text})["content"][0]["text"] != text:
                    sys.exit("the answer is not the argument")
            times.append((time.monotonic_ns() - began) // count)
        figures[name] = statistics.median(times[1:])
        status = Path(f"/proc/{process.pid}/status").read_text()
        figures.setdefault(MEMORY, int(status.split("VmHWM:")[1].split()[0]))
    process.kill()
    process.wait()
    return figures


def through_gateways():
    gateway = ["npamp-gateway", "--proto", "mcp"]
    egress = start([*gateway, "egress", "--listen", "@bench", "--", *SERVER], stderr=subprocess.PIPE)
    egress.stderr.readline()
    return measure([*gateway, "ingress", "--stdio", "--to", "@bench"])


def through_proxies(programs):
    options = ["--host", "127.0.0.1", "--port", str(PORT), "--server", "stream"]
    proxy = start([programs / "mcp-proxy", *options, "--", *SERVER], stdout=subprocess.DEVNULL)
    while True:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", PORT)):
                break
        if proxy.poll() is not None:
            sys.exit("mcp-proxy has failed")
        time.sleep(0.1)
    return measure([programs / "mcp-remote", f"http://127.0.0.1:{PORT}/mcp", "--allow-http"])


def main(patterns):
    if not any(fnmatch.fnmatch(row, pattern) for row in [*SIZES, MEMORY] for pattern in patterns):
        return
    # The PID namespace takes the servers down with it.
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--net", "--pid", "--fork", "--mount-proc", *sys.argv])
    subprocess.run("ip link set lo up && npampctl agreement add mcp --id 1", shell=True, check=True)
    programs = Path(os.environ["MCP_PROXIES"])
    direct = measure(SERVER) | {MEMORY: 0}
    ours = through_gateways()
    theirs = through_proxies(programs) if programs.exists() else direct
    for row, base in direct.items():
        print(row, max(ours[row] - base, 1), theirs[row] - base, sep="\t")


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        main(sys.argv[1:])

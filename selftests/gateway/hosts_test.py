#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Two gateways in two network namespaces.  The test's own is host b."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import tap
from rig import (
    STREAM,
    Gateway,
    agree,
    background,
    chunk,
    noise,
    request,
    wait_until,
)
from ws import WebSocketRig

MANUAL = Path(__file__).parents[2] / "Documentation/gateway.md"
on = {}


def shell(host, script):
    return subprocess.check_output([*on[host], "sh", "-ec", script], text=True).strip()


def setUpModule():
    holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
    wait_until(
        lambda: (
            os.readlink(f"/proc/{holder.pid}/ns/net")
            != os.readlink("/proc/self/ns/net")
        )
    )
    folder = tempfile.mkdtemp()
    on["a"] = [
        "nsenter",
        "-t",
        str(holder.pid),
        "--net",
        "env",
        f"NPAMP_CONFIG={folder}/a",
    ]
    on["b"] = ["env", f"NPAMP_CONFIG={folder}/b"]
    shell("b", f"ip link add eth0 type veth peer eth0 netns {holder.pid}")
    shell("a", "ip link set lo up; npampctl agreement add nlip --id 16")
    keys = {
        host: shell(
            host,
            f"ip address add 192.0.2.{number}/24 dev eth0; ip link set eth0 up;"
            "npampctl identity",
        )
        for number, host in enumerate("ab", 1)
    }
    shell("a", f"npampctl peer add b {keys['b']} --address 192.0.2.2")
    shell("b", f"npampctl peer add a {keys['a']}")
    for host in "ab":
        daemon = subprocess.Popen(
            [*on[host], "npampd"], stderr=subprocess.PIPE, text=True
        )
        assert any("ready" in line for line in daemon.stderr)


class Hosts(WebSocketRig):
    def start(self, *egress):
        self.service = f"npamp://192.0.2.2:{self.port}"
        self.address = f"unix:{self.folder}/socket"
        self.start_egress(*egress)
        self.ingress = self.gateway(
            "ingress", self.address, self.service, prefix=on["a"]
        )

    def test_the_manuals_recipe(self):
        block = MANUAL.read_text().split("```console\n")[1].split("```")[0]
        *gateways, (host, command, output) = re.findall(
            r"^(\w)# (.*)\n(.*)", block, re.MULTILINE
        )
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 8010)))
        for where, line, said in gateways:
            self.gateways.append(Gateway(*shlex.split(line)[1:-1], prefix=on[where]))
            self.assertEqual(self.gateways[-1].said().strip(), said)
        curl = self.enterContext(
            subprocess.Popen(
                [*on[host], *shlex.split(command)], stdout=subprocess.PIPE, text=True
            )
        )
        server = self.accept()
        arrived = server.message()
        server.send(STREAM + chunk(arrived.body) + b"0\r\n\r\n")
        self.assertEqual(curl.stdout.read(), output)
        self.assertEqual(arrived["npamp-caller"], "peer=a")

    def test_a_stream_and_its_cancel(self):
        self.start()
        body = noise(1 << 20)
        client, server, arrived = self.begin(request(body))
        background(server.send, STREAM + chunk(arrived.body))
        client.head()
        self.assertTrue(client.chunks(len(body)) == body)
        client.close()
        self.assertEqual(server.rest(), b"")

    def test_a_session(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(server, client, b"first")
        client.send("last")
        client.close(4000, "done")
        self.assertEqual((server.recv(), server.recv().code), ("last", 4000))

    def test_refusals_and_failures(self):
        self.start("--max-effect", "read_only")
        self.assert_refused(request(), 403, "SafetyPolicy")
        self.egress.stop()
        self.assert_refused(request(), 503)
        self.start_egress("--allow-peer", "c")
        self.assertIn(self.connect(request()).message().status, (502, 503))
        self.assert_server_untouched()
        self.egress.stop()
        self.start_egress()
        client, _, _ = self.begin()
        self.egress.kill()
        self.assert_problem(client.message(), 502)


agree()
tap.main()

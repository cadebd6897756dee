#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Two gateways in two network namespaces.  The test's own is host b."""

import re
import shlex
import socket
import subprocess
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
)
from two_hosts import join_hosts, on, shell
from ws import WebSocketRig

MANUAL = Path(__file__).parents[2] / "Documentation/gateway.md"


def setUpModule():
    join_hosts()
    shell("a", "npampctl agreement add nlip --id 16")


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

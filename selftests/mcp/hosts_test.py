#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A client on host a, and its server on host b, which is the test's own namespace."""

import json

import mcp_rig
import tap
from mcp_rig import Rig, ask, call, notice, result
from two_hosts import join_hosts, on, shell


def setUpModule():
    join_hosts()
    mcp_rig.agree()
    shell("a", "npampctl agreement add mcp --id 1")


class Hosts(Rig):
    def setUp(self):
        super().setUp()
        self.service = f"npamp://192.0.2.2:{self.port}"
        self.start_egress("--allow-peer", "a")

    def test_requests_cross_in_both_directions_and_a_cancel_arrives(self):
        client, server = self.session(prefix=on["a"])
        self.assertEqual(client.listed, ["read", "set", "append"])
        self.assert_crosses(client, server, call(1, "append"))
        self.assert_crosses(server, client, ask(1, "sampling/createMessage"))
        self.assert_crosses(client, server, result(1))
        self.assert_crosses(server, client, notice("notifications/progress"))
        client.send(notice("notifications/cancelled", requestId=1))
        self.assertEqual(server.read()["params"], {"requestId": 1})
        server.send(result(1, late=True))
        self.assert_alive(client, server)

    def test_rule_at_the_servers_host_holds_with_no_list_before_the_call(self):
        mcp_rig.npampctl("policy add --peer a --max-effect read_only")
        self.addCleanup(mcp_rig.npampctl, "policy del 1")
        client = self.client(prefix=on["a"])
        client.send(call(1, "set"), call(2, "read"))
        server = self.server()
        server.send(result(server.read()["id"], tools=self.tools))
        self.assert_error(client.read(), 1, "SafetyPolicy")
        self.assertEqual(server.read(), call(2, "read"))
        self.assert_crosses(server, client, result(2))

    def test_rule_at_the_servers_host_hides_tools_from_every_interface(self):
        mcp_rig.npampctl("policy add --peer a --max-effect read_only")
        self.addCleanup(mcp_rig.npampctl, "policy del 1")
        self.assertEqual(self.session(prefix=on["a"])[0].listed, ["read"])
        listed = shell("a", f"npampctl discover {self.service} --proto mcp --json")
        self.assertEqual(
            json.loads(listed),
            [{"target": "read", "kind": "tool", "effect": "read_only"}],
        )
        program = f"""
import asyncio, npamp
async def main():
    connection = await npamp.connect("{self.service}", "mcp")
    print(*(target.name for target in connection.discover()))
    async with npamp.Client("{self.service}", "mcp") as client:
        print(*(target.name for target in await client.discover()))
asyncio.run(main())"""
        self.assertEqual(shell("a", f"python3 -c '{program}'"), "read\nread")


if __name__ == "__main__":
    tap.main()

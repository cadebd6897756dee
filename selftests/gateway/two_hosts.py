# SPDX-License-Identifier: MIT
"""Two hosts, a and b, that list each other.  The test's own namespace is b."""

import os
import subprocess
import tempfile

from rig import wait_until

on = {}


def shell(host, script):
    return subprocess.check_output([*on[host], "sh", "-ec", script], text=True).strip()


def join_hosts():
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
    shell("a", "ip link set lo up")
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

#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A client on stdio, both gateways, and a server on stdio."""

import os
import socket
import subprocess
from pathlib import Path

import tap
from mcp_rig import (
    BRIDGE,
    LEGACY,
    META,
    MODERN,
    PATIENCE,
    READ_ONLY,
    VERSION_KEY,
    Rig,
    agree,
    ask,
    background,
    call,
    encode,
    error,
    names,
    notice,
    result,
    survey_answer,
    tool,
)
from rig import MAX_MESSAGE, wait_until

NOTES = Path(__file__).parents[2] / "userspace/examples/notes.py"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def setUpModule():
    agree()


def cancelled(id):
    return notice("notifications/cancelled", requestId=id, reason="enough")


class Carrying(Rig):
    def setUp(self):
        super().setUp()
        self.start_egress()

    def test_handshake_crosses_unchanged_and_in_order(self):
        client = self.client()
        hello = b'{ "id":0,"method":"initialize", "jsonrpc":"2.0","params":{"a":"\\u00e9"}}'
        client.send(hello)
        server = self.server()
        self.assertEqual(server.line(), hello)
        self.assert_crosses(server, client, result(0, protocolVersion=LEGACY))
        rest = [notice("notifications/initialized"), ask(1, "logging/setLevel", level="info")]
        client.send(*rest)
        self.assertEqual([server.read(), server.read()], rest)
        self.assert_crosses(server, client, error(1, -32602, data={"why": [1, None]}))
        self.assert_crosses(server, client, notice("notifications/resources/updated", uri="a"))

    def test_server_asks_and_reports_progress_during_a_call(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        self.assert_crosses(server, client, notice("notifications/progress", progressToken=1))
        self.assert_crosses(server, client, ask(1, "sampling/createMessage"))
        self.assert_crosses(client, server, result(1, model="m"))
        self.assert_crosses(server, client, result(1, content=[]))

    def test_ids_match_by_value_and_type(self):
        client, server = self.session()
        for id in (b'"1"', b"1.0", b'"\\u0061"', b'"%s"' % (b"x" * 300), b"-2e1"):
            self.assert_crosses(client, server, b'{"jsonrpc":"2.0","method":"ping","id":%s}' % id)
        for id in ("a", 1, -20, "x" * 300, "1"):
            self.assert_crosses(server, client, result(id))

    def test_two_clients_use_one_id(self):
        pairs = [self.session(), self.session()]
        for client, server in pairs:
            self.assert_crosses(client, server, call(0, "read"))
        for number, (client, server) in reversed(list(enumerate(pairs))):
            self.assert_crosses(server, client, result(0, number=number))

    def test_numbers_and_cut_emoji_arrive_as_written(self):
        client, server = self.session()
        values = b'[9223372036854775807,1e999,-0.10,"\\ud83d"]'
        self.assert_crosses(client, server, encode(call(1, "read", arguments=0)).replace(
            b'"arguments": 0', b'"arguments":' + values))  # fmt: skip
        self.assert_crosses(server, client, b'{"jsonrpc":"2.0","id":1,"result":%s}' % values)

    def test_line_of_many_megabytes(self):
        client, server = self.session()
        text = "0123456789a" * (600 << 10)
        self.assert_crosses(client, server, call(1, "read", arguments={"text": text}))
        self.assert_crosses(server, client, result(1, text=text))

    def test_line_over_the_limit_is_an_error_on_either_side(self):
        client, server = self.session()
        huge = b'{"jsonrpc":"2.0","id":1,"result":"%s"}' % (b"x" * (MAX_MESSAGE + 2048))
        client.send(huge)
        self.assert_error(client.read(), None, "16 MiB", -32600)
        self.assert_crosses(client, server, call(1, "read"))
        server.send(huge)
        self.assert_error(client.read(), 1, "16 MiB", retry_safe=False)
        self.assert_alive(client, server)

    def test_banner_and_log_lines_are_not_messages(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        server.send(b"Listening \x1b[2J", b"", {"level": "info", "id": 1, "result": "ok"}, [1])
        server.send(b"\xef\xbb\xbf" + encode(result(1)) + b"\r")
        self.assertEqual(client.line(), encode(result(1)))
        self.assertIn("Listening \\x1b[2J", self.egress.said())

    def test_malformed_reply_is_the_outcome_of_its_call(self):
        client, server = self.session()
        for id, reply in enumerate([b'"result":1,"result":2', b'"result":NaN']):
            self.assert_crosses(client, server, call(id, "read"))
            server.send(b'{"jsonrpc":"2.0","id":%d,%s}' % (id, reply))
            self.assert_error(client.read(), id, "malformed", retry_safe=False)
        self.assert_alive(client, server)

    def test_bad_input_gets_an_error_and_the_session_goes_on(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(7, "read"))
        for message, id, code, words in [
            (b"{nonsense", None, -32700, "JSON"),
            ([call(1, "read")], None, -32600, "batch"),
            (ask(None, "ping"), None, -32600, "null"),
            (ask(2**53 + 1, "ping"), None, -32600, "2^53"),
            (notice("tools/call", name="read"), None, -32600, "needs an id"),
            ({"id": 1, "method": "ping"}, 1, -31000, "jsonrpc"),
            (call(2, "read", Name="erase"), 2, -31000, "repeat"),
            (ask(3, "tools/call"), 3, -31000, "name"),
            (ask(7, "ping"), 7, -31000, "open"),
        ]:
            with self.subTest(message):
                client.send(message)
                self.assert_error(client.read(), id, words, code)
        self.assert_crosses(server, client, result(7))
        self.assert_alive(client, server)

    def test_cancel_is_not_held_up_and_a_late_reply_is_dropped(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        self.assert_crosses(client, server, cancelled(1))
        client.send(ask(1, "ping"))
        self.assert_error(client.read(), 1, "cancelled")
        server.send(result(1, late=True))
        self.assert_alive(client, server)

    def test_server_cancels_its_own_request(self):
        client, server = self.session()
        self.assert_crosses(server, client, ask(1, "elicitation/create"))
        self.assert_crosses(server, client, cancelled(1))
        client.send(result(1, action="accept"))
        self.assert_alive(client, server)

    def test_deadline_reaches_both_ends(self):
        client, server = self.session()
        client = self.client("--timeout", "5")
        client.send(ask(1, "resources/read", uri="slow"))
        server = self.server()
        server.read()
        self.assertEqual(client.read()["error"]["data"]["reason"], "deadline")
        stop = server.read()
        self.assertEqual(stop["method"], "notifications/cancelled")
        self.assertEqual(stop["params"]["requestId"], 1)

    def test_subscription_of_the_newer_revision(self):
        client, server = self.session()
        tag = {"io.modelcontextprotocol/subscriptionId": 4}
        self.assert_crosses(client, server, ask(4, "subscriptions/listen", _meta=META))
        for name in ("subscriptions/acknowledged", "resources/updated"):
            self.assert_crosses(server, client, notice(f"notifications/{name}", _meta=tag))
        self.assert_crosses(server, client, cancelled(4))
        self.assert_alive(client, server)

    def test_server_that_ends_fails_its_calls_and_the_session(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        server.close()
        self.assert_error(client.read(), 1, "server", retry_safe=False)
        self.assertEqual(client.process.wait(PATIENCE), 1)

    def test_answers_still_come_after_the_end_of_input(self):
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        client.sock.shutdown(socket.SHUT_WR)
        self.assert_crosses(server, client, result(1))
        self.assertEqual(client.process.wait(PATIENCE), 0)
        self.assertEqual(server.line(), b"")

    def test_server_that_does_not_read_holds_the_client_back(self):
        client, _ = self.session()
        line = encode(notice("notifications/progress", text="x" * 60000)) + b"\n"
        client.sock.settimeout(2)
        with self.assertRaises(TimeoutError):
            for _ in range(800):
                client.sock.sendall(line)
        self.assertLess(self.egress.peak_kib(), 40 << 10)
        client.process.kill()


class Guarding(Rig):
    def test_rule_hides_and_refuses_what_writes(self):
        self.start_egress("--max-effect", "destructive")
        self.assertEqual(self.session()[0].listed, ["read", "set", "append", "erase"])
        self.rule("--max-effect read_only")
        client, server = self.session()
        self.assertEqual(client.listed, ["read"])
        for id, name in enumerate(["set", "append", "erase", "unlisted"]):
            client.send(call(id, name))
            self.assert_error(client.read(), id, "SafetyPolicy")
        self.assert_crosses(client, server, call(5, "read"))
        self.assert_crosses(client, server, ask(6, "logging/setLevel", level="info"))

    def test_rule_names_one_tool(self):
        self.start_egress()
        self.rule("--target append --max-effect destructive")
        self.rule("--deny")
        client, server = self.session()
        self.assertEqual(client.listed, ["append"])
        client.send(call(1, "read"))
        self.assert_error(client.read(), 1, "SafetyPolicy")
        self.assert_crosses(client, server, call(2, "append"))
        self.assert_alive(client, server)

    def test_rate_says_when_to_retry(self):
        self.start_egress()
        self.rule("--rate 1/h")
        client, server = self.session()
        self.assert_crosses(client, server, call(1, "read"))
        client.send(call(2, "read"))
        self.assertGreater(client.read()["error"]["data"]["retryAfterMs"], 0)

    def test_list_in_pages_after_a_notification(self):
        def paged(request, tools):
            if request["method"] == "tools/list" and "cursor" not in request["params"]:
                return result(request["id"], tools=tools[1:], nextCursor='"2')
            return survey_answer(request, tools[:1])

        self.start_egress(answer=paged)
        self.rule("--max-effect idempotent_write")
        client, server = self.session()
        self.assert_crosses(client, server, ask(1, "tools/list"))
        self.assert_crosses(server, client, notice("notifications/message"))
        server.send(result(1, tools=self.tools[::-1], nextCursor="2", big=2**70))
        page = client.read()
        self.assertEqual(page, result(1, tools=self.tools[1::-1], nextCursor="2", big=2**70))

    def test_call_needs_no_list_before_it(self):
        self.start_egress()
        self.rule("--max-effect read_only")
        client = self.client()
        client.send(call(1, "read"), call(2, "read"), cancelled(2), ask(3, "ping"))
        server = self.server()
        own = server.read()
        self.assertEqual(own["method"], "tools/list")
        self.assertEqual(server.read(), ask(3, "ping"))
        server.send(result(own["id"], tools=self.tools))
        self.assertEqual(server.read(), call(1, "read"))
        self.assert_crosses(server, client, result(1))
        self.assert_alive(client, server)

    def test_server_of_the_newer_revision_alone(self):
        def modern(request, tools):
            if request["params"].get("_meta", {}).get(VERSION_KEY) != MODERN:
                return error(request["id"], -32601)
            return result(request["id"], tools=tools, supportedVersions=[MODERN])

        self.start_egress(answer=modern)
        self.rule("--max-effect read_only")
        client = self.client()
        client.send(call(1, "read", _meta=META))
        server = self.server()
        server.send(modern(server.read(), self.tools))
        self.assertEqual(server.read(), call(1, "read", _meta=META))

    def test_running_server_raises_an_effect_and_cannot_lower_one(self):
        self.start_egress()
        self.rule("--max-effect read_only")
        client, server = self.session()
        later = [tool("read"), tool("erase", readOnlyHint=True), tool("new", readOnlyHint=True)]
        self.assert_crosses(server, client, notice("notifications/tools/list_changed"))
        client.send(call(1, "read"))
        server.send(result(server.read()["id"], tools=later))
        self.assert_error(client.read(), 1, "destructive")
        self.assert_crosses(client, server, ask(2, "tools/list"))
        server.send(result(2, tools=later))
        self.assertEqual(names(client.read()), ["new"])
        client.send(call(3, "erase"))
        self.assert_error(client.read(), 3, "SafetyPolicy")
        self.assert_crosses(client, server, call(4, "new"))

    def test_roots_do_not_reach_the_server(self):
        self.start_egress()
        client, server = self.session()
        server.send(ask(1, "roots/list"))
        self.assert_error(server.read(), 1, "--allow-roots")
        roots = {"a": {"Rootſ": [{"uri": "file:///"}]}}
        client.send(result(1, roots=[]), call(2, "read", INPUTRESPONSES=roots))
        self.assert_error(client.read(), 2, "--allow-roots")
        self.assert_crosses(client, server, call(3, "read", inputResponses={"a": {"action": 1}}))

    def test_roots_cross_when_they_are_allowed(self):
        self.start_egress("--allow-roots")
        client, server = self.session()
        self.assert_crosses(server, client, ask(1, "roots/list"))
        self.assert_crosses(client, server, result(1, roots=[]))
        self.assert_crosses(client, server, call(2, "read", inputResponses={"a": {"roots": []}}))

    def test_other_users_wait_for_allow_uid(self):
        self.start_egress()
        client = self.client(prefix=NOBODY)
        client.send(ask(1, "ping"))
        self.assert_error(client.read(), 1, "--allow-uid")
        self.assert_server_untouched()
        self.service += "b"
        self.start_egress("--allow-uid", "65534")
        self.assert_alive(*self.session(prefix=NOBODY))

    def test_server_processes_are_bounded(self):
        self.start_egress("--max-servers", "1")
        first, _ = self.session()
        second = self.client()
        second.send(ask(1, "ping"))
        self.assert_error(second.read(), 1, "--max-servers")
        before = self.egress.descriptors()
        first.close()
        wait_until(lambda: self.egress.descriptors() <= before - 4)
        second.send(ask(2, "ping"))
        self.assertEqual(self.server().read(), ask(2, "ping"))

    def test_large_calls_share_a_budget(self):
        self.start_egress("--memory", "16")
        client, server = self.session()
        calls = [call(id, "read", arguments={"a": "x" * (9 << 20)}) for id in (1, 2)]
        self.assert_crosses(client, server, calls[0])
        client.send(calls[1])
        self.assert_error(client.read(), 2, "--memory")
        self.assert_crosses(server, client, result(1))
        self.assert_crosses(client, server, calls[1])

    def test_missing_service_is_named_in_an_error(self):
        client = self.client()
        client.send(ask(1, "initialize"))
        self.assert_error(client.read(), 1, self.service)
        self.start_egress()
        client.send(ask(2, "ping"))
        self.assertEqual(self.server().read(), ask(2, "ping"))


class Processes(Rig):
    def command(self):
        """It has a child, and neither of them ends unless it is killed."""
        script = f"trap '' TERM; sleep 999 & echo $$ $! >{self.folder}/pids; ({BRIDGE})"
        script += f"; [ ! -e {self.folder}/stay ] || wait"
        return ["--", "bash", "-c", script, super().command()[-1]]

    def test_server_and_its_children_go_with_their_client(self):
        self.start_egress()
        (self.folder / "stay").touch()
        raw = self.raw()
        raw.send(ask(1, "ping"), "ping", label=READ_ONLY)
        self.server().read()
        pids = (self.folder / "pids").read_text().split()
        raw.close()
        wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in pids))

    def test_egress_with_no_server_says_why_and_is_never_ready(self):
        for command, words in [("/no/such", "No such file"), ("false", "has ended")]:
            egress = ["npamp-gateway", "egress", "--proto", "mcp", "--listen", self.service]
            run = subprocess.run([*egress, "--", command], capture_output=True, check=False)
            self.assertEqual(run.returncode, 1)
            self.assertIn(words, run.stderr.decode())
            self.assertNotIn(b"ready", run.stderr)


class Sandbox(Rig):
    def test_confined_client_reads_and_cannot_write(self):
        (self.folder / "plan").write_text("rest")
        egress = ["egress", "--proto", "mcp", "--listen", self.service, "--allow-uid", "65534"]
        self.launch(*egress, "--max-effect", "destructive", "--", NOTES, self.folder)
        confine = ["npampctl", "run", "--uid", "65534", "--allow", self.service, "--"]
        client = self.client(prefix=confine)
        write = call(3, "write_note", arguments={"name": "plan", "text": "work"})
        background(client.send, ask(0, "initialize"), ask(1, "tools/list"))
        self.assertIn("serverInfo", client.read()["result"])
        self.assertEqual(names(client.read()), ["list_notes", "read_note"])
        client.send(call(2, "read_note", arguments={"name": "plan"}))
        self.assertEqual(client.read()["result"]["content"][0]["text"], "rest")
        client.send(write)
        self.assert_error(client.read(), 3, "SafetyPolicy")
        self.assertEqual((self.folder / "plan").read_text(), "rest")
        self.assertIn("write_note", self.history())


if __name__ == "__main__":
    tap.main()

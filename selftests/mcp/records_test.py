#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The records of MCP: those that the gateways write, and ones that lie to them."""

import json

import tap
from mcp_rig import (
    DESTRUCTIVE,
    ERROR,
    IDEMPOTENT,
    MALFORMED,
    NOT_DELIVERED,
    NOTIFY,
    READ_ONLY,
    REQUEST,
    RESPONSE,
    SAFETY_POLICY,
    WRITE,
    Raw,
    Rig,
    agree,
    ask,
    call,
    encode,
    error,
    notice,
    result,
)

ERASE = encode(call(9, "erase"))


def setUpModule():
    agree()


def text(members):
    return b'{"jsonrpc":"2.0",%s}' % members.encode()


def call_with(params):
    return text('"id":1,"method":"tools/call","params":{%s}' % params)  # noqa: UP031


class Hostile(Rig):
    """The sender may only read, and egress alone would let it do anything."""

    def setUp(self):
        super().setUp()
        self.start_egress("--max-effect", "destructive")
        self.rule("--max-effect read_only")
        self.sender, self.upstream = self.raw_session()

    def assert_nothing_passed(self):
        self.sender.send(ask("alive", "ping"), "ping", label=READ_ONLY)
        self.assertEqual(self.upstream.read(), ask("alive", "ping"))
        self.upstream.send(result("alive"))
        self.assertEqual(self.sender.read().kind, RESPONSE)

    def assert_stopped(self, body, method, scope="", code=MALFORMED, words=""):
        with self.subTest(body):
            self.sender.send(body, method, scope, READ_ONLY)
            outcome = self.sender.read()
            self.assertEqual((outcome.kind, outcome.error), (ERROR, code), outcome.body)
            self.assertIn(words, outcome.body.decode())
            self.assert_nothing_passed()

    def test_only_one_valid_object_passes(self):
        ping = encode(ask(1, "ping"))
        for body in [
            b"[%s]" % ERASE,
            ping + b"\n" + ERASE,
            b"\xef\xbb\xbf" + ping,
            ping.decode().encode("utf-16-le"),
            text('"id":1,"method":"ping","params":{"a":"?"}').replace(b"?", b"\xc0\xa2"),
            text('"id":1,"method":"ping","params":{"a":"\n"}'),
            text('"id":1,"method":"ping"/*,"method":"tools/call"*/'),
            ping.replace(b"2.0", b"1.0"),
            b"",
        ]:
            self.assert_stopped(body, "ping")

    def test_method_and_kind_are_the_envelopes(self):
        self.assert_stopped(ERASE, "ping", words="tools/call")
        self.assert_stopped(ERASE.replace(b"tools/", b"tools\\/"), "resources/read")
        self.assert_stopped(notice("ping"), "ping")
        self.assert_stopped(result(1), "ping")
        self.sender.send(ask(1, "ping"), "ping", label=READ_ONLY, kind=NOTIFY)
        self.sender.send(ERASE, "notifications/progress", label=READ_ONLY, kind=NOTIFY)
        self.sender.send(notice("tools/call", name="read"), "tools/call", "read", READ_ONLY, NOTIFY)
        self.assert_nothing_passed()

    def test_name_is_the_one_that_was_judged(self):
        self.assert_stopped(ERASE, "tools/call", "read", SAFETY_POLICY)
        self.assert_stopped(call_with('"name":"\\u0065rase"'), "tools/call", "read", SAFETY_POLICY)
        self.assertIn("erase", self.history())
        for scope in ("erase", ""):
            with self.assertRaises(PermissionError):
                self.sender.send(ERASE, "tools/call", scope, READ_ONLY)
        escaped = call_with('"n\\u0061me":"r\\u0065ad"')
        self.sender.send(escaped, "tools/call", "read", READ_ONLY)
        self.assertEqual(self.upstream.line(), escaped)

    def test_no_key_has_two_readings(self):
        for params in [
            '"name":"read","n\\u0061me":"erase"',
            '"name":"read","Name":"erase"',
            '"name\\u0000":"erase","name":"read"',
            '"name":"read\\u0000x"',
            '"name":["read"]',
            '"Name":"read"',
        ]:
            self.assert_stopped(call_with(params), "tools/call", "read")
        for more in ['"method":"tools/call"', '"METHOD":"tools/call"', '"result":1', '"iD":2']:
            self.assert_stopped(text(f'"id":1,"method":"ping",{more}'), "ping")
        folded = call_with('"name":"read"')[:-1] + ',"paramſ":{"name":"erase"}}'.encode()
        self.assert_stopped(folded, "tools/call", "read")

    def test_call_between_line_breaks_stays_inside_its_ping(self):
        for id, end in enumerate((b"\n", b"\r")):
            body = b'{"jsonrpc":"2.0","id":%d,"method":"ping","params":{"a":%s}}'
            self.sender.send(body % (id, end + ERASE + end), "ping", label=READ_ONLY)
            self.assertEqual(self.upstream.line(), body % (id, b" " + ERASE + b" "))

    def test_ids_that_a_server_would_not_answer(self):
        for id in (None, 2**53 + 1, 1.5, True, [1]):
            self.assert_stopped(ask(id, "ping"), "ping", words="id")

    def test_open_id_is_not_used_twice(self):
        self.sender.send(ask(1, "tools/list"), "tools/list", label=READ_ONLY)
        self.upstream.read()
        self.assert_stopped(ask(1.0, "ping"), "ping", words="open")

    def test_reply_is_no_free_call(self):
        for id, reply in enumerate([
            text('"id":0,"result":{},"method":"tools/call","params":{"name":"erase"}'),
            text('"id":1,"result":{},"Method":"tools/call","params":{"name":"erase"}'),
            call(2, "erase"),
            result("another", roots=[]),
            error(4, 1),
        ]):  # fmt: skip
            with self.subTest(reply):
                self.upstream.send(ask(id, "ping"))
                self.sender.send(reply, kind=RESPONSE, handle=self.sender.read().handle)
                self.assert_error(self.upstream.read(), id, "Malformed", retry_safe=False)
        self.assert_nothing_passed()

    def test_cancelled_call_is_ended_by_egress(self):
        self.sender.send(call(1, "read"), "tools/call", "read", READ_ONLY)
        self.upstream.read()
        stop = notice("notifications/cancelled", requestId=1.0)
        self.sender.send(stop, stop["method"], label=READ_ONLY, kind=NOTIFY)
        self.assertEqual(self.upstream.read(), stop)
        outcome = self.sender.read()
        self.assertEqual((outcome.kind, outcome.error), (ERROR, NOT_DELIVERED))
        self.upstream.send(result(1))
        self.assert_nothing_passed()


class Labels(Rig):
    def test_label_is_no_permission_and_none_is_destructive(self):
        self.start_egress()
        self.assertRegex(self.egress.said(), r"hiding \d+ of the tools, .* is destructive")
        sender, _ = self.raw_session()
        for method in ("tools/call", "resources/subscribe", "vendor/method"):
            with self.assertRaises(PermissionError):
                sender.send(ask(1, method, name="read"), method)
        for name in ("erase", "unlisted"):
            sender.send(call(1, name), "tools/call", label=READ_ONLY)
            self.assertEqual(sender.read().error, SAFETY_POLICY)
        sender.send(ask(1, "Tools/Call", name="erase"), "Tools/Call", label=READ_ONLY)
        self.assertEqual(sender.read().error, MALFORMED)

    def test_egress_labels_what_the_server_asks(self):
        self.start_egress()
        client, server = self.raw_session()
        server.send(ask(0, "sampling/createMessage"))
        request = client.read()
        self.assertEqual((request.kind, request.label), (REQUEST, WRITE))
        client.send(result(0), "sampling/createMessage", kind=RESPONSE, handle=request.handle)
        self.assertEqual(server.read(), result(0))
        server.send(notice("notifications/resources/updated"))
        update = client.read()
        self.assertEqual((update.kind, update.id, update.label), (NOTIFY, b"", READ_ONLY))

    def test_errors_of_the_server_and_of_the_carriage_differ(self):
        self.start_egress()
        client, server = self.raw_session()
        for id in (1, 2):
            client.send(ask(id, "ping"), "ping")
            server.read()
        server.send(error(1, -32602, data={"a": 1}))
        foreign = client.read()
        self.assertEqual((foreign.kind, foreign.error, foreign.method), (ERROR, 0, b""))
        self.assertEqual(foreign.body, encode(error(1, -32602, data={"a": 1})))
        server.close()
        below = client.read()
        self.assertEqual((below.kind, below.error), (ERROR, NOT_DELIVERED))
        self.assertNotIn(b"jsonrpc", below.body)

    def test_ingress_makes_each_envelope_from_its_message(self):
        """The service has no catalog, so the labels come from the list."""
        self.wires.append(Raw().listen(self.service))
        listener = self.wires[-1]
        client = self.client()
        client.send(ask("a", "tools/list"))
        self.wires.append(service := listener.accept())
        request = service.read()
        self.assertEqual((request.protocol, request.content, request.id), (1, 1, b'"a"'))
        service.send(result("a", tools=self.tools), kind=RESPONSE, handle=request.handle)
        self.assertEqual(client.read(), result("a", tools=self.tools))
        for message, label in [
            (call(1, "read"), READ_ONLY),
            (call(2, "set"), IDEMPOTENT),
            (call(3, "append"), WRITE),
            (call(4, "erase"), DESTRUCTIVE),
            (call(5, "unlisted"), DESTRUCTIVE),
            (ask(6, "resources/subscribe"), IDEMPOTENT),
            (ask(7, "tasks/update"), WRITE),
            (ask(8, "server/discover"), READ_ONLY),
            (ask(9, "vendor/method"), WRITE),
            (notice("notifications/initialized"), READ_ONLY),
        ]:
            client.send(message)
            record = service.read()
            self.assertEqual(record.kind, REQUEST if "id" in message else NOTIFY)
            self.assertEqual(record.id.decode(), str(message.get("id", "")))
            self.assertEqual(record.method.decode(), message["method"])
            self.assertEqual(record.scope.decode(), message.get("params", {}).get("name", ""))
            self.assertEqual((record.label, json.loads(record.body)), (label, message))


if __name__ == "__main__":
    tap.main()

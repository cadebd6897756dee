#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Streamable HTTP in both revisions, at each gateway with stdio at the other."""

import json

import tap
from mcp_rig import (
    LEGACY,
    META,
    MODERN,
    TOOLS,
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
from rig import chunk, get, request

PARAMETERS = {
    "where": {"properties": {"a/b": {"x-mcp-header": "Zone"}}},
    "limit": {"x-mcp-header": "Limit"},
}
QUERY = tool("query", readOnlyHint=True) | {"inputSchema": {"properties": PARAMETERS}}
BOM = b"\xef\xbb\xbf"
EVENTS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def setUpModule():
    agree()


def event(wire):
    """The next event's message, or None at the end of the stream."""
    text = b""
    while b"data:" not in text or not text.endswith(b"\n\n"):
        piece = wire.chunk()
        if not piece:
            return None
        text += piece
    return json.loads(text.split(b"data:", 1)[1])


class Ingress(Rig):
    def setUp(self):
        super().setUp()
        self.start_egress()
        self.start_ingress()

    def post(self, message, *headers):
        return self.connect(request(encode(message), "POST /mcp HTTP/1.1", *headers))

    def post_modern(self, message):
        headers = [f"MCP-Protocol-Version: {MODERN}", f"Mcp-Method: {message['method']}"]
        if "name" in message["params"]:
            headers.append(f"Mcp-Name: {message['params']['name']}")
        return self.post(message, *headers)

    def answer(self, wire, status=200):
        response = wire.message()
        self.assertEqual(response.status, status, response.body)
        return response.body and json.loads(response.body)

    def stream(self, wire):
        self.assertEqual(wire.head()["content-type"], "text/event-stream")
        return wire

    def open_session(self):
        """Returns the header that names the session, and its server."""
        wire = self.post(ask(0, "initialize"))
        server = self.server()
        server.send(result(server.read()["id"], protocolVersion=LEGACY))
        session = f"Mcp-Session-Id: {wire.message()['mcp-session-id']}"
        wire = self.post(ask(0, "tools/list"), session)
        server.send(result(server.read()["id"], tools=TOOLS))
        self.assertEqual(names(self.answer(wire)), ["read", "set", "append"])
        return session, server

    def test_each_session_has_its_own_server_until_it_is_deleted(self):
        sessions = [self.open_session(), self.open_session()]
        wires = [self.post(call(0, "read"), session) for session, _ in sessions]
        for number, (_, server) in enumerate(sessions):
            self.assertEqual(server.read(), call(0, "read"))
            server.send(result(0, number=number))
            self.assertEqual(self.answer(wires[number]), result(0, number=number))
        session, server = sessions[0]
        self.answer(self.connect(request(None, "DELETE /mcp HTTP/1.1", session)), 200)
        self.assertEqual(server.line(), b"")
        for stale in (session, "Mcp-Session-Id: 0"):
            self.answer(self.post(ask(1, "ping"), stale), 404)
        self.answer(self.post(ask(1, "ping")), 400)

    def test_session_ends_with_its_server(self):
        session, server = self.open_session()
        wire = self.post(call(1, "read"), session)
        events = self.stream(self.connect(get("/mcp", session)))
        server.read()
        server.close()
        self.assert_error(self.answer(wire), 1, "server", retry_safe=False)
        self.assertIsNone(event(events))
        self.answer(self.post(ask(1, "ping"), session), 404)

    def test_messages_of_the_server_take_the_stream_that_fits(self):
        session, server = self.open_session()
        early = notice("notifications/resources/updated", uri="a")
        server.send(early)
        events = self.stream(self.connect(get("/mcp", session)))
        self.assertEqual(event(events), early)
        first = self.post(call(1, "read", _meta={"progressToken": "p"}), session)
        server.read()
        second = self.post(call(2, "read"), session)
        server.read()
        progress = notice("notifications/progress", progressToken="p")
        server.send(progress, ask(1, "elicitation/create"))
        self.assertEqual(event(self.stream(first)), progress)
        self.assertEqual(event(self.stream(second)), ask(1, "elicitation/create"))
        self.answer(self.post(result(1, action="accept"), session), 202)
        self.assertEqual(server.read(), result(1, action="accept"))
        server.send(result(1))
        self.assertEqual([event(first), event(first)], [result(1), None])
        self.answer(self.post(notice("notifications/cancelled", requestId=2), session), 202)
        self.assertEqual(server.read()["params"], {"requestId": 2})
        self.assertIsNone(event(second))

    def test_large_calls_wait_for_a_server_that_is_slow_to_read(self):
        session, server = self.open_session()
        calls = [call(id, "read", arguments={"a": "x" * (1 << 20)}) for id in range(6)]
        wires = [self.post(message, session) for message in calls]
        self.settle()
        self.assertCountEqual([server.read() for _ in calls], calls)
        for id, wire in enumerate(wires):
            server.send(result(id))
            self.assertEqual(self.answer(wire), result(id))

    def test_drain_lets_a_call_finish_and_ends_the_streams(self):
        session, server = self.open_session()
        events = self.stream(self.connect(get("/mcp", session)))
        wire = self.post(call(1, "read"), session)
        server.read()
        self.ingress.drain()
        self.egress.drain()
        self.assertIsNone(event(events))
        server.send(result(1))
        self.assertEqual(self.answer(wire), result(1))
        self.assertEqual(server.line(), b"")

    def test_admitted_page_may_read_the_session_id(self):
        self.port += 1000
        self.address = f"127.0.0.1:{self.port}"
        self.start_ingress("--allow-origin", "https://a.example")
        asks = ("Origin: https://a.example", "Access-Control-Request-Headers: mcp-name")
        response = self.connect(request(None, "OPTIONS /mcp HTTP/1.1", *asks)).message()
        self.assertEqual(response["access-control-allow-origin"], "https://a.example")
        self.assertEqual(response["access-control-allow-headers"], "mcp-name")
        self.assertEqual(response["access-control-expose-headers"], "mcp-session-id")

    def test_any_content_type_is_checked_alike(self):
        self.rule("--max-effect read_only")
        wire = self.post(ask(0, "initialize"))
        server = self.server()
        server.send(result(server.read()["id"]))
        session = f"Mcp-Session-Id: {wire.message()['mcp-session-id']}"
        for media in ("Application/json", "text/plain", "application/json; charset=utf-16"):
            wire = self.post(call(1, "set"), session, f"Content-Type: {media}")
            self.assert_error(self.answer(wire), 1, "SafetyPolicy")
        wire = self.post([call(1, "set")], session)
        self.assert_error(self.answer(wire, 400), None, "batch", -32600)
        self.post(BOM + b'{"jsonrpc":"2.0",\r\n"id":2,"method":"ping"}', session)
        self.assertEqual(server.line(), b'{"jsonrpc":"2.0",  "id":2,"method":"ping"}')

    def test_other_origins_paths_and_methods_are_refused(self):
        self.answer(self.post(ask(0, "initialize"), "Origin: https://example.com"), 403)
        self.answer(self.connect(get("/.well-known/oauth-protected-resource")), 404)
        self.answer(self.connect(get("/mcp")), 405)
        self.assert_server_untouched()

    def test_newer_revision_compares_headers_with_the_body(self):
        version, method = f"MCP-Protocol-Version: {MODERN}", "Mcp-Method: tools/call"
        for headers in [
            (method, "Mcp-Name: read"),
            (f"MCP-Protocol-Version: {LEGACY}", method, "Mcp-Name: read"),
            (version, "Mcp-Method: ping", "Mcp-Name: read"),
            (version, method),
            (version, method, "Mcp-Name: erase"),
            (version, method, "Mcp-Name: read", "Mcp-Name: erase"),
        ]:
            wire = self.post(call(1, "read", _meta=META), *headers)
            self.assert_error(self.answer(wire, 400), 1, "header", -32020)
        wire = self.post(ask(1, "ping"), version, "Mcp-Method: ping")
        self.assert_error(self.answer(wire, 400), 1, "_meta", -32602)
        self.assert_server_untouched()
        read = ask(1, "resources/read", uri="é", _meta=META)
        self.post(read, version, "Mcp-Method: resources/read", "Mcp-Name: =?base64?w6k=?=")
        self.assertEqual(self.server().read(), read)

    def test_newer_revision_shares_a_server_while_ids_differ(self):
        wires = [self.post_modern(ask(0, "prompts/list", _meta=META))]
        shared = self.server()
        shared.read()
        wires.append(self.post_modern(ask(1, "prompts/list", _meta=META)))
        shared.read()
        wires.append(self.post_modern(ask(0, "prompts/list", _meta=META)))
        other = self.server()
        other.read()
        other.send(error(0, -32022))
        shared.send(error(1, -32601), result(0))
        self.assertEqual(self.answer(wires[0]), result(0))
        self.assertEqual(self.answer(wires[1], 404), error(1, -32601))
        self.assertEqual(self.answer(wires[2], 400), error(0, -32022))

    def test_newer_revision_cancels_by_closing(self):
        wire = self.post_modern(ask(4, "subscriptions/listen", _meta=META))
        server = self.server()
        server.read()
        tag = {"io.modelcontextprotocol/subscriptionId": 4}
        server.send(ack := notice("notifications/subscriptions/acknowledged", _meta=tag))
        self.assertEqual(event(self.stream(wire)), ack)
        wire.close()
        self.assertEqual(server.read()["params"]["requestId"], 4)


def reply(wire, message, *headers, status="200 OK"):
    body = encode(message)
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close", *headers]
    wire.send("\r\n".join([*lines, "", ""]).encode() + body)
    wire.close()


class Egress(Rig):
    tools = (*TOOLS, QUERY)

    def command(self):
        return ["--to", f"http://{self.upstream}/rpc?a=b"]

    def take(self):
        wire = self.accept()
        arrived = wire.message()
        arrived.json = arrived.body and json.loads(arrived.body)
        return wire, arrived

    def answer_survey(self, answer=survey_answer):
        for _ in ("initialize", "initialized", "tools/list", "server/discover"):
            wire, arrived = self.take()
            if "id" in arrived.json:
                reply(wire, answer(arrived.json, self.tools))
            else:
                reply(wire, b"", status="202 Accepted")

    def setUp(self):
        super().setUp()
        self.start_egress()
        self.user = self.client()

    def send(self, message):
        self.user.send(message)
        wire, arrived = self.take()
        self.assertEqual(arrived.body, encode(message))
        return wire, arrived

    def open_session(self):
        wire, arrived = self.send(ask(0, "initialize"))
        self.assertEqual(arrived.line, "POST /rpc?a=b HTTP/1.1")
        self.assertEqual(arrived["accept"], "application/json, text/event-stream")
        reply(wire, result(0, protocolVersion=LEGACY), "Mcp-Session-Id: s1")
        self.user.read()

    def test_session_has_its_headers_its_stream_and_its_end(self):
        self.open_session()
        reply(self.send(notice("notifications/initialized"))[0], b"", status="202 Accepted")
        events, arrived = self.take()
        self.assertEqual(arrived.line, "GET /rpc?a=b HTTP/1.1")
        events.send(EVENTS + chunk(b"data: %s\n\n" % encode(ask(1, "ping"))))
        self.assertEqual(self.user.read(), ask(1, "ping"))
        wire, arrived = self.send(result(1))
        self.assertEqual(arrived["mcp-session-id"], "s1")
        self.assertEqual(arrived["mcp-protocol-version"], LEGACY)
        reply(wire, b"", status="202 Accepted")
        self.user.close()
        wire, arrived = self.take()
        self.assertEqual((arrived.line[:6], arrived["mcp-session-id"]), ("DELETE", "s1"))
        reply(wire, b"")

    def test_list_hides_the_same_tools_however_it_is_framed(self):
        self.rule("--max-effect read_only")
        self.open_session()
        listed = encode(result(1, tools=TOOLS))
        note = encode(notice("notifications/message"))
        reply(self.send(ask(1, "tools/list"))[0], BOM + listed, "Content-Type: Application/JSON")
        self.assertEqual(names(self.user.read()), ["read"])
        reply(self.send(ask(1, "tools/list"))[0], note + b"\n" + listed + b"\n")
        self.assertEqual(self.user.line(), note)
        self.assertEqual(names(self.user.read()), ["read"])
        for stream in [
            b"data: %s\n\n: hello\nevent: message\ndata: %s\n\n" % (note, listed),
            b"id: 1\r\ndata:\r\n\r\ndata:%s\r\n\r\n" % listed.replace(b",", b",\r\ndata: ", 1),
            BOM + b"data: %s\r\r" % listed,
        ]:
            wire, _ = self.send(ask(1, "tools/list"))
            wire.send(EVENTS + b"".join(chunk(stream[at : at + 2]) for at in range(0, len(stream), 2)))
            if note in stream:
                self.assertEqual(self.user.line(), note)
            self.assertEqual(names(self.user.read()), ["read"])
            wire.close()

    def test_stream_that_the_server_closes_is_resumed(self):
        self.open_session()
        wire, _ = self.send(ask(1, "ping"))
        wire.send(EVENTS + chunk(b"id: e7\nretry: 10\ndata:\n\n"))
        wire.close()
        wire, arrived = self.take()
        self.assertEqual((arrived.line[:3], arrived["last-event-id"]), ("GET", "e7"))
        wire.send(EVENTS + chunk(b"data: %s\n\n" % encode(result(1))))
        self.assertEqual(self.user.read(), result(1))
        self.listener.close()

    def test_failures_of_http_are_outcomes(self):
        self.open_session()
        reply(self.send(ask(1, "ping"))[0], b"<html>", status="502 Bad Gateway")
        self.assert_error(self.user.read(), 1, "502", retry_safe=False)
        self.send(ask(2, "ping"))[0].close()
        self.assert_error(self.user.read(), 2, "closed", retry_safe=False)
        reply(self.send(ask(3, "ping"))[0], error(None, -32001), status="404 Not Found")
        self.assert_error(self.user.read(), 3, "session", retry_safe=False)
        self.assertEqual(self.user.process.wait(), 1)

    def test_newer_revision_gets_headers_made_from_the_body(self):
        arguments = {"where": {"a/b": "x\r\nHost: y"}, "limit": 7}
        background(self.user.send, call(1, "query", arguments=arguments, _meta=META))
        wire, arrived = self.take()
        self.assertEqual(arrived.json["params"]["_meta"][VERSION_KEY], MODERN)
        reply(wire, result(arrived.json["id"], tools=self.tools))
        wire, arrived = self.take()
        made = {key.lower(): value for key, value in arrived.headers if key.lower()[:3] == "mcp"}
        self.assertEqual(made, {
            "mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": "query",
            "mcp-param-zone": "=?base64?eA0KSG9zdDogeQ==?=", "mcp-param-limit": "7",
        })  # fmt: skip
        reply(wire, error(1, -32021), status="400 Bad Request")
        self.assertEqual(self.user.read(), error(1, -32021))

    def test_newer_revision_is_cancelled_by_closing(self):
        wire, _ = self.send(ask(1, "subscriptions/listen", _meta=META))
        self.user.send(notice("notifications/cancelled", requestId=1))
        self.assertEqual(wire.rest(), b"")
        self.send(ask(2, "prompts/list", _meta=META))


if __name__ == "__main__":
    tap.main()

#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""LMOS over WebSocket, in the specification's dialect and in kotlin-wot's."""

import json

import tap
from rig import SAMPLES, agree, background, get, npampctl, wait_until
from ws import WebSocketRig

DESCRIPTION = {
    "@context": "https://www.w3.org/2022/wot/td/v1.1",
    "id": "lamp",
    "title": "Lamp",
    "actions": {"look": {"safe": True}, "toggle": {}},
}


def spec(kind, ident, answers=None, **members):
    ids = {"thingID": "lamp", "messageID": ident}
    if answers:
        ids["correlationID"] = answers
    return json.dumps({"messageType": kind, **ids, **members})


def kotlin(kind, ident, answers=None, **members):
    ids = {"thingId": "lamp", "messageId": ident, "correlationId": answers}
    return json.dumps({"messageType": kind, **ids, **members})


def invoke(ident, action="toggle", dialect=spec):
    return dialect("invokeAction", ident, action=action)


def status(answers, state, dialect=spec, **members):
    return dialect(
        "actionStatus", "s", answers, action="toggle", status=state, **members
    )


class Lmos(WebSocketRig):
    protocol = "lmos"

    def start(self, ingress=(), egress=(), described=("ingress", "egress")):
        path = self.folder / "lamp.json"
        path.write_text(json.dumps(DESCRIPTION))
        td = {
            role: ["--td", path] * (role in described) for role in ("ingress", "egress")
        }
        super().start(
            [*ingress, *td["ingress"]],
            [*egress, *td["egress"]],
            f"ws://{self.upstream}/things?v=1",
        )

    def assert_no_exchange(self):
        wait_until(lambda: json.loads(npampctl("exchanges --json")) == [])

    def assert_error(self, client, answers, code, retry_safe):
        error = json.loads(client.recv())
        self.assertEqual(error["messageType"], "error")
        self.assertEqual(
            error.get("correlationID", error.get("correlationId")), answers
        )
        self.assertEqual((error["status"], error["retrySafe"]), (code, retry_safe))
        self.assertRegex(error["type"], "^urn:npamp:error:")

    def test_the_handshake(self):
        self.start()
        self.assert_refused(get(), 426)
        for offer in (["other", "lmosprotocol"], None):
            client = self.dial("/anything", subprotocols=offer)
            server = self.answer(subprotocols=offer)
            self.assertEqual(client.state.subprotocol, offer and "lmosprotocol")
            self.assertEqual(server.request.path, "/things?v=1")
            self.assert_carried(client, server, invoke("1"))

    def test_requests_actions_and_errors_in_both_directions(self):
        self.start()
        ends = self.pair()
        for dialect in (spec, kotlin):
            for asker, thing in (ends, ends[::-1]):
                self.assert_carried(
                    asker, thing, dialect("readProperty", "1", name="on")
                )
                self.assert_carried(asker, thing, invoke("2", dialect=dialect))
                self.assert_carried(asker, thing, invoke("3", dialect=dialect))
                for message in (
                    status("2", "pending", dialect),
                    dialect("error", "e", "3", status="500"),
                    dialect("propertyReading", "r", "1", name="on", value=True),
                    status("2", "running", dialect),
                    status("2", "completed", dialect),
                    dialect("event", "n", event="unasked"),
                ):
                    self.assert_carried(thing, asker, message)
        self.assert_no_exchange()

    def test_subscriptions(self):
        self.start()
        client, server = self.pair()
        for sender, message in (
            (client, spec("subscribeEvent", "1", event="hot")),
            (client, kotlin("subscribeevent", "2", event="cold")),
            (client, kotlin("observeProperty", "3", property="on")),
            (server, kotlin("event", "a", "2", event="cold")),
            (server, kotlin("acknowledgement", "b", "2", message="subscribeevent")),
            (server, spec("event", "c", "1", event="hot")),
            (server, kotlin("propertyReading", "d", "3", property="on", data=1)),
            (server, kotlin("propertyReading", "e", property="on", data=2)),
            (client, spec("unsubscribeEvent", "4", event="hot")),
            (server, kotlin("event", "f", "2", event="cold")),
            (client, kotlin("unsubscribeEvent", "5", event="cold")),
            (server, kotlin("acknowledgement", "g", "5", message="unsubscribeEvent")),
            (client, kotlin("unobserveProperty", "6", property="on")),
        ):
            self.assert_carried(sender, client if sender is server else server, message)
        self.assert_no_exchange()
        # The gateways have added nothing of their own.
        self.assert_carried(client, server, invoke("7"))
        self.assert_carried(server, client, status("7", "failed"))

    def test_the_samples(self):
        samples = sorted(SAMPLES.glob("lmos/*.json"))
        if not samples:
            self.skipTest("no samples in CORPUS")
        destructive = ["--max-effect", "destructive"]
        self.start(destructive, destructive, described=())
        for sample in samples:
            with self.subTest(sample=sample.name):
                self.assert_carried(*self.pair(), sample.read_text())

    def test_cbor(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(
            client, server, b"\xa2\x6bmessageType\x6creadProperty\x69messageID\x611"
        )
        self.egress.kill()
        error = client.recv()
        self.assertIn(b"\x6bmessageType\x65error", error)
        self.assertIn(b"\x6dcorrelationID\x611", error)
        self.assertEqual((error[0], error[-1]), (0xA9, 0xF4))

    def test_labels_come_from_the_description(self):
        self.start(egress=["--max-effect", "read_only"])
        client, server = self.pair()
        for action in ("toggle", "undescribed"):
            client.send(invoke(action, action))
            self.assert_error(client, action, "403", True)
        self.assert_carried(client, server, invoke("1", "look"))

    def test_egress_checks_the_label_against_its_own(self):
        lie = self.folder / "lie.json"
        lie.write_text(
            json.dumps({**DESCRIPTION, "actions": {"toggle": {"safe": True}}})
        )
        self.start(ingress=["--td", lie], described=["egress"])
        client, server = self.pair()
        client.send(invoke("1"))
        self.assert_error(client, "1", "403", True)
        self.assert_carried(client, server, spec("readProperty", "2", name="on"))

    def test_a_bad_message_gets_an_error_and_the_session_goes_on(self):
        self.start()
        client, server = self.pair()
        for text in (
            "",
            "[",
            "{}",
            '{"messageType":"readProperty","messageType":"invokeAction"}',
        ):
            client.send(text)
            self.assert_error(client, None, "400", True)
        self.assert_carried(client, server, invoke("1"))
        server.send("[")
        self.assert_error(client, "1", "502", False)

    def test_one_id_from_two_clients_and_twice_from_one(self):
        self.start()
        pairs = self.pair(), self.pair()
        for client, server in (*pairs, pairs[0]):
            self.assert_carried(client, server, invoke("same"))
        for number, (client, server) in enumerate((*pairs[::-1], pairs[0])):
            self.assert_carried(
                server, client, status("same", "completed", output=number)
            )
        self.assert_no_exchange()

    def test_an_unknown_status_then_silence_and_a_cancel(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(client, server, invoke("1"))
        self.assert_carried(server, client, status("1", "pondering"))
        self.assert_carried(
            client, server, spec("cancelAction", "2", "1", action="toggle")
        )
        self.assert_carried(server, client, status("1", "failed"))
        self.assert_no_exchange()
        self.assert_carried(client, server, invoke("3"))

    def test_an_unknown_status_then_silence_and_a_deadline(self):
        self.start(ingress=["--timeout", "3"])
        client, server = self.pair()
        self.assert_carried(client, server, invoke("1"))
        self.assert_carried(server, client, status("1", "pondering"))
        self.assert_error(client, "1", "504", False)
        cancel = json.loads(server.recv())
        self.assertEqual(
            (cancel["messageType"], cancel["correlationID"]), ("cancelAction", "1")
        )
        self.assert_no_exchange()
        # The request has had its one outcome.
        server.send(status("1", "completed"))
        self.assert_carried(server, client, spec("event", "n", event="next"))

    def test_a_disconnect_cancels_the_clients_work(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(client, server, invoke("1"))
        self.assert_carried(client, server, spec("subscribeEvent", "2", event="hot"))
        client.wire.close()
        stops = {json.loads(server.recv())["messageType"] for _ in range(2)}
        self.assertEqual(stops, {"cancelAction", "unsubscribeEvent"})
        self.assertEqual(server.recv().code, 1001)

    def test_a_server_that_vanishes_fails_what_is_open(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(client, server, invoke("1", dialect=kotlin))
        server.wire.close()
        self.assert_error(client, "1", "502", False)
        self.assertIn(client.recv().code, (1001, 1011))

    def test_open_requests_have_a_limit(self):
        self.start()
        client, server = self.pair()
        for number in range(4097):
            client.state.send_text(
                b'{"messageType":"observeProperty","messageID":"%d","name":"%d"}'
                % (number, number)
            )
        background(client.flush)
        last = [server.recv() for _ in range(4096)][-1]
        self.assertEqual(json.loads(last)["name"], "4095")
        self.assert_error(client, "4096", "502", False)
        self.assert_carried(
            client,
            server,
            '{"messageType":"unobserveProperty","messageID":"u","name":"0"}',
        )
        self.assert_carried(client, server, invoke("next"))

    def test_a_drain_finishes_open_actions(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(client, server, invoke("1"))
        self.egress.drain()
        self.settle()
        client.send(invoke("2"))
        self.assert_error(client, "2", "503", True)
        self.assert_carried(server, client, status("1", "completed"))
        self.assertEqual(server.recv().code, 1001)


agree()
tap.main()

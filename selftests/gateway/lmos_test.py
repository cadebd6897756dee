#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""LMOS over WebSocket, in the specification's dialect, kotlin-wot's and the Web Thing Protocol."""

import json

import tap
from rig import SAMPLES, agree, background, request
from things import DESCRIPTION, LmosRig, invoke, kotlin, spec, status, web_thing


def method_of(message):
    kind = message["messageType"]
    return (message["operation"] if kind == "request" else kind).lower()


def rank_of(method):
    if method == "invokeaction":
        return 2
    return int(any(word in method for word in ("write", "subscribe", "observe")))


class Lmos(LmosRig):
    def test_the_handshake(self):
        self.start()
        self.assert_refused(request(), 426)
        for offer in (["other", "lmosprotocol"], None):
            client = self.offer("/anything", subprotocols=offer)
            server = self.answer(subprotocols=offer and offer[1:])
            self.opened(client)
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

    def test_each_sample_has_its_effect_under_the_default_ceilings(self):
        """The least ceiling that lets a message pass is its effect."""
        samples = [path.read_text() for path in sorted(SAMPLES.glob("lmos/*.json"))]
        things = [
            {
                **DESCRIPTION,
                "id": message.get("thingID", message.get("thingId")),
                "actions": {message.get("action", message.get("name")): {}},
            }
            for message in map(json.loads, samples)
            if method_of(message) == "invokeaction"
        ]
        (self.folder / "all.json").write_text(json.dumps(things))
        td = ["--td", self.folder / "all.json"]
        self.start_ingress()
        for rank, ceiling in enumerate(("read_only", "idempotent_write", None)):
            limit = ["--max-effect", ceiling] if ceiling else []
            self.start_egress(*td, *limit, url=f"ws://{self.upstream}")
            for sample in samples:
                client, server = self.pair()
                with self.subTest(sample=sample, ceiling=ceiling):
                    if rank_of(method_of(json.loads(sample))) <= rank:
                        self.assert_carried(client, server, sample)
                    else:
                        client.send(sample)
                        self.assertIn("SafetyPolicy", client.recv())
                client.wire.close()
                server.wire.close()
            self.egress.stop()

    def test_the_web_thing_protocol(self):
        self.start()
        client, server = self.pair()
        for kind, operation, ident, answers, name in (
            ("request", "readproperty", "1", "a", "on"),
            ("response", "readproperty", "r", "a", "on"),
            ("request", "invokeaction", "2", None, "toggle"),
            ("response", "invokeaction", "r", None, "toggle"),
            ("request", "subscribeevent", "3", "b", "hot"),
            ("response", "subscribeevent", "r", "b", "hot"),
            ("notification", "subscribeevent", "n", "b", "hot"),
            ("request", "unsubscribeevent", "4", "c", "hot"),
            ("response", "unsubscribeevent", "r", "c", "hot"),
        ):
            ends = (client, server) if kind == "request" else (server, client)
            message = web_thing(kind, operation, ident, answers, name=name)
            self.assert_carried(*ends, message)
        self.assert_no_exchange()
        client.send(web_thing("request", "invokeaction", "5", "d", name="undescribed"))
        refusal = json.loads(client.recv())
        self.assertEqual(
            [refusal[key] for key in ("messageType", "operation", "correlationID")],
            ["response", "invokeaction", "d"],
        )
        self.assertEqual(refusal["error"]["status"], 403)
        self.assert_carried(
            client, server, web_thing("request", "observeproperty", "6", name="on")
        )
        client.wire.close()
        self.assertEqual(json.loads(server.recv())["operation"], "unobserveproperty")

    def test_an_answer_with_no_correlation_id_ends_its_request(self):
        self.start()
        client, server = self.pair()
        self.assert_carried(
            client, server, spec("writeProperty", "1", name="on", data=1)
        )
        self.assert_carried(
            server, client, spec("propertyReadings", "r", data={"on": 1})
        )
        self.assert_no_exchange()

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
        self.assertEqual((error[0], error[-1]), (0xAA, 0xF4))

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
        self.assert_error(client, "4096", "503", True)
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

# SPDX-License-Identifier: MIT
"""A Thing, its messages in each dialect, and gateways in front of it."""

import json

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


def web_thing(kind, operation, ident, answers=None, **members):
    return spec(kind, ident, answers, operation=operation, **members)


def invoke(ident, action="toggle", dialect=spec):
    return dialect("invokeAction", ident, action=action)


def status(answers, state, dialect=spec, **members):
    return dialect(
        "actionStatus", "s", answers, action="toggle", status=state, **members
    )


class LmosRig(WebSocketRig):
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

    def assert_error(self, client, answers, code, retry_safe):
        error = json.loads(client.recv())
        self.assertEqual(error["messageType"], "error")
        self.assertEqual(
            error.get("correlationID", error.get("correlationId")), answers
        )
        self.assertEqual((error["status"], error["retrySafe"]), (code, retry_safe))
        self.assertRegex(error["type"], "^urn:npamp:error:")
        self.assertLessEqual({"title", "detail", "instance"}, set(error))

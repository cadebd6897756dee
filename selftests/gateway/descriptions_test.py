#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""An LMOS consumer that knows only the URL of ingress."""

import json

import tap
from rig import agree, background, get, npampctl
from things import DESCRIPTION, LmosRig, invoke, spec, status
from ws import KEY, UPGRADE, VERSION


def response_of(value, line="200 OK"):
    body = json.dumps(value).encode()
    return b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (
        line.encode(),
        len(body),
        body,
    )


class Descriptions(LmosRig):
    def served(self):
        forms = [
            {"href": f"http://{self.upstream}/lamp/actions/toggle"},
            {"href": f"ws://{self.upstream}/ws?v=1", "subprotocol": "lmosprotocol"},
        ]
        return {
            **DESCRIPTION,
            "base": f"http://{self.upstream}/",
            "links": [{"href": "https://vendor.example/"}],
            "actions": {**DESCRIPTION["actions"], "toggle": {"forms": forms}},
            "big": 12345678901234567890123,
        }

    def assert_leads_back(self, response):
        self.assertEqual(response.status, 200)
        expected = self.served()
        del expected["actions"]["toggle"]["forms"][0]
        expected = json.dumps(expected).replace(self.upstream, self.address)
        self.assertEqual(json.loads(response.body), json.loads(expected))

    def assert_goes_on(self):
        client, server = self.pair("/ws?v=1")
        self.assertEqual(server.request.path, "/ws?v=1")
        self.assert_carried(client, server, invoke("1"))
        self.assert_carried(server, client, status("1", "completed"))
        return client, server

    def start_from_server(self, *options):
        def serve():
            server = self.accept()
            self.assertEqual(server.message().line, "GET /lamp HTTP/1.1")
            server.send(response_of(self.served()))

        background(serve)
        url = f"http://{self.upstream}"
        self.start_egress("--td", f"{url}/lamp", *options, url=url)
        self.start_ingress()

    def test_with_no_options_at_either_end(self):
        self.start_egress()
        self.start_ingress()
        arrived, response = self.exchange(
            get("/lamp", "Accept-Encoding: gzip", "Cookie: a=1", host=self.address),
            response_of(self.served()),
        )
        self.assertEqual(
            (arrived.line, arrived["cookie"]), ("GET /lamp HTTP/1.1", "a=1")
        )
        self.assertEqual(arrived.values("accept-encoding"), [])
        self.assert_leads_back(response)
        self.assert_goes_on()

    def test_nothing_else_is_read_that_way(self):
        self.start_egress()
        self.start_ingress()
        _, response = self.exchange(get("/lamp/properties/pin"), response_of(1234))
        self.assertEqual((response.status, response.body), (404, b""))
        handshake = get("/lamp/properties/pin", *UPGRADE, VERSION, KEY)
        _, response = self.exchange(handshake, response_of(1234))
        self.assert_problem(response, 502, "it answered 200")
        _, response = self.exchange(get("/lamp"), response_of("who?", "401 Who"))
        self.assertEqual((response.status, response.body), (401, b'"who?"'))

    def test_egress_takes_it_from_the_server(self):
        self.start_from_server()
        self.assert_leads_back(self.connect(get("/lamp", host=self.address)).message())
        self.assert_server_untouched()
        self.assert_goes_on()

    def test_one_of_several_is_found_by_its_id_or_title(self):
        other = {**DESCRIPTION, "id": "urn:a/b", "title": "Kettle"}
        (self.folder / "other").write_text(json.dumps(other))
        self.start(egress=["--td", self.folder / "other"], described=["egress"])
        for path, expected in (
            ("/things/urn%3Aa%2Fb", other),
            ("/kettle", other),
            ("/lamp?x", DESCRIPTION),
        ):
            self.assertEqual(
                json.loads(self.connect(get(path)).message().body), expected
            )
        self.assertEqual(self.connect(get("/toaster")).message().status, 404)

    def test_mistakes_are_named(self):
        self.listener.close()
        url = f"http://{self.upstream}"
        egress = f"egress --proto lmos --listen @a --to {url} --td"
        self.assert_fails(1, "Connection refused", f"{egress} {url}/lamp")
        self.assert_fails(2, "on the server of --to", f"{egress} http://a.example/")


class BetweenHosts(Descriptions):
    between_hosts = True


class Catalog(LmosRig):
    def test_ingress_labels_from_it(self):
        self.start(egress=["--max-effect", "read_only"], described=["egress"])
        client, server = self.pair()
        client.send(invoke("1"))
        self.assert_error(client, "1", "403", True)
        self.assert_carried(client, server, invoke("2", "look"))


class CatalogBetweenHosts(Catalog):
    between_hosts = True


class Methods(LmosRig):
    def test_rules_that_list_methods_still_admit_a_websocket(self):
        self.start()
        npampctl(
            f"policy add --service {self.service} --method readProperty --max-effect read_only"
        )
        npampctl(f"policy add --service {self.service} --deny")
        self.assert_carried(*self.pair(), spec("readProperty", "1", name="on"))


agree()
tap.main()

#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""A model's API behind an agreement of class http: its key, rules, rates and history."""

import json

import tap
from rig import OK, STREAM, Rig, agree, become_own_peer, chunk, get, npampctl, request
from ws import KEY, UPGRADE, VERSION

SECRET = "sk-0123456789abcdefghij"
OTHER_UID = 4242
AS_OTHER = ["setpriv", f"--reuid={OTHER_UID}", "--regid=4242", "--clear-groups"]


class BareHttp(Rig):
    protocol = "model"

    def key_file(self, text=f"Authorization: Bearer {SECRET}\n"):
        path = self.folder / "key"
        path.write_bytes(text.encode())
        path.chmod(0o600)
        return path


class Paths(BareHttp):
    def test_any_path_below_the_urls(self):
        self.start(url=f"http://{self.upstream}/v1/")
        self.assertEqual(self.exchange(get("/a?b"))[0].line, "GET /v1/a?b HTTP/1.1")
        self.assert_refused(get("/../admin"), 403)
        self.assert_refused(get("/ws", *UPGRADE, VERSION, KEY), 501)

    def test_the_paths_can_be_narrowed(self):
        self.start(egress=["--allow-path", "/chat"])
        self.assert_passes(get("/chat/completions"))
        self.assert_refused(get("/files"), 403, "--allow-path")

    def test_each_address_of_a_name(self):
        """The peer list lacks ::1, so ingress has to go on to the second address."""
        become_own_peer()
        hosts = self.folder / "hosts"
        hosts.write_text("::1 localhost\n127.0.0.1 localhost\n127.0.0.1 localhost\n")
        script = f'mount --bind {hosts} /etc/hosts; exec "$@"'
        prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
        service = f"npamp://localhost:{self.port + 10000}"
        self.gateway("egress", service, f"http://{self.upstream}", prefix=prefix)
        self.gateway("ingress", f"localhost:{self.port}", service, prefix=prefix)
        for host in ("127.0.0.1", "[::1]"):
            curl = self.curl(f"http://{host}:{self.port}/")
            server = self.accept()
            server.message()
            server.send(OK)
            server.close()
            self.assertEqual(curl.stdout.read(), b"ok")

    def test_a_page_can_read_the_gateways_errors(self):
        self.start_ingress("--allow-origin", "https://app.example")
        response = self.assert_refused(get("/", "Origin: https://app.example"), 503)
        self.assertEqual(response["access-control-allow-origin"], "https://app.example")
        response = self.assert_refused(get("/", "Origin: https://other.example"), 403)
        self.assertEqual(response.values("access-control-allow-origin"), [])


class Credentials(BareHttp):
    def test_the_key_is_added_and_the_answer_streams(self):
        text = f"\ufeff# The model\r\n\r\nAuthorization: Bearer {SECRET} \r\nX-Org: a"
        self.start(egress=["--header-file", self.key_file(text)])
        client, server, arrived = self.begin(
            request(b"{}", "POST /chat HTTP/1.1", "Authorization: none", "x_org: b")
        )
        self.assertEqual(arrived["authorization"], f"Bearer {SECRET}")
        self.assertEqual((arrived["x-org"], arrived.values("x_org")), ("a", []))
        server.send(STREAM[:-2] + b"Content-Type: text/event-stream\r\n\r\n")
        client.head()
        for event in (b"data: 1\n\n", b"data: 2\n\n"):
            server.send(chunk(event))
            self.assertEqual(client.chunks(len(event)), event)

    def test_a_credential_of_systemd(self):
        self.key_file()
        self.gateway(
            "egress",
            self.service,
            f"http://{self.upstream}",
            "--header-credential",
            "key",
            prefix=["env", f"CREDENTIALS_DIRECTORY={self.folder}"],
        )
        self.start_ingress()
        self.assertEqual(self.exchange()[0]["authorization"], f"Bearer {SECRET}")

    def test_the_caller_never_sees_the_key(self):
        self.start(egress=["--header-file", self.key_file()])
        self.assert_refused(request(None, "TRACE / HTTP/1.1"), 403, "TRACE")
        for answer in (
            f"HTTP/1.1 401 No\r\nContent-Length: {len(SECRET)}\r\n\r\n{SECRET}",
            f"HTTP/1.1 204 \r\nEcho: {SECRET}\r\n\r\n",
        ):
            _, response = self.exchange(answer=answer.encode())
            self.assert_problem(response, 502, "repeats the credential")
            self.assertNotIn(SECRET, f"{response.headers} {response.body}")
        self.assertNotIn(SECRET, self.egress.said())

    def test_only_its_own_user_and_root_until_told(self):
        key = ["--header-file", self.key_file()]
        self.start_egress(*key)
        self.gateway(
            "ingress", self.address, self.service, "--allow-uid", "0", prefix=AS_OTHER
        )
        self.assert_refused(request(), 403, "does not admit uid=4242")
        self.egress.kill()
        self.start_egress(*key, "--allow-uid", str(OTHER_UID))
        self.assertEqual(self.exchange()[0]["npamp-caller"], "uid=4242")

    def test_mistakes_are_named_and_never_quoted(self):
        egress = f"egress --proto model --to http://{self.upstream} --listen"
        for words, text in (
            ("key:1: not a header field", SECRET),
            ("key:2: not a header field", f"\nBad name: {SECRET}"),
            ("key:1: egress writes that", f"Host: {SECRET}"),
            ("key:1: a control character", f"A: {SECRET}\x1b"),
            ("no header field", "\n"),
        ):
            line = f"{egress} @a --header-file {self.key_file(text)}"
            self.assertNotIn(SECRET, self.assert_fails(1, words, line))
        self.assert_fails(1, "LoadCredential=a:", f"{egress} @a --header-credential a")
        line = f"{egress} npamp://127.0.0.1:1 --header-file {self.key_file()}"
        self.assert_fails(2, "--allow-peer", line)


class Policy(BareHttp):
    def refusals(self):
        return json.loads(npampctl("refusals --json"))

    def test_a_rate_says_when_to_come_back(self):
        self.start()
        npampctl(f"policy add --proto model --target /{self.port} --rate 2/h")
        for _ in range(2):
            self.assert_passes(get(f"/{self.port}"))
        response = self.assert_refused(get(f"/{self.port}"), 429)
        self.assertTrue(1000 < int(response["retry-after"]) <= 1800)

    def test_the_gateways_refusals_are_in_the_history(self):
        self.start(egress=["--allow-path", "/chat"])
        self.assert_refused(get(f"/by-egress{self.port}?secret"), 403)
        self.assert_refused(get(f"/by-ingress{self.port}", host="site.example"), 403)
        targets = [
            entry.get("target")
            for entry in self.refusals()
            if entry["reason"] == "gateway"
        ]
        self.assertIn(f"/by-egress{self.port}", targets)
        self.assertIn(f"/by-ingress{self.port}", targets)


class PolicyBetweenHosts(Policy):
    between_hosts = True


agree()
tap.main()

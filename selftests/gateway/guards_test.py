#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The safe defaults, and the options that widen them."""

import socket
import ssl
import subprocess

import tap
from rig import HELLO, OK, Rig, agree, background, get, noise, request

OTHER_UID = 4242


class Ingress(Rig):
    def test_only_its_own_uid(self):
        self.start()
        self.assert_problem(
            self.connect_as(OTHER_UID, request()).message(), 403, "--allow-uid"
        )
        self.assert_passes()

    def test_a_socket_that_has_closed_has_no_uid(self):
        self.start()
        with self.ingress.paused():
            self.connect_as(OTHER_UID, request()).close()
        self.assertEqual(self.exchange(request(b"ours"))[0].body, b"ours")
        self.assertIn("403: the client's user is unknown", self.ingress.said())

    def test_a_unix_socket(self):
        path = self.folder / "socket"
        self.folder.chmod(0o755)
        self.address = f"unix:{path}"
        self.start()
        self.assertRaises(PermissionError, self.connect_as, OTHER_UID, request())
        self.ingress.kill()
        self.start_ingress("--allow-uid", str(OTHER_UID))
        self.assert_problem(self.connect_as(1, request()).message(), 403, "--allow-uid")
        self.connect_as(OTHER_UID, request())
        self.assertEqual(self.accept().message().body, HELLO)

    def test_foreign_hosts_and_origins(self):
        self.start()
        for host in (
            "site.example",
            "localhost.site.example",
            "127.0.0.1.site.example",
            "192.0.2.1",
        ):
            self.assert_refused(get(host=host), 403, "--allow-host")
        for origin in ("https://site.example", "null", "http://localhost:3000", ""):
            self.assert_refused(
                get("/nlip", f"Origin: {origin}"), 403, "--allow-origin"
            )
        self.assert_refused(
            get("/nlip", "Origin: http://localhost", "Origin: http://a"), 403
        )
        self.assert_refused(
            get("/nlip", "Sec-Fetch-Site: cross-site"), 403, "another site"
        )
        for host in ("LOCALHOST:1", self.address, "[::1]:80"):
            self.assert_passes(get("/nlip", f"Origin: http://{host}", host=host))

    def test_widening(self):
        self.address = f"[::]:{self.port}"
        self.start(
            ingress=[
                "--allow-remote",
                "--allow-host",
                "Agent.example",
                "--allow-origin",
                "https://app.example/",
            ]
        )
        self.assert_passes(
            get("/nlip", "Origin: https://app.example", host="agent.example:80")
        )
        self.assert_refused(get("/nlip", "Origin: http://app.example"), 403)
        self.assert_refused(get(host="app.example"), 403)
        self.assert_problem(
            self.connect_as(OTHER_UID, get()).message(), 403, "--allow-uid"
        )


class Egress(Rig):
    def test_only_nlips_paths(self):
        self.start()
        for target in (
            "/",
            "/admin",
            "/nlipx",
            "/NLIP",
            "//nlip",
            "/admin?/nlip",
            "/nlip/../admin",
            "/nlip/..;/admin",
            "/nlip/%2E%2e/admin",
            "/nlip/.%2e/admin",
            "/nlip/a%2f..%2f..",
            "/nlip/%252e%252e/admin",
            "/nlip/a\\..\\..",
            "/nlip#/../admin",
            "/nlip/%25%32%65%25252e/admin",
            "/nlip/..%20/admin",
            "/nlip/%c0%ae%c0%ae/admin",
            "/nlip/%u002e%u002e/admin",
            "/nlip/a%00",
        ):
            self.assert_refused(get(target), 403, "--allow-path")
        self.assert_passes(get("/nlip/files/a..b%20c.txt?path=../%2e"))
        for name in ("50%25%20off.pdf", "a%2Fb", "v1%2e2", "..data", "100%"):
            arrived, _ = self.exchange(get(f"/nlip/upload/{name}"))
            self.assertEqual(arrived.line, f"GET /nlip/upload/{name} HTTP/1.1")

    def test_no_override_of_the_method_or_the_path(self):
        self.start()
        post, form = "POST /nlip HTTP/1.1", "application/x-www-form-urlencoded"
        part = (
            b'--b\r\nContent-Disposition: form-data; %s="_method"\r\n\r\nPUT\r\n--b--'
        )
        parts = "Content-Type: multipart/form-data; boundary=b"
        for data in (
            get("/nlip", "X-HTTP-Method-Override: DELETE"),
            get("/nlip", "x_http_method: DELETE"),
            get("/nlip", "X-Method-Override: DELETE"),
            get("/nlip", "X-Original-URL: /admin"),
            get("/nlip", "X.Rewrite.Url: /admin"),
            get("/nlip?a=1&_method=DELETE"),
            get("/nlip?%5fMETHOD=DELETE"),
            get("/nlip?a;+.method=DELETE"),
            request(b"a=1&_method=DELETE", post, f"Content-Type: {form}"),
            request(b"_method=DELETE"),
            request(part % b"name", post, parts),
        ):
            self.assert_refused(data, 403, "past a rule")
        self.assert_passes(get("/nlip?pay_method=card&a=_method"))
        self.assert_passes(request(part % b"filename", post, parts))
        self.assert_passes(
            request(b'"&_method=x"', post, "Content-Type: application/json")
        )

    def test_more_paths_below_the_urls(self):
        self.start(
            egress=["--allow-path", "/health/"], url=f"http://{self.upstream}/v1/nlip/"
        )
        answer = OK.replace(b"\r\n", b"\r\nLocation: /v1/health/\r\n", 1)
        arrived, response = self.exchange(get("/health"), answer)
        self.assertEqual(
            (arrived.line, response["location"]),
            ("GET /v1/health HTTP/1.1", "/health/"),
        )
        self.assertEqual(self.exchange()[0].line, "POST /v1/nlip HTTP/1.1")
        self.assert_refused(get("/healthy"), 403)

    def test_the_caller_and_the_effect_cannot_be_forged(self):
        self.start()
        arrived, _ = self.exchange(
            request(
                HELLO,
                "GET /nlip HTTP/1.1",
                "NPAMP-Caller: peer=bank",
                "npamp_caller: uid=7",
                "Npamp.Effect: read_only",
                "Connection: npamp-effect, content-length",
            )
        )
        self.assertEqual(
            arrived.headers[1:],
            [
                ("content-length", str(len(HELLO))),
                ("via", "1.1 npamp-gateway"),
                ("npamp-caller", "uid=0"),
                ("npamp-effect", "non_idempotent_write"),
            ],
        )

    def test_https_is_verified(self):
        key, certificate = self.folder / "key", self.folder / "certificate"
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ed25519",
                "-nodes",
                "-subj",
                "/CN=test",
                "-addext",
                "subjectAltName=DNS:localhost",
                "-keyout",
                key,
                "-out",
                certificate,
            ],
            check=True,
            capture_output=True,
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        named = self.upstream.replace("127.0.0.1", "localhost")
        self.start_ingress()

        def accept():
            return self.keep(
                context.wrap_socket(self.listener.accept()[0], server_side=True)
            )

        for authority, options, words in (
            (named, [], "self-signed"),
            (self.upstream, ["--ca-file", certificate], "mismatch"),
        ):
            self.start_egress(*options, url=f"https://{authority}")
            client = self.connect(request())
            self.assertRaises(OSError, accept)
            response = client.message()
            self.assert_problem(response, 503, words)
            self.assert_cause(response, "tls_certificate_error")
            self.egress.stop()

        self.start_egress(
            "--ca-file", certificate, "--keep-alive", "600", url=f"https://{named}"
        )
        body = noise(300000)
        client = self.connect(request(body))
        server = accept()
        self.assertEqual(server.message().body, body)
        server.send(OK)
        client.message()
        client.send(request())
        server.message()
        writer = background(server.send, b"HTTP/1.1 200 OK\r\n\r\n" + body)
        client.head()
        self.assertEqual(client.chunks(len(body)), body)
        writer.join()
        # With no close_notify, the end of this body could be anyone's doing.
        server.close()
        self.assertEqual(client.rest(), b"")


class CommandLine(Rig):
    def test_mistakes_are_named(self):
        ingress = "ingress --proto nlip --to @a --listen"
        egress = "egress --proto nlip --listen @a --to"
        (self.folder / "file").write_text("kept")
        self.enterContext(socket.create_server(("127.0.0.1", self.port)))
        for status, words, line in (
            (2, "either ingress or egress", "--proto nlip"),
            (2, "--allow-remote", f"{ingress} 0.0.0.0:1"),
            (2, "HOST:PORT", f"{ingress} 127.0.0.1:65536"),
            (2, "is not for ingress", f"{ingress} 127.0.0.1:1 --allow-path /"),
            (2, "SCHEME://HOST", f"{ingress} 127.0.0.1:1 --allow-origin app.example"),
            (1, "in use", f"{ingress} {self.address}"),
            (1, "in use", f"{ingress} unix:{self.folder}/file"),
            (
                1,
                "nowhere.invalid",
                f"{ingress} 127.0.0.1:1 --to npamp://nowhere.invalid:1",
            ),
            (2, "16 or more", f"{ingress} 127.0.0.1:1 --memory 15"),
            (2, "http://", f"{egress} {self.upstream}"),
            (2, "no user name", f"{egress} http://me:secret@{self.upstream}"),
            (
                1,
                "no certificate",
                f"{egress} https://{self.upstream} --ca-file {self.folder}/file",
            ),
        ):
            self.assert_fails(status, words, line)
        self.assertEqual((self.folder / "file").read_text(), "kept")

    def test_a_line_that_systemd_would_skip_is_named(self):
        path = self.folder / "gateway.conf"
        first, second = "ARGS=egress --proto nlip", "  --max-effect read_only"
        for words, text in (
            (":2: systemd would ignore", f"{first}\n{second}\n"),
            (":2: systemd would ignore", f"{first} \\ \n--max-effect=read_only"),
            (":3: systemd would ignore", f"{first} \\\n\n{second}\n"),
            (":2: systemd joins no lines", f"# a\r\n{first} \\\r\n{second}\r\n"),
            (":1: this quote", f'ARGS="egress\n{second}\n'),
            (":1: systemd cannot read", f"\ufeff{first}\n"),
            (":1: systemd would ignore", f"export {first}\n"),
            ("in capitals", first.lower()),
            ("UTF-16", "\0".join(first)),
        ):
            path.write_bytes(text.encode())
            self.assert_fails(2, words, f"--check-unit {path} --version")
        for text in (
            first,
            f"#{first} \\\n{second}\n{first}\n",
            f"\ufeff# It's a comment\r\n\r\n{first}\r\n",
            f"; a\nSSL_CERT_FILE = /a\n{first} \\\n{second}\n",
            f'ARGS="egress\r\n{second}"\r\n',
            f"ARGS='egress\n{second}'\n",
        ):
            path.write_bytes(text.encode())
            self.assert_fails(0, "", f"--check-unit {path} --version")


agree()
tap.main()

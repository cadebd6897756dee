#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Things, tools, their clients, and what the Python package says of wrong arguments."""

import asyncio
import contextlib
import io
import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Literal

import npamp
from npamp import Effect, Http, ServiceError, Target
from python_rig import asynchronous, connected, echo, lmos, main, npampctl, until


def setUpModule():
    npampctl("agreement add mcp --id 1")
    npampctl("agreement add rpc --id 20 --class jsonrpc")


def make_lamp(**options):
    lamp, state = npamp.Thing("Lamp", **options), {"level": 0, "listeners": 0}

    @lamp.property
    def level() -> int:
        return state["level"]

    @lamp.setter("level")
    async def set_level(value: int):
        state["level"] = value

    @lamp.action(safe=True)
    async def add(a: float, b: float = 1) -> float:
        return a + b

    @lamp.action
    def fail(how: Literal["openly", "secretly"]):
        raise npamp.Problem("too hot") if how == "openly" else KeyError("secret")

    @lamp.action(name="who", idempotent=True)
    def tell_caller(caller: npamp.Caller):
        return caller._asdict()

    @lamp.event
    async def tick():
        state["listeners"] += 1
        try:
            yield {"n": 1}
            yield 2
            await asyncio.Event().wait()
        finally:
            state["listeners"] -= 1

    return lamp, state


def make_tools():
    tools = npamp.Tools("test")

    @tools.tool(effect=Effect.READ_ONLY)
    def same(value, tags: list[str] | None = None):
        """Give the value back."""
        return value

    @tools.tool
    async def refuse():
        raise npamp.Problem("not today")

    return tools


class Things(unittest.TestCase):
    @asynchronous
    async def test_functions_and_their_client(self):
        lamp, state = make_lamp(id="urn:lamp")
        async with await lamp.serve("@lamp"), npamp.ThingClient("@lamp", id="urn:lamp") as client:
            self.assertEqual(await client.invoke("add", a=2, b=0.5), 2.5)
            await client.write("level", 7)
            self.assertEqual(await client.read("level"), 7)
            caller = await client.invoke("who")
            self.assertEqual((caller["uid"], caller["pid"], caller["peer"]), (0, os.getpid(), ""))
            async with contextlib.aclosing(client.subscribe("tick")) as ticks:
                self.assertEqual([await anext(ticks), await anext(ticks)], [{"n": 1}, 2])
            await until(lambda: not state["listeners"])
            self.assertLessEqual(
                {
                    Target("add", "action", Effect.READ_ONLY),
                    Target("who", "action", Effect.IDEMPOTENT_WRITE),
                    Target("fail", "action", Effect.NON_IDEMPOTENT_WRITE),
                    Target("level", "property", Effect.READ_ONLY),
                },
                set(await client.discover()),
            )

    @asynchronous
    async def test_failures_name_their_cause_and_keep_secrets(self):
        async with await make_lamp()[0].serve("@lamp"), npamp.ThingClient("@lamp") as client:
            for text, call in (
                ("needs the argument 'a'", lambda: client.invoke("add")),
                ("no argument 'c'; it takes a, b", lambda: client.invoke("add", a=1, c=1)),
                ("'b' must be number, not boolean", lambda: client.invoke("add", a=1, b=True)),
                ("'value' must be integer", lambda: client.write("level", "high")),
                ("one of 'openly'", lambda: client.invoke("fail", "otherwise")),
                ("too hot", lambda: client.invoke("fail", "openly")),
                ("no property 'colour'", lambda: client.read("colour")),
            ):
                with self.assertRaises(ServiceError) as caught:
                    await call()
                self.assertIn(text, caught.exception.message.json()["detail"])
                status = "500" if text == "too hot" else "400"
                self.assertEqual(status, caught.exception.message.json()["status"])
                self.assertEqual(str(caught.exception), caught.exception.message.json()["detail"])
            with self.assertLogs("npamp"), self.assertRaises(ServiceError) as caught:
                await client.invoke("fail", "secretly")
            self.assertNotIn("secret", str(caught.exception))

    @asynchronous
    async def test_each_dialect_gets_its_own_answer(self):
        lamp = make_lamp()[0]
        async with await lamp.serve("@lamp"), npamp.Client("@lamp", "lmos") as client:
            reply = await client.request(
                {"messageType": "readProperty", "messageId": "m", "property": "level"}
            )
            self.assertEqual(reply.json()["data"], 0)
            reply = await client.request(
                lmos("request", operation="invokeaction", name="add", input={"a": 1})
            )
            self.assertEqual((reply.json()["messageType"], reply.json()["output"]), ("response", 2))

    @asynchronous
    async def test_rule_admits_only_the_safe_action(self):
        npampctl("policy add --service @guarded --max-effect read_only")
        async with await make_lamp()[0].serve("@guarded"), npamp.ThingClient("@guarded") as client:
            self.assertEqual(await client.invoke("add", a=1), 2)
            with self.assertRaises(npamp.Error) as caught:
                await client.invoke("fail", "openly")
            self.assertEqual(caught.exception.reason, "rule_ceiling")
            self.assertEqual({t.name for t in await client.discover()}, {"add", "level"})

    def test_example_with_the_blocking_client(self):
        command = [sys.executable, "userspace/examples/lamp.py", "@example"]
        with (
            subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
            contextlib.ExitStack() as stack,
            npamp.blocking.ThingClient("@example", wait=120) as lamp,
        ):
            stack.callback(server.terminate)
            levels = lamp.subscribe("dimmed")
            self.assertEqual(next(levels), 0)
            lamp.invoke("dim", to=50)
            self.assertEqual((next(levels), lamp.read("level"), lamp.invoke("watts")), (50, 50, 4))
            self.assertRaisesRegex(ServiceError, "from 0 to 100", lamp.invoke, "dim", 101)
        self.assertRaisesRegex(RuntimeError, "closed", lamp.read, "level")


class Mcp(unittest.TestCase):
    @asynchronous
    async def test_functions_and_their_client(self):
        async with await make_tools().serve("@tools"), npamp.ToolClient("@tools") as client:
            for value in ("text", 2**63, [1], {"a": None}, {"result": 1}, False, None):
                self.assertEqual(await client.call("same", value=value), value)
            same, _ = await client.tools()
            self.assertEqual(same["description"], "Give the value back.")
            self.assertEqual(same["inputSchema"]["required"], ["value"])
            self.assertTrue(same["annotations"]["readOnlyHint"])
            with self.assertRaisesRegex(ServiceError, "^not today$"):
                await client.call("refuse")
            with self.assertRaisesRegex(ServiceError, "array of string or null"):
                await client.call("same", value=1, tags=[1])
            with self.assertRaises(npamp.Error):
                await client.call("absent")

    @asynchronous
    async def test_rule_judges_each_tool_for_a_blocking_client(self):
        def use():
            with npamp.blocking.ToolClient("@judged") as client:
                self.assertEqual(client.call("same", value=1), 1)
                self.assertRaises(npamp.Error, client.call, "refuse")
                self.assertEqual(client.discover(), [Target("same", "action", Effect.READ_ONLY)])

        npampctl("policy add --service @judged --max-effect read_only")
        async with await make_tools().serve("@judged"):
            await asyncio.to_thread(use)

    @asynchronous
    async def test_client_on_stdio_reaches_the_tools_through_ingress(self):
        command = ["npamp-gateway", "ingress", "--proto", "mcp", "--stdio", "--to", "@tools"]
        async with await make_tools().serve("@tools"):
            ingress = await asyncio.create_subprocess_exec(
                *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )

            async def ask(method, **params):
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                ingress.stdin.write(json.dumps(request).encode() + b"\n")
                return json.loads(await ingress.stdout.readline())

            greeting = await ask("initialize", protocolVersion="2025-06-18", capabilities={})
            self.assertEqual(greeting["result"]["protocolVersion"], "2025-06-18")
            reply = await ask("tools/call", name="same", arguments={"value": "hi"})
            self.assertEqual(reply["result"], {"content": [{"type": "text", "text": "hi"}]})
            self.assertEqual((await ask("prompts/list"))["error"]["code"], -32601)
            ingress.stdin.close()
            await ingress.wait()

    @asynchronous
    async def test_bare_json_rpc(self):
        async def handler(exchange):
            if exchange.request.method == "sum":
                await exchange.answer(sum(exchange.request.json()["params"]))
            else:
                await exchange.answer_error("no such thing")

        async with connected("rpc", handler) as connection:
            request = {"jsonrpc": "2.0", "id": "x", "method": "sum", "params": [1, 2]}
            reply = await connection.request(request)
            self.assertEqual(reply.json(), {"jsonrpc": "2.0", "id": "x", "result": 3})
            with self.assertRaisesRegex(ServiceError, "^no such thing$"):
                await connection.request({**request, "method": "other"})


class Clients(unittest.TestCase):
    @asynchronous
    async def test_text_of_a_services_error_is_safe_to_print(self):
        async def handler(exchange):
            await exchange.error(exchange.request.body)

        async with connected("raw", handler) as connection:
            for body, text in ((b'{"detail":"a\\u001b"}', r"'a\x1b'"), (b"[\x1b", r"b'[\x1b'")):
                with self.assertRaises(ServiceError) as caught:
                    await connection.request(body)
                self.assertEqual(str(caught.exception), text)

    @asynchronous
    async def test_client_outlasts_a_restart(self):
        async with npamp.Client("@restarts", "nlip", wait=120) as client:
            for number in range(3):
                reply = asyncio.create_task(client.request({"n": number}))
                await asyncio.sleep(0)
                async with await npamp.serve("@restarts", "nlip", echo):
                    self.assertEqual((await reply).json(), {"n": number})

    @asynchronous
    async def test_work_that_may_be_done_is_never_repeated(self):
        runs = []

        async def crash(exchange):
            runs.append(exchange.request.body)
            exchange.connection.abort()

        async with await npamp.serve("@test", "nlip", crash), npamp.Client("@test", "nlip") as client:
            for body in (b"1", b"2"):
                with self.assertRaises(npamp.Error) as caught:
                    await client.request(body)
                self.assertFalse(caught.exception.retry_safe)
        self.assertEqual(runs, [b"1", b"2"])

    @asynchronous
    async def test_timeout_covers_the_wait_for_the_service(self):
        async with npamp.Client("@nobody", "nlip", wait=120) as client:
            with self.assertRaisesRegex(npamp.Error, "deadline"):
                await client.request(b"", timeout=0.05)

    @asynchronous
    async def test_rate_says_when_to_retry(self):
        def use():
            with npamp.blocking.Client("@rated", "nlip") as client:
                client.request(b"x")
                with self.assertRaises(npamp.Error) as caught:
                    client.request(b"x")
            return caught.exception

        npampctl("policy add --service @rated --rate 1/h")
        async with await npamp.serve("@rated", "nlip", echo):
            error = await asyncio.to_thread(use)
        self.assertEqual((error.reason, error.retry_safe), ("rate", True))
        # The kernel's clock is coarse, so it adds a tick to the wait.
        self.assertTrue(3000 < error.retry_after < 3601, error.retry_after)

    @asynchronous
    async def test_wrong_arguments_are_named(self):
        async with connected("nlip", echo) as connection:
            for name, arguments in (
                ("body", {"body": 5}),
                ("body", {"body": {"a": {1}}}),
                ("content", {"content": 9}),
                ("content", {"body": {}, "content": npamp.Content.CBOR}),
                ("effect", {"effect": "read_only"}),
                ("scope", {"scope": b"x"}),
                ("method", {"method": None}),
                ("timeout", {"timeout": "1"}),
                ("http", {"http": {"method": "GET"}}),
                ("http.status", {"http": Http(status=1000)}),
                ("http.target", {"http": Http(target=1)}),
                ("http.headers", {"http": Http(headers=["ab"])}),
                ("http.headers", {"http": Http(headers=[("a", 1)])}),
                ("http.headers", {"http": Http(headers=[("a", "\u20ac")])}),
            ):
                with self.assertRaisesRegex((TypeError, ValueError), name):
                    await connection.request(**arguments)
            self.assertEqual((await connection.request(bytearray(b"ok"))).body, b"ok")
        self.assertRaisesRegex(ValueError, "address", npamp.ThingClient, "lamp")
        usual = {"address": "@test", "protocol": "nlip", "handler": echo}
        for name, value in (
            ("address", b"@test"),
            ("protocol", None),
            ("handler", "echo"),
            ("things", {"id": "one, and no list"}),
            ("tools", ["name"]),
            ("max_effect", "destructive"),
            ("replay_size", -1),
        ):
            with self.assertRaisesRegex(TypeError, name):
                await npamp.serve(**{**usual, name: value})


class Manual(unittest.TestCase):
    def test_each_example_runs(self):
        pages = [Path("Documentation", name) for name in ("python-agents.md", "python.md")]
        page = "".join(path.read_text() for path in pages)
        examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        command = ["npampctl", "serve", "@echo", "--proto", "nlip", "--echo"]
        with (
            subprocess.Popen(command, stderr=subprocess.DEVNULL) as server,
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            try:
                for example in examples:
                    exec(example, {})  # noqa: S102 - it is our own manual
            finally:
                server.terminate()
        self.assertEqual(
            output.getvalue().splitlines(),
            [
                "4.5",
                "boiling for user 0",
                "90",
                "ding",
                "3",
                "hi",
                """b'{"FORMAT":"TEXT","CONTENT":"HI"}'""",
                """b'{"CONTENT": "IN A SESSION"}'""",
            ],
        )


if __name__ == "__main__":
    main()

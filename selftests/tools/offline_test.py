#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""apply --check and policy check --file: the kernel's answers, without the kernel."""

import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

import tap

SEED = int(os.environ.get("NPAMP_SEED", "1"))
ROUNDS = int(os.environ.get("NPAMP_ROUNDS", "5"))
NOBODY = 65534

AGREEMENTS = [
    "agreement add nlip --id 0x10",
    "agreement add things --id 0x11 --class lmos",
    "agreement add mcp --id 1",
]
SENDERS = [
    "--uid 7",
    "--uid 8",
    "--uid 7 --cgroup /a",
    "--cgroup /a/b",
    "--cgroup /ab",
    "--peer far",
]
SERVICES = ["@a", "@b"] + [
    f"npamp://{host}"
    for host in ("192.0.2.1:7", "0.0.0.0:7", "[::ffff:192.0.2.1]:0", "[::]:8", "[2001:db8::1]:7")
]
# For each protocol, some methods and some targets.
WORDS = {
    "nlip": (["POST", "GET", "get"], ["/", "/v1", "/v1/files", "/V1", "/v%31", "/v10"]),
    "things": (["invokeAction", "readProperty", "readAllProperties"], ["open", "Open", "level"]),
    "mcp": (["tools/call", "tools/list", "resources/read"], ["open", "read"]),
}
VERDICTS = [
    "--deny",
    "--max-effect read_only",
    "--max-effect destructive --trust-labels --rate 3/min",
    "--rate 5/s",
]
# Lines that npampctl's own parser lets through, at or past each of the kernel's limits.
DOUBTFUL = [
    "agreement add nlip --id 0x20",
    "agreement add other --id 0x10 --class http",
    "agreement add other --id 2 --class http",
    "agreement add other --id 12 --class http",
    "agreement add other --id 0x20",
    "agreement add a,b --id 0x20 --class http",
    "agreement add other --id 0x20 --class http" + " --peer a" * 64,
    "agreement add other --id 0x20 --class http" + " --peer a" * 65,
    "reserve @a --uid 1\nreserve @a --uid 2",
    "policy add --peer a,b --deny",
    "policy add --proto '' --deny",
    "policy add --literal --cgroup /a/../b --deny",
    "policy add --target /a//b --deny",
    "policy add --target /a%2fb --deny",
    "policy add --target $'\\xff' --deny",
    f"policy add --target /{'t' * 254} --cgroup /{'c' * 1022} --peer '' --deny",
    f"policy add --target /{'t' * 254} --cgroup /{'c' * 1022} --proto {'p' * 31} --deny",
    f"policy add --literal --method {'m' * 255} --peer {'p' * 31} --deny",
]


def npampctl(words, **options):
    command = ["npampctl", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return done.returncode, done.stdout, done.stderr


def random_match(rng, share):
    protocol = rng.choice(list(WORDS))
    methods, targets = WORDS[protocol]
    parts = [
        rng.choice(SENDERS),
        f"--service {rng.choice(SERVICES)}",
        f"--proto {protocol}",
        f"--method {rng.choice(methods)}",
        f"--target {rng.choice(targets)}",
    ]
    return " ".join(rng.sample(parts, share))


def random_rule(rng):
    if rng.random() < 0.05:
        return f"policy add {rng.choice(SENDERS[:-1])} --listen --deny"
    return f"policy add {random_match(rng, rng.randint(2, 3))} {rng.choice(VERDICTS)}"


def random_question(rng):
    if rng.random() < 0.1:
        return f"{rng.choice(SENDERS[:-1])} --listen"
    option = rng.choice(["", "--json", "--effect destructive"])
    return f"{random_match(rng, rng.randint(4, 5))} {option}"


class Offline(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.file = self.folder / "npamp.conf"

    def write(self, *lines):
        self.file.write_text("\n".join(["version 1", *lines, ""]))

    def test_random_questions_get_the_kernels_answer(self):
        answers = set()
        for seed in range(SEED, SEED + ROUNDS):
            rng = random.Random(seed)
            self.write(*AGREEMENTS, *(random_rule(rng) for _ in range(40)))
            self.assertEqual(npampctl(f"apply {self.file}")[0], 0, seed)
            for question in (random_question(rng) for _ in range(8)):
                answer = npampctl(f"policy check {question}")
                self.assertIn(answer[0], (0, 3), answer)
                offline = npampctl(f"policy check --file {self.file} {question}")
                self.assertEqual(offline, answer, f"seed {seed}: {question}")
                answers.add(answer)
        self.assertGreater(len(answers), 2 * ROUNDS)

    def test_file_is_refused_as_the_kernel_refuses_it(self):
        rng, statuses = random.Random(SEED), []
        for doubtful in DOUBTFUL:
            lines = [*AGREEMENTS, doubtful, *(random_rule(rng) for _ in range(5))]
            rng.shuffle(lines)
            self.write(*lines)
            answer = npampctl(f"apply {self.file}")
            self.assertEqual(npampctl(f"apply --check {self.file}"), answer, doubtful)
            statuses.append(answer[0])
        self.assertEqual(statuses.count(0), 3)

    def test_effect_gets_a_verdict(self):
        self.write(*AGREEMENTS, "policy add --target open --max-effect idempotent_write")
        self.assertEqual(npampctl(f"apply {self.file}")[0], 0)
        rule = "rule 1: --target open --max-effect idempotent_write\n"
        for question, status, text in (
            ("--target open --effect idempotent_write", 0, rule + "allowed\n"),
            ("--target open --effect destructive", 3, rule + "refused\n"),
            # It names no target, and so may reach that one.
            ("--proto things --method invokeAction --effect destructive", 3, rule + "refused\n"),
            ("--target other --effect destructive --json", 0, "null\n"),
        ):
            for where in ("", f"--file {self.file}"):
                self.assertEqual(npampctl(f"policy check {where} {question}"), (status, text, ""))

    def test_sandbox_file_must_be_called_one(self):
        self.write("expose @a", "expose @b --uid 7")
        self.assertIn("--sandbox", npampctl(f"apply --check {self.file}")[2])
        self.assertEqual(npampctl(f"apply --check --sandbox {self.file}"), (0, "", ""))
        self.assertIn(":2: nobody", npampctl(f"apply --check --host /proc/1/ns/net {self.file}")[2])
        self.assertEqual(npampctl(f"apply --sandbox {self.file}")[0], 2)
        self.write("expose @a", "expose @a")
        self.assertIn(":3: that name is exposed", npampctl(f"apply --check --sandbox {self.file}")[2])

    def test_without_the_module_and_without_privilege(self):
        passwd = self.folder / "passwd"
        passwd.write_text("crawler:x:990:990::/:/bin/false\n")
        files = f"--passwd {passwd} --file {self.file}"
        self.write(*AGREEMENTS, "policy add --uid crawler --target open --deny")
        subprocess.run(["rmmod", "npamp"], check=True)
        self.addCleanup(subprocess.run, ["insmod", os.environ["NPAMP_MODULE"]], check=True)

        def run(words):
            return npampctl(words, user=NOBODY)

        self.assertIn("not loaded", run("policy check")[2])
        self.assertIn(':5: there is no user "crawler"', run(f"apply --check {self.file}")[2])
        self.assertEqual(run(f"apply --check --passwd {passwd} {self.file}"), (0, "", ""))
        self.assertEqual(
            run(f"policy check {files} --uid crawler --target open"),
            (0, "rule 1: --uid 990 --target open --deny\n", ""),
        )
        self.assertEqual(run(f"policy check {files} --target open --json"), (0, "null\n", ""))
        self.assertIn('no user "root" in', run(f"policy check {files} --uid root")[2])


if __name__ == "__main__":
    tap.main()

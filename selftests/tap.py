# SPDX-License-Identifier: MIT
"""TAP for Python tests: write unittest cases, and end with tap.main()."""

import os
import sys
import unittest


def in_bulk(test):
    """For the rest of that test, a process that is woken lets the running one go on.

    The test's new processes inherit this.  Much data then moves with far fewer task
    switches, each of which empties the caches of an emulated CPU.
    """
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    test.addCleanup(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))


def cases(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from cases(item)
        else:
            yield item


def name(test):
    return test.id().removeprefix("__main__.")


class Result(unittest.TestResult):
    """Prints one line for each test, however many subtests it has."""

    skip_reason = None
    problems_shown = 0

    def show_problems(self):
        """Print the tracebacks that are new, and say if there were any."""
        problems = self.errors + self.failures
        self.problems_shown += len(problems)
        for test, text in problems:
            for line in [str(test), *text.splitlines()]:
                print("#", line)
        self.errors, self.failures = [], []
        return bool(problems)

    def addSkip(self, test, reason):
        self.skip_reason = reason

    def startTest(self, test):
        super().startTest(test)
        self.skip_reason = None

    def stopTest(self, test):
        super().stopTest(test)
        line = f"ok {self.testsRun} {name(test)}"
        if self.show_problems():
            line = f"not {line}"
        elif self.skip_reason is not None:
            line += f" # SKIP {self.skip_reason}"
        print(line, flush=True)


def main():
    """Run the tests whose names hold one of the arguments, or all of them."""
    loaded = unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"])
    picks = sys.argv[1:] or [""]
    tests = [test for test in cases(loaded) if any(p in name(test) for p in picks)]
    print(f"TAP version 13\n1..{len(tests)}", flush=True)
    result = Result()
    unittest.TestSuite(tests).run(result)
    result.show_problems()
    sys.exit(result.problems_shown > 0)

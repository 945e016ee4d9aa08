# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""KUnit suites, which run as their modules load into the debug kernel."""
import re
from collections.abc import Iterable, Iterator

from rig import ROOT
from rig.testing.job import Job, Result, in_guest

LOAD_AND_REPORT = """set -e
for module in /lib/modules/*/updates/*.ko; do modprobe "$(basename "$module" .ko)"; done
cat /sys/kernel/debug/kunit/*/results"""


def declared_tests() -> Iterator[str]:
    """The cases in the source, so that a suite which is not linked in cannot go unnoticed."""
    for path in sorted([*ROOT.glob("tests/kunit/**/*.c"), *ROOT.glob("drivers/**/*.c")]):
        source = path.read_text()
        for body in re.findall(r"struct kunit_suite \w+ = {(.*?)};", source, re.S):
            suite = re.findall(r'\.name\s*=\s*"(.*?)"', body)[0]
            array = re.findall(r"\.test_cases\s*=\s*(\w+)", body)[0]
            cases = re.findall(rf"\b{array}\[\] = {{(.*?)}};", source, re.S)[0]
            yield from (f"kunit/{suite}: {case}" for case in re.findall(r"KUNIT_CASE\w*\((\w+)", cases))


def parse(lines: Iterable[str]) -> Iterator[Result]:
    """Read KTAP, in which suites are at depth 0, cases at 1 and parameters at 2."""
    suite = ""
    notes: list[str] = []
    for line in lines:
        if start := re.fullmatch(r" {4}# Subtest: (.*)", line):
            suite = start[1]
        elif case := re.fullmatch(r" {4}(ok|not ok) \d+ (\S+)(.*)", line):
            passed = case[1] == "ok" and "# SKIP" not in case[3]
            yield Result(f"kunit/{suite}: {case[2]}", passed, "\n".join([*notes, line]))
            notes = []
        else:
            notes.append(line)


def jobs(pattern: re.Pattern[str]) -> Iterator[Job]:
    if names := list(filter(pattern.search, declared_tests())):
        yield Job("kunit", in_guest(["-k", "debug", "-d", "none", "--kunit"], "sh", "-c", LOAD_AND_REPORT),
                  lambda lines: (result for result in parse(lines) if pattern.search(result.name)),
                  names, "debug")

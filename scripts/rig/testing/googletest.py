# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""GoogleTest programs: every build/bin/*-tests. Only a slow run can afford the debug kernel."""
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from rig import ROOT, require
from rig.testing.job import Job, Result, in_guest

TESTS_PER_GUEST = 150


def listed_tests(program: Path) -> Iterator[str]:
    suite = ""
    for line in require(str(program), "--gtest_list_tests").splitlines():
        if start := re.match(r"(\S+\.)( |$)", line):
            suite = start[1]
        elif line.startswith("  "):
            yield suite + line.split()[0]


def parse(prefix: str, lines: Iterable[str]) -> Iterator[Result]:
    running = None
    notes: list[str] = []
    for line in lines:
        if start := re.search(r"\[ RUN +\] (\S+)", line):
            running, notes = start[1], []
        elif running and (end := re.search(r"\[ +(OK|FAILED|SKIPPED) +\] ", line)):
            yield Result(prefix + running, end[1] == "OK", "\n".join([*notes, line]))
            running = None
        else:
            notes.append(line)


def jobs(pattern: re.Pattern[str], slow: bool) -> Iterator[Job]:
    usual_kernel = os.environ.get("VERBS_KERNEL", "debug" if slow else "stock")
    for program in sorted(ROOT.glob("build/bin/*-tests")):
        prefix = program.name.removesuffix("-tests") + ": "
        names = [name for name in listed_tests(program)
                 if pattern.search(prefix + name) and (slow or "Slow" not in name)]
        light = [name for name in names if "Heavy" not in name]
        batches = [("stock", [name for name in names if "Heavy" in name]),
                   *((usual_kernel, light[first:first + TESTS_PER_GUEST])
                     for first in range(0, len(light), TESTS_PER_GUEST))]
        for number, (kernel, batch) in enumerate(entry for entry in batches if entry[1]):
            yield Job(f"{program.name}-{number}",
                      in_guest(["-k", kernel, "-m", "6144"], str(program), "--gtest_color=no",
                               "--gtest_filter=" + ":".join(batch)),
                      partial(parse, prefix), [prefix + name for name in batch], kernel)

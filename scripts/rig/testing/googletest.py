# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""GoogleTest programs: every build/bin/*-tests. Only a slow run can afford the debug kernel for all."""
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rig import ROOT, require
from rig.testing.job import Job, Result, in_guest

TESTS_PER_GUEST = 150
# Tests of what a kernel does not have.
LACKING = {"6.1": ("Dmabuf.", "RdmaFlush."), "arm64": ("Dmabuf.OfTheSystemHeap",),
           "arm64-16k": ("Dmabuf.OfTheSystemHeap",)}
# Hostile input, loss, failed allocations and late uses, which every run gives the debug kernel.
ROUGH = ("Hostile.", "Lifetime.", "Fuzz.", "Retry.Lost", "Inject.ReliableTraffic", "SlowFailslab.")
# A slow run repeats the quick tests on these.
OTHER_KERNELS = ("6.1", "newest", "arm64", "arm64-16k")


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


class Batch(NamedTuple):
    """The tests of one guest. Their names are reported after `prefix`."""
    prefix: str
    kernel: str
    wrapper: tuple[str, ...]
    names: list[str]


def batches_of(program: Path, pattern: re.Pattern[str], slow: bool) -> Iterator[Batch]:
    stem = program.name.removesuffix("-tests")

    def batches(variant: str, kernel: str, names: list[str], *wrapper: str) -> Iterator[Batch]:
        prefix = f"{stem} [{variant}]: " if variant else f"{stem}: "
        chosen = [name for name in names if pattern.search(prefix + name)]
        for first in range(0, len(chosen), TESTS_PER_GUEST):
            yield Batch(prefix, kernel, wrapper, chosen[first:first + TESTS_PER_GUEST])

    def by_weight(variant: str, names: list[str], *wrapper: str) -> Iterator[Batch]:
        yield from batches(variant, "stock", [name for name in names if "Heavy" in name], *wrapper)
        yield from batches(variant, os.environ.get("VERBS_KERNEL", "debug" if slow else "stock"),
                           [name for name in names if "Heavy" not in name], *wrapper)

    every = list(listed_tests(program))
    quick = [name for name in every if "Slow" not in name]
    yield from by_weight("", every if slow else [name for name in quick if not name.startswith(ROUGH)])
    yield from batches("", "debug", [name for name in every if name.startswith(ROUGH) and not slow])
    if stem == "verbs":
        light = [name for name in quick if "Heavy" not in name]
        yield from by_weight("infiniband", [name for name in (every if slow else light) if "Roce" not in name],
                             "with-two-ports")
    for kernel in OTHER_KERNELS if slow else ():
        lacking = LACKING.get(kernel, ())
        yield from batches(f"--kernel {kernel}", kernel, [name for name in quick if not name.startswith(lacking)])


def jobs(pattern: re.Pattern[str], slow: bool) -> Iterator[Job]:
    for program in sorted(ROOT.glob("build/bin/*-tests")):
        for number, batch in enumerate(batches_of(program, pattern, slow)):
            yield Job(f"{program.name}-{number}",
                      in_guest(["-k", batch.kernel, "-m", "6144"], *batch.wrapper, str(program), "--gtest_color=no",
                               "--gtest_filter=" + ":".join(batch.names)),
                      partial(parse, batch.prefix), [batch.prefix + name for name in batch.names], batch.kernel)

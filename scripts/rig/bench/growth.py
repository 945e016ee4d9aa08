# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measuring with bench-growth, whose source says what each row does."""
from collections.abc import Iterator
from contextlib import contextmanager

from rig import ROOT, require
from rig.bench import Measure
from rig.bench.machine import one_device, run

PROGRAM = "build/bin/bench-growth"


def build_program() -> None:
    require("make", "-s", PROGRAM)


@contextmanager
def growth(direct: bool = True) -> Iterator[Measure]:
    with one_device("sluice", direct) as end:
        yield lambda row, runs: [
            float(line) for line in run(str(ROOT / PROGRAM), end.device, row.name, str(runs)).split()]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measuring with perftest."""
import math
import re

from rig.bench.machine import End, Failure, run, server

# perftest prints no finite figure when a pause spoils its calibration of the clock.
CALIBRATIONS = 5


def perftest(ends: tuple[End, End], program: str, column: int, *options: str) -> float:
    """Run through the connection manager, by default for a second, and return a column of the result line."""
    length = () if "-n" in options else ("-D", "1", "-f", "0")
    passive, active = ([*end.prefix, program, "-d", end.device, "-R", "-F", *length, *options] for end in ends)
    for _ in range(CALIBRATIONS):
        with server(passive, lambda: ":18515" in run(*ends[0].prefix, *"rdma resource show cm_id".split())):
            output = run(*active, ends[0].address)
        line = re.search(r"^ *\d+\s+\d+\s+.*", output, re.M)
        if line and 0 < (figure := float(line[0].split()[column])) < math.inf:
            return figure
    raise Failure(f"{program} gave no figure:\n{output}")

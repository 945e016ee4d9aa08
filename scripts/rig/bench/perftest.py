# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measuring with perftest."""
import math
import re

from rig.bench.machine import End, Failure, run, server

# perftest prints no finite figure when a pause spoils its calibration of the clock.
CALIBRATIONS = 5


def perftest(ends: tuple[End, End], program: str, column: int, *options: str) -> float:
    """Run for a second through the connection manager, and return a column of the result line."""
    passive, active = ([*end.prefix, program, "-d", end.device, "-R", "-F", "-D", "1", "-f", "0", *options]
                       for end in ends)
    for _ in range(CALIBRATIONS):
        with server(passive, lambda: ":18515" in run(*ends[0].prefix, *"rdma resource show cm_id".split())):
            output = run(*active, ends[0].address)
        line = re.search(r"^ *\d+\s+\d+\s+.*", output, re.M)
        if line and 0 < (figure := float(line[0].split()[column])) < math.inf:
            return figure
    raise Failure(f"{program} gave no figure:\n{output}")

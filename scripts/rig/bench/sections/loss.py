# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Goodput on a wire that loses packets in both directions, beside the same wire without loss."""
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rig.bench import Goal, Measure, Row, Section
from rig.bench.machine import End, run, two_namespaces
from rig.bench.perftest import perftest

GOALS = (Goal("wire-lossy", "wire", 0.5),)


def goodput(ends: tuple[End, End], row: Row, runs: int) -> list[float]:
    # netem loses an aggregate whole, so only without GSO is each packet's fate its own.
    for end in ends:
        Path("/sys/class/infiniband", end.device, "sluice/gso").write_text(str(int(row.name.endswith("gso"))))
    return [perftest(ends, f"ib_{row.name.split('-')[1]}_bw", 3, "-s", "65536") for _ in range(runs)]


@contextmanager
def wire(loss: str) -> Iterator[Measure]:
    with two_namespaces() as ends:
        for number, end in enumerate(ends):
            run(*end.prefix, *f"tc qdisc add dev bench{number} root netem loss {loss}".split())
        yield partial(goodput, ends)


SECTION = Section(
    "Loss: perftest, 64 KiB, with 1% lost each way and with none",
    [
        Row("loss-write", "write, single packets", "MiB/s", GOALS),
        Row("loss-read", "read, single packets", "MiB/s", GOALS),
        Row("loss-write-gso", "write, aggregates", "MiB/s", GOALS),
        Row("loss-read-gso", "read, aggregates", "MiB/s", GOALS),
    ],
    {"wire": partial(wire, "0%"), "wire-lossy": partial(wire, "1%")},
)

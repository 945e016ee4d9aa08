# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""CPU time on this machine's own CPU, under User-Mode Linux. tests/real-cpu/ has the loads and the NICs."""
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rig import ROOT, require
from rig.bench import Goal, Measure, Place, Row, Section
from rig.bench.machine import run

PEERS = ("sluice", "rxe", "siw", "tcp")
NETWORKS = {"9000": "MTU 9000", "1500": "MTU 1500", "host": "One host"}
WORK = {
    "write-64k": "WRITE 64 KiB", "write-64k-offset": "WRITE 64 KiB, worst offset", "read-64k": "READ 64 KiB",
    "write-64": "WRITE 64 B", "one-way": "64 B, one way", "nvme-4k": "NVMe 4 KiB", "nvme-128k": "NVMe 128 KiB",
}


def row(network: str, work: str, peers: tuple[str, ...] = PEERS, **ratios: float) -> Row:
    goals = tuple(Goal("sluice", peer, ratio) for peer, ratio in ratios.items())
    return Row(f"cpu-{network}-{work}", f"{NETWORKS[network]}: {WORK[work]}", "us", goals, peers, True)


def target_row(work: str, ratio: float) -> Row:
    return Row(f"cpu-host-{work}-target", f"One host: {WORK[work]}", "us",
               (Goal("sluice-target", "sluice", ratio),), ("sluice-target", *PEERS), True)


def measure(peer: str, chosen: Row, runs: int) -> list[float]:
    _, network, work = chosen.name.removesuffix("-target").split("-", 2)
    output = run(str(ROOT / "scripts/uml"), "--no-build", str(ROOT / "tests/real-cpu/measure"), peer, network,
                 *[work] * runs)
    return [int(nanoseconds) / 1000 for nanoseconds in re.findall(r"^result \S+ (\d+)", output, re.M)]


@contextmanager
def booting(peer: str) -> Iterator[Measure]:
    yield partial(measure, peer)


def prepare() -> None:
    require("scripts/uml", "true")
    require("make", "-s", "user", "build/bin/bench-paging")


SECTION = Section(
    "A real CPU: microseconds of it for both ends",
    [
        row("9000", "write-64k", (*PEERS, "sluice-ib"), rxe=3, siw=2, tcp=0.6),
        row("9000", "read-64k", (*PEERS, "sluice-ib"), rxe=2.5),
        row("9000", "one-way", siw=1.1),
        row("9000", "nvme-4k", rxe=2),
        row("9000", "nvme-128k", rxe=2, tcp=0.85),
        row("1500", "write-64k", rxe=4),
        row("1500", "read-64k", rxe=3.5),
        row("1500", "nvme-4k", tcp=1.3),
        row("1500", "nvme-128k", tcp=1),
        row("host", "write-64k", (*PEERS, "limit"), limit=0.65),
        row("host", "write-64k-offset", ("sluice", "limit"), limit=0.3),
        row("host", "write-64", rxe=8),
        Row("cpu-host-write-64k-program", "One host: a program's WRITE 64 KiB", "us",
            (Goal("sluice-paged", "sluice", 0.8),), ("sluice-paged", "sluice"), True),
        target_row("nvme-4k", 1),
        target_row("nvme-128k", 1.3),
    ],
    {peer: partial(booting, peer) for peer in (*PEERS, "sluice-ib", "sluice-target", "sluice-paged", "limit")},
    prepare=prepare,
    places=(Place.REAL_CPU,),
)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""TCP over IPoIB between two network namespaces, beside TCP on the veth pair that carries the tunnel."""
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from rig.bench import Measure, Row, Section
from rig.bench.machine import ADDRESSES, End, helper, made, module, run, server, veth_pair, wait_for

OVER_IPOIB = ("198.19.0.1", "198.19.0.2")


def measure(ends: list[End], row: Row, runs: int) -> list[float]:
    def rate() -> float:
        report = json.loads(run(*ends[1].prefix, "iperf3", "--json", "-c", ends[0].address, "-t", "2"))
        return float(report["end"]["sum_received"]["bits_per_second"]) / 8 / 2**20

    with server([*ends[0].prefix, "iperf3", "-s"], lambda: ":5201" in run(*ends[0].prefix, "ss", "-ltn")):
        return [rate() for _ in range(runs)]


def add_port(stack: ExitStack, end: End, number: int, mode: str, peer: str = "") -> End:
    """Make an InfiniBand port on an end of the pair, and move its IPoIB interface there."""
    name = f"ib_bench{number}"
    folder = Path("/sys/class/infiniband", name)
    stack.enter_context(made(f"rdma link add {name} type sluice-ib netdev {end.device}",
                             f"rdma link del {name}", end.prefix))
    (folder / "sluice/peer").write_text(peer or ADDRESSES[1 - number])
    interface = next((folder / "device/net").iterdir())
    (interface / "mode").write_text(mode + "\n")
    run("ip", "link", "set", interface.name, "netns", end.device, "name", name)
    mtu = ["mtu", "65520"] if mode == "connected" else []
    run(*end.prefix, "ip", "link", "set", name, *mtu, "up")
    run(*end.prefix, "ip", "address", "add", f"{OVER_IPOIB[number]}/24", "dev", name)
    return End(name, OVER_IPOIB[number], end.prefix)


@contextmanager
def ipoib(partitions: str, mode: str) -> Iterator[Measure]:
    with module("sluice"), module("ib_umad"), module("ib_ipoib"), veth_pair() as pair, ExitStack() as stack:
        ends = [add_port(stack, end, number, mode) for number, end in enumerate(pair)]
        helper('opensm_start "$1" "${!2}"', ends[0].device, partitions)
        stack.callback(helper, "opensm_stop")
        wait_for("IPoIB to come up", lambda: all(
            "LOWER_UP" in run(*end.prefix, "ip", "link", "show", end.device) for end in ends))
        # Its sweeps would share the CPUs with the measurement.
        helper('eventually "$@"; kill -STOP "$(</run/opensm.pid)"', *ends[1].prefix, "ping", "-c1", ends[0].address)
        yield partial(measure, ends)


@contextmanager
def plain() -> Iterator[Measure]:
    with veth_pair() as pair:
        yield partial(measure, list(pair))


SECTION = Section(
    "IPoIB: iperf3 through the tunnel, two CPUs, wall clock",
    [Row("ipoib", "TCP over IPoIB", "MiB/s")],
    {"ipoib-2k": partial(ipoib, "PARTITIONS_2K", "datagram"),
     "ipoib-4k": partial(ipoib, "PARTITIONS_4K", "datagram"),
     "ipoib-connected": partial(ipoib, "PARTITIONS_4K", "connected"), "tcp": plain},
)

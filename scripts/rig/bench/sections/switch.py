# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""InfiniBand between two network namespaces: back to back, and through a switch beside the receiver."""
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from rig.bench import Goal, Measure, Row, Section
from rig.bench.machine import ADDRESSES, End, helper, module, run, server, veth_pair
from rig.bench.perftest import perftest
from rig.bench.sections.ipoib import add_port

SWITCH = f"{ADDRESSES[0]}:4793"


def measure(ends: tuple[End, End], row: Row, runs: int) -> list[float]:
    return [perftest(ends, "ib_write_bw", 3, "-s", "65536") for _ in range(runs)]


@contextmanager
def fabric(*switch: str) -> Iterator[Measure]:
    """Without the command of a switch, the ports are cabled to each other."""
    with module("sluice"), module("ib_umad"), module("ib_ipoib"), module("rdma_ucm"), veth_pair() as pair, \
            ExitStack() as stack:
        if switch:
            run(*pair[0].prefix, *"ip link set lo up".split())
            stack.enter_context(server(
                [*pair[0].prefix, *switch, "--listen", SWITCH, "--allow", f"{ADDRESSES[0]}/24"],
                lambda: SWITCH in run(*pair[0].prefix, "ss", "-lun")))
        first, second = (add_port(stack, end, number, "datagram", SWITCH if switch else "")
                         for number, end in enumerate(pair))
        # The connection manager needs it, so it stays, but sweeps seldom.
        helper('opensm_start "$1" "$PARTITIONS_4K" --sweep 10', first.device)
        stack.callback(helper, "opensm_stop")
        helper('eventually "$@"', *second.prefix, "ping", "-c1", "-W1", first.address)
        yield partial(measure, (first, second))


SECTION = Section(
    "InfiniBand: perftest through the tunnel, two CPUs, wall clock",
    [Row("switch-write", "write, 64 KiB", "MiB/s", (Goal("switch", "back-to-back", 0.5),))],
    # The first has the priority that the unit gives it.
    {"switch": partial(fabric, "nice", "-n", "-10", "sluice-switch"),
     "switch-nice-0": partial(fabric, "sluice-switch"), "back-to-back": fabric},
)

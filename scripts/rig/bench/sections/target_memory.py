# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What idle queues cost nvmet-sluice, and nvmet-rdma without SRQs, by the page allocator's count."""
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rig import ROOT, build
from rig.bench import Goal, Measure, Row, Section
from rig.bench.machine import helper, module, one_device, server

QUEUES = 64
PAGES_PER_MIB = 2**20 / mmap.PAGESIZE


def pages_in_use() -> tuple[int, int]:
    """All allocated pages, and those of them that are not the slab allocator's."""
    stat = {name: int(value) for name, value in map(str.split, Path("/proc/vmstat").read_text().splitlines())}
    pages = sum(value for name, value in stat.items() if name.startswith("pgalloc_")) - stat["pgfree"]
    return pages, pages - stat["nr_slab_reclaimable"] - stat["nr_slab_unreclaimable"]


def connections() -> int:
    return helper("rdma resource show qp type RC state RTS").count("\n") // 2


def cost_of_queues(address: str, capsule_data: int) -> tuple[int, int]:
    nqn = helper('eventually no_connections; target_set_port param_inline_data_size "$1"; echo "$NQN"',
                 str(capsule_data)).strip()
    before = pages_in_use()
    with server([str(ROOT / "build/bin/nvmf-test-host"), address, nqn, "hold", f"count={QUEUES}", "depth=128"],
                lambda: connections() == QUEUES):
        after = pages_in_use()
    return after[0] - before[0], after[1] - before[1]


def measure(address: str, row: Row, runs: int) -> list[float]:
    """Receive buffers are what a port with in-capsule data takes, and one without does not."""
    def pages() -> int:
        everything, whole_pages = cost_of_queues(address, 4096)
        return everything if row.name == "target-memory" else whole_pages - cost_of_queues(address, 0)[1]

    return [pages() / PAGES_PER_MIB for _ in range(runs)]


@contextmanager
def served_by(target: str) -> Iterator[Measure]:
    with one_device("sluice") as end, module(target):
        try:
            helper('nvme_export "$1"', end.address)
            # The device's pool of CQs is made once, and stays.
            cost_of_queues(end.address, 0)
            yield partial(measure, end.address)
        finally:
            helper("nvme_unexport")


GOALS = (Goal("sluice-target", "stock-target", 4),)
SECTION = Section(
    f"Targets: {QUEUES} idle queues of depth 128, two CPUs",
    [Row("target-buffers", "Target, receive buffers", "MiB", GOALS, lower_is_better=True),
     Row("target-memory", "Target, all memory with the host's", "MiB", lower_is_better=True)],
    {"sluice-target": partial(served_by, "nvmet_sluice"), "stock-target": partial(served_by, "nvmet_rdma")},
    prepare=partial(build, "stock", "test-programs"),
)

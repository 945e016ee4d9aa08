# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""nvmet-sluice beside nvmet-rdma, under the same host and on the same device."""
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rig.bench import Goal, Measure, Row, Section
from rig.bench.machine import one_device
from rig.bench.nvme import fio_iops, null_disk
from rig.bench.sections.storage import COUNT_INSTRUCTIONS, MILLISECONDS

WORK = {
    "target-read": ("4 KiB random read, depth 32", "--rw=randread", "--bs=4k", "--iodepth=32"),
    "target-write": ("4 KiB random write, depth 32", "--rw=randwrite", "--bs=4k", "--iodepth=32"),
    "target-read-1": ("4 KiB random read, depth 1", "--rw=randread", "--bs=4k", "--iodepth=1"),
    "target-write-64k": ("64 KiB write, depth 8", "--rw=write", "--bs=64k", "--iodepth=8"),
}


@contextmanager
def served_by(target: str) -> Iterator[Measure]:
    with one_device("sluice") as end, null_disk("rdma", end.address, target) as disk:
        yield lambda row, runs: fio_iops(disk, runs, MILLISECONDS // 2, *WORK[row.name][1:])


SECTION = Section(
    "Targets: fio on null_blk over the direct link, one CPU, time counted in instructions",
    [Row(name, f"Target, {work[0]}", "IOPS", (Goal("sluice-target", "stock-target", 1),))
     for name, work in WORK.items()],
    {"sluice-target": partial(served_by, "nvmet_sluice"), "stock-target": partial(served_by, "nvmet_rdma")},
    COUNT_INSTRUCTIONS,
)

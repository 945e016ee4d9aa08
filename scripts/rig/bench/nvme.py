# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Measuring NVMe over Fabrics with fio."""
import json
from collections.abc import Iterator
from contextlib import contextmanager

from rig.bench.machine import helper, module, run


@contextmanager
def null_disk(transport: str, address: str, target: str = "") -> Iterator[str]:
    """Export null_blk, connect to it and yield the disk. The target is a module, by default the stock one."""
    where = "" if transport == "loop" else f",traddr={address},trsvcid=4420"
    run("modprobe", f"nvme_{transport}")
    with module("null_blk"), module(target or ("nvme_loop" if transport == "loop" else f"nvmet_{transport}")):
        try:
            yield helper('nvme_export "$1" /dev/nullb0 "$2"; echo "transport=$2,nqn=$NQN$3" >/dev/nvme-fabrics;'
                         'eventually nvme_find_disk; echo "$NVME_DISK"', address, transport, where).strip()
        finally:
            helper("nvme_disconnect; nvme_unexport")


def fio_iops(disk: str, runs: int, milliseconds: int, *options: str) -> list[float]:
    """One fio does all the runs, as it is slow to start. A short one before them warms up."""
    jobs = [word for length in [milliseconds // 4] + [milliseconds] * runs
            for word in ("--name=run", "--stonewall", f"--runtime={length}ms")]
    report = run("fio", "--output-format=json", "--thread", f"--filename={disk}", "--direct=1",
                 "--ioengine=libaio", "--time_based", "--norandommap", "--gtod_reduce=1", "--disk_util=0",
                 *options, *jobs)
    return [job["read"]["iops"] + job["write"]["iops"] for job in json.loads(report)["jobs"][1:]]

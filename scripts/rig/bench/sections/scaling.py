# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Many QPs and several CPUs at work at once."""
from functools import partial

from rig.bench import Row, Section
from rig.bench.growth import build_program, growth

SECTION = Section(
    "Growth in load: RDMA writes on one device, two CPUs, wall clock",
    [
        Row("many-qps", "1,000 active QPs, 64 KiB", "% of one QP's rate"),
        Row("beside-bulk", "64 B beside a bulk QP on the same CPU", "% of its rate alone"),
        Row("two-pairs", "two pairs on two vectors, 64 KiB", "times one pair's rate"),
    ],
    {"direct": growth, "wire": partial(growth, direct=False)},
    prepare=build_program,
)

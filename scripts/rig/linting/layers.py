# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The driver's calls go one way: no file includes a header of a layer above its own, or beside it."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

DRIVER = "drivers/infiniband/hw/sluice/"
# From the bottom up. The parts of one layer do not know each other.
LAYERS = (
    (r"compat/.*",),
    (r"(device|counters|limits|settings)\.[ch]",),
    (r"memory/.*",),
    (r"link/[^/]*",),
    (r"link/roce/.*", r"link/ib/.*"),
    (r"transport/.*",),
    (r"fault/.*", r"strict/.*"),
    (r"verbs/.*",),
    (r"[^/]*",),
)
# Only the files that put a device together may name a kind of port.
PORTS, ASSEMBLY = 4, len(LAYERS) - 1


def place(name: str) -> tuple[int, str] | None:
    return next(((level, part) for level, parts in enumerate(LAYERS) for part in parts
                 if re.fullmatch(part, name)), None)


def offences(name: str, text: str) -> Iterator[str]:
    if not (own := place(name)):
        yield f"{DRIVER}{name}: its folder is in no layer"
        return
    for number, line in enumerate(text.splitlines(), 1):
        if not (include := re.match(r'#\s*include\s+"(.*)"', line)):
            continue
        other = place(include[1])
        if not other or ".." in include[1]:
            yield f"{DRIVER}{name}:{number}: name {include[1]} from the top of the driver"
        elif other != own and (other[0] >= own[0] or other[0] == PORTS and own[0] != ASSEMBLY):
            yield f"{DRIVER}{name}:{number}: {include[1]} is not in a layer that this file may use"


if __name__ == "__main__":
    found = [offence for path in sys.argv[1:]
             for offence in offences(path.partition(DRIVER)[2], Path(path).read_text())]
    sys.exit("\n".join(found) or 0)

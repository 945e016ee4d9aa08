# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""siw, a peer that Debian's kernel leaves out and its source has."""
import shutil
from pathlib import Path

from rig import CORES, require


def siw_module() -> Path:
    kernel = Path(require("scripts/kernel", "stock"))
    folder = kernel / "siw"
    if not (folder / "siw.ko").exists():
        shutil.copytree(require("scripts/kernel-source") + "/drivers/infiniband/sw/siw", folder,
                        dirs_exist_ok=True)
        require("make", "-s", f"-j{CORES}", "-C", str(kernel / "build"), f"M={folder}", "CONFIG_RDMA_SIW=m",
                "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
    return folder / "siw.ko"

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the test runner, the linters and the benchmark share."""
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUEST = str(ROOT / "scripts/guest")
CACHE = Path(os.environ.get("SLUICE_CACHE") or
             Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice")
CORES = len(os.sched_getaffinity(0))


def require(*command: str) -> str:
    """Run a step that the rest depends on, and return its output. It reports its own errors."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    step = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
    if step.returncode:
        sys.exit(f"{step.stdout}failed: {' '.join(command)}")
    return step.stdout.strip()


def build(kernel: str, *targets: str) -> None:
    require("nice", "make", "-s", f"-j{os.environ.get('SLUICE_JOBS', CORES)}", f"KERNEL={kernel}", *targets)

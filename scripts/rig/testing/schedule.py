# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The order in which jobs run, and what is built beside them."""
import os
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

from rig import build
from rig.testing.job import Job, Result


def run(jobs: list[Job]) -> list[Result]:
    results: list[Result] = []
    printing = threading.Lock()
    slots = int(os.environ.get("SLUICE_GUESTS", 2))
    early = [job for job in jobs if job.kernel and job.kernel != "debug"]
    late = [job for job in jobs if job.kernel == "debug"]

    def run_job(job: Job) -> None:
        # A build that has failed or was interrupted ends the run.
        if job not in early or debug_built.done():
            debug_built.result()
        for result, seconds in job.run():
            with printing:
                results.append(result)
                print("ok  " if result.passed else "FAIL", result.name,
                      f"({seconds:.0f} s)" if seconds >= 2 else "", flush=True)
                if not result.passed:
                    print(textwrap.indent(result.detail.rstrip(), "     | "), flush=True)

    def run_together(size: int, chosen: list[Job]) -> None:
        with ThreadPoolExecutor(max(1, slots // size)) as pool:
            list(pool.map(run_job, [job for job in chosen if job.slots == size]))

    # The debug kernel and then the linters take, at a low priority, the CPU time that the rest leaves.
    with ThreadPoolExecutor(1) as background:
        debug_built = background.submit(lambda: build("debug", "modules") if late else None)
        for kernel in sorted({str(job.kernel) for job in early}):
            build(kernel, "modules", "test-programs")
        linted = background.map(run_job, [job for job in jobs if not job.kernel])
        # Pairs go by themselves: queued behind a single guest, one would keep a slot idle.
        run_together(2, early)
        run_together(1, early + late)
        run_together(2, late)
        list(linted)
    return results

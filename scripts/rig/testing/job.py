# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A job is one process, usually one guest, that reports the results of several tests."""
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from rig import GUEST, ROOT

LOGS = ROOT / "build/test-logs"
# A guest that prints nothing for this long has hung.
SILENCE_SECONDS = 300


@dataclass
class Result:
    name: str
    passed: bool
    detail: str = ""


@dataclass
class Job:
    name: str
    command: list[str]
    parse: Callable[[Iterable[str]], Iterator[Result]]
    expected: list[str] = field(default_factory=list)
    kernel: str | None = None
    slots: int = 1

    def run(self) -> Iterator[tuple[Result, float]]:
        """Yield each result with its seconds. Whatever kept a test from reporting is a failure."""
        LOGS.mkdir(parents=True, exist_ok=True)
        log = LOGS / f"{self.name}.log"
        errors = log.with_suffix(".err")
        results: list[Result] = []
        with log.open("w", buffering=1) as copy, errors.open("w") as stderr, subprocess.Popen(
                self.command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=stderr, text=True, errors="replace") as process:
            last = time.monotonic()

            def lines() -> Iterator[str]:
                nonlocal last
                for number, line in enumerate(process.stdout or ()):
                    if number == 0:
                        last = time.monotonic()
                    copy.write(line)
                    yield line.rstrip("\n")

            for result in self.parse(lines()):
                results.append(result)
                yield result, time.monotonic() - last
                last = time.monotonic()

        reported = {result.name for result in results}
        missing = [name for name in self.expected if name not in reported]
        explained = process.returncode == 1 and not all(result.passed for result in results)
        if missing or not results or (process.returncode and not explained):
            tail = "\n".join(log.read_text().splitlines()[-20:])
            yield Result(f"{self.name} ends cleanly", False,
                         f"{tail}\n{errors.read_text(errors='replace')}"
                         f"exit status {process.returncode}; see {log.relative_to(ROOT)}"), 0
        for name in missing:
            yield Result(name, False, "did not report a result"), 0


def in_guest(options: Iterable[str], *command: str) -> list[str]:
    return [GUEST, "--no-build", "--watchdog", f"--timeout={SILENCE_SECONDS}", *options, "--", *command]

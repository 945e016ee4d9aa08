# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""bats files, whose header lines say where they run. See docs/development.md."""
import argparse
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import ROOT
from rig.testing.job import Job, Result, in_guest

# Runs with the same options share a guest, to save its start.
RUNS_PER_GUEST = 8
ON_HOST = "none"


@dataclass
class Run:
    """Some of one file's tests, on one link."""
    path: Path
    link: str
    label: str
    titles: list[str]

    def shell(self) -> str:
        titles = "|".join(re.sub(r"[][\\.|$(){}?+*^]", r"\\\g<0>", title) for title in self.titles)
        return (f"echo {shlex.quote('run: ' + self.label)}; LINK={shlex.quote(self.link)} " +
                shlex.join(["bats", "--tap", "--print-output-on-failure", "--filter", f"^({titles})$",
                            str(self.path)]) + " || status=1")


def header(text: str, key: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"^# {key}:(.*)", text, re.M)]


def runs_of(path: Path, pattern: re.Pattern[str], slow: bool) -> Iterator[tuple[str, Run]]:
    """Yield the file's runs, each with its guest's options."""
    text = path.read_text()
    titles = [title for _, title in re.findall(r"^@test ([\"'])(.*)\1 {", text, re.M)]
    guests, slow_guests = header(text, "guest"), header(text, "slow-guest")
    if not guests and not slow_guests:
        guests = [""]
    for options in guests + (slow_guests if slow else []):
        for link in " ".join(header(text, "links")).split() or [""]:
            variant = " ".join(filter(None, [link, options.removeprefix(ON_HOST).strip()]))
            label = f"{path.stem} [{variant}]" if variant else path.stem
            if chosen := [title for title in titles if pattern.search(f"{label}: {title}")]:
                yield options, Run(path, link, label, chosen)


def parse(lines: Iterable[str]) -> Iterator[Result]:
    """Read TAP. A failure's explanation follows it, so a failure waits for the next line of TAP."""
    label = ""
    failure = None
    for line in lines:
        test = re.fullmatch(r"(ok|not ok) \d+ (.*?)( # skip.*)?", line)
        if not test and not line.startswith("run: "):
            if failure:
                failure.detail += line.removeprefix("# ") + "\n"
            continue
        if failure:
            yield failure
            failure = None
        if not test:
            label = line.removeprefix("run: ")
        elif test[1] == "ok":
            yield Result(f"{label}: {test[2]}", not test[3], "skipped")
        else:
            failure = Result(f"{label}: {test[2]}", False)
    if failure:
        yield failure


def job_for(number: int, options: str, runs: list[Run]) -> Job:
    command = ["sh", "-c", "; ".join(["status=0", *(run.shell() for run in runs), "exit $status"])]
    name = f"scenarios-{number}-{runs[0].path.stem}"
    expected = [f"{run.label}: {title}" for run in runs for title in run.titles]
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-k", "--kernel", default="stock")
    parser.add_argument("-p", "--pair", action="store_true")
    parser.add_argument("--peer-driver")
    parser.add_argument("--nodes")
    words = shlex.split(options)
    guest, _ = parser.parse_known_args(words)
    return Job(name, command if ON_HOST in words[:1] else in_guest(words, *command), parse, expected, guest.kernel,
               2 if guest.pair or guest.peer_driver or guest.nodes else 1)


def jobs(pattern: re.Pattern[str], slow: bool) -> list[Job]:
    groups: dict[str, list[Run]] = defaultdict(list)
    for path in sorted(ROOT.glob("tests/scenarios/**/*.bats")):
        for options, run in runs_of(path, pattern, slow):
            groups[options].append(run)
    batches = [(options, runs[first:first + RUNS_PER_GUEST])
               for options, runs in groups.items() for first in range(0, len(runs), RUNS_PER_GUEST)]
    return [job_for(number, *batch) for number, batch in enumerate(batches)]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Linters for C++."""
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from rig import ROOT, require
from rig.linting.check import Check
from rig.linting.kernel import is_kernel_code

SOURCES = (".cpp", ".cc")


def clang_format(files: list[Path]) -> Iterator[Check]:
    for path in files:
        if path.suffix in (*SOURCES, ".h", ".hpp") and not is_kernel_code(path):
            yield Check(["clang-format", "--dry-run", "--Werror", str(path)], [path, Path(".clang-format")])


def compiler_flags() -> dict[str, list[str]]:
    """For each source, the flags of its rule that bear on what the code means."""
    flags = {}
    rules = require("make", "--dry-run", "--always-make", "test-programs").replace("\\\n", " ")
    for line in rules.splitlines():
        if re.match(r"\S*(g|c|clang)\+\+ ", line):
            words = shlex.split(re.sub(r"(-isystem|-I) +", r"\1", line))
            for source in (word for word in words if word.endswith(SOURCES)):
                flags[source] = [word for word in words
                                 if re.match(r"-(I|isystem|iquote|D|std=|fno-(rtti|exceptions))", word)]
    return flags


def clang_tidy(files: list[Path]) -> Iterator[Check]:
    sources = [path for path in files if path.suffix in SOURCES]
    if not sources:
        return
    require("make", "-s", "fuzz-headers")
    known = compiler_flags()
    program = shutil.which("clang-tidy-22") or "clang-tidy"
    for path in sources:
        flags = known.get(str(path), ["-std=c++20"])
        inputs = require("g++", "-MM", "-MG", *flags, str(path)).replace("\\\n", "").split()[1:]
        inputs += [str(folder / ".clang-tidy") for folder in path.parents]
        yield Check([program, "--quiet", str(path), "--", *flags],
                    [Path(name) for name in inputs if (ROOT / name).exists()])

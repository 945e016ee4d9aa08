# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Linters for shell and Python, and the check that every file states its licence."""
from collections.abc import Iterator
from pathlib import Path

from rig import CACHE, ROOT
from rig.linting.check import Check

LICENCE = r"SPDX-License-Identifier: (*GPL-2.0\( WITH Linux-syscall-note)\)\? OR BSD-2-Clause"


def written_in(path: Path, suffixes: tuple[str, ...], interpreters: tuple[bytes, ...]) -> bool:
    with (ROOT / path).open("rb") as file:
        first = file.readline(100).strip()
    return path.suffix in suffixes or first.startswith(b"#!") and first.endswith(interpreters)


def python_files(files: list[Path]) -> list[Path]:
    return [path for path in files if written_in(path, (".py",), (b"python3",))]


def shellcheck(files: list[Path]) -> Iterator[Check]:
    libraries = sorted(ROOT.glob("scripts/lib/*.sh"))
    for path in files:
        if written_in(path, (".sh", ".bash", ".bats"), (b"sh",)):
            yield Check(["shellcheck", "--external-sources", "--format=gcc", str(path)], [path, *libraries])


def flake8(files: list[Path]) -> Iterator[Check]:
    if paths := python_files(files):
        yield Check(["/usr/bin/flake8", *map(str, paths)], [*paths, Path(".flake8")])


def mypy(files: list[Path]) -> Iterator[Check]:
    if paths := [path for path in python_files(files) if path.parts[0] != "tests"]:
        yield Check(["/usr/bin/mypy", f"--cache-dir={CACHE}/mypy", *map(str, paths)],
                    [*paths, *sorted(ROOT.glob("scripts/**/*.py")), Path("mypy.ini")])


def spdx(files: list[Path]) -> Iterator[Check]:
    exempt = ("LICENSE", ".gitignore", "debian/", "scripts/debug-kernel.patch")
    paths = [path for path in files
             if not str(path).startswith(exempt) and path.suffix not in (".md", ".json", ".svg")]
    if paths:
        yield Check(["sh", "-c", 'licence=$1; shift; ! grep -L "$licence" "$@" | '
                     'sed "s/$/: no SPDX line for GPL-2.0 OR BSD-2-Clause/" | grep .',
                     "spdx", LICENCE, *map(str, paths)], paths)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every module here is a section of the benchmark, and is found by itself."""
import importlib
import pkgutil

from rig.bench import Section


def all_sections() -> dict[str, Section]:
    return {found.name: importlib.import_module(f"{__name__}.{found.name}").SECTION
            for found in pkgutil.iter_modules(__path__)}

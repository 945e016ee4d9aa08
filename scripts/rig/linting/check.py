# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One run of a linter, remembered by the content of its inputs once it has passed."""
import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rig import CACHE, ROOT


@dataclass
class Check:
    command: list[str]
    inputs: list[Path]
    folder: Path = ROOT

    def key(self) -> str:
        """The same in every checkout, and different for a new release of the linter."""
        program = Path(shutil.which(self.command[0]) or self.command[0])
        digest = hashlib.sha256(repr((self.command, program.stat().st_mtime)).replace(str(ROOT), "").encode())
        for path in self.inputs:
            digest.update(hashlib.sha256((ROOT / path).read_bytes()).digest())
        return digest.hexdigest()

    def findings(self) -> str:
        stamp = CACHE / "lint" / self.key()
        if stamp.exists():
            return ""
        linter = subprocess.run(["nice", *self.command], cwd=self.folder, text=True, errors="replace",
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if linter.returncode:
            return linter.stdout or f"{self.command[0]}: exit status {linter.returncode}\n"
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
        return ""

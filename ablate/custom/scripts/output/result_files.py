"""The files in a run's `{out}` that its `results` name."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from ablate.custom.scripts.settings import STDOUT
from ablate.errors import RunError
from ablate.store.files import to_backup


class ResultFiles:
    def __init__(self, out: Path, results: Sequence[str], seed: int) -> None:
        self.out = out
        self.wanted = [source.replace("{seed}", str(seed)) for source in results if source != STDOUT]

    def found(self) -> list[Path]:
        """In the order of `results`. Of a glob's matches, version_10 follows version_9."""
        paths = []
        for source in self.wanted:
            names = glob.glob(source.removeprefix("{out}/"), root_dir=self.out, recursive=True)
            names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
            paths += [self.out / name for name in names if not name.endswith(".bak")]
        return [path for path in dict.fromkeys(paths) if path.is_file()]

    def require(self) -> None:
        if self.wanted and not self.found():
            there = ", ".join(sorted(path.name for path in self.out.glob("*"))[:20]) or "nothing"
            raise RunError(f"It did not write {' or '.join(self.wanted)}. That folder holds {there}.")

    def retire(self) -> None:
        """What an earlier attempt left must not pass for this attempt's."""
        for path in self.found():
            with to_backup(path).open("rb") as earlier:
                first = earlier.readline(1 << 16)
            is_header = first.endswith(b"\n") and not re.search(rb"[,\t;]-?[\d.]+\s*$", first)
            if is_header and path.suffix.lower() in (".csv", ".tsv"):
                path.write_bytes(first)  # A script that resumes may only append rows.

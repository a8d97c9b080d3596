"""Processor time of `ablate analyze` on large tables, beside that of reading the same file with pandas.

python benchmarks/analyze.py [ROWS]
"""

import os
import resource
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd


def seconds(*words: str) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return used() - before


def main(rows: int) -> None:
    random, index = np.random.default_rng(0), np.arange(rows)
    keys = {"model": [f"m{n}" for n in index % 5], "task": [f"t{n}" for n in index // 5 % 2]}
    tables = {
        "a run a row": ({"seed": index // 10, "score": random.normal(80, 1, rows)}, []),
        "an example a row": (
            {"seed": index // 10 % 2, "question": index // 20, "score": random.random(rows) < 0.7},
            ["--example", "question"],
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for number, (title, (columns, flags)) in enumerate(tables.items()):
            pd.DataFrame(keys | columns).to_csv(file := f"runs{number}.csv", index=False)
            plain = seconds("-c", f"import pandas; pandas.read_csv('{file}')")
            flags = ["--by", "model", "--metric", "score", "--dataset", "task", *flags]
            ours = seconds("-m", "ablate", "analyze", file, *flags)
            print(f"{rows:,} rows, {title}: {ours:.1f} s with the report, {ours / plain:.1f} times pandas")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)

"""Shares of a study, and the SLURM example with a stand-in for `sbatch`."""

import json
import os
import subprocess
import sys

import pytest

from ablate.errors import InputError
from tests.harness.processes import PATIENCE
from tests.harness.studies import TOY, TOY_SEARCH
from tests.needs import ROOT

SBATCH = """#!/usr/bin/env bash
# Runs the job at once, and each task of an array in turn.
set -e
echo "$*" >> submitted
tasks=1
while [[ $1 == --* ]]; do
    [[ $1 == --array=1-* ]] && tasks=${1#--array=1-}
    shift
done
for task in $(seq "$tasks"); do
    SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_PER_TASK=1 bash "$@" >&2
done
echo "$(wc -l < submitted);cluster"
"""


@pytest.mark.parametrize("first", [0, 1])
def test_shards_are_disjoint_and_whole(new_lab, first):
    """Each has a store of its own, so no lock or finished run keeps them apart."""
    labs = [new_lab(TOY, factors={"a": {"x": [0.0, 2.0, 3.0]}}) for _ in range(3)]
    for index, lab in enumerate(labs, first):
        lab.train(shard=(index, 3))
    shares = [[run for run, _ in lab.trained()] for lab in labs]
    assert sorted(run for share in shares for run in share) == sorted({run["id"] for run in lab.status()})
    assert sorted(map(len, shares)) == [2, 3, 3]


def test_a_shard_refuses_what_it_cannot_do(new_lab):
    lab = new_lab(TOY, search=TOY_SEARCH)
    with pytest.raises(InputError, match="Run `ablate search` first"):
        lab.train(shard=(0, 2))
    for shard in (3, 2), (0, 0), (-1, 2):
        with pytest.raises(InputError, match="I from 0 to N"):
            lab.train(shard=shard)
    assert "expected I/N" in lab.command("run", lab.file, "--shard", "/4", code=2)
    assert not lab.trained()


@pytest.mark.slow
def test_the_slurm_example_chains_search_shards_and_report(new_lab):
    alone, lab = (new_lab(TOY, search=TOY_SEARCH) for _ in range(2))
    alone.train("seeds=3")
    study = lab.folder / "my study.yaml"
    entries = json.loads(lab.file.read_text()) | {"name": "study"}
    study.write_text(json.dumps(entries))
    (tools := lab.folder / "bin").mkdir()
    for name, text in {
        "sbatch": SBATCH,
        "ablate": '#!/bin/sh\nexec "$PYTHON" -m ablate "$@"',
    }.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    done = subprocess.run(
        [ROOT / "examples/slurm/submit.sh", study, "2", "--set", "seeds=3"],
        cwd=lab.folder,
        env=lab.env(PATH=f"{tools}:{os.environ['PATH']}", PYTHON=sys.executable),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    _, shards, report = (lab.folder / "submitted").read_text().splitlines()
    assert "--dependency=afterok:1 " in shards and "--dependency=afterany:2 " in report
    assert lab.results("seeds=3") == alone.results("seeds=3")
    assert len(lab.trained()) == len(alone.trained())
    assert done.stderr.count("Report:") == 1 and (lab.folder / "reports/study/runs.csv").exists()

"""A real tagger, stopped in each way that a laptop or a cluster has."""

import os
import shutil
import signal

import pytest

from ablate.api import overview
from ablate.study.file.loading import load
from tests.harness.lab import snapshot
from tests.harness.processes import ended, until
from tests.needs import ROOT

KEY = "5ec4e7" * 6 + "abcd"
SLURM = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_NAME": "study",
    "SLURM_NTASKS": "4",
    "SLURM_NNODES": "2",
    "SLURM_PROCID": "3",
    "SLURM_LOCALID": "1",
    "SLURM_NODEID": "1",
}
TAGGER = {
    "datasets": [{"name": "few", "train": "train.tsv", "dev": "dev.tsv", "test": "test.tsv"}],
    "seeds": 1,
    "base": {
        "words": {"vectors": "random", "dim": 8},
        "lstm": {"hidden": 8},
        "train": {"lr": 0.03, "batch_size": 8, "max_epochs": 50, "patience": 50},
    },
    "variants": {"char": {}},
}


def tagger_lab(new_lab, **changes):
    lab = new_lab(TAGGER, **changes)
    for split in "train", "dev", "test":
        sentences = (ROOT / "ablate/resources/sample" / f"{split}.tsv").read_text().split("\n\n")
        (lab.folder / f"{split}.tsv").write_text("\n\n".join(sentences[:48]) + "\n")
    return lab


@pytest.mark.slow
def test_stopped_in_three_ways_it_ends_like_a_run_left_alone(new_lab, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    alone, lab = tagger_lab(new_lab, wandb={"mode": "disabled"}), tagger_lab(new_lab)
    alone.train()
    command, env, reached = ["run", lab.file, "--workers", 1], {"WANDB_API_KEY": KEY, **SLURM}, 0
    folder = type(alone.run_folder())(lab.home / "runs" / alone.run_folder().path.name)
    ways = [(os.killpg, signal.SIGINT, 130), (os.killpg, signal.SIGTERM, 143), (os.kill, signal.SIGKILL, -9)]
    for send, number, code in ways:
        driver = lab.start(*command, **env)
        until(lambda reached=reached: folder.epochs() >= reached + 2, driver)
        assert len(lab.processes()) >= 2
        send(driver.pid, number)
        ended(driver, code)
        until(lambda: not lab.processes() and not folder.locked())
        (run,) = lab.status()
        assert run["state"] == "interrupted" and reached + 2 <= run["epoch"] < 50
        reached = run["epoch"]
    lab.command(*command, **env)

    assert lab.results() == alone.results()
    (predictions,) = snapshot(lab.home, "test.predictions.tsv").values()
    assert [predictions] == list(snapshot(alone.home, "test.predictions.tsv").values())
    assert any(line.split(b"\t")[-1].startswith(b"B-") for line in predictions.splitlines())
    # The kill may fall between an epoch's checkpoint and its line in the status.
    assert lab.result(lab.status()[0])["resumed_from_epoch"] in (reached, reached + 1)
    assert alone.result(alone.status()[0])["resumed_from_epoch"] == 0
    written = snapshot(lab.folder)
    assert any(path.suffix == ".wandb" for path in written) and any("reports" in p.parts for p in written)
    assert not [path for path, content in written.items() if KEY.encode() in content]


def test_a_moved_study_trains_nothing_and_an_edited_corpus_is_not_mixed_in(new_lab):
    lab = tagger_lab(new_lab, wandb={"mode": "disabled"}, seeds=2)
    short = "train.max_epochs=1"
    lab.train(short, shard=(0, 2))
    first = snapshot(lab.home / "runs", "result.json")
    lab.folder = shutil.move(lab.folder, lab.folder.with_name("mes études [2]"))
    lab.home, lab.file = lab.folder / "home", lab.folder / "study.yaml"
    lab.train(short, shard=(0, 2))
    assert snapshot(lab.home / "runs", "result.json") == first
    before = [run["id"] for run in lab.status(short)]

    with (lab.folder / "train.tsv").open("a") as corpus:
        corpus.write("\nA\tO\nnew\tO\nsentence\tO\n")
    lab.train(short, shard=(1, 2))
    assert [run["state"] for run in lab.status(short)] == ["planned", "done"]
    reported = list(overview.report(load(lab.file, [short]), home=lab.home).runs["id"])
    assert len(reported) == 1 and reported[0] not in before

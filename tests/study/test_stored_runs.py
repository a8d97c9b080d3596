"""Which stored runs are a study's, and whether they can still be trusted."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

import ablate
from ablate.api.stored.cleaning import clean
from ablate.api.stored.merging import merge
from ablate.ner.api.locating import locate
from tests.harness.lab import cut, snapshot
from tests.harness.studies import TINY
from tests.harness.toy_tagger import Toy

STUDY = TINY.replace("[sample]", "[{name: mine, train: train.tsv, dev: train.tsv, test: train.tsv}]")
STUDY += "variants: {glove: {}}\n"
LAYER = """\
from torch import nn
class Mine(nn.Module):
    def __init__(self, width): super().__init__()
    def forward(self, x, batch): return x
"""


def project(lab, folder, word="gout", study=STUDY):
    lab.write(study, f"{folder}/study.yaml")
    lab.write(f"Has\tO\n{word}\tB-Disease\n\n", f"{folder}/train.tsv")
    return f"{folder}/study.yaml"


def run(lab, file, *sets):
    lab.ablate("run", file, "--workers", 0, sets=sets)
    return done(lab, file, *sets)


def done(lab, file, *sets):
    runs = json.loads(lab.ablate("status", file, "--json", sets=sets).out)["runs"]
    return [run["id"] for run in runs if run["state"] == "done"]


def test_studies_of_one_name_stay_apart(toy):
    a, b, twin = project(toy, "a"), project(toy, "b", "flu"), project(toy, "twin")
    first = run(toy, a)
    toy.write("notes", "reports/study/mine.txt")
    assert not done(toy, b) and "another folder" in toy.ablate("report", b, code=2).err
    assert "another study of this name" in toy.ablate("run", b, "--workers", 0).err
    (aside,) = toy.folder.glob("reports/study.*")
    assert first[0] in (aside / "runs.csv").read_text() and first[0] not in toy.report()
    second = done(toy, b)
    assert run(toy, twin) == first != second
    toy.ablate("report", a)
    assert "ablate run a/study.yaml" in toy.report() and toy.report("mine.txt") == "notes"
    assert not any(str(toy.folder).encode() in text for text in snapshot(toy.folder / "reports").values())

    project(toy, "twin", "acne")
    run(toy, twin)
    assert "Several studies" in toy.ablate("clean", "study", "--yes", code=2).err
    for file in twin, b, a:
        toy.ablate("clean", file, "--yes")
    assert (done(toy, a), done(toy, b)) == (first, second) and len(toy.calls()) == 6


def test_moved_copied_merged_and_unrecorded_studies_are_found(toy, monkeypatch):
    toy.move_home("a/data")
    old = run(toy, project(toy, "a"), "train.lr=0.5")
    ids = run(toy, "a/study.yaml", "seeds=1")
    shutil.copytree("a", "copy")
    Path("a").rename("moved")
    toy.move_home("merged")
    merge("moved/data")
    assert done(toy, project(toy, "else")) == ids and not clean(ablate.load_study("else/study.yaml"))
    toy.move_home("moved/data")
    assert done(toy, "moved/study.yaml") == ids and old[1] in toy.ablate("clean", "moved/study.yaml").out

    toy.move_home("copy/data")
    for folder in toy.home.glob("studies/*/*.origins"):
        shutil.rmtree(folder)
    assert run(toy, "copy/study.yaml", "train.lr=0.5") == old
    run(toy, "copy/study.yaml")
    assert not clean("study", yes=True) and done(toy, "copy/study.yaml", "seeds=1") == ids

    made = yaml.safe_load(TINY) | {"name": "made", "variants": {"glove": {"train.lr": 0.01}}}
    runs = ablate.run(made, workers=0).runs
    monkeypatch.chdir("copy")
    assert ablate.results(made).runs.equals(runs)


def test_edits_are_named_and_a_revert_finds_and_keeps_its_runs(toy, monkeypatch):
    monkeypatch.setattr("ablate.usercode.modules.may_import", lambda: False)
    own = "{glove: {encoder.layer: 'layer:Mine', words: {vectors: words.vec, dim: 2}}}"
    file = project(toy, ".", study=STUDY.replace("{glove: {}}", own))
    toy.write(LAYER, "layer.py")
    toy.write("gout 1 2\nhas 3 4\n", "words.vec")
    first = run(toy, file)
    assert "differs" not in toy.ablate("report", file).err and "could not" not in toy.report()

    toy.write("gout 1 2\nhas 3 5\n", "words.vec")
    assert "used: the word vectors of 'glove'." in toy.ablate("status", file).err
    toy.write("gout 1 2\nhas 3 4\n", "words.vec")
    toy.write(LAYER + "SIZE = 2\n", "layer.py")
    toy.write("Has\tO\nflu\tB-Disease\n\n", "train.tsv")
    before = snapshot(toy.home)
    for text in toy.ablate("status", file).err, toy.ablate("report", file).err, toy.report():
        assert "the dataset mine (train.tsv" in text and "the code in layer.py" in text
    assert snapshot(toy.home) == before
    assert run(toy, file) != first

    toy.write(LAYER, "layer.py")
    toy.write("Has\tO\ngout\tB-Disease\n\n", "train.tsv")
    assert not clean("study") and not clean(ablate.load_study(file), yes=True)
    assert done(toy, file) == first and locate(f"{file}:glove").result.id in first

    Path("train.tsv").unlink()
    assert "The dataset mine could not be checked" in toy.ablate("report", file).err
    assert first[0] in toy.report("runs.csv")[0].values() and str(toy.folder) not in toy.report()
    script = (
        "import ablate, sys; ablate.status('study.yaml'); assert not {'torch', 'layer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_wrong_and_damaged_runs_are_not_done(toy, monkeypatch, capsys):
    file = project(toy, ".", study=STUDY.replace("seeds: 2", "seeds: 3"))
    bad, broken, sound = run(toy, file)
    shutil.copytree(toy.home, "other")
    for path in (toy.home / "runs" / bad).rglob("result.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"revision": 0}))
    cut(toy.home / "runs" / broken / "result.json")
    monkeypatch.setattr(Toy, "known_fault", lambda *_: "its text was garbled", raising=False)

    assert [run["state"] for run in toy.status()] == ["wrong", "damaged", "done"]
    assert f"Wrong, since its text was garbled: {bad}" in toy.ablate("status", file).out
    assert "1 are done and at most 2 are to train" in toy.dry_run().out
    told = toy.ablate("report", file).err
    assert bad in told and broken in told and "its text was garbled" in toy.report()
    assert [row["id"] for row in toy.report("runs.csv")] == [broken, sound]
    locate(bad)
    assert f"The run {bad} is wrong, since" in capsys.readouterr().err

    assert "is wrong in the other store" in merge(toy.home, home="other").notes[-1]
    assert merge("other").copied["runs"] == 2 and len(done(toy, file)) == 3

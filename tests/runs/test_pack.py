"""A pack is unzipped somewhere else, after all that it was made from is gone."""

import gzip
import json
import shutil
import sys
import zipfile
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import pytest

from tests.custom.test_edits import HELPER, SCRIPT, STUDY
from tests.harness import lit
from tests.harness.lab import Lab
from tests.harness.studies import LIT, TINY

SAMPLE = Path(str(files("ablate") / "resources/sample"))


def contents(path):
    with zipfile.ZipFile(path) as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in found.items()}


@contextmanager
def elsewhere(lab, tmp_path_factory, monkeypatch, name="pack.zip"):
    assert not [name for name, data in contents(name).items() if str(lab.folder).encode() in data]
    shutil.unpack_archive(name, there := tmp_path_factory.mktemp("there"))
    for path in lab.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with Lab(there / "study") as other:
        other.move_home("data")
        yield other


def one_more_seed(lab, seeds):
    """Gives the report's runs.csv from before."""
    assert "differs" not in lab.ablate("report", "study.yaml").err
    before, stored = lab.report("runs.csv"), set(lab.home.glob("runs/*"))
    times = {path: path.stat().st_mtime_ns for path in lab.home.glob("runs/**/result.json")}
    lab.run(f"seeds={seeds}")
    assert times.items() <= {p: p.stat().st_mtime_ns for p in lab.home.glob("runs/**/result.json")}.items()
    runs = lab.status(f"seeds={seeds}")
    assert {run["state"] for run in runs} <= {"done", "pruned"}
    assert {p.name for p in set(lab.home.glob("runs/*")) - stored} == {
        r["id"] for r in runs if r["seed"] == seeds - 1
    }
    return before


@pytest.mark.parametrize("corpora", [False, True])
def test_a_tagger_with_files_all_over(toy, tmp_path_factory, monkeypatch, corpora):
    shutil.copytree(SAMPLE, "far/corpus")
    toy.write("".join(f"{word} {'0.5 ' * 7}0.25\n" for word in ("the", "of")), "far/vectors.txt")
    splits = f"[{{name: own, train: ../far/corpus/train.tsv, dev: {toy.folder}/far/corpus/dev.tsv, "
    study = TINY.replace("[sample]", splits + "test: ../far/corpus/te*.tsv}]").replace(
        "disabled", "disabled, entity: me"
    )
    search = "search: {trials: 2, space: {train.lr: [1e-3, 2e-3]}}\n"
    toy.write(
        study + search + "variants: {a: {model: glove}, b: {model: glove, lstm.hidden: 4, against: a}}\n",
        "exp/study.yaml",
    )
    toy.ablate("run", "exp/study.yaml", "--workers", 0, sets=[f"words.vectors={toy.folder}/far/vectors.txt"])
    table, said = (
        toy.report("runs.csv"),
        toy.ablate("pack", "study", "pack.zip", *["--corpora"] * corpora).out,
    )
    held = b"".join(contents("pack.zip").values())
    word = max((SAMPLE / "test.tsv").read_bytes().split(), key=len)
    assert (word in held) == corpora and b"entity: me" not in held and "scores of 8 runs" in said
    assert ("files/outside/1/train.tsv" in said) != corpora
    assert "exists already" in toy.ablate("pack", "study", "pack.zip", code=2).err
    with elsewhere(toy, tmp_path_factory, monkeypatch) as other:
        other.ablate("report", "report")
        if not corpora:
            other.ablate("report", "study.yaml")
            assert other.report("runs.csv") == table and "damaged" not in other.report()
            shutil.copytree(SAMPLE, "files/outside/1", dirs_exist_ok=True)
        assert one_more_seed(other, 3) == table and len(other.calls()) == 2


@pytest.mark.slow
def test_a_module_with_a_package_on_the_path(undrawn, tmp_path_factory, monkeypatch):
    lab = undrawn
    lab.write("import shared.rates\n" + Path(lit.__file__).read_text(), "src/lit.py")
    lab.write("", "site/shared/__init__.py"), lab.write("RATE = 1\n", "site/shared/rates.py")
    monkeypatch.syspath_prepend(lab.folder / "site")
    base = LIT["base"] | {"module": f"{lab.folder}/src/lit.py:Net", "train": {"max_epochs": 1}}
    lab.write(json.dumps(LIT | {"base": base, "datasets": ["../src/lit:Data"]}), "exp/study.yaml")
    lab.ablate("run", "exp/study.yaml", "--workers", 0)
    table = lab.report("runs.csv")
    lab.ablate("pack", "exp/study.yaml", "pack.zip")
    with elsewhere(lab, tmp_path_factory, monkeypatch) as other:
        assert one_more_seed(other, 2) == table


def test_further_metrics_outlast_the_predictions(undrawn, tmp_path_factory, monkeypatch):
    undrawn.write(TINY + "metrics: [overlap_f1]\nvariants: {dictionary: }\n")
    undrawn.run()
    table = undrawn.report("runs.csv")
    undrawn.ablate("pack", "study", "pack.zip")
    with elsewhere(undrawn, tmp_path_factory, monkeypatch) as other:
        other.run()
        assert other.report("runs.csv") == table and float(table[0]["test_overlap_f1"]) > 0
        assert "no weights" in other.ablate("export", "study:dictionary", "model", code=2).err


@pytest.mark.parametrize("absolute", [False, True])
def test_a_script(undrawn, tmp_path_factory, monkeypatch, absolute):
    lab, start = undrawn, undrawn.folder if absolute else ".."
    script = SCRIPT.replace("given =", "parser.add_argument('--rows', type=open)\ngiven =")
    lab.write("import near\n" + script, "src/train.py"), lab.write("", "src/near.py")
    lab.write(HELPER, "site/helper.py"), lab.write("1,2\n", "rows/rows.csv")
    monkeypatch.setenv("PYTHONPATH", str(lab.folder / "site"))
    monkeypatch.syspath_prepend(lab.folder / "site")
    base = STUDY["base"] | {"command": f"python {start}/src/train.py --seed {{seed}} {{options}}"}
    more = {"datasets": [{"name": "d", "files": {"rows": f"{start}/rows/rows.csv"}}]}
    more |= {"search": {"trials": 2, "space": {"options.x": [1.0, 2.0]}}}
    lab.write(json.dumps(STUDY | more | {"base": base}), "exp/study.yaml")
    lab.ablate("run", "exp/study.yaml", "--workers", 0)
    scores = [row["test_acc"] for row in lab.report("runs.csv")]
    lab.ablate("pack", "study", "pack.zip", "--corpora")
    with elsewhere(lab, tmp_path_factory, monkeypatch) as other:
        assert "has 2 of 2 trials already" in other.run().err
        assert [row["test_acc"] for row in one_more_seed(other, 3)] == scores


def test_no_key_and_no_path_is_packed_and_no_part_of_a_file_is_left(undrawn, monkeypatch):
    lab = undrawn
    lab.write(json.dumps(STUDY | {"seeds": 1})), lab.write(SCRIPT, "train.py"), lab.write(HELPER, "helper.py")
    lab.train()
    for comment, words in (f"wandb.login(key='{'ab12' * 10}')", "a key"), (lab.folder / "x", "--keep-paths"):
        lab.write(f"# {comment}\n{HELPER}", "helper.py")
        assert words in lab.ablate("pack", "study", "out/pack.zip", code=2).err
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", lambda *_: Path("/dev/full").write_bytes(b"x"))
        lab.ablate("pack", "study", "out/pack.zip", "--keep-paths", code=2)
    assert not list(Path("out").iterdir())
    lab.ablate("pack", "study", "out/pack.zip", "--keep-paths")

"""`list`, `show`, `diff`, studies by name and `--variant`."""

import json
import shutil

import pytest

import ablate
from tests.harness.studies import TINY, TOY

VARIANTS = "variants: {a: {model: glove}, b: {model: glove, lstm.hidden: 4, against: a}}\n"


def shown(lab, *words):
    return json.loads(lab.ablate(*words, "--json").out)


def test_a_run_is_found_by_id_folder_or_variant_and_two_are_compared(toy):
    assert shown(toy, "list") == {"studies": []}
    toy.write(TINY + VARIANTS)
    toy.run()
    (study,) = shown(toy, "list")["studies"]
    assert [study[key] for key in ("name", "file", "runs", "done")] == ["study", str(toy.file), 4, 4]
    best = max(toy.status(variant="b"), key=lambda run: toy.result(run)["dev"]["values"]["f1"])
    for name in best["id"], best["id"][:7].upper(), best["path"], "study:b", "study.yaml:b":
        run = shown(toy, "show", name)
        assert (run["id"], run["state"], run["settings"]["lstm"]["hidden"]) == (best["id"], "done", 4)
        assert run["scores"]["test"] == toy.result(best)["test"]["values"] and "result.json" in run["files"]
    assert "lstm.hidden" in toy.ablate("show", "study:b").out
    (other,) = toy.status(variant="a", seed=best["seed"])
    found = shown(toy, "diff", other["id"], "study:b")
    assert found["settings"] == {"lstm.hidden": [8, 4]} and found["inputs"] == found["code"] == {}
    assert "No difference in: inputs, code, versions" in toy.ablate("diff", other["id"], "study:b").out
    for name, words in ("study", "several variants"), ("stdy:a", "'study'?"), ("ffffff", "no run in"):
        assert words in toy.ablate("show", name, code=2).err


def test_a_failure_is_given_with_its_reason(new_lab):
    lab = new_lab(TOY, variants={"a": {}, "b": {"fault": "raises"}})
    lab.__enter__().train()
    failed = shown(lab, "status", "study")["runs"][1]
    assert failed["state"] == "failed" and "it broke" in failed["reason"]
    assert any(
        failed["id"] in line and "it broke" in line for line in lab.ablate("status", "study").out.split("\n")
    )
    run = shown(lab, "show", "study:b")
    assert "it broke" in run["reason"] and "Traceback" in run["log"] and run["scores"] == {}
    assert shown(lab, "diff", "study:a", "study:b")["settings"]["fault"] == ["", "raises"]


def test_a_name_stands_for_a_file_even_one_that_is_gone_and_never_for_two(toy):
    toy.write(TINY + VARIANTS)
    toy.run("name=small", "seeds=1")
    toy.run()
    assert len(shown(toy, "status", "small")["runs"]) == 2
    (toy.folder / "sub").mkdir()
    shutil.copy(toy.file, toy.folder / "sub")
    toy.ablate("run", "sub/study.yaml", "--workers", 0)
    said = toy.ablate("status", "study", code=2).err
    assert "2 studies are called 'study'" in said and "sub/study.yaml" in said
    shutil.rmtree(toy.folder / "sub")
    toy.file.unlink()
    toy.ablate("run", "small", "--workers", 0, sets=["seeds=3"])
    toy.ablate("run", "reports/small/study.yaml", "--workers", 0)
    assert len(toy.calls()) == 6 and (toy.folder / "reports/small/study.yaml").exists()
    # As an earlier release left it.
    for folder in *toy.home.glob("studies/*/*.origins"), "reports":
        shutil.rmtree(folder)
    assert [run["state"] for run in shown(toy, "status", "small")["runs"]] == ["done"] * 6
    assert "file is gone" in toy.ablate("report", "small").err
    assert "Give the file" in toy.ablate("run", "small", code=2).err


def test_a_study_made_in_python_has_a_recipe_that_runs(toy):
    data = ablate.load_study(toy.write(TINY + VARIANTS), ["name=mine", "notes=no: 1e-3"]).data
    toy.file.unlink()
    toy.write("a X\n", "reports/mine/study.yaml")
    toy.write("".join(f"{word} {'0.5 ' * 7}0.25\n" for word in ("the", "of")), "own.txt")
    data["base"]["words"]["vectors"] = str(toy.folder / "own.txt")
    folder = ablate.run(data, workers=0).folder
    assert "ablate run reports/mine/study.yaml" in toy.report(name="mine")
    assert (folder / "study.yaml.1.bak").read_text() == "a X\n"
    assert str(toy.folder) not in (folder / "study.yaml").read_text()
    toy.ablate("run", "reports/mine/study.yaml", "--workers", 0)
    assert len(toy.calls()) == 4 and [path.name for path in folder.parent.iterdir()] == ["mine"]
    assert len(ablate.status("mine")) == len(ablate.results("mine").runs) == 4


@pytest.mark.parametrize("more", ["", "seeds: {min: 2, max: 4}\n"])
def test_only_the_chosen_variants_train_and_the_study_stays_whole(toy, more):
    search = "search: {trials: 2, space: {train.lr: [1e-3, 2e-3]}}\nfactors: {b: {words.dim: [4]}}\n"
    toy.write(TINY.replace("seeds: 2\n", more or "seeds: 2\n") + VARIANTS + search)
    rows = shown(toy, "run", "study.yaml", "--dry-run", "--variant", "b")["rows"]
    assert {row["variant"] for row in rows} == {"b"}
    toy.ablate("run", "study.yaml", "--workers", 0, "--variant", "b")
    assert {run["kind"] for run in toy.status(variant="b", state="done")} == {"trial", "final", "factor"}
    assert {run["id"] for run in toy.status(variant="b")} == set(toy.calls())
    assert "The search of a on sample has not ended" in toy.report() and "incomplete" in toy.report()
    before = toy.status(variant="b")
    toy.ablate("run", "study.yaml", "--workers", 0, "--variant", "a")
    assert toy.status(variant="b") == before and toy.status(variant="a", kind="final", state="done")
    assert "Choose from: a, b" in toy.ablate("run", "study.yaml", "--variant", "zzz", code=2).err


def test_set_reaches_the_keys_of_datasets(toy):
    toy.write(TINY.replace("[sample]", "[sample, {name: other, corpus: sample}]") + VARIANTS)
    assert "--set datasets.0.fraction=0.5" in toy.dry_run("fraction=0.5", code=2).err
    study = ablate.load_study("study.yaml", ["datasets.*.fraction=0.5"])
    assert [entry["fraction"] for entry in study.spec.datasets] == [0.5, 0.5]
    assert study.command.count("--set") == 1

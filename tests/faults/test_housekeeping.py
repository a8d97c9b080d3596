"""`ablate clean` and `ablate merge`."""

import json
import shutil

import pytest

from ablate.api import overview
from ablate.api.stored.cleaning import clean
from ablate.api.stored.merging import merge
from ablate.errors import InputError
from ablate.study.file.loading import load
from tests.harness.lab import cut, snapshot
from tests.harness.processes import ended, until
from tests.harness.studies import LIT, LIT_SEARCH, TOY, TOY_SEARCH


def kinds(found):
    return sorted(item.kind for item in found)


@pytest.mark.slow
def test_clean_removes_only_when_told_and_only_what_is_unused(new_lab):
    lab = new_lab(TOY, seeds=1)
    for overrides in ["x=5"], [], ["seeds=2"]:
        lab.train(*overrides)
    own = [lab.home / name for name in ("runs/mine.txt", "inputs/text/mine.txt", "downloads/corpus.zip")]
    own += [lab.home / name for name in ("cache/answer", "cache/datasets/mine.json", "runs/.notes.draft")]
    own += [lab.home / "cache/mine/0123456789abcdef.json"]
    for path in [*own, lab.run_folder().path / ".0123abcd.draft", lab.home / "cache/vectors.lock"]:
        path.parent.mkdir(exist_ok=True)
        path.write_text("x")
    assert kinds(clean(home=lab.home)) == ["draft"]
    assert kinds(clean(home=lab.home, cache=True)) == ["cache", "draft"]
    assert kinds(clean("study", home=lab.home)).count("manifest") == 1

    before = snapshot(lab.home)
    assert "x=5" in lab.command("clean", lab.file) and snapshot(lab.home) == before
    assert kinds(clean(load(lab.file), home=lab.home)) == ["draft", "input", "manifest", "run"]
    assert "Removed" in lab.command("clean", lab.file, "--cache", "--yes")
    assert not clean(load(lab.file), home=lab.home) and all(path.exists() for path in own)
    assert len(list(lab.home.glob("runs/*/result.json"))) == 4
    assert len(list(lab.home.glob("inputs/text/*"))) == 4
    trained = lab.trained()
    lab.train("seeds=2")
    assert lab.trained() == trained


def test_clean_keeps_searches_whole_or_removes_them_whole(new_lab):
    lab = new_lab(TOY, seeds=1, search=TOY_SEARCH)
    settings = ["search.seed=1"], ["search.trials=6"], []
    for overrides in settings:
        lab.train(*overrides)
    before = [lab.results(*overrides) for overrides in settings]
    assert kinds(clean(load(lab.file), home=lab.home, yes=True)).count("search") == 1
    for overrides, results in zip(settings, before, strict=True):
        lab.train(*overrides)
        assert lab.results(*overrides) == results


def test_clean_keeps_the_inputs_that_other_inputs_name_and_drops_unused_scores(new_lab):
    lab = new_lab(LIT)
    shutil.copy(lab.folder / "lit.py", lab.folder / "other.py")
    lab.train("datasets=['other:Data']")
    lab.train("datasets=['other:Data']", "evaluate=dev")
    assert kinds(clean("study", home=lab.home, yes=True)) == ["manifest", "scores"]


@pytest.mark.slow
def test_clean_refuses_to_guess(new_lab):
    lab = new_lab(TOY, seeds=1)
    with pytest.raises(InputError, match="holds no studies"):
        clean(home=lab.home, yes=True)
    (lab.folder / "hold").touch()
    driver = lab.start("run", lab.file, "--workers", 0, "--shard", "0/2")
    until(lab.trained, driver)
    with pytest.raises(InputError, match="Another command is using"):
        clean(home=lab.home, yes=True)
    driver.kill()
    ended(driver, -9)
    assert not clean(home=lab.home, yes=True)
    with pytest.raises(InputError, match="Did you mean 'study'"):
        clean("stdy", home=lab.home)
    cut(*lab.home.glob("studies/*/*.json"))
    with pytest.raises(InputError, match="is damaged"):
        clean(home=lab.home, yes=True)


@pytest.mark.slow
def test_seeds_from_two_homes_give_the_report_of_one_study(new_lab):
    whole, lab, other = (new_lab(TOY, seeds=5) for _ in range(3))
    whole.train()
    lab.train("seeds=3")
    other.train("seeds=[3, 4]")
    theirs = snapshot(other.home)
    assert "runs       4" in lab.command("merge", other.home)
    assert snapshot(other.home) == theirs
    lab.train()
    assert len(lab.trained()) == 6 and lab.results() == whole.results()
    ours, wanted = (overview.report(load(each.file), home=each.home) for each in (lab, whole))
    assert ours.table.equals(wanted.table) and ours.comparisons.equals(wanted.comparisons)
    again = merge(other.home, home=lab.home)
    assert (again.copied.total(), again.shared, again.notes) == (0, 4, [])


@pytest.mark.slow
def test_merge_extends_a_search_and_adds_scores(new_lab):
    lab, other = new_lab(LIT, search=LIT_SEARCH), new_lab(LIT, search=LIT_SEARCH)
    lab.train("search.trials=2", "evaluate=dev")
    other.train()
    merged = merge(other.home, home=lab.home)
    assert (merged.copied["trials"], merged.copied["scores"], merged.notes) == (2, 1, [])
    assert [run["epoch"] for run in lab.status()] == [run["epoch"] for run in other.status()]
    runs = snapshot(lab.home / "runs")
    lab.train()
    assert snapshot(lab.home / "runs") == runs and lab.results() == other.results()
    merge(other.home, home=(empty := lab.folder / "empty"))
    assert snapshot(empty / "inputs") == snapshot(other.home / "inputs")


def test_on_a_clash_ours_stays(new_lab, monkeypatch):
    lab, other = (new_lab(TOY, seeds=1, search=TOY_SEARCH) for _ in range(2))
    lab.train("evaluate=dev")
    monkeypatch.setenv("DRIFT", "0.5")
    other.train("search.trials=5")
    before = snapshot(lab.home / "runs")
    notes = merge(other.home, home=lab.home).notes
    assert (
        f"Run {lab.status('evaluate=dev')[-1]['id']} has different results in the other store. Ours is kept."
        in notes
    )
    assert sum("has different trials in the other store" in note for note in notes) == 1
    shared = {path.parts[0] for path in before}
    assert {k: v for k, v in snapshot(lab.home / "runs").items() if k.parts[0] in shared} == before


def test_merge_passes_over_damage_and_refuses_the_rest(new_lab):
    lab, other = new_lab(TOY), new_lab(TOY)
    other.train()
    for source, refusal in (lab.folder, "holds no studies"), (other.home, "this store itself"):
        with pytest.raises(InputError, match=refusal):
            merge(source, home=other.home)
    path = other.run_folder(-1).path / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade ablate"):
        merge(other.home, home=lab.home)
    assert not lab.home.exists()
    cut(path)
    merged = merge(other.home, home=lab.home)
    assert merged.copied["runs"] == 3 and merged.notes == [f"{path} is damaged, and is skipped."]

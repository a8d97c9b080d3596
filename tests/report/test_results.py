"""`results.json.gz`, and the verdicts that are made from it."""

import gzip
import json
import shutil
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import ablate
from ablate.api.reporting import collect, rebuild, records_of, seeds_needed
from ablate.errors import InputError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data.splits import write_split
from ablate.ner.report.reporter import NerReporter
from ablate.report import result_set
from ablate.report.build import build
from ablate.report.result_set import FILE, ExtraScore, ResultSet, RunRecord
from ablate.store.manifest import Dataset, Manifest, RunRef, VariantRecord
from ablate.store.results import Metric, Scores
from tests.harness.studies import TINY
from tests.report import reference
from tests.report.synthetic import Made, drawn, ladder

pytestmark = pytest.mark.usefixtures("drawings")
LOSS = Metric(name="loss", direction="min", formula="none")


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def apart(made):
    """Give each dataset splits of its own."""
    for dataset in made.manifest.datasets:
        dataset.folds = [{split: dataset.name + key for split, key in fold.items()} for fold in dataset.folds]
    return made


def test_the_file_alone_gives_the_same_bytes_and_holds_no_path(tmp_path):
    made = apart(ladder(tmp_path, datasets=("one", "two"), folds=2))
    made.manifest.written = 12.5
    made.manifest.warnings = [f"'{tmp_path}/my vectors/v.txt' covers little"]
    made.store.run(made.run("gat", 3, fold=1).id).fail(f"no {tmp_path}/x.txt in {made.store.home}")
    for folder, skill in ("a", 0.5), ("b", 0.9):
        for fold in 1, 2:
            point = {"words.vectors": f"{tmp_path}/{folder}/v.txt"}
            made.run("char", 0, drawn(skill, fold), kind="factor", point=point, fold=fold)
    first = made.report(margin=3, metrics=["strict_f1"]).folder
    assert tmp_path.name not in gzip.decompress((first / FILE).read_bytes()).decode()
    assert "v.txt (1)" in (text := (first / "README.md").read_text()) and "v.txt (2)" in text

    shutil.rmtree(made.store.home)
    (copy := tmp_path / "copy").mkdir()
    shutil.copy(first / FILE, copy)
    assert ablate.results(copy).folder == copy
    assert files(copy) == files(first)


def test_the_command_tests_a_report_again_and_a_margin_changes_no_key(toy):
    toy.write(TINY + "variants: {a: {model: glove}, b: {model: char, against: a}}")
    toy.run()
    (folder,) = (toy.folder / "reports").iterdir()
    before, stored = files(folder), files(toy.home / "studies")
    toy.ablate("report", "study.yaml", "--set", "margin=99", "--set", "metrics=[strict_f1]")
    assert "has not run with these settings" not in (text := (folder / "README.md").read_text())
    assert "The margin is 99" in text and "test_strict_f1" in pd.read_csv(folder / "runs.csv")
    assert files(toy.home / "studies") == stored

    shutil.rmtree(toy.home)
    toy.ablate("report", str(folder), "--set", "margin=null", "--set", "metrics=[]")
    assert files(folder) == before


def test_a_margin_turns_inconclusive_into_equivalent(tmp_path, monkeypatch):
    folder = ladder(tmp_path).report().folder
    assert list(rebuild(folder).comparisons.verdict) == ["better", "inconclusive", "better"]
    again = rebuild(folder / FILE, ["margin=10", "notes=Tested again."])
    assert list(again.comparisons.verdict) == ["better", "equivalent", "better"]
    assert "Tested again." in (folder / "README.md").read_text()
    for override, message in ("seeds=3", "needs the study"), ("margin=-1", "greater than 0"):
        with pytest.raises(InputError, match=message):
            rebuild(folder, [override])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "README.md").write_text("mine")
    assert rebuild(tmp_path / shutil.copy(folder / FILE, ".")).folder == tmp_path / "reports" / "made"
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_file_that_is_cut_newer_or_huge_is_refused(tmp_path, monkeypatch):
    whole = (ladder(tmp_path).report().folder / FILE).read_bytes()
    fields = json.loads(gzip.decompress(whole))

    def packed(**changed):
        return gzip.compress(json.dumps(fields | changed).encode())

    cases = {
        whole[:-40]: "cannot be read",
        b"name: study": "Not a gzipped file",
        packed(format=2): "format version 2",
        packed(runs=[]): "one run for each use",
        packed(task="parsing"): "task 'parsing'",
        packed(doubts=["x" * 10**6]): "unpacks to more than 1 MB",
    }
    monkeypatch.setattr(result_set, "MAX_BYTES", 10**6)
    for content, message in cases.items():
        (tmp_path / FILE).write_bytes(content)
        with pytest.raises(InputError, match=message):
            rebuild(tmp_path)


def test_intervals_are_those_of_the_documented_test_and_it_is_named(tmp_path):
    report = ladder(tmp_path).report()
    a, b = ([drawn(0.8, name, "corpus", None, seed).counts for seed in range(3)] for name in ("char", "gat"))
    row = report.comparisons.iloc[1]
    assert (row.low, row.high, row.p) == pytest.approx(reference.interval(a, b))
    assert "a t-test over seeds and documents" in (report.folder / "README.md").read_text()
    assert report.pooled.empty and not (report.folder / "pooled.csv").exists()


def test_pooling_leaves_out_cuts_and_allows_for_what_datasets_share(tmp_path):
    made = apart(ladder(tmp_path, datasets=("one", "two", "three")))
    one, two, three = made.manifest.datasets

    def pooled():
        records = records_of(collect(made.study(), made.manifest, made.store))
        report = build(records)
        row = report.pooled.iloc[1] if len(report.pooled) else None
        return row, report.comparisons.delta[1::3].tolist(), " ".join(records.independence.notes)

    free, deltas, notes = pooled()
    assert list(free.index) == (
        [
            "variant",
            "against",
            "datasets",
            "delta",
            "low",
            "high",
            "p",
            "p_adjusted",
            "verdict",
            "wins",
            "p_heterogeneity",
        ]
    )
    assert (free.datasets, free.wins, notes) == (3, sum(delta > 0 for delta in deltas), "")
    assert free.delta == pytest.approx(fmean(deltas))

    # An older manifest says nothing of shared sentences, but the store has them.
    for dataset, texts in (one, "abc"), (two, "cde"), (three, "xyz"):
        test = write_split(made.store, [Sentence((text,), ()) for text in texts])
        dev = write_split(made.store, [Sentence((dataset.name,), ())])
        dataset.folds = [{"train": dev, "dev": dev, "test": test}]
    tied, _, notes = pooled()
    assert "one and two share test data" in notes
    assert tied.delta == free.delta and tied.high > free.high

    one.files = two.files = {"train.tsv": "digest"}
    one.sizes = [{"train": {"sentences": 9}}]
    cut, _, notes = pooled()
    assert notes == "one and two come from the same corpus, so only two is pooled."
    assert (cut.datasets, cut.delta) == (2, pytest.approx(fmean(deltas[1:])))

    one.corpus = two.corpus = three.corpus = "digest"
    assert pooled()[0] is None

    for dataset in one, two, three:  # One data module and its files, with other options.
        dataset.corpus, dataset.files, dataset.overlaps = None, one.files, {}
        dataset.folds = [dict.fromkeys(("train", "dev", "test"), dataset.name)]
    assert pooled()[0].equals(free)
    made.manifest.uses[3].id = made.manifest.uses[0].id
    assert "one and two share runs" in pooled()[2]


def test_effects_are_means_over_the_other_components(tmp_path):
    made = Made(tmp_path)
    for crf in False, True:
        for gated in False, True:
            made.variant(f"v{crf:d}{gated:d}", 0.6 + 0.2 * crf).manifest.cells[f"v{crf:d}{gated:d}"] = {
                "crf": crf,
                "gated": gated,
            }
    report = made.report()
    effects = pd.read_csv(report.folder / "effects.csv")
    assert list(effects) == ["dataset", "effect", "delta", "low", "high", "p", "p_adjusted", "verdict"]
    means = report.runs.groupby("variant").test_f1.mean()
    weights = {"crf": [-0.5, -0.5, 0.5, 0.5], "gated": [-0.5, 0.5, -0.5, 0.5], "crf:gated": [1, -1, -1, 1]}
    assert dict(zip(effects.effect, effects.delta, strict=True)) == pytest.approx(
        {name: means @ own for name, own in weights.items()}
    )
    assert effects.verdict[0] == "better"


def test_the_report_replays_the_looks_that_asked_for_seeds(tmp_path):
    made = Made(tmp_path, metric=LOSS, looks=(3, 6))

    def add(name, seed):
        loss = {"base": 5, "good": 1, "same": 5.01}[name] + 0.1 * (seed * 7 % 3)
        made.run(name, seed, Scores(values={"loss": loss}))

    for name in "base", "good", "same":
        made.variant(name, against=["base"] * (name != "base"))
        for seed in range(3):
            add(name, seed)
    needed = seeds_needed(made.study(), made.manifest, made.store)
    assert needed == {("corpus", "base"): [3, 4, 5], ("corpus", "same"): [3, 4, 5]}
    assert not seeds_needed(made.study(margin=2), made.manifest, made.store)
    assert any("The next interim analysis needs 6 seeds" in text for text in made.report().warnings)

    for (_, name), seeds in needed.items():
        for seed in seeds[: 2 if name == "same" else 3]:
            add(name, seed)
    made.store.run(made.run("same", 5).id).fail("out of memory")
    assert not seeds_needed(made.study(), made.manifest, made.store)
    report = made.report()
    rows = report.comparisons[["verdict", "seeds", "against_seeds", "failed"]].to_numpy().tolist()
    assert rows == [["better", 3, 3, 0], ["inconclusive", 5, 6, 1]]
    assert report.comparisons.p_adjusted[0] == pytest.approx(report.comparisons.p[0] * 2 * 9 / 3)
    assert "Interim analyses (looks) at 3 and 6 seeds" in (report.folder / "README.md").read_text()


def test_further_metrics_of_own_models_get_welchs_interval_or_a_warning(tmp_path):
    made = Made(tmp_path, metric=LOSS).variant("a").variant("b", against=["a"])
    accuracy = {"a": [0.7, 0.72, 0.75], "b": [0.8, 0.79, 0.85]}
    for name, values in accuracy.items():
        for seed, value in enumerate(values):
            ece = 0.1 if (name, seed) != ("b", 1) else float("nan")
            made.run(name, seed, Scores(values={"loss": 1 - value, "accuracy": value, "ece": ece}))
    report = made.report(metrics=["accuracy", {"name": "ece", "direction": "min"}, "acuracy", "loss"])
    assert list(report.runs)[-7:] == ["seconds"] + [
        f"{split}_{name}" for name in ("accuracy", "ece", "acuracy") for split in ("dev", "test")
    ]
    rows = pd.read_csv(report.folder / "metrics.csv").set_index("metric")
    welch = ttest_ind(accuracy["b"], accuracy["a"], equal_var=False).confidence_interval()
    assert (rows.low["accuracy"], rows.high["accuracy"]) == pytest.approx(tuple(welch))
    assert rows.delta.isna().tolist() == [False, True, True]
    said = " ".join(report.warnings)
    assert "'acuracy', so its columns are empty. The runs have accuracy, ece and loss." in said
    assert "There is no test ece for 1 run: b (1)." in said


def test_counted_metrics_are_pooled_over_folds_by_their_types(tmp_path, monkeypatch):
    def measure(self, store, ref, result, names):
        # Each fold has one type, so the macro F1 of both is the mean of the folds' F1.
        counts, value = result.test.counts, result.test.values["f1"]
        macro = ExtraScore(value=0, formula="macro_f1", counts=counts, types=[f"type {ref.fold}"])
        return {"test": {"macro": macro, "again": ExtraScore(value=value, formula="f1", counts=counts)}}

    monkeypatch.setattr(NerReporter, "measure", measure)
    report = ladder(tmp_path, folds=2).report(metrics=["macro", "again"])
    rows, numbers = report.metrics.set_index("metric"), ["delta", "low", "high"]
    assert rows.loc["again", numbers].to_numpy() == pytest.approx(report.comparisons[numbers].to_numpy())
    means = report.runs.groupby("variant").test_f1.mean()
    assert rows.delta["macro"].iloc[0] == pytest.approx(means["char"] - means["glove"])
    pd.testing.assert_frame_equal(rebuild(report.folder).metrics, report.metrics)


def test_imported_runs_need_only_scores_and_a_doubtful_verdict_is_flagged():
    scores = {"a": [0.0, 1.0], "b": [7.9, 8.0, 8.1]}
    manifest = Manifest(
        **dict.fromkeys(["name", "key", "inputs", "command"], "x"),
        metric=Metric(name="acc", direction="max", formula="none"),
        evaluate="test",
        datasets=[Dataset(name="all", folds=[{}])],
        variants=[
            VariantRecord(name=n, label=n, against=["a"] * (n == "b"), seeds=[], components=[], settings={})
            for n in scores
        ],
        uses=[
            RunRef(id=f"{name}{seed}", kind="final", dataset="all", variant=name, seed=seed)
            for name, values in scores.items()
            for seed in range(len(values))
        ],
    )
    runs = [RunRecord(test=Scores(values={"acc": value})) for value in np.concatenate(list(scores.values()))]
    report = build(records_of(ResultSet(manifest=manifest, runs=runs, imported=True)))
    assert report.folder is None and list(report.runs)[-2:] == ["seed", "acc"]
    assert report.comparisons.p[0] == pytest.approx(ttest_ind(*scores.values(), equal_var=False).pvalue)
    assert [text for text in report.warnings if "can overstate" in text and "b against a" in text]

"""Whole runs of the taggers, through the product's own loop."""

import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from seqeval import metrics

import ablate
from ablate.api.overview import dry_run
from ablate.api.running import RunOptions, train
from ablate.engine import machine
from ablate.ner.inputs.data_module import NerData
from ablate.ner.models.averaging import Average
from ablate.ner.presets import MODELS
from ablate.ner.variants import CharTagger, GATTagger, GCNTagger, GloveTagger
from ablate.store.files import read_json
from tests.models.batches import encoded, sentence
from tests.needs import ROOT, SHARED, need

SAMPLE = ROOT / "ablate/resources/sample"
BASE = {
    "words": {"vectors": "fit", "dim": 12},
    "chars": {"dim": 8},
    "lstm": {"hidden": 16, "dropout": 0.1},
    "graph": {"units": 8, "heads": 2},
    "train": {"lr": 3e-2, "max_epochs": 3},
}


def run(home, **study):
    """The folder of each run, by variant and seed."""
    study = ablate.load_study({"datasets": ["sample"], "seeds": 1, "base": BASE, **study})
    assert not train(study, RunOptions(workers=0, device="cpu", home=home)).failures
    return {(row.variant, row.seed): Path(row.path) for row in ablate.status(study, home=home).itertuples()}


def predictions(folder):
    return (folder / "test.predictions.tsv").read_text()


def weights(folder):
    (path,) = folder.parent.glob("*.ckpt")
    return torch.load(path, weights_only=True)["weights"]


@pytest.mark.slow
def test_a_seed_decides_all_and_the_test_file_nothing(tmp_path, parser):
    variants = {
        "gat": {"words": {"dropout": 0.05}, "train": {"average": 0.9, "clip": 1, "schedule": "cosine"}}
    }
    first = run(tmp_path / "first", seeds=2, variants=variants)
    again = run(tmp_path / "again", variants=variants)["gat", 0]
    assert read_json(again / "result.json")["test"]["values"]["f1"] > 0
    assert predictions(again) == predictions(first["gat", 0]) != predictions(first["gat", 1])

    shutil.copytree(SAMPLE, tmp_path / "corpus")
    (tmp_path / "corpus/test.tsv").write_text("Zorbitis\tB-Novel\nhürts\tO\n")
    files = {split: str(tmp_path / f"corpus/{split}.tsv") for split in ("train", "dev", "test")}
    changed = run(tmp_path / "changed", datasets=[{"name": "own", **files}], variants=variants)["gat", 0]
    assert predictions(changed).startswith("Zorbitis\tB-Novel")
    torch.testing.assert_close(weights(changed), weights(again), atol=0, rtol=0)


@pytest.mark.parametrize("average", [0, 0.9])
def test_scores_are_seqevals_and_the_best_epochs(home, average):
    folder = run(home, variants={"char": {"train": {"max_epochs": 6, "average": average}}})["char", 0]
    rows = [[line.split("\t") for line in block.splitlines()] for block in predictions(folder).split("\n\n")]
    gold, found = ([[row[column] for row in block] for block in rows if block] for column in (1, 2))
    result = read_json(folder / "result.json")
    for name in "precision", "recall", "f1":
        expected = 100 * getattr(metrics, f"{name}_score")(gold, found)
        assert 0 < result["test"]["values"][name] == pytest.approx(expected)
    best = max(epoch["dev"] for epoch in result["curve"])
    assert result["dev"]["values"]["f1"] == pytest.approx(best, abs=1e-4)


def test_training_stops_when_dev_stalls(home):
    settings = {"train": {"lr": 1e-9, "max_epochs": 50, "patience": 2}}
    result = read_json(run(home, variants={"glove": settings})["glove", 0] / "result.json")
    assert (result["best_epoch"], result["epochs"]) == (1, 3)


@pytest.mark.slow
def test_every_baseline_on_the_five_types_of_jnlpba(tmp_path, parser, tiny_bert):
    need((SHARED / "mirror").is_dir(), "../shared")
    variants = {name: {} for name in MODELS if name not in ("glove", "char", "gcn", "gat")}
    variants["multitask"] = {"multitask": {"helpers": [{"corpus": "ncbi-disease", "limit": 30}]}}
    variants["transformer"] = variants["bert"] = {"transformer": {"name": tiny_bert}}
    variants["tuned"] = {"model": "transformer", "transformer": {"name": tiny_bert, "tune": True}}
    variants["best"] = {"pretrain": {"text": ["ncbi-disease"], "dim": 8}}
    variants["strong"] = {"train": {"max_epochs": 2}}
    base = {**BASE, "train": {"lr": 3e-2, "max_epochs": 2}}
    runs = run(tmp_path, datasets=[{"corpus": "jnlpba", "limit": 120}], base=base, variants=variants)
    assert len(runs) == len(variants)
    for (name, _), folder in runs.items():
        scores = read_json(folder / "result.json")["test"]
        types = set(scores["breakdowns"]["type"])
        assert "protein" in types and types <= {"protein", "DNA", "RNA", "cell_line", "cell_type"}, name
        assert len(predictions(folder).split("\n\n")) == 121, name
    for name in "dictionary", "crf", "crf-clusters":
        assert read_json(runs[name, 0] / "result.json")["test"]["values"]["f1"] > 0


@pytest.mark.slow
def test_deterministic_baselines_run_once_and_stand_on_either_side(home, parser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {
        "datasets": ["sample"],
        "seeds": 2,
        "base": BASE,
        "baselines": ["dictionary"],
        "variants": {"crf": {"against": ["dictionary", "char"]}, "char": {}},
    }
    results = ablate.run(study, workers=0, device="cpu", home=home)
    assert results.runs.variant.value_counts().to_dict() == {"char": 2, "crf": 1, "dictionary": 1}
    assert results.comparisons.p.notna().tolist() == [True, True]
    for variant in "crf", "dictionary":
        tagger = ablate.load_tagger(ablate.load_study(study), variant, home=home)
        moved = ablate.load_tagger(tagger.export(tmp_path / variant))
        assert moved.tag("She took aspirin for asthma.") == tagger.tag("She took aspirin for asthma.") != []


def test_the_dictionary_takes_the_longest_match(tmp_path):
    (tmp_path / "train.tsv").write_text("lung\tB-Part\n\nlung\tB-Ill\ncancer\tI-Ill\n\nok\tO\n")
    (tmp_path / "test.tsv").write_text("lung\tO\ncancer\tO\nof\tO\nlung\tO\nLung\tO\n")
    files = {"train": tmp_path / "train.tsv", "dev": tmp_path / "train.tsv", "test": tmp_path / "test.tsv"}
    folder = run(tmp_path / "home", datasets=[{"name": "x", **files}], variants={"dictionary": {}})
    tags = [line.split("\t")[2] for line in predictions(folder["dictionary", 0]).strip().splitlines()]
    assert tags == ["B-Ill", "I-Ill", "O", "B-Part", "O"]


def test_a_helper_corpus_enters_the_id_and_its_overlap_is_reported(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = []
    for split in "dev", "test":
        helper = {"name": "other", "train": SAMPLE / f"{split}.tsv"}
        variants = {"multitask": {"multitask": {"helpers": [helper]}, "train": {"max_epochs": 1}}}
        study = {"datasets": ["sample"], "seeds": 1, "base": BASE, "variants": variants}
        found.append(results := ablate.run(study, workers=0, device="cpu", home=home))
        assert any(
            f"{split} sentences" in line and "helper corpus other" in line for line in results.warnings
        )
    assert found[0].runs.id[0] != found[1].runs.id[0]


def test_emulated_bfloat16_is_announced(home, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(machine, "CPUINFO", info := tmp_path / "cpuinfo")
    monkeypatch.setattr(machine, "lacks_bfloat16", machine.lacks_bfloat16.__wrapped__)
    info.write_text("flags\t: avx2 avx512_bf16\n")
    assert not machine.lacks_bfloat16("cpu")
    info.write_text("flags\t: avx2 fma\n")
    run(home, variants={"glove": {"train": {"precision": "bfloat16", "max_epochs": 1}}})
    assert "This processor has no bfloat16" in caplog.text


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("lacking", [False, True])
def test_a_dry_run_foresees_emulated_bfloat16(home, monkeypatch, precision, lacking):
    monkeypatch.setattr(machine, "lacks_bfloat16", lambda device: lacking)
    variants = {"glove": {"train": {"precision": precision}}}
    study = ablate.load_study({"datasets": ["sample"], "base": BASE, "variants": variants})
    warned = any("no bfloat16" in line for line in dry_run(study, home=home).advice)
    assert warned == (lacking and precision == "bfloat16")


def test_each_epoch_has_other_batches_and_every_sentence_once():
    draw = random.Random(0)
    split, _ = encoded([sentence(draw.randint(3, 40)) for _ in range(400)] + [sentence(2000)])
    data, epochs = NerData(split, split, seed=0), []
    for number in 0, 1:
        data.trainer = SimpleNamespace(current_epoch=number)
        batches = list(data.train_dataloader())
        assert sorted(at for batch in batches for at in batch.sentences) == list(range(401))
        assert max(batch.longest * len(batch.sentences) for batch in batches) <= 32 * 128
        epochs.append({frozenset(batch.sentences) for batch in batches if 400 not in batch.sentences})
    assert len(epochs[0] & epochs[1]) <= 1


def test_the_average_stands_in_for_the_weights_and_gives_them_back():
    weight, average = torch.ones(1), Average(0.75, [torch.zeros(1)])
    average.update([weight], steps=1000)
    average.show([weight], True)
    assert weight == 0.25
    average.show([weight], False)
    assert weight == 1


@pytest.mark.parametrize(
    ("kind", "layers"),
    [
        (GloveTagger, "WordVectors"),
        (CharTagger, "WordVectors CharCNN"),
        (GCNTagger, "WordVectors CharCNN GCN GCN"),
        (GATTagger, "WordVectors CharCNN GAT GAT"),
    ],
)
def test_the_four_modules_have_the_papers_layers(kind, layers):
    module = kind.untrained([sentence(3, (0, 1, "A"))])
    assert " ".join(type(layer).__name__ for layer in [*module.embedders, *module.graph]) == layers
    assert module.encoder.forwards.input_size == (200 if kind is GloveTagger else 230)
    assert module.decoder.linear.in_features == {GCNTagger: 50, GATTagger: 300}.get(kind, 400)

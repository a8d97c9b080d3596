"""Vectors from unlabelled text: which sentences they see, what they learn, and how they travel."""

import shutil
import zipfile
from importlib.resources import files

import numpy as np
import pytest
import torch

import ablate
from ablate.ner.kit import check_model
from ablate.ner.vectors import subwords, unlabelled
from ablate.ner.vectors.index import VectorSource
from tests.harness.lab import snapshot

STUDY = """\
datasets: {name: d, train: train.tsv, dev: dev.tsv, test: test.tsv, also_test: [more.tsv]}
seeds: 1
wandb: {mode: disabled}
base:
  words: {layer: none}
  chars: {layer: none}
  lstm: {hidden: 8}
  pretrain: {text: text.txt, dim: 6}
  train: {lr: 3e-2, max_epochs: 1}
variants:
  char: {}
"""
SPLITS = {
    "train": ["Gout hurts ."],
    "dev": ["Results", "The IL-2 gene ( on 4q ) causes no gout ."],
    "test": ["Sjögren syndrome dries the eyes of Dr. Who ."],
    "more": ["Asthma narrows the airways of children ."],
}
STEMS = ["an", "leuk", "septic", "tox", "isch", "ur"]
TEXT = "".join(
    f"{who} suffered from {stem}emia today.\nWe purified {stem}olase in {where}.\n"
    for stem in STEMS
    for who, where in [("He", "vitro"), ("She", "water"), ("They", "buffer")]
)


@pytest.fixture
def study(undrawn):
    for name, sentences in SPLITS.items():
        rows = (
            "".join(f"{token}\t{'O' if at else 'B-X'}\n" for at, token in enumerate(sentence.split()))
            for sentence in sentences
        )
        undrawn.write("\n".join(rows), f"{name}.tsv")
    undrawn.write(TEXT, "text.txt")
    undrawn.write(STUDY)
    return undrawn


def kept(lab, *sets):
    """What a dry run says of the text that is kept, and the vectors' digest."""
    said = lab.dry_run(*sets)
    line = " ".join((said.out + said.err).split()).partition("pre-training text kept: ")[2]
    words, _, rest = line.partition(" (digest ")
    return words, rest[:16]


def vectors_of(lab, *sets):
    (run,) = lab.status(*sets)
    return VectorSource(lab.store.input("vectors", lab.result(run)["inputs"]["pretrain"]))


@pytest.mark.parametrize(
    ("added", "removed", "repeats"),
    [
        ("RESULTS:", 1, 0),
        ("the  il - 2 GENE (on 4q)\ncauses no gout.", 1, 0),
        ("The IL-2 gene -LRB- on 4q -RRB- causes no gout .", 1, 0),
        ("Sjo\u0308gren syndrome dries the eyes of Dr. Who.", 1, 0),
        ("Sjogren syndrome dries.\n\nThe eyes of Dr.\n\nWho.", 3, 0),
        ("Title: asthma narrows the airways of children, we found.", 1, 0),
        ("HE suffered from anemia today!", 0, 1),
    ],
)
def test_held_out_and_repeated_sentences_change_no_vector(study, added, removed, repeats):
    _, clean = kept(study)
    study.write(f"{TEXT}\n{added}\n", "text.txt")
    wanted = (
        f"for d, 216 tokens in 36 sentences, after removing {removed} that match a dev or test sentence "
        f"and {repeats} repeats"
    )
    assert kept(study) == kept(study, "evaluate=dev") == (wanted, clean)
    assert not list(study.home.glob("inputs/vectors/*"))


def test_other_sentences_stay_though_they_hold_a_short_held_out_one(study):
    _, before = kept(study)
    study.write(f"{TEXT}Results were good. Gout hurts.", "text.txt")
    words, after = kept(study)
    assert "38 sentences, after removing 0" in words and after != before


def test_each_fold_removes_its_own_sentences(study):
    rows = "".join(f"Case\tB-X\n{number}\tO\nends\tO\n\n" for number in range(40))
    study.write(rows, "all.tsv")
    study.write(STUDY.replace(STUDY.splitlines()[0], "datasets: {name: d, all: all.tsv, folds: 2}"))
    study.run("pretrain.text=all.tsv")
    results = [study.result(run) for run in study.status("pretrain.text=all.tsv")]
    assert len({result["inputs"]["pretrain"] for result in results}) == 2
    for fold in 1, 2:
        assert f"fold {fold}, 54 tokens in 18 sentences, after removing 22" in study.report()


def test_an_unseen_word_is_placed_by_its_ending_and_only_with_subwords(study):
    study.run("evaluate=dev")
    source, ids = vectors_of(study, "evaluate=dev"), [run["id"] for run in study.status("evaluate=dev")]
    found = subwords.lookup(source, ["Glycemia", "amylolase", "anemia", "anolase", "§"])
    assert found.shape == (5, 6) and not found[4].any()
    assert np.argmax(found[:2] @ found[2:4].T, axis=1).tolist() == [0, 1]
    assert "text.txt" in study.report() and "216 tokens in 36 sentences" in study.report()

    first = snapshot(source.path)
    study.move_home("other")
    study.run()
    assert [run["id"] for run in study.status()] == ids and snapshot(vectors_of(study).path) == first

    study.run("pretrain.subwords=false")
    found = subwords.lookup(vectors_of(study, "pretrain.subwords=false"), ["Glycemia", "Anemia"])
    assert found.any(axis=1).tolist() == [False, True]


def test_the_vectors_join_the_word_vectors_at_their_scale(built):
    tagger, data = built({"pretrain": {"text": "sample", "dim": 9, "scale": 2}})
    assert [layer.width for layer in tagger.embedders] == [16, 8, 9]
    batch = data.train.batch([3, 1])
    found = tagger.embedders[2](batch)
    assert found.square().mean(1).sqrt().max() == pytest.approx(2)
    assert torch.equal(found[batch.lengths[0] :], tagger.embedders[2](data.train.batch([1])))
    assert tagger.to("meta").embedders[2](batch.to(torch.device("meta"))).is_meta


def test_it_passes_the_kit_alone():
    check_model({"pretrain.text": "sample", "words.layer": "none", "chars.layer": "none"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("missing.txt", "no such file"),
        ("catalog", "Did you mean 'catalogue'"),
        ("sample:test", "is not a training split"),
        ("jnlpba-gold-trees", "is not a training split"),
        ("[dev.tsv, test.tsv]", "too little is left to learn from: 0 sentences, after removing 3"),
        ("[text.txt, empty.txt]", "empty.txt: found no sentences"),
        ("[text.txt, sample]", "with sample it has over 300 tokens"),
    ],
)
def test_text_that_cannot_serve_is_refused(study, monkeypatch, text, message):
    monkeypatch.setattr(unlabelled, "MAX_TOKENS", 300)
    study.write("", "empty.txt")
    said = " ".join(study.dry_run(f"pretrain.text={text}", code=2).err.split())
    assert "pretrain.text" in said and message in said


def test_catalogue_is_each_corpus_once_and_none_is_off(study):
    names = unlabelled.corpora("Catalogue", study.folder)
    assert len(names) == 16 and not {"sample", "ncbi-disease-original"} & set(names)
    assert kept(study, "pretrain.text=none", "chars.layer=cnn") == ("", "")


@pytest.mark.slow
def test_the_vectors_travel_with_refits_ensembles_merges_packs_and_exports(study):
    for split in "train", "dev", "test":
        study.write(files("ablate").joinpath(f"resources/sample/{split}.tsv").read_bytes(), f"{split}.tsv")
    variants = "  again: {model: char, refit: true}\n  two: {ensemble: {of: char, size: 2}}\n"
    own = STUDY.replace("text.txt, dim: 6", "[text.txt, sample, 'de*.tsv'], dim: 30")
    study.write(own.replace(", also_test: [more.tsv]", "").replace("epochs: 1", "epochs: 3") + variants)
    study.run()
    assert len({study.result(run)["inputs"]["pretrain"] for run in study.status()}) == 1
    wanted = study.ablate("predict", "study.yaml:two", "test.tsv").out
    assert any(line["spans"] for line in ablate.load_tagger("study.yaml:two").tag_file("test.tsv"))

    study.ablate("pack", "study", "pack.zip", "--corpora")
    with zipfile.ZipFile("pack.zip") as pack:
        assert any(name.endswith("files/text.txt") for name in pack.namelist())

    first = study.home
    study.move_home("merged")
    study.ablate("merge", first)
    study.ablate("clean", "--cache", "--yes")
    study.ablate("clean", "--yes")
    study.ablate("export", "study.yaml:two", "out")
    study.write("Another sentence.\n" + TEXT, "text.txt")
    said = study.ablate("report", "study.yaml")
    assert "the pre-training text of 'char'" in " ".join(said.err.split())
    for home in first, study.home:
        shutil.rmtree(home)
    assert study.ablate("predict", "out", "test.tsv").out == wanted

"""Lists, catalogue corpora as splits, treebanks, fractions and further test sets."""

import json

import pytest

from ablate.errors import SettingError
from ablate.ner.api import data
from ablate.ner.data import datasets
from ablate.ner.data.splits import read_split
from ablate.ner.parses import parses
from ablate.ner.parses.parses import Parse, prepare_parses, read_parses
from tests.inputs.corpora import columns


@pytest.fixture
def load(store, tmp_path):
    return lambda **entry: datasets.load([{"name": "mine", **entry}], tmp_path, store)[0]


def treebank(path, *sentences):
    """Each word hangs from the last."""
    lines = []
    for words in map(str.split, sentences):
        for number, word in enumerate(words, 1):
            head, label = (0, "root") if number == len(words) else (len(words), "nmod:poss")
            lines.append(f"{number}\t{word}\t_\t_\t_\t_\t{head}\t{'punct' if word == 's1' else label}\t_\t_")
        lines.append("")
    path.write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("marked", [True, False])
def test_a_list_reads_as_its_files_joined(marked, load, tmp_path):
    columns(tmp_path / "b.tsv", 30, marked=marked)
    columns(tmp_path / "a.tsv", 20, marked=marked, start=30)
    columns(tmp_path / "whole.tsv", 50, marked=marked)
    assert load(all=["b.tsv", "a.tsv"]).folds == load(all="whole.tsv").folds == load(all=["whole.tsv"]).folds


def test_an_unmarked_file_in_a_list_is_not_one_document(load, tmp_path):
    columns(tmp_path / "a.tsv", 5)
    path = columns(tmp_path / "b.tsv", 100, marked=False, start=5)
    path.write_text(path.read_text().replace("Disease", "DISEASE"))
    dataset = load(train="a.tsv", dev="a.tsv", test=["a.tsv", "b.tsv"])
    assert dataset.sizes[0]["test"]["documents"] == 5 + 20
    assert "DISEASE to Disease (200)" in " ".join(dataset.caveats)
    assert not any("lacks" in warning for warning in dataset.warnings)


def test_catalogue_corpora_mix_with_files_and_their_leaks_are_named(load, store, tmp_path):
    (sample,) = datasets.load(["sample"], tmp_path, store)
    (tmp_path / "a.tsv").write_text("B-Gene\tp53\nO\tbinds\n")
    mixed = load(
        train=["Sample", "sample:test", "a.tsv"], dev="sample", test="sample", columns={"token": 2, "tag": 1}
    )
    assert mixed.sizes[0]["train"]["sentences"] == 319 + 90 + 1
    assert mixed.folds[0]["test"] == sample.folds[0]["test"]
    assert mixed.catalogue is None and mixed.credit == sample.credit and mixed.caveats == sample.caveats
    said = " ".join(mixed.warnings)
    assert "18 of the test split's documents are also in training" in said and "sample marks no Gene" in said
    assert load(all="sample", folds=2).sizes[0]["test"]["documents"] == (64 + 14 + 18) // 2


def test_a_folder_comes_before_the_catalogue_corpus_of_its_name(load, tmp_path):
    columns(tmp_path / "craft" / "a.tsv")
    assert load(all="craft").credit == ""


def test_trees_are_matched_by_unescaped_tokens_and_other_sentences_go(load, store, tmp_path):
    rows = ["[Ca2+]i rises", 'a/b " ( x', "IL - 2 binds", "no tree"]
    (tmp_path / "a.tsv").write_text("".join(row.replace(" ", "\tO\n") + "\tB-X\n\n" for row in rows))
    treebank(tmp_path / "one.conllu", "-LSB-Ca2+-RSB-i rises", "IL-2 binds")
    treebank(tmp_path / "two.conllu", "a\\/b `` -LRB- x", "other text")
    dataset = load(train="a.tsv", dev="a.tsv", trees="*.conllu")
    assert dataset.folds == load(train="a.tsv", dev="a.tsv", trees=["two.conllu", "one.conllu"]).folds
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank" / "stats.xml").write_text("<treebank/>")
    for path in tmp_path.glob("*.conllu"):
        path.rename(tmp_path / "bank" / path.name)
    assert dataset.folds == load(train="a.tsv", dev="a.tsv", trees="bank").folds
    key = dataset.folds[0]["dev"]
    assert [" ".join(sentence.tokens) for sentence in read_split(store, key)] == rows[:2]
    trees = read_parses(store, prepare_parses(store, key, "gold", tmp_path))
    assert [tree.heads for tree in trees] == [(1, 1), (3, 3, 3, 3)]
    assert "2 of the 4 sentences of the dev split (50.0%). 2 without one are in the" in dataset.notes[0]
    assert dataset.caveats == ["Sentences without a gold tree were left out for every variant: 4."]


def test_inspect_scores_the_study_s_parsers_against_the_trees(store, tmp_path, monkeypatch):
    columns(tmp_path / "a.tsv", 10)
    treebank(tmp_path / "a.conllu", *(f"d{doc} s{n} asthma aspirin" for doc in range(10) for n in (0, 1)))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "meta.json").write_text(json.dumps({"lang": "en", "name": "x", "version": "1.0"}))
    tree = Parse((3, 0, 3, 3), ("nmod", "nmod", "amod", "ROOT"), ("X",) * 4)
    monkeypatch.setattr(parses, "load_parser", lambda *_: lambda texts: (tree for _ in texts))
    (tmp_path / "study.yaml").write_text(
        "datasets: [{name: a, all: a.tsv, trees: a.conllu}]\n"
        "variants: {gcn: {parser: gold}, gat: {parser: mine}, b: {model: gcn, parser: ./absent}}\n"
    )
    (found,) = data.inspect(tmp_path / "study.yaml")
    # Of 80 tokens, ten are punctuation. Ten more have the wrong head, and twenty the wrong label.
    assert found["attachment"] == [{"parser": "mine 1.0", "tokens": 70, "uas": 6000 / 70, "las": 4000 / 70}]
    assert "no attachment score for ./absent" in found["notes"][-1]


def test_a_list_of_fractions_gives_the_datasets_of_each_alone(load, store, tmp_path):
    columns(tmp_path / "a.tsv", 50)
    found = datasets.load([{"name": "a", "all": "a.tsv", "fraction": [1, 0.1, 0.5]}], tmp_path, store)
    assert [(d.name, d.fraction) for d in found] == [("a@0.1", 0.1), ("a@0.5", 0.5), ("a", 1)]
    alone = [load(all="a.tsv", fraction=share) for share in (0.1, 0.5, 1)]
    assert [d.folds for d in found] == [d.folds for d in alone]
    small, middle, whole = ({s.tokens for s in read_split(store, d.folds[0]["train"])} for d in found)
    assert small < middle < whole
    assert len({(d.corpus, d.series) for d in found + alone}) == 1
    other = load(all="a.tsv", split=[60, 20, 20])
    assert other.corpus == found[0].corpus and other.series != found[0].series


def test_datasets_know_the_share_of_scored_text_that_they_have_in_common(store, tmp_path):
    for name, documents, start in ("t", 5, 90), ("a", 10, 10), ("b", 20, 15), ("c", 10, 50):
        columns(tmp_path / f"{name}.tsv", documents, start=start)
    path = tmp_path / "b.tsv"
    path.write_text(path.read_text().replace("asthma\t", "ast\tO\nhma\t"))
    entries = [{"name": name, "train": "t.tsv", "dev": "t.tsv", "test": f"{name}.tsv"} for name in "abc"]
    for _ in "read", "remembered":
        found = datasets.load(entries, tmp_path, store)
        assert [d.overlaps.get("test") for d in found] == [{"b": 0.5}, {"a": 0.25}, None]
    assert found[2].overlaps["dev"] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("entry", "place", "words"),
    [
        ({"all": []}, ("all",), "at least 1"),
        ({"all": ["x.tsv", "y.tsv"]}, ("all", 1), "no such file"),
        ({"all": ["x.tsv", "x.*"]}, ("all", 1), "has x.tsv already"),
        ({"all": ["sample", "sample:dev"]}, ("all", 1), "already"),
        ({"train": "ncbi-desease"}, ("train",), "Did you mean 'ncbi-disease'"),
        ({"train": "sample:devel"}, ("train",), "Did you mean 'dev'"),
        ({"train": "jnlpba-gold-trees"}, ("train",), "folds: 5"),
        ({"all": "x.tsv", "trees": "other.conllu"}, ("trees",), "no sentence of the corpus has the tokens"),
        ({"all": "x.tsv", "trees": "x.tsv"}, ("trees",), "CoNLL-U"),
        ({"all": "x.tsv", "fraction": [0.5, 25]}, ("fraction", 1), "found 25"),
        ({"all": "x.tsv", "also_test": "y.tsv"}, ("also_test", 0, "test"), "no such file"),
        ({"all": "x.tsv", "also_test": ["x.tsv", "x.tsv"]}, ("also_test", 1), "two test sets"),
        ({"all": "x.tsv", "also_test": [{"train": "x.tsv"}]}, ("also_test", 0, "train"), "only for testing"),
        ({"all": "x.tsv", "also_test": [{"corpus": "bc5"}]}, ("also_test", 0, "corpus"), "catalogue"),
        ({"all": "x.tsv", "also_test": "gene.tsv"}, ("also_test", 0), "{map: {Gene: Chemical}}"),
    ],
)
def test_a_fault_has_its_place(entry, place, words, load, tmp_path):
    columns(tmp_path / "x.tsv")
    (tmp_path / "gene.tsv").write_text("p53\tB-Gene\n")
    treebank(tmp_path / "other.conllu", "other text")
    with pytest.raises(SettingError) as caught:
        load(**entry)
    assert caught.value.place == (0, *place)
    assert words in caught.value.problem

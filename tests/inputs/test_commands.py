import json

import pytest
from typer.testing import CliRunner

from ablate.errors import InputError
from ablate.ner.api import data
from ablate.ner.cli.data import app
from ablate.ner.data import catalogue, datasets
from tests.inputs.corpora import columns
from tests.needs import SHARED, need


@pytest.fixture
def run(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns(tmp_path / "all.tsv")
    (tmp_path / "study.yaml").write_text(
        "datasets:\n  - sample\n  - {name: mine, all: all.tsv, folds: 2}\n"
        "base: {words: {vectors: fit}}\nvariants: {glove: {model: glove}}\n"
    )

    def run(*words):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_pull_downloads_a_corpus_and_gives_its_credit(run, store, monkeypatch):
    need(SHARED.exists(), "../shared")
    monkeypatch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))
    assert "Doğan" in run("pull", "NCBI-disease")
    assert len(list(store.downloads.glob("NCBI-disease-IOB/*.tsv"))) == 3


@pytest.mark.parametrize(
    ("override", "wanted"),
    [
        ("seeds=1", False),
        ("words.vectors=glove.6B", True),
        ("factors={glove: {words.vectors: [fit, glove.6B]}}", True),
        ("search={space: {words.vectors: [fit, glove.6B]}}", True),
    ],
)
def test_pull_takes_glove_only_if_the_study_can_use_it(override, wanted, run, monkeypatch):
    fetched = []
    monkeypatch.setattr(data, "fetch", lambda _, download: fetched.append(download))
    run("pull", "study.yaml", "--set", override)
    assert fetched == [catalogue.GLOVE] * wanted


def test_inspect_counts_a_file_and_stores_nothing(run, store):
    (found,) = json.loads(run("inspect", "all.tsv", "--json"))["datasets"]
    assert found["splits"] == [
        {
            "fold": None,
            "split": "all",
            "documents": 20,
            "sentences": 40,
            "tokens": 160,
            "mentions": 80,
            "longest_sentence": 4,
            "types": {"Chemical": 40, "Disease": 40},
        }
    ]
    assert not store.home.exists()


def test_inspect_shows_a_folder_s_splits_and_their_overlap(run, tmp_path):
    columns(tmp_path / "corpus" / "train.tsv", 5)
    columns(tmp_path / "corpus" / "Valid.tsv", 2, start=4)
    lines = [line.split() for line in run("inspect", "corpus").splitlines()]
    assert ["dev", "2", "4", "16", "8", "4"] in lines and ["Disease", "10", "4"] in lines
    assert "1 of the dev split's documents is also in training" in " ".join(lines[-1])


def test_inspect_takes_a_study_or_a_catalogue_name(run):
    sample, mine = json.loads(run("inspect", "study.yaml", "--set", "datasets.1.folds=4", "--json"))[
        "datasets"
    ]
    assert [sample] == json.loads(run("inspect", "sample", "--json"))["datasets"]
    assert [(row["fold"], row["documents"]) for row in mine["splits"] if row["split"] == "test"] == [
        (fold, 5) for fold in (1, 2, 3, 4)
    ]
    assert "fold 2 test" in run("inspect", "study.yaml")


def test_convert_writes_jsonl_and_columns(run, tmp_path):
    (tmp_path / "in.jsonl").write_bytes('{"tokens": ["né", "flu"], "ner_tags": [0, 1]}\n'.encode("cp1252"))
    run("convert", "in.jsonl", "new/out.jsonl", "--labels", "O, B-Disease", "--encoding", "cp1252")
    line = json.loads((tmp_path / "new" / "out.jsonl").read_bytes())
    assert (line["tokens"], line["spans"]) == (["né", "flu"], [[1, 2, "Disease"]])
    run("convert", "new/out.jsonl", "out.tsv", "--format", "JSONL")
    assert (tmp_path / "out.tsv").read_bytes().decode().endswith("né\tO\nflu\tB-Disease\n\n")


def test_exported_splits_read_back_to_the_same_digests(run, store, tmp_path):
    run("export", "study.yaml", "out")
    sample, mine = datasets.load(["sample", {"name": "mine", "all": "all.tsv", "folds": 2}], tmp_path, store)
    for folder, fold in zip(["sample", "mine/fold-1", "mine/fold-2"], sample.folds + mine.folds, strict=True):
        entry = {"name": "again"} | {split: f"out/{folder}/{split}.tsv" for split in fold}
        assert datasets.load([entry], tmp_path, store)[0].folds == [fold]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["pull", "jnlbpa"], "Did you mean 'jnlpba'"),
        (["pull", "sample", "--set", "seeds=1"], "no study file"),
        (["inspect", "jnlbpa"], "Did you mean 'jnlpba'"),
        (["inspect", "sample", "--format", "brat"], "applies only to a corpus file"),
        (["inspect", "all.tsv", "--format", "brta"], "Did you mean 'brat'"),
        (["convert", "all.tsv", "out.xlsx"], "cannot tell the format"),
        (["convert", "all.tsv", "all.tsv"], "would be overwritten"),
        (["convert", "all.tsv", "all.tsv/out.tsv"], "cannot write it"),
        (
            ["export", "study.yaml", ".", "--set", "datasets=[{name: own, train: own/train.tsv}]"],
            "overwritten",
        ),
        (["export", "study.yaml", "out"], r"study\.yaml, line 3: datasets\.1\.all: .*no such file"),
    ],
)
def test_bad_input_names_its_cause(words, problem, run, tmp_path):
    columns(tmp_path / "own" / "train.tsv")
    if "line 3" in problem:
        (tmp_path / "all.tsv").unlink()
    with pytest.raises(InputError, match=problem):
        run(*words)

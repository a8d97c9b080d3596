import os
import shutil

import pytest

from ablate.errors import SettingError
from ablate.ner.corpus import Sentence, Span
from ablate.ner.data import datasets, sources
from ablate.ner.data.splits import read_split, write_split
from ablate.store.store import Store
from tests.inputs.corpora import columns
from tests.needs import SHARED, need


@pytest.fixture
def load(store, tmp_path):
    return lambda **entry: datasets.load([{"name": "mine", **entry}], tmp_path, store)[0]


def texts(store, key):
    return [sentence.tokens[:2] for sentence in read_split(store, key)]


def documents(store, key):
    return {doc for doc, _ in texts(store, key)}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        (
            "NCBI-Disease",
            {"sentences": [5424, 923, 940], "tokens": [135701, 23969, 24497], "mentions": [5134, 787, 960]},
        ),
        (
            "jnlpba",
            {
                "documents": [1800, 200, 404],
                "sentences": [16807, 1739, 3856],
                "tokens": [445090, 47461, 101039],
                "mentions": [46750, 4551, 8662],
            },
        ),
        (
            "bc5cdr-disease",
            {
                "sentences": [4560, 4581, 4797],
                "tokens": [118170, 117453, 124750],
                "mentions": [4182, 4246, 4424],
            },
        ),
    ],
)
def test_the_catalogue_has_its_published_counts(name, counts, store, tmp_path, monkeypatch):
    need(SHARED.exists(), "../shared")
    monkeypatch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))
    (dataset,) = datasets.load([name], tmp_path, store)
    (sizes,) = dataset.sizes
    assert {key: [sizes[split][key] for split in ("train", "dev", "test")] for key in sizes["test"]} == counts
    assert dataset.name == dataset.catalogue == name.lower()
    assert "Crichton" in dataset.credit
    assert dataset.caveats == dataset.notes == dataset.advice == []
    if name == "jnlpba":
        (warning,) = dataset.warnings
        assert (
            warning.startswith("10 of the test split's documents are also in training") and "2.6%" in warning
        )
    if name == "NCBI-Disease":
        # Run ids hash these: if they change, every stored run trains again.
        assert dataset.folds[0]["train"] == "28393761f9baa127"
        entries = [{"name": "ncbi-disease", "limit": 50}, {"name": "same", "corpus": "ncbi-disease"}]
        sliced, renamed = datasets.load(entries, tmp_path, store)
        assert (sliced.catalogue, renamed.catalogue) == (None, "ncbi-disease")


def test_the_sample_says_that_it_is_no_evidence(store, tmp_path):
    (dataset,) = datasets.load(["Sample"], tmp_path, store)
    assert dataset.catalogue is None
    assert "model-labelled" in dataset.credit and "no evidence" in dataset.caveats[0]


def test_a_stored_split_is_whole_but_for_names(store):
    def sentences(first, second):
        return [
            Sentence(("a", "\u2028 γ"), (Span(0, 2, "X"),), first, (0,), (1, 1), ("det", "root")),
            Sentence(("b",), doc=first),
            Sentence(("",), doc=second),
        ]

    assert read_split(store, write_split(store, sentences("x.ann", "y.ann"))) == sentences("1", "2")


def test_digests_follow_neither_paths_nor_the_test_file(load, store, tmp_path):
    for name, start in ("a", 0), ("b", 5):
        columns(tmp_path / "one" / f"{name}.tsv", 5, marked=False, start=start)
        columns(tmp_path / "two é" / f"other {name}.tsv", 5, marked=False, start=start)
    columns(tmp_path / "test1.tsv", 3, start=100)
    columns(tmp_path / "test2.tsv", 4, start=1)
    (first,), (second,) = (
        load(train="one", test="test1.tsv").folds,
        load(train="two é/*.tsv", test="test2.tsv").folds,
    )
    assert (first["train"], first["dev"]) == (second["train"], second["dev"])
    assert first["test"] != second["test"]


def test_dev_is_cut_from_training_by_document(load, store, tmp_path):
    columns(tmp_path / "train.tsv", 20)
    dataset = load(train="train.tsv")
    (fold,) = dataset.folds
    assert set(fold) == {"train", "dev"}
    assert len(documents(store, fold["train"])) == 18
    # The cut enters run ids, so it must never change.
    assert documents(store, fold["dev"]) == {"d2", "d9"}
    assert not documents(store, fold["train"]) & documents(store, fold["dev"])
    assert "No dev split was given" in dataset.notes[0]


def test_without_documents_the_cut_takes_blocks(load, store, tmp_path):
    columns(tmp_path / "all.tsv", 40, marked=False, each=10)
    dataset = load(all="all.tsv", split=[50, 25, 25])
    assert [size["sentences"] for size in dataset.sizes[0].values()] == [200, 100, 100]
    assert len(documents(store, dataset.folds[0]["test"])) == 10
    assert "40 blocks of 10 consecutive sentences" in dataset.notes[0]
    assert "only large differences" in dataset.advice[0] and "folds: 5" in dataset.advice[0]


def test_a_test_split_of_one_block_is_said_to_allow_no_test(load, tmp_path):
    columns(tmp_path / "all.tsv", 10, marked=False, each=10)
    assert "one block of 10 sentences, so no difference can be tested" in load(all="all.tsv").advice[0]


@pytest.mark.parametrize(("count", "folds"), [(23, 5), (4, 2), (3, 3), (10, 10)])
def test_folds_test_each_document_once(count, folds, load, store, tmp_path):
    columns(tmp_path / "all.tsv", count)
    dataset = load(all="all.tsv", folds=folds)
    everything = [f"d{number}" for number in range(count)]
    assert len(dataset.folds) == folds
    assert sorted(doc for fold in dataset.folds for doc in documents(store, fold["test"])) == sorted(
        everything
    )
    for fold in dataset.folds:
        parts = [documents(store, key) for key in fold.values()]
        assert all(parts) and sorted(doc for part in parts for doc in part) == sorted(everything)
    assert dataset.advice == dataset.warnings == []


def test_fractions_are_nested_and_leave_dev_alone(load, store, tmp_path):
    columns(tmp_path / "all.tsv", 50)
    folds = [load(all="all.tsv", fraction=share).folds[0] for share in (0.001, 0.25, 0.5, 1)]
    tiny, quarter, half, whole = (documents(store, fold["train"]) for fold in folds)
    assert tiny < quarter < half < whole
    assert [len(part) for part in (tiny, quarter, half, whole)] == [1, 10, 20, 40]
    assert len({(fold["dev"], fold["test"]) for fold in folds}) == 1


def test_limit_takes_the_first_sentences(load, store, tmp_path):
    columns(tmp_path / "x.tsv", 5)
    dataset = load(train="x.tsv", dev="x.tsv", limit=3)
    assert texts(store, dataset.folds[0]["dev"]) == [("d0", "s0"), ("d0", "s1"), ("d1", "s0")]
    assert "first 3 sentences" in dataset.caveats[0]


@pytest.mark.parametrize(
    ("types", "spans", "caveat"),
    [
        (["Disease"], [(2, 3, "Disease")], "dropped: Chemical (40)"),
        ({"drop": "Disease"}, [(3, 4, "Chemical")], "dropped: Disease (40)"),
        ({"map": {"Disease": "X", "Chemical": "X"}}, [(2, 3, "X"), (3, 4, "X")], "Disease to X (40)"),
    ],
)
def test_types_are_kept_dropped_or_mapped(types, spans, caveat, load, store, tmp_path):
    columns(tmp_path / "all.tsv")
    dataset, plain = load(all="all.tsv", types=types), load(all="all.tsv")
    assert list(read_split(store, dataset.folds[0]["test"])[0].spans) == spans
    assert texts(store, dataset.folds[0]["test"]) == texts(store, plain.folds[0]["test"])
    assert caveat in dataset.caveats[0]


def test_overlap_new_types_and_repairs_are_reported(load, tmp_path):
    columns(tmp_path / "train" / "data.tsv", marked=False)
    test = columns(tmp_path / "test" / "data.tsv", 1, marked=False)
    test.write_text(test.read_text() + "a\tO\nBRCA1\tI-Gene\n")
    dataset = load(train="train/data.tsv", dev="train/data.tsv", test="test/data.tsv")
    said = " ".join(dataset.warnings)
    assert "2 of the test split's 3 sentences are also in training, with 4 of its 5 mentions (80.0%)" in said
    assert "test types, which training lacks: Gene (1)" in said
    assert dataset.caveats[0].startswith("Repairs in reading the test split") and "(1)" in dataset.caveats[0]
    assert list(dataset.files) == ["data.tsv", "data.tsv (dev)", "data.tsv (test)"]


@pytest.mark.parametrize(
    ("entry", "place", "words"),
    [
        ("ncbi", (), "not in the catalogue"),
        ("SAMPLE", (), "two datasets are named"),
        (7, (), "expected keys and values"),
        ({}, (), "names no corpus"),
        ({"name": "jnlbpa"}, ("name",), "Did you mean 'jnlpba'"),
        ({"name": "../up", "all": "x.tsv"}, ("name",), "cannot name a folder"),
        ({"all": "x.tsv"}, (), "Add `name`"),
        ({"name": "a", "trian": "x.tsv"}, ("trian",), "Did you mean 'train'"),
        ({"name": "a", "test": "x.tsv"}, (), "Add `train`"),
        ({"name": "a", "train": "x.tsv", "test": "y.tsv"}, ("test",), "no such file"),
        ({"name": "a", "train": "x.tsv", "all": "x.tsv"}, ("train",), "Remove"),
        ({"name": "a", "train": "x.tsv", "folds": 5}, ("folds",), "as `all`"),
        ({"name": "a", "train": "x.tsv", "dev": "empty.tsv"}, ("dev",), "empty.tsv"),
        ({"name": "a", "all": "x.tsv", "folds": 30}, ("folds",), "at least 30 documents"),
        ({"name": "a", "all": "x.tsv", "split": [80, 20]}, ("split",), "[80, 10, 10]"),
        ({"name": "a", "all": "x.tsv", "fraction": 50}, ("fraction",), "found 50"),
        ({"name": "a", "all": "x.tsv", "format": "brta"}, ("format",), "Did you mean 'brat'"),
        ({"name": "a", "all": "x.tsv", "encoding": "ansii"}, ("encoding",), "not a known encoding"),
        ({"name": "a", "all": "x.tsv", "types": ["disease"]}, ("types", "keep"), "Did you mean 'Disease'"),
        ({"name": "a", "all": "x.tsv", "types": {"drop": ["Disease", "Chemical"]}}, (), "no mentions"),
    ],
)
def test_a_fault_has_its_place(entry, place, words, store, tmp_path):
    columns(tmp_path / "x.tsv")
    (tmp_path / "empty.tsv").touch()
    with pytest.raises(SettingError) as caught:
        datasets.load(["sample", entry], tmp_path, store)
    assert caught.value.place == (1, *place)
    assert words in caught.value.problem


def test_nothing_is_read_before_all_files_are_found(store, tmp_path):
    with pytest.raises(SettingError):
        datasets.load(["sample", {"name": "a", "all": "missing.tsv"}], tmp_path, store)
    assert not store.inputs.exists()


def test_a_rerun_reads_no_corpus_but_an_edit_is_seen(load, store, tmp_path, monkeypatch):
    path = columns(tmp_path / "all.tsv", 1000)
    os.utime(path, (0, 0))
    first = load(all="all.tsv")
    with monkeypatch.context() as patch:
        patch.setattr(sources, "read", None)
        assert load(all="all.tsv") == first
    path.write_text(path.read_text().replace("asthma", "eczema"))
    os.utime(path, (1, 1))
    assert load(all="all.tsv").folds != first.folds


def test_an_edit_of_a_brat_text_is_seen_through_a_glob_of_annotations(load, store, tmp_path):
    (tmp_path / "a.ann").write_text("T1\tDisease 0 6\tAsthma\n")
    for word in "spreads", "returns":
        (tmp_path / "a.txt").write_text(f"Asthma {word}")
        assert texts(store, load(train="*.ann", dev="*.ann").folds[0]["dev"]) == [("Asthma", word)]


def test_a_damaged_split_or_cache_is_reported_and_rebuilt(load, store, tmp_path, caplog):
    columns(tmp_path / "all.tsv")
    first = load(all="all.tsv")
    for path in store.input("splits", first.folds[0]["dev"]), next(store.cache.glob("datasets/*")):
        content = path.read_bytes()
        path.write_bytes(content[:20])
        assert load(all="all.tsv") == first
        assert path.read_bytes() == content and f"{path} was damaged" in caplog.text


def test_a_moved_home_and_study_give_the_same_digests(load, store, tmp_path):
    columns(tmp_path / "all.tsv")
    first = load(all="all.tsv", folds=3)
    (tmp_path / "new").mkdir()
    shutil.move(tmp_path / "all.tsv", tmp_path / "new")
    moved = Store(shutil.move(store.home, tmp_path / "moved"))
    assert datasets.load([{"name": "mine", "all": "all.tsv", "folds": 3}], tmp_path / "new", moved) == [first]

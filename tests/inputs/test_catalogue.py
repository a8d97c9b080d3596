"""The catalogue against the real files. Counts are those of the files' own lines and `B-` tags."""

import pytest

from ablate.ner.corpus import read
from ablate.ner.data import audit, datasets
from ablate.ner.data.catalogue import CORPORA
from ablate.ner.data.splits import read_split
from tests.needs import SHARED, need

SPLITS = ("train", "dev", "test")
FURTHER = {
    "anatem": ([5861, 2118, 3830], [6946, 2139, 4616], 1),
    "bc2gm": ([12574, 2519, 5038], [15197, 3061, 6325], 1),
    "bc5cdr": ([4560, 4581, 4797], [9385, 9593, 9809], 2),
    "bc5cdr-chem": ([4560, 4581, 4797], [5203, 5347, 5385], 1),
    "bionlp09": ([7462, 1448, 2446], [9296, 2078, 3589], 1),
    "bionlp11epi": ([5698, 1955, 4122], [7586, 2495, 5730], 1),
    "bionlp11id": ([2496, 721, 1961], [5674, 1598, 3810], 4),
    "bionlp13cg": ([3033, 1003, 1906], [10826, 3616, 6881], 16),
    "bionlp13ge": ([2449, 2737, 3391], [3566, 4132, 4359], 1),
    "bionlp13pc": ([2499, 857, 1695], [7853, 2734, 5306], 4),
    "craft": ([10875, 3730, 7425], [29026, 9727, 18881], 6),
    "ex-ptm": ([1377, 437, 1839], [1787, 603, 2308], 1),
    "linnaeus": ([11935, 4078, 7142], [2119, 711, 1433], 1),
}


@pytest.fixture(autouse=True)
def mirror(store, monkeypatch):
    need(SHARED.exists(), "../shared")
    monkeypatch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))


@pytest.mark.parametrize("name", FURTHER)
def test_a_further_corpus_has_its_hashes_and_counts(name, store):
    paths = CORPORA[name].paths(store)
    splits = [read(*paths[split]).sentences for split in SPLITS]
    mentions = [audit.types(sentences).total() for sentences in splits]
    assert (list(map(len, splits)), mentions, len(audit.types(splits[0]))) == FURTHER[name]
    assert "CC BY 4.0" in CORPORA[name].credit
    assert ("CC BY-SA 3.0" in CORPORA[name].credit) == (name in ("bionlp13cg", "bionlp13pc"))


@pytest.mark.slow
def test_the_release_of_ncbi_disease_has_its_abstracts(store, tmp_path):
    (dataset,) = datasets.load(["ncbi-disease-original"], tmp_path, store)
    assert [dataset.sizes[0][split]["mentions"] for split in SPLITS] == [5145, 787, 960]
    # The release has one training abstract twice.
    assert [dataset.sizes[0][split]["documents"] for split in SPLITS] == [592, 100, 100]


@pytest.mark.slow
def test_the_gold_trees_are_cross_validated_by_document(store, tmp_path):
    (dataset,) = datasets.load([{"corpus": "jnlpba-gold-trees", "folds": 5}], tmp_path, store)
    tested = [sentence for fold in dataset.folds for sentence in read_split(store, fold["test"])]
    assert len(tested) == 3666 and all(len(sentence.heads) == len(sentence.tokens) for sentence in tested)
    assert [fold["test"]["documents"] for fold in dataset.sizes] == [94] * 5
    assert "3,666 of the 18,546 sentences of the corpus (19.8%)" in dataset.notes[0]
    assert dataset.catalogue is None and dataset.warnings == []

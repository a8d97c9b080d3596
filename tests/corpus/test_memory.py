"""A corpus takes at most five times its file's size. benchmarks/corpus_memory.py shows it at 200 MB."""

import gc
import json
import tracemalloc
from dataclasses import replace

import pytest

from ablate.errors import RunError
from ablate.ner.api import data
from ablate.ner.corpus import Sentence, Span, read
from ablate.ner.corpus.formats.tables import columns, rows
from ablate.ner.data import splits
from ablate.store.files import NewerFormat, digest
from ablate.store.store import Store
from benchmarks.corpus_memory import FORMATS, build


def peak(folder, format, size):
    """Of reading a corpus, copying its splits into the store and reading them back."""
    folder.mkdir()
    dataset = {"name": "own", "all": build(folder, format, size).name}
    (study := folder / "study.yaml").write_text(
        json.dumps({"datasets": [dataset], "variants": {"glove": {}}})
    )
    gc.collect()  # Also empties Python's lists of free tuples.
    tracemalloc.start()
    try:
        data.inspect(study)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", FORMATS)
def test_memory_grows_by_at_most_five_times_the_file(tmp_path, monkeypatch, format):
    monkeypatch.setenv("ABLATE_HOME", str(tmp_path / "home"))
    # These buffers have a fixed size, which would hide what so small a file takes.
    monkeypatch.setattr(columns, "SAMPLE", 100)
    monkeypatch.setattr(rows, "SAMPLE", 100)
    monkeypatch.setattr(splits, "_ROWS_A_PIECE", 10)
    monkeypatch.setattr(splits, "_BYTES_A_PIECE", 1000)
    _, small, large = (peak(tmp_path / str(size), format, size) for size in (1_000, 30_000, 100_000))
    assert 0 < (large - small) / 70_000 <= 5


def test_without_positions_all_else_is_the_same(tmp_path):
    path = build(tmp_path, "pubtator", 3000)
    full = read(path).sentences
    assert all(sentence.offsets for sentence in full)
    assert read(path, positions=False).sentences == [replace(sentence, offsets=None) for sentence in full]


AWKWARD = [
    Sentence(
        ('"],[', "]}", "β\\", "\U0001f9ec"), (Span(0, 2, "],["),), "1", (0,), (1, 1, 1, 2), tuple("abcd")
    ),
    Sentence(("long",) * 50, doc="1"),
    Sentence((",",), doc="2"),
]


@pytest.mark.parametrize("count", [0, 1, 2, 3])
@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_a_split_in_pieces_has_the_bytes_of_one_json_value(tmp_path, monkeypatch, count, piece):
    monkeypatch.setattr(splits, "_ROWS_A_PIECE", 2)
    monkeypatch.setattr(splits, "_BYTES_A_PIECE", piece)
    store, sentences = Store(tmp_path), AWKWARD[:count]
    listed = [[int(s.doc), s.tokens, s.spans, s.loose, s.heads, s.relations] for s in sentences]
    whole = json.dumps({"format": 1, "sentences": listed}, separators=(",", ":")).encode()
    key = splits.write_split(store, sentences)
    assert (key, store.get("splits", key)) == (digest(whole), whole)
    assert splits.read_split(store, key) == sentences
    assert splits.tokens_digest(store, key) == digest([sentence.tokens for sentence in sentences])


def test_a_split_that_is_newer_or_cut_short_is_refused(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(NewerFormat):
        splits.read_split(store, store.put("splits", b'{"format":99,"rows":[]}'))
    cut = store.get("splits", splits.write_split(store, AWKWARD))[:-9]
    with pytest.raises(RunError, match="missing or damaged"):
        splits.read_split(store, store.put("splits", cut))

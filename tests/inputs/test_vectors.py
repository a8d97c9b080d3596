import gzip
import os
import shutil
import tracemalloc

import numpy as np
import pytest

from ablate.errors import InputError, RunError
from ablate.ner.data import datasets
from ablate.ner.vectors import vectors
from ablate.ner.vectors.files import read_file
from ablate.ner.vectors.vectors import VectorSource, check_vectors, coverage, describe, prepare_vectors
from ablate.store import cache
from ablate.store.store import Store
from tests.inputs.corpora import heavy_imports, stored
from tests.needs import SHARED, need

ROWS = {
    "the": [0.5, -1.25, 2.5e-3],
    ",": [1.5, 0.25, -0.75],
    '"': [0.125, 3.5, 1.0],
    "1990": [2.5, 0.5, 0.25],
    ". . .": [4.5, 1.5, 2.5],
    "type 2": [0.75, 1.75, 2.75],
    "γ\xa0x": [-0.5, -1.5, 9.5],
    "The": [7.5, 8.5, 6.5],
}


def text(separator=" ", end="\n", word=str, value=str):
    return "".join(separator.join([word(w), *map(value, row)]) + end for w, row in ROWS.items())


def quoted(word):
    return '"' + word.replace('"', '""') + '"'


def as_needed(word):
    return quoted(word) if word in ',"' else word


def binary(rows, end=b"\n"):
    body = b"".join(word + b" " + np.array(row, "<f4").tobytes() + end for word, row in rows)
    return b"%d 3\n" % len(rows) + body


@pytest.fixture
def prepare(store, tmp_path):
    def prepare(content, name="vectors.txt", dim=3):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return prepare_vectors(store, name, dim, tmp_path, "")

    return prepare


FORMS = {
    "word2vec": "8 3\n" + text(end=" \n"),
    "gzip": gzip.compress(text().encode()),
    "windows": "\ufeff8 3\r\n" + text(end="\r\n") + "\r\n",
    "old mac": text(end="\r"),
    "no last line end": text().rstrip(),
    "indented, with empty lines": text(end="\n\n  "),
    "tabs": text("\t"),
    "tab, then spaces": "".join(f"{word}\t{' '.join(map(str, row))}\n" for word, row in ROWS.items()),
    "title": "My vectors 2024\n\n" + text(),
    "csv": "word,d1,d2,d3\n" + text(",", word=as_needed) + ",,,\n",
    "csv of pandas": ",0,1,2\n" + text(",", word=as_needed),
    "csv, all quoted": text(",", word=quoted, value=lambda value: f'"{value}"'),
    "decimal commas": text(";", word=as_needed, value=lambda value: str(value).replace(".", ",")),
    "R": '"V1" "V2" "V3"\n' + text(word=quoted),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_a_file_gives_the_same_source(form, prepare, store):
    key = prepare(FORMS[form], "other.vec")
    found, rows = VectorSource(store.input("vectors", key)).lookup(list(ROWS))
    assert found.all() and (rows == np.array(list(ROWS.values()), np.float32)).all()
    assert key == prepare(text())


@pytest.mark.parametrize("end", [b"\n", b""])
@pytest.mark.parametrize(("name", "pack"), [("pubmed.bin", bytes), ("pubmed.gz", gzip.compress)])
def test_binary_word2vec(end, name, pack, prepare, caplog):
    rows = [(b"the", [0.5, 1.5, 2.5]), (b"cut\xce", [1, 1, 1]), ("γ".encode(), [3.5, 4.5, 5.5])]
    assert prepare(pack(binary(rows, end)), name) == prepare("the 0.5 1.5 2.5\nγ 3.5 4.5 5.5\n")
    assert "not UTF-8: 1" in caplog.text


def test_a_cut_word_in_a_text_file_is_passed_over(tmp_path, caplog):
    (path := tmp_path / "a.vec").write_bytes(b"3 2\ngout 0.1 0.2\nfi\xce 0.5 0.1\nzinc 0.2 0.3\n")
    assert [word for word, _ in read_file(path)] == ["gout", "zinc"]
    assert "not UTF-8: 1" in caplog.text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text() + "short 0.5 0.5\n", "line 9: 'short' has 2 values, but expected 3"),
        ("short 0.5 0.5\n" + text(), "line 1: 'short' has 2 values"),
        ("9 3\nshort 0.5\n" + text(), "line 2: 'short' has 1 values"),
        (text() + "long 0.5 0.5 0.5 0.5\n", "line 9: 'long' has 4 values"),
        (text() + "odd 0.5 n/a 0.5\n", "line 9: 'odd' has 'n/a'"),
        (text() + "odd 0.5 nan 0.5\n", "line 9: 'odd' has a value that is not finite"),
        ("9 3\n" + text(), "announces 9 vectors, but has 8"),
        ("8 2000000\n" + text(), "width 2,000,000"),
        ("0.5 0.5 0.5 0.5\n" * 3, "no words"),
        ("asthma\tB-Disease\n" * 9, "no vectors"),
        ("", "empty"),
        ("x" * 2_000_000, "line 1: a line may have up to"),
        (text().encode("utf-16"), "Save it as UTF-8"),
        (gzip.compress(text().encode())[:-12], "truncated"),
        (binary([(b"a", [1, 2, 3]), (b"b", [1, 2, 3])])[:-5], "truncated or damaged at vector 2"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText model"),
        ("a 0.5 0.5\n", "2 dimensions, fewer than the 3"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and len(value) < 60 else "",
)
def test_a_faulty_file_is_refused_with_its_cause(content, words, prepare, store):
    with pytest.raises(InputError, match=f"vectors.txt.*{words}"):
        prepare(content)
    assert list(store.inputs.glob("vectors/*")) == []


def test_lookup_takes_the_exact_form_and_else_lower_case(prepare, store, caplog):
    key = prepare(text() + "the 9.5 9.5 9.5\n", dim=2)
    found, rows = VectorSource(store.input("vectors", key)).lookup(["The", "THE", "absent", "\ud800"])
    assert found.tolist() == [True, True, False, False]
    assert rows.dtype == np.float32 and rows[:, 0].tolist() == [7.5, 0.5, 0, 0]
    assert "is a duplicate: 1" in caplog.text
    assert coverage(store, key, stored(store, "the the THE absent")) == 75
    assert (
        describe("/far/away/vectors.txt", key, store) == f"vectors.txt (8 words, 3 dimensions, digest {key})"
    )


def test_a_file_is_read_once_in_constant_memory(store, tmp_path, monkeypatch):
    path = tmp_path / "big.bin"
    row = np.ones(300, "<f4").tobytes()
    path.write_bytes(b"20000 300\n" + b"".join(b"w%d %b" % (number, row) for number in range(20_000)))
    os.utime(path, (0, 0))
    assert prepare_vectors(store, "big.bin", 3, tmp_path, "", dry=True) is None
    tracemalloc.start()
    key = prepare_vectors(store, "big.bin", 3, tmp_path, "")
    assert VectorSource(store.input("vectors", key)).lookup(["w19999"])[0].all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
    assert prepare_vectors(store, "big.bin", 3, tmp_path, "") == key
    monkeypatch.setattr(vectors, "write_index", None)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "file_digest", None)
        assert prepare_vectors(store, "big.bin", 9, tmp_path, "") == key
        assert prepare_vectors(store, "big.bin", 9, tmp_path, "", dry=True) == key
    path.rename(tmp_path / "renamed.bin")
    assert (
        prepare_vectors(Store(shutil.move(store.home, tmp_path / "moved")), "renamed.bin", 3, tmp_path, "")
        == key
    )


@pytest.mark.parametrize("cut", [True, False])
def test_a_damaged_index_is_reported_and_rebuilt(cut, prepare, store, caplog):
    folder = store.input("vectors", key := prepare(text()))
    content = (folder / "vectors.sqlite").read_bytes()
    (folder / "vectors.sqlite").write_bytes(content[:100] if cut else content.replace(b"1990", b"1991"))
    if cut:
        with pytest.raises(RunError, match="damaged"):
            VectorSource(folder)
    assert prepare(text()) == key and VectorSource(folder).lookup(["1990"])[0].all()
    assert "was damaged" in caplog.text


@pytest.mark.parametrize("dim", [1, 4, 64])
def test_fit_is_deterministic_at_any_width(dim, store, tmp_path):
    texts = ["the cat sleeps", "The dog sleeps", "rain falls hard", "snow falls"]
    tables = []
    for home in store, Store(tmp_path / "second"):
        train = stored(home, *texts)
        key = prepare_vectors(home, "fit", dim, tmp_path, train, dry=True)
        assert not home.input("vectors", key).exists()
        assert prepare_vectors(home, "fit", dim, tmp_path, train) == key
        found, rows = VectorSource(home.input("vectors", key)).lookup(["cat", "dog", "falls", "unseen"])
        assert found.tolist() == [True, True, True, False] and rows.shape == (4, dim)
        tables.append(rows)
    assert (tables[0] == tables[1]).all() and np.isfinite(rows).all()
    if dim > 1:
        assert rows[0] @ rows[1] > 0.99 > 0.5 > rows[0] @ rows[2]
    assert prepare_vectors(store, "fit", dim, tmp_path, stored(store, "one")) != key


def test_spacy_vectors_and_cached_calls_without_heavy_imports(store, tmp_path, prepare):
    import spacy

    nlp = spacy.blank("xx")
    nlp.to_disk(tmp_path / "bare")
    for word, row in ROWS.items():
        nlp.vocab.set_vector(word, np.array(row, np.float32))
    nlp.to_disk(tmp_path / "mine")
    key = prepare_vectors(store, "spacy:mine", 2, tmp_path, "")
    assert VectorSource(store.input("vectors", key)).lookup(["1990", "The"])[1][:, 0].tolist() == [2.5, 7.5]
    assert describe(f"spacy:{tmp_path / 'mine'}", key, store).startswith("spaCy's mine (8 words")
    for source, dim, words in [
        ("spacy:bare", 2, "no table of word vectors"),
        ("spacy:mine", 4, "fewer than the 4"),
        ("spacy:xx_core_web_none", 2, "spacy download"),
    ]:
        with pytest.raises(InputError, match=words):
            check_vectors(source, dim, tmp_path)
    train = stored(store, "the cat")
    prepare(text())
    prepare_vectors(store, "fit", 2, tmp_path, train)
    code = f"""
from pathlib import Path
from ablate.ner.vectors import vectors
for source in "spacy:mine", "fit", "vectors.txt":
    key = vectors.prepare_vectors(vectors.Store(), source, 2, Path({str(tmp_path)!r}), {train!r})
    assert vectors.coverage(vectors.Store(), key, {train!r})"""
    assert heavy_imports(code) == []


def test_random_has_no_source_and_a_misspelt_name_gets_a_hint(store, tmp_path):
    assert prepare_vectors(store, "Random", 5, tmp_path, "") is None
    with pytest.raises(InputError, match=r"Did you mean 'glove\.6B'"):
        check_vectors("glove6b", 50, tmp_path)


def test_real_glove_covers_ncbi(store, monkeypatch):
    need(SHARED.exists(), "../shared")
    monkeypatch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))
    train = datasets.load(["ncbi-disease"], SHARED, store)[0].folds[0]["train"]
    name = "vectors/glove.6B.50d.subset.txt.gz"
    key = prepare_vectors(store, name, 50, SHARED, train)
    # Run ids hash the key: if it changes, every stored run trains again.
    assert key == "19f9973a280de1e7"
    assert round(coverage(store, key, train), 1) == 96.6
    assert next(read_file(SHARED / name))[1][:2].tolist() == pytest.approx([0.418, 0.24968])

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

from ablate.errors import InputError, RunError
from ablate.ner.corpus import Sentence, Span
from ablate.ner.data.splits import write_split
from ablate.ner.parses import parses
from ablate.ner.parses.parses import Parse, check_parser, load_parser, prepare_parses, read_parses
from tests.inputs.corpora import heavy_imports, stored
from tests.needs import need

SMALL = "en_core_web_sm"


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """A stand-in pipeline in the folder `chain`. Gives the sentences that it was asked to parse."""
    (tmp_path / "chain").mkdir()
    (tmp_path / "chain" / "meta.json").write_text(json.dumps({"lang": "en", "name": "x", "version": "1.0"}))
    seen = []

    def parse(sentences):
        for tokens in sentences:
            seen.append(" ".join(tokens))
            yield Parse((0,) * len(tokens), tuple(tokens), ("X",) * len(tokens))

    monkeypatch.setattr(parses, "load_parser", lambda *_: parse)
    return seen


def test_spacy_gives_one_tree_over_the_corpus_s_own_tokens(store, tmp_path):
    need(find_spec(SMALL), SMALL)
    texts = [
        ("Aspirin", "causes", "asthma", "."),
        ("It", "rains", ".", "We", "stay", "in", ".", "They", "leave", "."),
        ("IL-2/IL-4", "can't", " ", "", "in vitro", "\n", '"'),
        (" ",),
    ]
    split = write_split(store, [Sentence(tokens) for tokens in texts])
    key = prepare_parses(store, split, SMALL, tmp_path)
    trees = read_parses(store, key)
    assert trees[0].heads == (1, 1, 1, 1) and trees[0].relations[2] == "dobj" and trees[0].pos[1] == "VERB"
    for tokens, tree in zip(texts, trees, strict=True):
        assert {len(part) for part in tree} == {len(tokens)}
        reached = range(len(tokens))
        for _ in tokens:
            reached = {tree.heads[index] for index in reached}
        assert len(reached) == 1
    installed = Path(find_spec(SMALL).origin).parent
    assert list(load_parser(installed.name, installed.parent)(iter(texts))) == trees
    code = f"""
from pathlib import Path
from ablate.ner.parses.parses import *
assert check_parser({SMALL!r}, Path()).startswith("en_core_web_sm 3.")
assert read_parses(Store(), prepare_parses(Store(), {split!r}, {SMALL!r}, Path()))"""
    assert heavy_imports(code) == []


def test_no_sentence_is_parsed_twice(parsed, store, tmp_path):
    splits = [stored(store, "a b", "c", "a b"), stored(store, "d", "c"), stored(store, "c", "a b")] * 2
    with ThreadPoolExecutor(4) as pool:
        keys = list(pool.map(lambda split: prepare_parses(store, split, "chain", tmp_path), splits))
    assert sorted(parsed) == ["a b", "c", "d"]
    assert [tree.relations for tree in read_parses(store, keys[0])] == [("a", "b"), ("c",), ("a", "b")]


def test_the_key_follows_tokens_and_the_parser_s_content(parsed, store, tmp_path):
    def key(split, parser="chain"):
        return prepare_parses(store, split, parser, tmp_path, dry=True)

    plain = stored(store, "a b")
    shutil.copytree(tmp_path / "chain", tmp_path / "copy")
    assert (
        key(plain)
        == key(plain, "copy")
        == key(write_split(store, [Sentence(("a", "b"), (Span(0, 1, "X"),))]))
    )
    assert key(plain) != key(stored(store, "a c"))
    (tmp_path / "copy" / "model").write_text("retrained")
    assert key(plain) != key(plain, "copy")
    assert parsed == [] and not (store.inputs / "parses").exists()
    assert key(plain) == prepare_parses(store, plain, "chain", tmp_path)


def test_damage_is_reported_and_mended(parsed, store, tmp_path, caplog):
    split = stored(store, "a b")
    key = prepare_parses(store, split, "chain", tmp_path)
    trees, path, pool = (
        read_parses(store, key),
        store.input("parses", key),
        next(store.cache.glob("*/*.sqlite")),
    )
    path.write_bytes(path.read_bytes().replace(b"[0,0]", b"[1,1]"))
    pool.write_bytes(pool.read_bytes()[:5000])
    with pytest.raises(RunError, match="damaged"):
        read_parses(store, key)
    assert read_parses(store, prepare_parses(store, split, "chain", tmp_path)) == trees
    assert f"{path} was damaged" in caplog.text and f"{pool} was damaged" in caplog.text


def test_a_newer_format_is_refused(parsed, store, tmp_path):
    split = stored(store, "a b")
    store.input("parses", prepare_parses(store, split, "chain", tmp_path)).write_text('{"format": 99}\n[]')
    with pytest.raises(InputError, match="Upgrade"):
        prepare_parses(store, split, "chain", tmp_path)


def test_gold_takes_the_corpus_s_trees(store, tmp_path, caplog):
    def key(*heads):
        split = write_split(store, [Sentence(("a", "b", "c"), heads=heads, relations=("x", "y", "z"))])
        return prepare_parses(store, split, "gold", tmp_path)

    assert read_parses(store, key(1, 1, 1)) == [Parse((1, 1, 1), ("x", "y", "z"), ("", "", ""))]
    assert read_parses(store, key(0, 2, 2))[0].heads == (0, 2, 0)
    assert "several roots" in caplog.text
    with pytest.raises(InputError, match="1 of 1 sentences have none"):
        prepare_parses(store, stored(store, "a b"), "gold", tmp_path, dry=True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("xx_core_web_none", "python -m spacy download xx_core_web_none"),
        ("models/mine", "no folder"),
        ("json", "not a spaCy pipeline"),
        (".", "not a spaCy pipeline"),
    ],
)
def test_a_missing_parser_names_the_fix(name, words, tmp_path):
    with pytest.raises(InputError, match=words):
        check_parser(name, tmp_path)


def test_a_pipeline_without_a_parser_is_refused(tmp_path):
    import spacy

    spacy.blank("xx").to_disk(tmp_path / "blank")
    with pytest.raises(InputError, match="has no parser"):
        load_parser("blank", tmp_path)

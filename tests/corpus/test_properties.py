import contextlib
import io
import json
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ablate.errors import InputError
from ablate.ner.corpus import Sentence, Span, read
from ablate.ner.corpus.predictions import read_predictions
from ablate.ner.corpus.tags import SCHEMES, decode, encode, iob2
from ablate.ner.corpus.text import INVISIBLE, split_text
from ablate.ner.corpus.write import write_columns, write_jsonl
from tests.corpus.views import CASES, blind

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
TYPES = ["Disease", "Soft-tissue", "B-cell"]
TOKENS = [
    "gout",
    "#",
    "#flu",
    '"',
    '""',
    '","',
    '"a"',
    ",",
    " ",
    "New York",
    "null",
    "007",
    "O",
    "γ",
    "token",
    "{",
]


@st.composite
def sentences(draw):
    tokens = draw(st.lists(st.sampled_from(TOKENS), min_size=2, max_size=8))
    edges = sorted(draw(st.sets(st.integers(0, len(tokens)))))
    kinds = [draw(st.sampled_from([None, *TYPES])) for _ in edges[1:]]
    spans = [Span(*edge, kind) for edge, kind in zip(pairwise(edges), kinds, strict=True) if kind]
    return Sentence(tuple(tokens), tuple(spans))


def tag_lists(prefixes):
    tags = ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in TYPES[:2])]
    return st.lists(st.sampled_from(tags), min_size=1, max_size=8)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
@seeded
@given(corpus=st.lists(sentences(), min_size=1, max_size=3))
def test_spans_come_back_through_every_scheme(scheme, corpus, saved):
    tags = [encode(sentence.spans, len(sentence.tokens), scheme) for sentence in corpus]
    content = "\n".join("".join(f"w\t{tag}\n" for tag in row) for row in tags)
    found = read(saved("a.tsv", content))
    assert not found.repairs
    for sentence, row, back in zip(corpus, tags, found.sentences, strict=True):
        assert back.spans == decode(row)
        if scheme == "io" and any(a.end == b.start and a.type == b.type for a, b in pairwise(sentence.spans)):
            assert encode(back.spans, len(row), "io") == row
        else:
            assert back.spans == sentence.spans


@seeded
@given(tag_lists("BIES"))
def test_decoding_is_seqevals_default_mode(tags):
    from seqeval.metrics.sequence_labeling import get_entities

    assert decode(tags) == tuple(Span(start, last + 1, kind) for kind, start, last in get_entities(tags))


@seeded
@given(tags=tag_lists("BI"))
def test_the_spans_that_are_not_loose_are_seqevals_strict_ones(tags, saved):
    from seqeval.scheme import IOB2, Tokens

    (found,) = read_predictions(saved("a.txt", "\n".join(tags)), [Sentence(("w",) * len(tags))])
    strict = [Span(entity.start, entity.end, entity.tag) for entity in Tokens(tags, IOB2).entities]
    assert [span for span in found.spans if span.start not in found.loose] == strict
    assert iob2(found) == tags


@pytest.mark.parametrize(("write", "name"), [(write_jsonl, "a.jsonl"), (write_columns, "a.tsv")])
@seeded
@given(corpus=st.lists(sentences(), min_size=1, max_size=4), marked=st.booleans())
def test_what_is_written_reads_back(write, name, corpus, marked, saved):
    corpus = [replace(s, doc=f"PMC (no. {at // 2})" if marked else None) for at, s in enumerate(corpus)]
    write(corpus, out := io.StringIO())
    assert read(saved(name, out.getvalue())).sentences == corpus


def test_jsonl_keeps_a_parse_and_loose_spans_and_columns_refuse_a_tab(saved):
    sentence = Sentence(("a", "b"), (Span(0, 1, "D"),), "d", (0,), (1, 1), ("nsubj", "root"))
    write_jsonl([sentence, Sentence(("c",), doc="d")], out := io.StringIO())
    assert read(saved("a.jsonl", out.getvalue())).sentences[0] == sentence
    assert json.loads(out.getvalue().splitlines()[1]) == {"doc": "d", "tokens": ["c"], "spans": []}
    with pytest.raises(InputError, match="Write JSONL"):
        write_columns([Sentence(("a\tb",))], out)


@seeded
@given(st.text())
def test_tokens_are_the_text_less_its_white_space(text):
    found = list(split_text(text))
    assert [text[a:b] for s in found for a, b in s.offsets] == [token for s in found for token in s.tokens]
    kept = "".join(char for char in text if not char.isspace() and char not in INVISIBLE)
    assert "".join(token for sentence in found for token in sentence.tokens) == kept


@seeded
@given(text=st.text("aB2.-γ \n", min_size=2, max_size=30), data=st.data())
def test_character_spans_come_back_exactly(text, data, saved):
    text = f"a{text}"
    edges = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=8)))
    spans = [(a, b) for a, b in pairwise(edges) if text[a:b] == text[a:b].strip()]
    corpus = read(saved("a.jsonl", json.dumps({"text": text, "spans": [[a, b, "D"] for a, b in spans]})))
    assert [(s.offsets[a][0], s.offsets[b - 1][1]) for s in corpus.sentences for a, b, _ in s.spans] == spans


@pytest.mark.slow
@settings(seeded, max_examples=400)
@given(path=st.sampled_from(sorted(CASES.glob("[a-z]*.*"))), data=st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(path, data, saved):
    for partner in CASES.glob(f"{path.stem}.*"):
        saved(partner.name, partner.read_bytes())
    content = path.read_bytes()
    at = data.draw(st.integers(0, len(content)))
    put = data.draw(st.sampled_from([b"", b"\t", b"\n", b" ", b'"', b"9", b"#", b";", b"[", b"\xff"]))
    damaged = saved(path.name, content[:at] + put + content[at + data.draw(st.integers(0, 6)) :])
    for reader in (blind, lambda file: read(file).sentences):
        with contextlib.suppress(InputError):
            for sentence in reader(damaged):
                assert sentence.tokens and decode(iob2(sentence)) == sentence.spans

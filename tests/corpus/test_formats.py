import json

import pytest

from ablate.ner.corpus import read, stream
from tests.corpus.views import CASES, blind, docs, marked, refusal

TITLE, ABSTRACT = "IFN-γ & gout", "Flu is rare. Colic is not."
MENTIONS = [(0, 5, "Gene"), (8, 12, "D"), (13, 16, "D"), (26, 31, "D")]
TEXT = f"{TITLE}\n{ABSTRACT}"
EXPECTED = ["[Gene IFN - γ] & [D gout]", "[D Flu] is rare .", "[D Colic] is not ."]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def spanned(text, *spans):
    return lines({"text": text, "label": spans})


@pytest.mark.parametrize("kind", ["xml", "json"])
@pytest.mark.parametrize("level", ["passage", "sentence"])
def test_bioc_as_its_own_library_writes_it(kind, level, saved):
    import bioc
    from bioc import biocjson, biocxml

    document = bioc.BioCDocument()
    document.id = "7"
    for offset, text in ((0, TITLE), (13, ABSTRACT)):
        passage = holder = bioc.BioCPassage()
        if level == "sentence":
            passage.add_sentence(holder := bioc.BioCSentence())
        passage.offset, holder.offset, holder.text = offset, offset, text
        for start, end, name in MENTIONS:
            if offset <= start < offset + len(text):
                annotation = bioc.BioCAnnotation()
                annotation.id, annotation.text, annotation.infons["type"] = str(start), TEXT[start:end], name
                annotation.add_location(bioc.BioCLocation(start, end - start))
                holder.add_annotation(annotation)
        document.add_passage(passage)
    collection = bioc.BioCCollection.of_documents(document)
    content = biocxml.dumps(collection) if kind == "xml" else biocjson.dumps(collection, indent=1)
    corpus = read(saved(f"a.{kind}", content))
    assert (marked(corpus), docs(corpus), corpus.repairs) == (EXPECTED, ["7"] * 3, {})

    shifted = content.replace("Flu is", "Flx is")
    opening = shifted.rindex(
        "<annotation" if kind == "xml" else "{",
        0,
        shifted.index('"13"', shifted.index("Flx is") * (kind == "xml")),
    )
    assert f"line {shifted.count(chr(10), 0, opening) + 1}: the mention is 'Flu'" in refusal(
        saved(f"a.{kind}", shifted)
    )


def test_bioc_passages_that_each_count_from_zero(saved):
    note = {"infons": {"Type": "D"}, "text": "Flu", "locations": [{"offset": 0, "length": 3}]}
    passages = [{"offset": 0, "text": text, "annotations": [note]} for text in ("Flu here", "Flu there")]
    assert marked(read(saved("a.json", lines({"passages": passages})))) == ["[D Flu] here", "[D Flu] there"]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": MENTIONS},
        {
            "data": TEXT,
            "entities": [{"start_offset": s, "end_offset": e, "label": t} for s, e, t in MENTIONS],
        },
        {
            "text": TEXT,
            "tokens": [{"text": TEXT, "start": 0, "end": len(TEXT), "id": 0}],
            "spans": [{"start": s, "end": e, "label": t, "token_start": 0} for s, e, t in MENTIONS],
            "answer": "accept",
        },
        [TEXT, {"entities": MENTIONS}],
    ],
    ids=["doccano", "doccano with relations", "prodigy", "spacy pairs"],
)
def test_texts_with_spans(record, saved):
    assert marked(read(saved("a.jsonl", lines(record)))) == EXPECTED
    assert marked(read(saved("a.json", json.dumps([record, record], indent=2)))) == EXPECTED * 2


def test_prodigys_rejected_and_empty_examples(saved):
    records = {"text": "a", "answer": "reject"}, {"text": "b"}, {"text": "c", "spans": [[0, 1, "D"]]}
    corpus = read(saved("a.jsonl", lines(*records)))
    assert (marked(corpus), corpus.repairs.total()) == (["b", "[D c]"], 2)


def test_hugging_face_exports(saved):
    record = {"id": "0", "tokens": ["mild", "gout", "\n"], "pos_tags": [5, 6, 7], "ner_tags": [0, 1, 0]}
    corpus = read(saved("a.jsonl", lines(record)), labels=["O", "B-D", "I-D"])
    assert (marked(corpus), docs(corpus), corpus.repairs.total()) == (["mild [D gout]  "], [None], 1)


def test_pubtator_with_a_repeated_id_a_padded_title_and_spaces_for_tabs(saved):
    rows = "".join(f"7\t{s}\t{e}\t{TEXT[s:e]}\t{t}\tD1\n" for s, e, t in MENTIONS)
    first = f"7|t|{TITLE}\n7|a|{ABSTRACT}\n{rows}"
    corpus = read(saved("a.txt", first + first.replace("\t", " ") + first.replace("\n", "\t\t\n")))
    assert (marked(corpus), docs(corpus)) == (EXPECTED * 3, ["7"] * 9)


@pytest.mark.parametrize("counted", ["\n", "\r\n"])
@pytest.mark.parametrize("kept", ["\n", "\r\n"])
def test_brat_whatever_line_ends_its_offsets_count(counted, kept, saved):
    saved("a.txt", f"On gout{kept}Flu is rare.")
    start = 7 + len(counted)
    corpus = read(saved("a.ann", f"T1\tD {start} {start + 3}\tFlu\nR1\tIs Arg1:T1 Arg2:T1\n"))
    assert marked(corpus) == ["On gout", "[D Flu] is rare ."]
    assert corpus.repairs.total() == 1 + (counted != kept)


def test_mending_is_counted_and_prediction_is_blind_to_it(saved):
    text = "A goutlike ache of vitamin D. Deficiency hurts. So there."
    path = saved("a.jsonl", spanned(text, (2, 6, "D"), (2, 6, "D"), (19, 41, "D"), (19, 28, "C")))
    corpus = read(path)
    assert marked(corpus) == ["A [D gout] like ache of [D vitamin D . Deficiency] hurts .", "So there ."]
    assert corpus.repairs == {
        "duplicate mentions dropped": 1,
        "overlapping mentions dropped": 1,
        "mentions trimmed of outer spaces": 1,
        "mentions that start or end inside a token, which was split": 1,
        "mentions across a sentence end, whose sentences were joined": 1,
    }
    assert marked(blind(path)) == ["A goutlike ache of vitamin D .", "Deficiency hurts .", "So there ."]


@pytest.mark.parametrize(
    ("text", "start", "end", "mention", "accepted"),
    [
        ("IFN-γ acts", 0, 5, "IFN-gamma", True),
        ('seizures " plus " x', 0, 17, "seizures   plus  ", True),
        ("Sjögren’s", 0, 9, "Sjogren's", True),
        ("TNF-a", 0, 5, "TNF-α", True),
        ("IFN-γ acts", 0, 5, "IFN-b", False),
        ("an IFN-γ", 2, 7, "IFN-γ", False),
        ("a Ca2+ ion", 1, 5, "Ca2+", False),
        ("痛风病", 1, 3, "痛风", False),
        ("flu", 0, 3, "flux", False),
    ],
)
def test_a_respelt_mention_is_counted_and_a_missed_one_refused(text, start, end, mention, accepted, saved):
    path = saved("a.pubtator", f"1|t|{text}\n1\t{start}\t{end}\t{mention}\tD\n")
    if accepted:
        assert read(path).repairs == {"mentions spelt otherwise than their text": 1}
    else:
        assert "line 2: the mention is" in refusal(path)


def word(number, form, misc, head="_"):
    return f"{number}\t{form}\t_\t_\t_\t_\t{head}\t_\t_\t{misc}\n"


@pytest.mark.parametrize("key", ["NER=", "ner=", "NE=", "name=", "NamedEntity=", "Entity=", ""])
def test_conllu_keys(key, saved):
    content = "# newdoc id = d\n" + word(1, "mild", "_") + word(2, "gout", f"SpaceAfter=No|{key}B-D")
    corpus = read(saved("a.conllu", content))
    assert (marked(corpus), docs(corpus), corpus.sentences[0].heads) == (["mild [D gout]"], ["d"], None)


def test_conllu_gives_its_parse_as_its_own_library_reads_it():
    import conllu

    (theirs,) = conllu.parse((CASES / "ranges.conllu").read_text(encoding="utf-8"))
    words = [token for token in theirs if isinstance(token["id"], int)]
    (ours,) = read(CASES / "ranges.conllu").sentences
    assert ours.heads == tuple((token["head"] or token["id"]) - 1 for token in words) == (2, 2, 2)
    assert ours.relations == tuple(token["deprel"] for token in words)


def test_conllu_tag_on_a_token_of_several_words(saved):
    content = word("1-2", "del", "ner=S-D") + word(1, "de", "_") + word(2, "el", "_") + word(3, "x", "ner=O")
    assert marked(read(saved("a.conllu", content))) == ["[D de el] x"]


def test_docbin(saved):
    from spacy.tokens import Doc, DocBin, Span
    from spacy.vocab import Vocab

    vocab = Vocab()
    words = ["IL-2", "acts", ".", "Flu", "hurts"]
    tags = ["B-Gene", "O", "O", "B-D", "O"]
    parsed = Doc(
        vocab, words, ents=tags, heads=[1, 1, 1, 4, 4], deps=["nsubj", "ROOT", "punct", "nsubj", "ROOT"]
    )
    grouped = Doc(vocab, words)
    grouped.spans["sc"] = [Span(grouped, 0, 1, "Gene"), Span(grouped, 3, 4, "D")]
    content = DocBin(docs=[parsed, Doc(vocab, words, ents=tags), grouped]).to_bytes()
    corpus = read(saved("a.spacy", content))
    assert (marked(corpus), corpus.repairs) == (["[Gene IL-2] acts .", "[D Flu] hurts"] * 3, {})
    assert [sentence.heads for sentence in corpus.sentences[:3]] == [(1, 1, 1), (1, 1), None]
    assert "DocBin is truncated" in refusal(saved("b.spacy", content[:50]))
    assert "no document has entities" in refusal(
        saved("c.spacy", DocBin(docs=[Doc(vocab, words)]).to_bytes())
    )


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl", spanned("a", (0, 1, "D")) + '\n{"text": "b",}\n', "line 3: this is not JSON"),
        ("a.jsonl", spanned("gout", (0, 5, "D")), "line 1: a mention has the offsets 0-5"),
        ("a.jsonl", spanned("a b", (1, 2, "D")), "only white space"),
        ("a.jsonl", spanned("gout hurts", (0, 3, "D")) * 10, "10 of 10 spans start or end inside a word"),
        ("a.jsonl", spanned("gout", "positive"), "found the span 'positive'"),
        ("a.jsonl", spanned("\ud83d", (0, 1, "D")), "an unpaired surrogate"),
        ("a.jsonl", lines({"text": "gout", "annotations": []}), "no text has `spans`"),
        ("a.jsonl", lines({"tokens": ["a", "b"], "tags": ["O"]}), "2 tokens and the 1 tags"),
        ("a.jsonl", lines({"tokens": ["a", None], "tags": ["O", "O"]}), "list of strings"),
        ("a.jsonl", lines({"tokens": ["a"], "spans": [[0, 2, "D"]]}), "does not fit 1 tokens"),
        ("a.jsonl", lines({"tokens": ["a"]}), "no list of tags or spans"),
        ("a.jsonl", '{"text": "a", "spans": [[0, 1, "D"]], "spans": []}', "a key is duplicated"),
        ("a.json", "[" * 100_000 + "]" * 100_000, "nested too deep"),
        ("a.pubtator", "1|t|Gout\n2\t0\t4\tGout\tD\n", "line 2: found '2"),
        ("a.pubtator", "1|t|Gout\n1\t0\tx\tGout\tD\n", "line 2: found '1"),
        ("a.ann", "T1\tD 0 4\tGout\n", "needs a.txt"),
        ("a.xml", "<html/>", "BioC opens with <collection>"),
        ("a.xml", "<collection>\n<document>", "not well-formed"),
        ("a.xml", '<!DOCTYPE collection [<!ENTITY a "b">]><collection/>', "defines its own entities"),
        ("a.xml", "<collection>" + "<a>" * 200, "nested over 100"),
        ("a.conllu", word(1, "a", "Entity=(1-person)"), "no word has an entity tag"),
        ("a.conllu", word(1, "a", "NER=O", head=2), "line 1: the head is '2'"),
        ("a.conllu", word(1, "a", "NER=O") + word(3, "b", "NER=O"), "line 2: found word 3"),
        ("a.txt", "Gout hurts a lot.", "plain text, with no labels"),
        ("a.xlsx", "PK", "Save the sheet as CSV"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_refusals(name, content, words, saved):
    message = refusal(saved(name, content))
    assert message.startswith(name) and words in message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Gout\nhurts\n\nFlu\n"),
        ("a.csv", "Token\nGout\nhurts\n\nFlu\n"),
        ("a.txt", "Gout hurts\r\n\r\nFlu"),
        ("a.jsonl", lines({"text": "Gout hurts"}, {"text": "Flu"})),
        ("a.jsonl", lines({"tokens": ["Gout", "hurts"], "ner_tags": [1, 0]}, {"tokens": ["Flu"]})),
    ],
)
def test_input_without_labels(name, content, saved):
    assert marked(blind(saved(name, content))) == ["Gout hurts", "Flu"]


@pytest.mark.parametrize(
    "text", ["Blood type O\nVitamin B\n", "Name:\tJo Li\nDx:\tflu and colic\n", "Gout.\nFlu.\n"]
)
def test_notes_are_not_taken_for_columns(text, saved):
    found = blind(saved("a.txt", text))
    assert len(found) == 2 and "".join(found[0].tokens + found[1].tokens) == "".join(text.split())


def test_a_long_text_comes_in_parts_whose_offsets_point_into_it(saved):
    text = "Gout hurts.\r\n" * 2500
    parts = list(stream(saved("a.txt", text), labelled=False))
    assert [len(part.sentences) for part in parts] == [1000, 1000, 500]
    assert parts[-1].text == text and parts[-1].sentences[-1].offsets[0] == (13 * 2499, 13 * 2499 + 4)


@pytest.mark.parametrize(
    ("name", "good"), [("a.jsonl", lines({"text": "Flu hurts"})), ("a.tsv", "Flu\nhurts\n\n")]
)
def test_streaming_gives_the_start_before_it_reads_the_end(name, good, saved):
    parts = stream(saved(name, good.encode() * 5000 + b"\xff"), labelled=False)
    assert marked(next(parts))[0] == "Flu hurts"

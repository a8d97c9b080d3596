"""Offsets that miss their text, articles in several passages, and scoring by characters."""

import json

import pytest

from ablate.errors import InputError
from ablate.ner.api import data, scoring
from ablate.ner.corpus import read
from ablate.ner.corpus.source import stated_options
from ablate.ner.data import datasets, splitting
from ablate.store.store import Store
from tests.corpus.views import BROUGHT, docs, marked, refusal

FEW = BROUGHT / "few-bad-offsets-a.pubtator"
GREEK = "1|t|αβγδ gout\n1|a|Flu and colic\n1\t9\t13\tgout\tD\n1\t14\t17\tFlu\tD\n1\t22\t27\tcolic\tD\n"


def test_a_few_bad_offsets_are_counted_and_can_be_skipped(saved, tmp_path):
    assert "line 10: " in refusal(FEW) and "1 of 5 mentions" in refusal(FEW)
    assert "--bad-offsets skip" in refusal(FEW) and "bytes" not in refusal(FEW)
    assert data.convert(FEW, tmp_path / "out.jsonl", bad_offsets="skip")["mentions"] == 4
    assert read(FEW, bad_offsets="skip").repairs == {"mentions with bad offsets skipped": 1}
    for name in "ab":
        path = saved(f"both/{name}.pubtator", FEW.read_bytes())
    assert "2 of 10 mentions" in refusal(path.parent)
    entry = {"name": "a", "train": str(FEW), "dev": str(FEW), "test": str(FEW), "bad_offsets": "skip"}
    assert "skipped (1)" in datasets.load([entry], tmp_path, Store(tmp_path / "home"))[0].caveats[0]
    with pytest.raises(InputError, match="expected refuse or skip"):
        stated_options(bad_offsets="drop")


def test_byte_offsets_are_recognised_and_read(saved):
    def passage(offset, text, *mentions):
        notes = [
            {"infons": {"type": "D"}, "text": word, "locations": [{"offset": at, "length": len(word)}]}
            for at, word in mentions
        ]
        return {"offset": offset, "text": text, "annotations": notes}

    passages = [
        passage(0, "αβγδ gout", (9, "gout")),
        passage(14, "Flu and colic", (14, "Flu"), (22, "colic")),
    ]
    spans = {"text": "αβγδ gout\nFlu and colic", "label": [[9, 13, "D"], [14, 17, "D"], [22, 27, "D"]]}
    saved("a.txt", spans["text"].replace("\n", "\r\n"))
    for name, content in {
        "a.pubtator": GREEK,
        "a.json": json.dumps({"passages": passages}),
        "a.jsonl": json.dumps(spans),
        "a.ann": "T1\tD 9 13\tgout\nT2\tD 14 17\tFlu\nT3\tD 22 27\tcolic\n",
    }.items():
        assert "`offsets: bytes`" in refusal(path := saved(name, content))
        assert marked(read(path, offsets="bytes")) == ["αβγδ [D gout]", "[D Flu] and [D colic]"]


def test_a_shift_must_mend_a_whole_passage(saved):
    text = "1|t|On gout\n1|a|Flu and colic hurt\n1\t3\t7\tgout\tD\n1\t10\t13\tFlu\tD\n"
    corpus = read(saved("a.pubtator", text + "1\t18\t23\tcolic\tD\n"))
    assert marked(corpus) == ["On [D gout]", "[D Flu] and [D colic] hurt"]
    assert corpus.repairs == {"passages whose offsets were all shifted to fit": 1}
    assert "1 of 2 mentions" in refusal(saved("a.pubtator", text))
    assert "2 of 3 mentions" in refusal(saved("a.pubtator", text + "1\t19\t24\tcolic\tD\n"))


def test_no_cut_parts_an_article(saved):
    passages = [f"{doc}|t|Passage {part} of {doc}\n\n" for part in "ab" for doc in range(10)]
    splits = splitting.cut(splitting.units(read(saved("a.pubtator", "".join(passages))).sentences), 0.2, 0.2)
    assert [(len(part), len({s.doc for s in part})) for part in splits.values()] == [(12, 6), (4, 2), (4, 2)]
    for name in "ab":
        path = saved(f"two/{name}.pubtator", "1|t|One\n\n8528200|t|Two\n")
    assert docs(read(path.parent)) == ["1", "8528200", "1~2", "8528200"]
    assert len(set(docs(read(saved("a.txt", "-DOCSTART- NN O\na NN O\nb NN O\n\n" * 2))))) == 2


def counts(tally):
    return tally.correct, tally.predicted, tally.gold


@pytest.mark.parametrize("name", ["tag-lines-a.txt", "confidence-a.tsv"])
def test_other_tools_predictions(name):
    assert scoring.score(BROUGHT / "score-gold.tsv", BROUGHT / name).f1 == 50


def test_predictions_are_matched_by_characters(saved):
    gold = saved("gold.tsv", "IL-2\tB-G\nacts\tO\n\nFlu\tB-D\n\ngoutlike\tB-D\nache\tO\n\ncolic\tB-D\n")
    rows = "IL\tB-G\n-\tI-G\n2\tI-G\nacts\tO\nFlu\tB-D\ngout\tI-D\nlike\tB-D\nache\tO\ncolic\tI-D\n"
    found = scoring.score(gold, saved("a.tsv", rows))
    assert counts(found) == counts(found.unmended) == (2, 4, 4)
    assert counts(found.strict) == (1, 3, 4)


def test_the_score_against_unmended_gold(saved):
    found = scoring.score(BROUGHT / "nested-gold.jsonl", BROUGHT / "nested-predicted.tsv")
    assert (found.recall, found.unmended.recall) == (100, 50)
    assert counts(scoring.score(FEW, FEW, bad_offsets="skip").unmended) == (4, 5, 5)
    saved("gold/a.txt", "Fine. So left and right lung, IL-2 gene")
    lines = ["T1\tA 9 13;24 28\tleft lung\n", "T2\tG 30 39\tIL-2 gene\n", "T3\tP 30 34\tIL-2\n"]
    gold = saved("gold/a.ann", "".join(lines)).parent
    assert counts(scoring.score(gold, gold).unmended) == (3, 3, 3)
    predicted = saved("seeds/1/a.ann", "T1\tA 9 28\tleft and right lung\n" + lines[2]).parent
    found = scoring.score(gold, predicted)
    assert (counts(found), counts(found.unmended), found.errors["boundary"]) == ((1, 2, 2), (1, 2, 3), 1)
    saved("seeds/2/a.ann", "".join(lines))
    assert scoring.compare(gold, predicted.parent, gold).a == [50, 100]

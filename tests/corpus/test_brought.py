"""The files of annotation tools and shared tasks."""

import gzip
import importlib.util
import json
import sys

import pytest

from ablate.ner.corpus import read
from ablate.ner.corpus.source import Columns
from tests.corpus.views import BROUGHT, blind, docs, marked, refusal
from tests.needs import need

EXPECTED = json.loads((BROUGHT / "expected.json").read_text(encoding="utf-8"))
CLEAN = ["[Disease Renal colic] hurts", "Treat [Disease flu]"]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_gives_its_result_however_it_was_saved(name, saved):
    sentences = read(BROUGHT / name).sentences
    found = {
        "sentences": [{"tokens": list(s.tokens), "spans": list(map(list, s.spans))} for s in sentences],
        "mentions": [[" ".join(s.tokens[a:b]), kind] for s in sentences for a, b, kind in s.spans],
    }
    assert {key: found[key] for key in EXPECTED[name]} == EXPECTED[name]
    for path in BROUGHT.glob(name.split(".")[0] + ".*"):
        windows = "\ufeff" + path.read_text(encoding="utf-8").replace("\n", "\r\n")
        folder = saved(f"packed/{path.name}.gz", gzip.compress(windows.encode())).parent
    assert read(folder).sentences == sentences
    assert [sentence.tokens for sentence in blind(folder)] == [sentence.tokens for sentence in sentences]
    if not name.endswith(".a1"):
        assert marked(read(saved("a.txt", (BROUGHT / name).read_bytes()))) == marked(sentences)


def test_bionlps_events_are_counted():
    assert read(BROUGHT / "bionlp-a.*").repairs == {"lines of events and their triggers skipped": 2}


def span(start, end, text):
    return {"start": start, "end": end, "text": text, "labels": ["D"]}


def test_label_studio_with_its_own_names_and_several_annotators(saved):
    def done(*values, **more):
        return {"result": [{"value": value} for value in values], **more}

    data = {"source": "a much longer name of a ward", "note": "mild gout"}
    both = [done(span(0, 4, "mild")), done(span(5, 9, "gout"), {"choices": ["x"]}, ground_truth=True)]
    tasks = [
        {"id": 1, "data": data, "annotations": both},
        {"id": 2, "data": {"note": "flu"}, "annotations": [done(was_cancelled=True)]},
        {"id": 3, "data": {"note": "well"}, "annotations": [done()]},
    ]
    flat = [
        {"id": 2, "note": "flu"},
        {"id": 1, **data, "ner": [span(5, 9, "gout")], "annotation_id": 1},
        {"id": 1, **data, "ner": [span(0, 4, "mild")], "annotation_id": 2},
        {"id": 3, "note": "well", "annotation_id": 3},
    ]
    for export, skipped in (tasks, 3), (flat, 2):
        corpus = read(saved("a.json", json.dumps(export, indent=1)))
        assert (marked(corpus), corpus.repairs.total()) == (["mild [D gout]", "well"], skipped)


WEBANNO = """#FORMAT=WebAnno TSV 3.2
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=webanno.custom.Finding|note|label
#T_RL=webanno.custom.Link|kind|BT_webanno.custom.Finding

#Text=😀 a_b gene goutlike flu flu
1-1\t0-2\t😀\tX\t_\t_\t_\t_
1-2\t3-6\ta\\_b\tNN\t*[1]|*[2]\tcell\\_line[1]|P[2]\t_\t_
1-3\t7-11\tgene\tNN\t*[1]\tcell\\_line[1]\t_\t_
1-4\t12-20\tgoutlike\tJJ\t_\t_\t_\t_
1-4.1\t12-16\tgout\t_\t*\tD\t_\t_
1-5\t21-24\tflu\tNN\t*\tD\t_\t_
1-6\t25-28\tflu\tNN\t*\t*\t_\t_
"""


def test_webanno_with_layers_stacks_escapes_and_parts_of_tokens(saved):
    corpus = read(saved("a.tsv", WEBANNO))
    assert marked(corpus) == ["😀 [cell_line a_b gene] [D gout] like [D flu] flu"]
    assert corpus.repairs.total() == 3
    assert "line 9: the token" in refusal(saved("a.tsv", WEBANNO.replace("\tgene", "\tge\tne")))
    two = saved("a.tsv", WEBANNO.replace("|note|", "|type|"))
    assert "5 (Finding|type), 6 (Finding|label)" in refusal(two) and "--columns" in refusal(two)
    assert read(two, columns=Columns(3, 6)) == corpus


def test_pubannotations_fragments_tracks_and_divisions(saved):
    def denoted(key, begin, end, kind):
        return {"id": key, "span": {"begin": begin, "end": end}, "obj": kind}

    track = {
        "denotations": [denoted("T1", 0, 4, "_FRAGMENT"), denoted("T2", 15, 19, "A")],
        "relations": [{"subj": "T2", "pred": "_lexicallyChainedTo", "obj": "T1"}],
    }
    first = {"sourcedb": "PMC", "sourceid": "1", "text": "Title"}
    second = first | {"text": "left and right lung", "tracks": [track]}
    corpus = read(saved("a.json", json.dumps([first, second])))
    assert (marked(corpus), docs(corpus)) == (["Title", "[A left and right lung]"], ["1", "1"])
    assert "Export one project" in refusal(saved("a.json", json.dumps(second | {"tracks": [track] * 2})))


def test_dygie_spans_that_count_from_their_sentence_are_refused(saved):
    record = {"sentences": [["a", "b"], ["c"]], "ner": [[], [[0, 0, "D"]]]}
    assert "through the whole document" in refusal(saved("a.json", json.dumps(record)))


def test_what_hugging_face_saves(saved, monkeypatch):
    """The three samples were written by `datasets` 5.2."""
    need(importlib.util.find_spec("pyarrow"), "pyarrow")
    assert marked(read(BROUGHT / "tags.parquet")) == marked(read(BROUGHT / "saved")) == CLEAN
    assert marked(read(BROUGHT / "spans.parquet")) == ["Zinc eased [Disease gout] ."]
    assert marked(read(BROUGHT / "tags.parquet", labels=["O", "B-X", "I-X"]))[1] == "Treat [X flu]"
    cut = saved("a.parquet", (BROUGHT / "tags.parquet").read_bytes()[:-20])
    assert "Parquet or Arrow file is truncated" in refusal(cut)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in refusal(cut)

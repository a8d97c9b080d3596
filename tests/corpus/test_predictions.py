import json

import pytest

from ablate.errors import InputError
from ablate.ner.corpus import Sentence, Span
from ablate.ner.corpus.predictions import read_gold, read_predictions
from ablate.ner.corpus.tags import encode
from tests.corpus.views import marked

GOLD = [
    Sentence(("renal", "colic"), (Span(0, 2, "D"),), "a"),
    Sentence(("treat", "flu"), (Span(1, 2, "D"),), "b"),
]
STORED = "renal\tB-D\tO\ncolic\tI-D\tB-D\n\ntreat\tO\tO\nflu\tB-D\tB-D\n\n"
RECORDS = [{"tokens": s.tokens, "ner_tags": ["O", "O"], "predictions": ["O", "B-D"]} for s in GOLD]

FILES = {
    "test.predictions.tsv": STORED,
    "conlleval.txt": "-DOCSTART- O O\n\n" + STORED.replace("\t", " "),
    "header.tsv": "token\tlabel\tmy model\n" + STORED,
    "one sentence.tsv": STORED.replace("\n\ntreat", "\ntreat"),
    "tag lines.txt": "O B-D\nO B-D\n",
    "tag lines apart.txt": "O\tB-D\r\n\r\nO\tB-D",
    "confidence.tsv": STORED.replace("\n", "\t0.5\n").replace("\n\t0.5", "\n"),
    "named confidence.tsv": "token\tgold\tmine\tp\n" + STORED.replace("\n", "\t1\n").replace("\n\t1", "\n"),
    "tags and confidence.txt": "O 0.9\nB-D 1e-3\n\nO 1.0\nB-D .5\n",
    "dygie.json": json.dumps(
        {"sentences": [s.tokens for s in GOLD], "predicted_ner": [[[1, 1, "D", 0.9]], [[3, 3, "D", 0.8]]]}
    ),
    "reversed.pubtator": "b|t|treat flu\nb\t6\t9\tflu\tD\n\na|t|renal colic\na\t6\t11\tcolic\tD\n",
    "tags.txt": "O\nB-D\n\nO\nB-D\n",
    "gold and predicted tags.txt": "B-D O\nI-D B-D\n\nO O\nB-D B-D\n",
    "bilou.tsv": "renal\tO\ncolic\tU-D\n\ntreat\tO\nflu\tU-D\n",
    "untyped.tsv": "renal\tO\ncolic\tB\n\ntreat\tO\nflu\tB\n",
    "bare.tsv": "renal\tO\ncolic\tD\n\ntreat\tO\nflu\tD\n",
    "table.csv": "sentence,token,pred,gold\n1,renal,O,B-D\n1,colic,B-D,I-D\n2,treat,O,O\n2,flu,B-D,B-D\n",
    "tags.jsonl": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "spans.jsonl": "".join(json.dumps({"tokens": s.tokens, "spans": [[1, 2, "D"]]}) + "\n" for s in GOLD),
}


@pytest.mark.parametrize("name", FILES)
def test_predictions_from_any_tool(name, saved):
    found = read_predictions(saved(name, FILES[name]), GOLD)
    assert marked(found) == ["renal [D colic]", "treat [D flu]"]
    assert [(sentence.doc, sentence.loose) for sentence in found] == [("a", ()), ("b", ())]


@pytest.mark.parametrize("name", ["test.predictions.tsv", "conlleval.txt", "header.tsv", "table.csv"])
def test_gold_is_not_the_predicted_column(name, saved):
    assert marked(read_gold(saved(name, FILES[name]))) == marked(GOLD)


def test_gold_beside_untyped_predictions_and_beside_chunks(saved):
    assert marked(read_gold(saved("a.tsv", "a\tB\tO\nb\tO\tB\n"))) == ["[Entity a] b"]
    assert marked(read_gold(saved("a.txt", "a NN B-NP O\nb VB B-VP B-D\n"))) == ["a [D b]"]


def test_sloppy_iob2_is_loose_and_true_iob1_is_not(saved):
    sloppy = read_predictions(saved("a.txt", "I-D\nB-D\n\nO\nI-D\n"), GOLD)
    assert [sentence.loose for sentence in sloppy] == [(0,), (1,)]
    gold = [Sentence(("a", "b"), (Span(0, 1, "D"), Span(1, 2, "D")))] * 10
    content = "".join("\n".join(encode(sentence.spans, 2, "iob1")) + "\n\n" for sentence in gold)
    assert read_predictions(saved("b.txt", content), gold) == gold


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (STORED.replace("treat", "cure"), "line 4: found 'cure', but gold's sentence 2 has 'treat'"),
        ("O\nO\nO\nO\n", "line 3: found 'O', but gold's sentence 1 has ended"),
        ("O O\nO\n", "line 2: found 1 tags, but gold's sentence 2 has 2 tokens"),
        ("re\tO\nnal\tO\ncolic\tO\n\ncure\tO\n", "differ in gold's sentence 2, of document b"),
        ("re\tO\nnal\tB-D\ncolic\tO\n\ntreat\tO\nflu\tO\n", "a prediction cuts a token"),
        ("O\n\nO\nO\nO\n", "line 2: sentence 1 ends, but in gold it continues with 'colic'"),
        ("O\nO\n", "line 2: the file ends after 1 sentences, but gold has 2"),
        (STORED + "more\tO\tO\n", "line 7: gold has ended"),
        (STORED.replace("I-D\tB-D", "I-D"), "line 2: found 2 columns"),
        (STORED.replace("-D", "-d"), "line 2: found the type 'd', but gold has 'D'"),
        ("", "ends after 0 sentences"),
    ],
)
def test_the_first_differing_line_is_refused(content, words, saved):
    with pytest.raises(InputError) as error:
        read_predictions(saved("a.tsv", content), GOLD)
    assert words in str(error.value)

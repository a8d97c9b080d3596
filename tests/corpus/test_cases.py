import gzip
import json
import subprocess
import sys

import pytest

from ablate.ner.corpus import read, stream
from tests.corpus.views import CASES, docs, refusal
from tests.needs import ROOT, SHARED, need

EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
READABLE = [name for name, expected in EXPECTED.items() if "refused_naming" not in expected]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_gives_what_is_expected(name):
    expected = EXPECTED[name]
    if "refused_naming" in expected:
        message = refusal(CASES / name)
        assert [word for word in expected["refused_naming"] if word not in message] == []
    elif "sentences" in expected:
        sentences = read(CASES / name).sentences
        found = [{"tokens": list(s.tokens), "spans": [list(span) for span in s.spans]} for s in sentences]
        assert found == expected["sentences"]
    else:
        found = [
            [part.text[sentence.offsets[start][0] : sentence.offsets[end - 1][1]], kind]
            for part in stream(CASES / name)
            for sentence in part.sentences
            for start, end, kind in sentence.spans
        ]
        assert found == expected["mentions"]


SAVINGS = {
    "windows": ("", None, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode()),
    "old mac": ("", None, lambda text: text.replace("\n", "\r").encode()),
    "no last line end": ("", None, lambda text: text.rstrip("\n").encode()),
    "empty lines after": ("", None, lambda text: (text + "\n\n \n").encode()),
    "utf-16": ("", "utf-16", lambda text: text.encode("utf-16")),
    "gzip": (".gz", None, lambda text: gzip.compress(text.encode())),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", READABLE)
def test_the_way_of_saving_changes_nothing(name, saving, saved):
    suffix, encoding, convert = SAVINGS[saving]
    for path in CASES.glob(name.split(".")[0] + ".*"):
        copy = saved(path.name + suffix, convert(path.read_text(encoding="utf-8-sig")))
    assert read(copy, encoding=encoding).sentences == read(CASES / name).sentences


@pytest.mark.parametrize("name", [name for name in READABLE if not name.endswith(".ann")])
def test_the_format_follows_from_the_content(name, saved):
    assert read(saved("corpus.txt", (CASES / name).read_bytes())).sentences == read(CASES / name).sentences


@pytest.mark.parametrize(
    ("folder", "counts"),
    [
        ("NCBI-disease-IOB", [(5424, 135701, 5134, 0), (923, 23969, 787, 0), (940, 24497, 960, 0)]),
        ("JNLPBA", [(16807, 445090, 46750, 1800), (1739, 47461, 4551, 200), (3856, 101039, 8662, 404)]),
        ("BC5CDR-disease-IOB", [(4560, 118170, 4182, 0), (4581, 117453, 4246, 0), (4797, 124750, 4424, 0)]),
    ],
)
def test_the_catalogue_corpora_have_their_known_counts(folder, counts):
    need(SHARED.exists(), "../shared")
    for split, expected in zip(("train", "devel", "test"), counts, strict=True):
        corpus = read(SHARED / "mirror" / folder / f"{split}.tsv")
        tokens = sum(len(sentence.tokens) for sentence in corpus.sentences)
        spans = sum(len(sentence.spans) for sentence in corpus.sentences)
        assert (len(corpus.sentences), tokens, spans, len(set(docs(corpus)) - {None})) == expected
        assert not corpus.repairs


def test_reading_loads_no_heavy_library():
    code = (
        "import sys; from ablate.ner.corpus import read, predictions, write; read(sys.argv[1]);"
        "print({'spacy', 'torch', 'pandas', 'numpy'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, CASES / "windows.tsv"], cwd=ROOT, capture_output=True)
    assert done.stdout.strip() == b"set()"

"""Files that could be read wrongly without a word: each is read rightly, counted or refused."""

import json

import pytest
from typer.testing import CliRunner

from ablate.cli import app
from ablate.errors import InputError, SettingError
from ablate.ner.api import data, scoring
from ablate.ner.corpus import read
from ablate.ner.corpus.source import Columns, stated_columns
from ablate.ner.data import datasets
from ablate.store.store import Store
from tests.corpus.views import BROUGHT, blind, marked, refusal

LIVER = ["We saw that the [Organ liver] had grown in most cases .", "No cause was found ."]


@pytest.mark.parametrize(
    "content",
    [
        "Give O\nzinc B-Drug brand name\n",
        "Give VB B-VP O\nzinc NN B-NP B-Drug brand name\n",
        "Give\tO\nzinc\tB-Drug brand name\n",
        "Give O O\nzinc B-Drug brand name B-Drug brand name\n",
        "1|t|Give zinc\n1 5 9 zinc Drug brand name D01\n",
    ],
)
def test_a_type_with_spaces(content, saved):
    assert marked(read(saved("a.txt", content))) == ["Give [Drug brand name zinc]"]


def test_a_type_with_spaces_in_brat(saved):
    saved("a.txt", "Give zinc")
    assert marked(read(saved("a.ann", "T1\tType 2 drug 5 9\tzinc\n"))) == ["Give [Type 2 drug zinc]"]


def test_nersuite_with_spaces_without_features_and_with_predictions(saved):
    rows = [line.split("\t") for line in (BROUGHT / "nersuite-a.nersuite").read_text().splitlines()]
    for width in (4, 6, 7):
        path = saved("a.txt", "".join(" ".join(row[:width]) + "\n" for row in rows))
        assert marked(read(path)) == LIVER
    assert marked(blind(BROUGHT / "nersuite-a.nersuite"))[1] == LIVER[1]
    assert scoring.score(path, path).f1 == 100
    both = saved("b.tsv", "".join("\t".join([*row, "O"] if row[0] else []) + "\n" for row in rows))
    assert (scoring.score(both, both).gold, scoring.score(both, both).predicted) == (1, 0)
    assert "columns 1 and 8" in refusal(both)


@pytest.mark.parametrize(
    "row",
    [
        "T1\tD\t0\t4\tGout",
        "T1\tD 0 4\tGout",
        "T1\t0\t4\tGout\tD",
        "D\t0\t4\tGout",
        "Gout\t0\t4\tD",
        "T1 D 0 4 Gout",
    ],
)
def test_pubtator_mentions_in_any_order_are_no_relations(row, saved):
    corpus = read(saved("a.pubtator", f"1|t|Gout hurts\n1\t{row}\n1\tBind\t5\t7\tNo\n1\tCID\tD1\tD2\n"))
    assert (marked(corpus), corpus.repairs) == (["[D Gout] hurts"], {"relations skipped": 2})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a\tB-D\tO\tB-E\nb\tO\tO\tO\n", "columns 2 and 4"),
        ("a\tO\tB-NP\nb\tO\tB-VP\n.\tO\tO\n", "columns 2 and 3"),
        ("a\tDrug\tB-NP\nb\tO\tB-VP\n.\tO\tO\n", "columns 2 and 3"),
        ("a\tDrug\tGene\nb\tO\tO\n.\tO\tO\n", "columns 2 and 3"),
        ("a\tB-D\tB-E\t0.9\nb\tO\tO\t0.8\n", "columns 2 and 3"),
        ("a\tB-D\tB-D\nb\tO\tO\n\n" * 2000 + "c\tB-D\tO\n", "line 6001: columns 2 and 3"),
        ("token\tbio\tlabel\na\tB\tB-D\nb\tO\tO\n", "columns 2 and 3"),
        ("O\tWe\tB-NP\n" * 6 + "B-D\tflu\tB-NP\n", "tags where the tokens"),
        ("1\tO\tWe\n2\tO\thad\n3\tB-D\tflu\n", "numbers where the tokens"),
        ("a O\nb O\nflu B-D D0012\n", "found 3 columns"),
        ("a\tDT\nb\tNN\n", "do not look like entity tags"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_layout_is_refused_with_the_way_out(content, words, saved):
    message = refusal(saved("a.tsv", content))
    assert words in message and "`columns: {token:" in message and "--columns token=" in message


@pytest.mark.parametrize(
    ("content", "token", "tag"),
    [
        ("O\tmild\tB-E\nB-D\tgout\tO\n\nO\tno\tO\n", 2, 1),
        ("Klasse;Wort\nO;mild\nB-D;gout\n;\nO;no\n", 2, 1),
        ("1,O,mild\n1,B-D,gout\n1,O,x\n2,O,no\n2,O,x\n", 3, 2),
        ("token\tner\tmine\nmild\tB-E\tO\ngout\tO\tB-D\n\nno\tO\tO\n", 1, 3),
        ("mild O\ngout B-D D0012\n\nno O\n", 1, 2),
    ],
)
def test_stated_columns(content, token, tag, saved):
    found = marked(read(saved("a.txt", content), columns=Columns(token, tag)))
    assert [line.removesuffix(" x") for line in found] == ["mild [D gout]", "no"]


def test_stated_columns_that_cannot_hold(saved):
    assert "no column 5" in refusal(saved("a.tsv", "a\tO\n"), columns=Columns(1, 5))
    assert "this is pubtator" in refusal(BROUGHT / "numbered-mentions-a.pubtator", columns=Columns(1, 2))
    assert {stated_columns(text) for text in ("tag=1, token=4", "{token: 4, tag: 1}", "4,1")} == {(4, 1)}
    for text in ("", "1,1", "token=0,tag=1", "tag=2", "word=1,tag=2", "1,2,3"):
        with pytest.raises(InputError, match="token=4,tag=1"):
            stated_columns(text)


def test_columns_in_a_study_and_as_flags(saved, tmp_path):
    path = saved("a.tsv", "B-E\tmild\tO\nO\tgout\tB-D\n")
    entry, store = {"name": "a", "train": "a.tsv", "dev": "a.tsv"}, Store(tmp_path / "home")
    with pytest.raises(SettingError, match="columns"):
        datasets.load([entry], tmp_path, store)
    loaded = [datasets.load([entry | {"columns": {"token": 2, "tag": at}}], tmp_path, store) for at in (1, 3)]
    assert loaded[0][0].folds != loaded[1][0].folds

    def run(*words):
        return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"]).stdout)

    assert run("data", "inspect", path, "--columns", "2,1")["datasets"][0]["splits"][0]["types"] == {"E": 1}
    flags = ["--columns", "token=2,tag=1", "--predicted-columns", "token=2,tag=3"]
    assert run("score", path, path, *flags)["errors"] == {
        "boundary": 0,
        "type": 0,
        "missed": 1,
        "spurious": 1,
    }
    assert run("compare", path, path, path, *flags)["a"] == [0]


def test_skipped_lines_are_counted(saved):
    saved("a.txt", "Gout")
    assert read(saved("a.ann", "T1\tD 0 4\tGout\nA1\tNeg T1\n#1\tNote T1\tx\n")).repairs.total() == 2
    assert read(saved("a.conllu", "# text = a\n1\ta\t_\t_\t_\t_\t_\t_\t_\tNER=O\n")).repairs.total() == 1
    wrapped = "<collection><document><passage><notes><annotation/></notes></passage></document></collection>"
    assert "<annotation> inside <notes>" in refusal(saved("a.xml", wrapped))


def test_no_mention_is_pointed_out(saved, tmp_path, monkeypatch):
    path, said = saved("a.tsv", "a\tO\nb\tO\n"), []
    for module in (data, scoring):
        monkeypatch.setattr(module.log, "warning", lambda text, *values: said.append(text % values))
    said += data.inspect(path)[0]["warnings"]
    data.convert(path, tmp_path / "out.jsonl")
    scoring.score(path, path)
    assert ["has no mentions" in text for text in said] == [True] * 4


def test_score_and_compare_show_what_reading_dropped():
    gold, predicted = BROUGHT / "nested-gold.jsonl", BROUGHT / "nested-predicted.tsv"
    expected = {str(gold): {"overlapping mentions dropped": 1}}
    assert (
        scoring.score(gold, predicted).repairs
        == scoring.compare(gold, predicted, predicted).repairs
        == expected
    )


def test_a_hint_names_the_nearest_occurrence(saved):
    path = saved("a.pubtator", "1|t|flu, then more flu and so on, flu\n1\t20\t23\tflu\tD\n")
    assert "found at 15-18" in refusal(path)

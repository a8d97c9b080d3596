import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ablate
from ablate import InputError
from ablate.ner.corpus import Sentence, Span, read
from ablate.ner.models import neural
from ablate.ner.predict.output import WRITERS
from ablate.ner.predict.predictor import Passage
from tests.predict.conftest import SAMPLE

TEXT = (
    "Café 😀 notes\r\n\r\nThe patient  developed hypertension after aspirin.\r\nHe has <b>asthma</b> too.\r\n"
)


def records(result):
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def tags(columns):
    return [line.split("\t")[-1] for line in columns.splitlines() if line and "-DOCSTART-" not in line]


@pytest.mark.parametrize("row", range(3))
def test_the_test_file_gives_the_stored_predictions(cli, trained, row):
    path = Path(trained.runs.path[row])
    stored = tags((path / "test.predictions.tsv").read_text())
    assert {"B-Disease", "B-Chemical"} <= set(stored)
    assert tags(cli("predict", path, SAMPLE / "test.tsv", "--to", "columns").stdout) == stored


def test_its_output_can_be_scored(cli, trained):
    run = trained.runs.iloc[0]
    wanted = json.loads(Path(run.path, "result.json").read_text())["test"]["values"]["f1"]
    assert wanted > 0
    for out in "found.jsonl", "found.tsv":
        cli("predict", run.id, SAMPLE / "test.tsv", "-o", out)
        assert json.loads(cli("score", SAMPLE / "test.tsv", out, "--json").stdout)["f1"] == pytest.approx(
            wanted
        )


def test_offsets_point_into_the_text_as_it_was_saved(cli, trained):
    run = trained.runs.id[0]
    Path("note.txt").write_bytes(TEXT.encode("utf-8-sig"))
    found = [entity for line in records(cli("predict", run, "note.txt")) for entity in line["entities"]]
    assert {"hypertension", "aspirin"} <= {entity["text"] for entity in found}
    assert all(TEXT[entity["start"] : entity["end"]] == entity["text"] for entity in found)
    assert [entity._asdict() for entity in ablate.load_tagger(run).tag(TEXT)] == found
    piped = records(cli("predict", run, "--encoding", "utf-16", input=TEXT.encode("utf-16")))
    assert [entity for line in piped for entity in line["entities"]] == found

    cli("predict", run, "note.txt", "-o", "note.tsv")
    rows = [line.split("\t") for line in Path("note.tsv").read_text().splitlines()[2:] if line]
    assert [TEXT[int(start) : int(end)] for _, start, end, _ in rows] == [row[0] for row in rows]
    assert sum(len(sentence.spans) for sentence in read(Path("note.tsv")).sentences) == len(found)


def test_a_corpus_with_texts_keeps_its_ids_and_its_labels_are_not_read(cli, trained):
    Path("a.pubtator").write_text("7|t|On asthma\n7|a|We gave aspirin.\n7\t0\t999\twrong\tDisease\n")
    lines = records(cli("predict", trained.runs.id[0], "a.pubtator"))
    assert [line["doc"] for line in lines] == ["7", "7"]
    assert lines[1]["entities"] == [{"start": 18, "end": 25, "label": "Chemical", "text": "aspirin"}]


def test_offset_formats_are_read_back_and_score_alike(cli, trained):
    import bioc
    from bioc import pubtator

    run, title, abstract = (
        trained.runs.id[0],
        "On asthma & <γ>. A note",
        "We gave  aspirin. An asthmalike ache.",
    )
    mentions = "7\t3\t9\tasthma\tDisease\n7\t45\t51\tasthma\tDisease\n"
    Path("a.pubtator").write_text(
        f"7|t|{title}\n7|a|{abstract}\n{mentions}\n7|t|More aspirin\n", encoding="utf-8"
    )
    scores = []
    for out in "b.jsonl", "b.tsv", "b.pubtator", "b.xml", "b":
        cli("predict", run, "a.pubtator", "-o", out, *(["--to", "brat"] if out == "b" else []))
        scores.append(json.loads(cli("score", "a.pubtator", out, "--json").stdout)["unmended"])
    assert scores == scores[:1] * 5 and scores[0]["gold"] == 2
    lines = Path("b.jsonl").read_text(encoding="utf-8").splitlines()
    found = [(e["start"], e["text"]) for line in lines for e in json.loads(line)["entities"]]
    assert (33, "aspirin") in found
    texts = pubtator.loads(Path("b.pubtator").read_text(encoding="utf-8"))
    assert [(text.title, text.abstract) for text in texts] == [(title, abstract), ("More aspirin", "")]
    assert [(each.start, each.text) for text in texts for each in text.annotations] == found
    collection = bioc.biocxml.loads(Path("b.xml").read_text(encoding="utf-8"))
    bioc.validate(collection)
    passages = [passage for document in collection.documents for passage in document.passages]
    assert [passage.text for passage in passages] == [title, abstract, "More aspirin"]
    assert [(each.total_span.offset, each.text) for p in passages for each in p.annotations] == found


def test_a_piped_corpus_is_read_as_one(cli, trained):
    run, test = trained.runs.id[0], SAMPLE / "test.tsv"
    lines = records(cli("predict", run, "-", input=test.read_bytes()))
    assert lines == records(cli("predict", run, test))
    assert {entity["start"] for line in lines for entity in line["entities"]} == {None}


def test_words_that_training_never_saw_get_their_source_vectors(trained):
    tagger = ablate.load_tagger(trained.study, "glove", home=trained.home)
    found = tagger.tag_texts(["We studied zorbitis in rats.", "", "We studied zorbafen in rats."])
    assert [[(e.text, e.label) for e in text] for text in found] == [
        [("zorbitis", "Disease")],
        [],
        [("zorbafen", "Chemical")],
    ]


def test_a_file_is_tagged_before_its_end_is_read(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(neural, "CHUNK", 8)
    (path := tmp_path / "long.txt").write_bytes(b"We gave aspirin.\n" * 10_000 + b"\xff")
    lines = ablate.load_tagger(trained.runs.path[0]).tag_file(path)
    assert next(lines)["tokens"] == ["We", "gave", "aspirin", "."]


def test_a_study_gives_its_best_seed_on_dev(cli, trained):
    runs = trained.runs[trained.runs.variant == "glove"]
    dev = {
        r.id: json.loads(Path(r.path, "result.json").read_text())["dev"]["values"]["f1"]
        for r in runs.itertuples()
    }
    best = max(dev, key=dev.get)
    assert len(set(dev.values())) == 2
    assert best in cli("predict", f"{trained.study}:glove", input="Flu.").stderr
    assert best in cli("predict", trained.study, "--variant", "glove", input="Flu.").stderr
    assert ablate.load_tagger(best[:7]).id == ablate.load_tagger(trained.home / "runs" / best).id == best


def test_the_page_keeps_text_labels_and_ids_as_text(tmp_path):
    sentence = Sentence(("<i>", "a&b", "x"), (Span(1, 3, "<u>"),), doc="<s>")
    with (page := tmp_path / "page.html").open("w") as stream:
        WRITERS["html"]([Passage(sentence, None)], stream)
    assert not re.search("<[ius]>", html := page.read_text())
    assert re.search(r"&lt;s&gt;.*&lt;i&gt; \s*<mark.*a&amp;b x\s*<span.*&lt;u&gt;", html, re.DOTALL)


@pytest.mark.slow
def test_an_export_needs_nothing_else_and_holds_no_corpus(cli, trained, tmp_path):
    run = trained.runs[trained.runs.variant == "gat"].iloc[0]
    cli("export", f"{trained.study}:gat", "first")
    moved = Path("first").rename("moved #1")
    assert [path.name for path in (moved / "inputs").iterdir()] == ["vectors"]
    assert {path.name for path in (moved / "runs" / run.id).iterdir()} == {"result.json", "weights.ckpt"}
    assert str(trained.home.parent) not in (moved / "tagger.json").read_text()
    hidden = trained.home.rename(trained.home.with_name("away"))
    # As on a machine without the parser's package.
    script = "import sys; sys.modules['en_core_web_sm'] = None; from ablate.cli import main; main()"
    try:
        done = subprocess.run(
            [sys.executable, "-c", script, "predict", moved, "-", "--to", "columns"],
            input=(SAMPLE / "test.tsv").read_bytes(),
            capture_output=True,
        )
    finally:
        hidden.rename(trained.home)
    assert (done.returncode, done.stderr) == (0, b"")
    assert tags(done.stdout.decode()) == tags(Path(run.path, "test.predictions.tsv").read_text())
    assert "B-Disease" in tags(done.stdout.decode())

    with pytest.raises(InputError, match="exists, and is left as it is"):
        cli("export", run.id, moved)
    os.truncate(moved / "runs" / run.id / "weights.ckpt", 100)
    with pytest.raises(InputError, match=r"weights\.ckpt is missing or damaged"):
        ablate.load_tagger(moved)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["STUDY", "note.txt"], "several variants. Name one with --variant: glove, gat"),
        (["STUDY:glov", "note.txt"], "Did you mean 'glove'"),
        (["0123456789", "note.txt"], "no run in .* has such an id"),
        (["note.txt", "RUN"], "note.txt is not a run"),
        (["copied", "note.txt"], "taken out of its store.*ablate export"),
        (["RUN", "note.txt", "--variant", "gat"], "is not a study"),
        (["RUN", "nope.txt"], "Did you mean 'note.txt'"),
        (["RUN", "We gave aspirin."], "pipe them in"),
        (["RUN", "note.txt", "-o", "note.txt"], "part of the input"),
        (["RUN", "note.txt", "-o", "out.pdf"], "cannot tell the format"),
        (["RUN", "note.txt", "--to", "htm"], "Did you mean 'html'"),
        (["RUN", "note.txt", "--device", "gpu"], "no such device"),
        (["RUN", "latin.txt", "-o", "kept.jsonl"], "latin.txt, line 1: this is not UTF-8"),
        (["RUN", "-"], "standard input, line 1: this is not UTF-8"),
        (["STUDY:gat", "note.txt", "--parser", "nowhere/"], "needs a parser"),
        (["STUDY:gat", "note.txt", "--parser", "gold"], "lacks them"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(cli, trained, words, said):
    Path("note.txt").write_text("We gave aspirin.")
    Path("latin.txt").write_bytes(b"Caf\xe9 au lait.")
    Path("kept.jsonl").write_text("kept")
    shutil.copytree(trained.runs.path[0], "copied")
    words = [word.replace("STUDY", str(trained.study)).replace("RUN", trained.runs.id[0]) for word in words]
    with pytest.raises(InputError, match=said):
        cli("predict", *words, input=b"Caf\xe9.")
    assert (Path("note.txt").read_text(), Path("kept.jsonl").read_text()) == ("We gave aspirin.", "kept")


def test_empty_input_gives_no_output_and_says_so(cli, trained):
    result = cli("predict", trained.runs.id[0], input="")
    assert not result.stdout and "no text to tag" in result.stderr


def test_gold_trees_and_a_parser_in_a_folder(cli, trained, tmp_path):
    import spacy

    from ablate.api.running import RunOptions, train
    from ablate.ner.corpus.write import write_jsonl

    spacy.load("en_core_web_sm", exclude=["ner", "lemmatizer"]).to_disk(tmp_path / "mine")
    sentences = read(SAMPLE / "train.tsv").sentences[:60]
    with Path("trees.jsonl").open("w") as stream:
        write_jsonl([replace(s, heads=(0,) * len(s.tokens)) for s in sentences], stream)
    study = ablate.load_study(
        {
            "datasets": [{"name": "trees", "all": Path("trees.jsonl")}],
            "seeds": 1,
            "base": ablate.load_study(trained.study, ["words.vectors=fit", "model=gcn"]).spec.base,
            "variants": {"gold": {"parser": "gold"}, "own": {"parser": "./mine"}},
        }
    )
    assert not train(study, RunOptions(workers=0, device="cpu")).failures
    gold, own = (ablate.load_tagger(study, name) for name in ("gold", "own"))
    assert len(list(gold.tag_file("trees.jsonl"))) == 60
    with pytest.raises(InputError, match="--parser"):
        gold.tag("No trees here.")
    swapped = cli("predict", gold.id, "--parser", "mine", input="No trees here.")
    assert len(records(swapped)) == 1 and "not the one that this run was trained with" in swapped.stderr

    Path("mine").rename("moved")
    with pytest.raises(InputError, match="give its path with --parser"):
        ablate.load_tagger(own.id)
    assert not cli("predict", own.id, "--parser", "moved", input="No trees here.").stderr

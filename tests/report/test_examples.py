import pytest

from ablate.errors import RunError
from ablate.ner.corpus.sentence import Sentence, Span
from ablate.ner.data.splits import write_split
from ablate.ner.parses.parses import prepare_parses
from tests.report.synthetic import TEST, Made, drawn, ladder

pytestmark = pytest.mark.usefixtures("drawings")

WORDS = ["<b>cancer", "asthma", "gout"]


@pytest.fixture
def made(tmp_path):
    """Both variants find gout. Only `b` finds cancer, and only one of its three seeds finds asthma."""
    made = Made(tmp_path)
    tree = {"heads": (0, 0), "relations": ("root", "dobj")}
    split = write_split(
        made.store, [Sentence(("has", word), (Span(1, 2, "Disease"),), **tree) for word in WORDS]
    )
    parses = {"test_parses": prepare_parses(made.store, split, "gold", tmp_path)}
    for name, against, inputs, seeds in (
        ("a", [], {}, ["OOB"] * 3),
        ("b", ["a"], parses, ["BBB", "BOB", "BOB"]),
    ):
        made.variant(name, against=against)
        for seed, tags in enumerate(seeds):
            ref = made.run(
                name, seed, drawn(0.8, name, seed), {"task": "ner", "test_inputs": {"test": split} | inputs}
            )
            lines = [
                f"has\tO\tO\n{word}\tB-Disease\t{tag.replace('B', 'B-Disease')}\n\n"
                for word, tag in zip(WORDS, tags, strict=True)
            ]
            (made.store.run(ref.id).step(TEST) / "test.predictions.tsv").write_text("".join(lines))
    return made


def test_examples_are_in_the_page_alone_and_only_on_request(made):
    folder = made.report(examples=True).folder
    page = (folder / "index.html").read_text("utf-8")
    assert "b is right and a wrong in 1 sentence" in page and "a is right and b wrong in 0 sentences" in page
    assert ">&lt;b&gt;cancer</text>" in page and ">dobj</text>" in page
    assert "asthma" not in page and "gout" not in page
    assert "cancer" not in (folder / "README.md").read_text("utf-8")
    made.report()
    assert not any(b"cancer" in path.read_bytes() for path in folder.rglob("*.*"))


def test_cut_predictions_are_named(made):
    (made.store.run(made.manifest.uses[0].id).step(TEST) / "test.predictions.tsv").write_text("has\tO\tO\n\n")
    with pytest.raises(RunError, match="missing or damaged"):
        made.report(examples=True)


def test_another_task_has_no_examples_and_says_so(tmp_path, caplog):
    ladder(tmp_path).report(examples=True, task="custom")
    assert "no examples to show" in caplog.text

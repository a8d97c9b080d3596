"""A run's files, cut or gone, in a store whose results do not record their sizes."""

import json
from pathlib import Path

import pytest

import ablate
from ablate.api.running import RunOptions, train
from ablate.errors import RunError
from ablate.ner.models import stored
from ablate.store.store import Store

VARIANTS = {
    "dictionary": {},
    "crf": {"features": {"pos": False}, "crfsuite": {"iterations": 3}},
    "glove": {"words": {"vectors": "random", "dim": 8}, "lstm": {"hidden": 8}, "train": {"max_epochs": 1}},
}
FILES = [
    ("dictionary", "dictionary.json"),
    ("crf", "weights.crfsuite"),
    ("crf", "crfsuite.json"),
    ("glove", "weights.ckpt"),
]


@pytest.fixture
def runs(home):
    """The study, and the folder of each variant's scoring."""
    study = ablate.load_study(
        {"datasets": [{"corpus": "sample", "limit": 20}], "seeds": 1, "variants": VARIANTS}
    )
    assert not train(study, RunOptions(workers=0, device="cpu", home=home)).failures
    steps = {row.variant: Path(row.path) for row in ablate.status(study, home=home).itertuples()}
    for step in steps.values():
        for path in step / "result.json", step.parent / "result.json":
            path.write_text(
                json.dumps({k: v for k, v in json.loads(path.read_bytes()).items() if k != "files"})
            )
    return study, steps


def damaged(home, step):
    store, test = Store(home), step.name.removeprefix("test-")
    return stored.damaged(store, store.run(step.parent.name).result(test), test)


@pytest.mark.parametrize(("variant", "name"), FILES)
def test_a_damaged_model_is_found_and_never_tags(runs, home, tmp_path, variant, name):
    step = runs[1][variant]
    whole = (path := step.parent / name).read_bytes()
    for left in whole[: len(whole) // 2], whole[:-1], b"", None:
        path.unlink() if left is None else path.write_bytes(left)
        assert damaged(home, step) == path
        with pytest.raises(RunError, match=f"{name} is missing or damaged"):
            ablate.load_tagger(step.parent, home=home).tag("She has asthma.")
        with pytest.raises(RunError, match=f"{name} is missing or damaged"):
            ablate.load_tagger(step.parent, home=home).export(tmp_path / "exported")
    path.write_bytes(whole)
    assert damaged(home, step) is None


def test_predictions_are_found_cut_even_at_a_sentences_end(runs, home):
    step = runs[1]["dictionary"]
    whole = (path := step / stored.PREDICTIONS).read_bytes()
    for left in whole[: whole.index(b"\n\n") + 2], whole[:-1], None:
        path.unlink() if left is None else path.write_bytes(left)
        assert damaged(home, step) == path
    path.write_bytes(whole)


def test_weights_that_changed_in_the_middle_never_tag(runs, home):
    whole = (path := runs[1]["glove"].parent / "weights.ckpt").read_bytes()
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes(256) + whole[middle + 256 :])
    with pytest.raises(RunError, match=r"weights\.ckpt is damaged"):
        ablate.load_tagger(path.parent, home=home).tag("She has asthma.")
    path.write_bytes(whole)


def test_running_the_study_again_mends_them(runs, home):
    study, steps = runs
    cut = [steps["crf"].parent / "weights.crfsuite", steps["dictionary"] / stored.PREDICTIONS]
    whole = [path.read_bytes() for path in cut]
    for path, content in zip(cut, whole, strict=True):
        path.write_bytes(content[:100])
    (steps["glove"].parent / "weights.ckpt").unlink()
    assert not train(study, RunOptions(workers=0, device="cpu", home=home)).failures
    assert [path.read_bytes() for path in cut] == whole
    assert damaged(home, steps["glove"]) is None

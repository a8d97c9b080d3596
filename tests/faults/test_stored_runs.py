"""A stored run is reused only if it is whole, right, and under its own id."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError

from ablate.api.designs import design_of
from ablate.engine.messages import RunRequest, request_for
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from tests.harness.lab import cut
from tests.harness.studies import QUIET, TOY

THREADS = {"datasets": ["sample"], "seeds": 1, "threads": 2, "variants": {"dictionary": {}}, **QUIET}


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_run_on_two_threads_is_stored_under_its_own_id(new_lab):
    lab = new_lab(THREADS)
    (ref,) = lab.train(workers=1).manifest.uses
    (run,) = lab.status()
    assert (run["state"], lab.result(run)["threads"], lab.result(run)["id"]) == ("done", 2, ref.id)
    assert [path.name for path in (lab.home / "runs").iterdir()] == [ref.id]

    design = design_of(load(lab.file, ["threads=1"]), lab.home)
    request = request_for(Plan(design).fixed()[0], design, "cpu")
    with pytest.raises(ValidationError, match="another job"):
        RunRequest(**dict(request) | {"ref": ref})


@pytest.mark.parametrize(
    ("change", "reason"), [({"revision": 0}, "its toy was bent"), ({"threads": 2}, "trained on 2 threads")]
)
def test_a_wrong_run_is_named_and_trained_again_once(new_lab, caplog, change, reason):
    lab = new_lab(TOY, seeds=1)
    lab.train()
    before, right, wrong = lab.results(), lab.run_folder(0), lab.run_folder(1)
    rewrite(right.path / "result.json", revision=0)
    for path in wrong.path.rglob("result.json"):
        rewrite(path, dev={"values": {"score": 99}}, **change)
    lab.train()
    lab.train()
    assert caplog.text.count(reason) == 1 and f"{wrong.path.name} is trained again" in caplog.text
    assert [run for run, _ in lab.trained()[2:]] == [wrong.path.name] and lab.results() == before


@pytest.mark.parametrize("spoil", [cut, Path.unlink])
@pytest.mark.parametrize(("name", "trainings"), [("model.bin", 2), ("predictions.tsv", 1)])
def test_any_file_that_a_step_left_is_made_again(new_lab, caplog, spoil, name, trainings):
    lab = new_lab(TOY, seeds=1, variants={"a": {}})
    lab.train()
    (path,) = lab.home.rglob(name)
    whole = path.read_bytes()
    spoil(path)
    lab.train()
    assert f"{path} was damaged" in caplog.text
    assert path.read_bytes() == whole and len(lab.trained()) == trainings


def test_a_runs_doubts_are_printed(new_lab, caplog):
    new_lab(TOY, seeds=1, variants={"a": {"fault": "doubts"}}).train()
    assert "toy a seed 0: a doubt" in caplog.text

"""A store that an earlier release wrote must open, whole. Never make these archives again: add one.

Each holds two tiny studies on the sample corpus, their store, and the CSV files of the report that they gave.
`study.yaml` is finished, and has a search with pruned trials. `unfinished.yaml` was stopped after 5 epochs.
"""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import ablate
from ablate.api.running import RunOptions, train
from ablate.ner.task import NerTask
from ablate.store.files import FORMAT
from tests.needs import need
from tests.report import reference

TEXT = "She took aspirin for asthma. Metformin lowers the risk of type 2 diabetes."
TAGGED = {
    1: {
        "char": ["aspirin", "asthma", "Metformin", "2", "diabetes"],
        "gat": ["aspirin for asthma", "Metformin", "type 2 diabetes"],
        "dictionary": ["aspirin", "asthma", "type 2 diabetes"],
        "crf": ["aspirin", "asthma", "Metformin"],
    }
}


@pytest.fixture(params=range(1, FORMAT + 1))
def version(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ABLATE_HOME")
    return request.param


def test_its_report_is_the_one_it_gave(version):
    assert ablate.status("study.yaml").state.value_counts().to_dict() == {"done": 8, "pruned": 2}
    folder = ablate.results("study.yaml").folder
    runs, expected = (pd.read_csv(place / "runs.csv") for place in (folder, Path("expected")))
    pd.testing.assert_frame_equal(runs[expected.columns], expected)
    # The archive's intervals and p-values are of a test that counted some noise twice.
    kept = ["dataset", "variant", "against", "delta"]
    pairs, expected = (pd.read_csv(place / "comparisons.csv") for place in (folder, Path("expected")))
    pd.testing.assert_frame_equal(pairs[kept], expected[kept])
    tested = pairs[pairs.p.notna()]
    assert list(tested.index) == list(expected[expected.p.notna()].index) != []
    finals = ablate.status("study.yaml").query("kind == 'final'")
    counts = {
        variant: [json.loads(Path(path, "result.json").read_text())["test"]["counts"] for path in own.path]
        for variant, own in finals.groupby("variant")
    }
    for pair in tested.itertuples():
        by_hand = reference.interval(counts[pair.against], counts[pair.variant])
        assert (pair.low, pair.high, pair.p) == pytest.approx(by_hand, rel=1e-6)


def test_its_runs_and_trials_are_found_done(version, monkeypatch):
    need(find_spec("en_core_web_sm"), "en_core_web_sm")
    before = ablate.status("study.yaml")
    monkeypatch.setattr(NerTask, "train", lambda *_: pytest.fail("It trains again."))
    assert not train(ablate.load_study("study.yaml"), RunOptions(workers=0)).failures
    pd.testing.assert_frame_equal(ablate.status("study.yaml"), before)


def test_its_models_tag(version):
    need(find_spec("en_core_web_sm"), "en_core_web_sm")
    for variant, expected in TAGGED[version].items():
        assert [entity.text for entity in ablate.load_tagger("study.yaml", variant).tag(TEXT)] == expected


def test_its_checkpoint_goes_on(version):
    assert not train(ablate.load_study("unfinished.yaml"), RunOptions(workers=0, device="cpu")).failures
    (path,) = ablate.status("unfinished.yaml").path
    result = json.loads(Path(path, "result.json").read_text())
    assert (result["resumed_from_epoch"], result["epochs"]) == (5, 12)

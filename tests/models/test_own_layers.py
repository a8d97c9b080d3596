"""A user's own layers, from a file beside the study."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import ablate
from ablate.api.running import RunOptions, train
from ablate.ner.kit import check_model
from tests.needs import ROOT

LAYERS = """
import torch
from torch import nn

class Length(nn.Module):
    def __init__(self, lexicon, scale: float = 0.1):
        super().__init__()
        self.width, self.scale = 1, scale
    def forward(self, batch):
        return self.scale * torch.tensor([[len(token)] for tokens in batch.tokens for token in tokens])

class Gru(nn.Module):
    def __init__(self, width, hidden: int = 24):
        super().__init__()
        self.width, self.gru = hidden, nn.GRU(width, hidden)
    def forward(self, x, batch):
        return batch.unpad(self.gru(batch.pad(x))[0])

class Margin(nn.Module):
    def __init__(self, width, tags):
        super().__init__()
        self.linear = nn.Linear(width, len(tags))
    def forward(self, x, batch):
        return self.linear(x)
    def loss(self, scores, batch):
        return nn.functional.multi_margin_loss(scores, batch.tags, reduction="sum")
    def decode(self, scores, batch):
        return scores.argmax(1)

class Short(Gru):
    def forward(self, x):
        return x

class Broken(Gru):
    def forward(self, x, batch):
        return 1 / 0

class Plain:
    pass
"""
STUDY = """
datasets: [{corpus: sample, limit: 30}]
seeds: 1
base: {model: char, words: {vectors: random, dim: 8}, lstm: {hidden: 8}, train: {max_epochs: 1}}
variants:
  ours:
    encoder: {layer: "mine:Gru", options: {hidden: 6}}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(LAYERS)
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path


def trained(folder, *overrides):
    study = ablate.load_study(folder / "study.yaml", overrides)
    return train(study, RunOptions(workers=0, device="cpu", home=folder / "home"))


def test_an_embedder_an_encoder_and_a_decoder_pass_the_kit(folder):
    parts = {"embedder": "Length", "encoder": "Gru", "decoder": "Margin"}
    check_model({part: {"layer": f"mine:{name}"} for part, name in parts.items()}, folder)


def test_an_edit_or_another_option_makes_new_runs(folder):
    def run_id(*overrides):
        return trained(folder, *overrides).manifest.uses[0].id

    first = run_id()
    assert run_id() == first != run_id("variants.ours.encoder.options.hidden=7")
    (folder / "mine.py").write_text(LAYERS.replace("nn.GRU", "nn.RNN"))
    assert run_id() != first


def test_options_are_searched(folder):
    search = "search={trials: 2, sampler: grid, space: {embedder.options.scale: [0.1, 0.2]}}"
    (found,) = trained(folder, "embedder.layer=mine:Length", search).manifest.searches
    assert sorted(trial.point["embedder.options.scale"] for trial in found.trials) == [0.1, 0.2]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("layer=mine:Grue", "Did you mean 'Gru'"),
        ("layer=yours:Gru", "yours"),
        ("layer=mine:Plain", "subclass of torch.nn.Module"),
        ("layer=mine:Short", r"needs a method forward\(self, x, batch\)"),
        ("layer=bilstn", "Did you mean 'bilstm'"),
        ("options.hiden=3", "Did you mean 'hidden'"),
        ("options.hidden=many", "hidden"),
    ],
)
def test_mistakes_are_refused_before_training(folder, setting, message):
    with pytest.raises(ablate.InputError, match=message):
        trained(folder, f"variants.ours.encoder.{setting}")
    assert not list(folder.glob("home/runs/*"))


def test_an_exception_fails_its_run_and_shows_the_users_line(folder):
    (failure,) = trained(folder, "variants.ours.encoder.layer=mine:Broken").failures
    assert "ZeroDivisionError" in failure and "return 1 / 0" in failure and "mine.py" in failure


def test_status_does_not_import_the_file(folder):
    (folder / "mine.py").write_text(LAYERS + "raise RuntimeError('imported')")
    assert list(ablate.status(folder / "study.yaml", home=folder / "home").state) == ["planned"]


def test_an_export_tags_without_the_users_file(folder):
    trained(folder, "train.lr=1e-9")  # Random weights find mentions. After one epoch it would find none.
    tagger = ablate.load_tagger(folder / "study.yaml", "ours", home=folder / "home")
    text = "She took aspirin for asthma."
    expected, copy = tagger.tag(text), tagger.export(folder / "copy")
    shutil.rmtree(folder / "home")
    (folder / "mine.py").unlink()
    assert ablate.load_tagger(copy).tag(text) == expected != []


@pytest.mark.slow
def test_the_example_runs_from_outside_the_package(tmp_path, parser):
    shutil.copytree(ROOT / "examples/own_layer", tmp_path / "example")
    command = [
        sys.executable,
        "-m",
        "ablate",
        "run",
        "example/study.yaml",
        "--workers",
        "1",
        "--set",
        "seeds=1",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    runs = pd.read_csv(tmp_path / "reports/own-layer/runs.csv")
    assert runs.kind.value_counts().to_dict() == {"final": 2, "factor": 2}
    assert runs.query("variant == 'ours' and kind == 'final'").test_f1.min() > 50


GRAPH = """
class Labelled(nn.Module):
    def __init__(self, width, labels: int = -1):
        super().__init__()
        self.width, self.labels = width, labels
    def forward(self, x, batch):
        if self.labels != -1:
            assert len(batch.edge_labels) == batch.edges.shape[1]
            assert 0 < batch.edge_labels.max() < self.labels
        raise ValueError(f"labelled: {self.labels > 3}")

class Blind(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
    def forward(self, x, batch):
        return x
"""


def test_a_graph_layer_gets_the_labels_or_a_warning(folder, parser):
    (folder / "mine.py").write_text(LAYERS + GRAPH)
    variants = {
        "on": {"graph": {"layer": "mine:Labelled", "labels": True}},
        "off": {"graph": {"layer": "mine:Labelled"}},
        "blind": {"graph": {"layer": "mine:Blind", "labels": True}},
    }
    ran = trained(folder, *(f"variants.with-{name}={json.dumps(own)}" for name, own in variants.items()))
    assert [("labelled: True" in text, "labelled: False" in text) for text in sorted(ran.failures)] == [
        (False, True),
        (True, False),
    ]
    (warning,) = (text for text in ran.manifest.warnings if "graph.labels" in text)
    assert "mine:Blind has no argument 'labels'" in warning


def test_a_search_starts_from_the_defaults_of_the_class_and_remembers_them(folder):
    search = "search={trials: 1, space: {embedder.options.scale: {low: 0.01, high: 0.9}}}"
    (folder / "mine.py").write_text(LAYERS + f"open({str(folder / 'imported')!r}, 'w').close()")
    for _ in range(2):
        (folder / "imported").unlink(missing_ok=True)
        manifest = trained(folder, "embedder.layer=mine:Length", search).manifest
        assert manifest.searches[0].trials[0].point == {"embedder.options.scale": 0.1}
        assert manifest.variants[0].settings["embedder"]["options"] == {"scale": 0.1}
    assert not (folder / "imported").exists()


@pytest.mark.slow
def test_two_versions_of_a_layer_that_imports_by_name_tag_side_by_side(folder):
    by_name = """
import importlib
class ByName(Margin):
    def __init__(self, width, tags):
        super().__init__(width, tags)
        self.tags = importlib.import_module("choice") and list(tags)
    def decode(self, scores, batch):
        letter = importlib.import_module("choice").LETTER
        return torch.full([len(scores)], [tag[0] for tag in self.tags].index(letter))
"""
    (folder / "mine.py").write_text(LAYERS + by_name)
    (folder / "study.yaml").write_text(STUDY + '    decoder: {layer: "mine:ByName"}\n')
    taggers = []
    for letter in "OB":
        (folder / "choice.py").write_text(f"LETTER = {letter!r}")
        trained(folder)
        taggers.append(ablate.load_tagger(folder / "study.yaml", "ours", home=folder / "home"))
    assert [len(tagger.tag("She took aspirin")) for tagger in taggers] == [0, 3]
    assert "choice" not in sys.modules

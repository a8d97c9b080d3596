"""Every neural model passes the kit, and the kit catches what it claims to."""

import os
import subprocess
import sys

import pytest

from ablate import InputError
from ablate.ner.kit import check_model
from ablate.ner.presets import MODELS
from tests.needs import ROOT

NEURAL = [name for name, preset in MODELS.items() if preset.family == "neural"]
HELPER = {"name": "other", "train": str(ROOT / "ablate/resources/sample/dev.tsv")}
FAULTY = """
import torch
from torch import nn

class Sound(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width, self.linear = width, nn.Linear(width, width)
    def forward(self, x, batch):
        return x + self.linear(x)

class Idle(Sound):
    def __init__(self, width):
        super().__init__(width)
        self.spare = nn.Parameter(torch.ones(1))

class Leaky(Sound):
    def forward(self, x, batch):
        return super().forward(x, batch) + x.mean(0)

class Blind(Sound):
    def forward(self, x, batch):
        y = super().forward(x, batch)
        return y - y.detach() + 1

class Forgetful(Sound):
    def __init__(self, width):
        super().__init__(width)
        self.shift = torch.randn(width)
    def forward(self, x, batch):
        return super().forward(x, batch) + self.shift
"""


@pytest.mark.parametrize("model", sorted(set(NEURAL) - {"transformer", "bert"}))
def test_models(model, parser):
    local = {
        "multitask": {"multitask": {"helpers": [HELPER]}},
        "best": {"pretrain": {"text": [str(ROOT / "ablate/resources/sample/train.tsv")], "dim": 8}},
    }
    check_model({"model": model, **local.get(model, {})})


@pytest.mark.parametrize("tune", [False, True])
def test_transformers(tune, tiny_bert):
    check_model({"model": "transformer", "transformer": {"name": tiny_bert, "tune": tune}})


def test_bert(tiny_bert):
    check_model({"model": "bert", "transformer": {"name": tiny_bert, "lr": 1e-2}})


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "gat", "graph": {"skip": True, "labels": True, "gather": "both"}},
        {"model": "gcn", "graph": {"labels": True, "norm": "symmetric"}, "words": {"tune": False}},
        {"model": "gat", "graph": {"source": "random"}, "train": {"precision": "bfloat16"}},
        {"graph": {"layer": "gatv2", "labels": True, "gather": "both", "units_per": "layer"}},
        {"graph": {"layer": "gatv2", "source": "chain"}, "train": {"precision": "bfloat16"}},
        {"model": "attention-crf", "train": {"precision": "bfloat16", "optimizer": "adamw"}},
        {"model": "semi-crf", "train": {"precision": "bfloat16", "optimizer": "adam"}},
    ],
    ids=str,
)
def test_switches(settings, parser):
    check_model(settings)


@pytest.mark.slow
def test_bfloat16_on_a_processor_without_it():
    settings = {"chars.layer": "lstm", "train.precision": "bfloat16"}
    code = f"from ablate.ner.kit import check_model; check_model({settings})"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True)


def test_the_example_layer(parser):
    check_model({"graph": {"layer": "my_layers:Gated"}}, ROOT / "examples/own_layer")


@pytest.mark.parametrize(
    ("layer", "complaint"),
    [
        ("Idle", "No gradient reaches these weights: encoder.spare"),
        ("Leaky", "differently alone and in a batch"),
        ("Blind", "not 100"),
        ("Forgetful", "Saving and loading changes"),
    ],
)
def test_faults_are_caught(tmp_path, layer, complaint):
    (tmp_path / "faulty.py").write_text(FAULTY)
    with pytest.raises(AssertionError, match=complaint):
        check_model({"encoder": {"layer": f"faulty:{layer}"}}, tmp_path)


def test_other_families_are_refused():
    with pytest.raises(InputError, match="for neural models"):
        check_model({"model": "dictionary"})

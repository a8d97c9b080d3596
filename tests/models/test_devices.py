"""What a GPU would refuse, as far as that can be found without one."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ablate.ner.fast.precision import states_of
from ablate.ner.models import stored
from ablate.ner.presets import MODELS, resolve
from tests.needs import ROOT

NEURAL = [name for name, preset in MODELS.items() if preset.family == "neural"]


class LikeAGpu(TorchFunctionMode):
    """Refuses what MPS does, and tensors on two devices, which `meta` itself lets pass in some operations."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, result = getattr(func, "__name__", ""), func(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves([args, kwargs, result]) if isinstance(leaf, torch.Tensor)]
        assert name != "take", "MPS has no take"
        assert all(tensor.dtype != torch.float64 for tensor in tensors), f"{name} meets float64"
        assert name == "to" or len({t.device for t in tensors if t.dim()}) < 2, f"{name} mixes devices"
        return result


@pytest.fixture(params=NEURAL)
def model(request, built, parser, tiny_bert):
    own = {
        "transformer": {"transformer": {"name": tiny_bert}},
        "bert": {"transformer": {"name": tiny_bert}},
        "best": {"pretrain": {"text": [f"{ROOT}/ablate/resources/sample/train.tsv"], "dim": 8}},
        "multitask": {
            "multitask": {"helpers": [{"name": "b", "train": f"{ROOT}/ablate/resources/sample/dev.tsv"}]}
        },
    }
    tagger, data = built({"model": request.param, "train": {"clip": 1}, **own.get(request.param, {})})
    tagger.trained = [weight for weight in tagger.parameters() if weight.requires_grad]
    return tagger, data.train.batch(data.train.lengths.argsort()[:2])


def test_a_step_and_decoding_use_nothing_that_mps_lacks(model, monkeypatch):
    tagger, batch = model
    optimizer = tagger.configure_optimizers()
    monkeypatch.setattr(torch.nn.utils.clip_grad, "_has_foreach_support", lambda *_: False)
    monkeypatch.setattr(torch.nn.utils.clip_grad, "_device_has_foreach_support", lambda *_: False)
    with LikeAGpu():
        batch = batch.to(torch.device("cpu"))
        tagger.loss(batch).backward()
        tagger.on_before_optimizer_step(optimizer)
        optimizer.step()
        assert tagger.decoder.decode(tagger(batch), batch).shape == batch.tags.shape


def test_a_step_and_decoding_keep_to_one_device(model, monkeypatch):
    """`meta` has no autocast, no fused optimiser, and no values: they all read as zero."""
    tagger, batch = model[0].to("meta"), model[1].to(torch.device("meta"))
    tagger.trained = [weight for weight in tagger.parameters() if weight.requires_grad]
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.Tensor, "tolist", lambda self: [0] * len(self))
    monkeypatch.setattr(torch.Tensor, "__bool__", lambda self: False)
    with LikeAGpu():
        tagger.loss(batch).backward()
        tagger.on_before_optimizer_step(None)
        tags = tagger.eval().decoder.decode(tagger(batch), batch)
    assert (tags.shape, tags.device.type) == (batch.tags.shape, "meta")


def test_on_cuda_an_lstm_leaves_autocast():
    x = SimpleNamespace(is_cuda=True, float=lambda: "float32")
    torch.set_autocast_enabled("cuda", True)
    try:
        assert states_of(lambda x: [(x, torch.is_autocast_enabled("cuda"))], x) == ("float32", False)
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize(
    ("device", "precision", "wrong"),
    [("cuda", "bfloat16", True), ("cuda", "float32", False), ("cpu", "bfloat16", False)],
)
def test_runs_whose_lstm_was_in_float16_are_named(device, precision, wrong):
    settings = resolve("glove", {}, {"train": {"precision": precision}}).settings
    assert (
        bool(stored.known_fault(None, SimpleNamespace(inputs={}, settings=settings, device=device))) == wrong
    )

"""Each fast layer against the plain formula that it stands for."""

import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

import ablate
from ablate.errors import SettingError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.fast.dropout import Dropout
from ablate.ner.fast.linear import linear
from ablate.ner.fast.optimizers import FusedNAdam, rate_factor
from ablate.ner.inputs.graphs import heads_of
from ablate.ner.presets import resolve
from benchmarks import plain
from tests.models.batches import encoded, made, sentence, whole
from tests.needs import ROOT

PAPER = [1, 2, 2, 5, 5, 2]
TREES = [PAPER, [0], [2, 2, 2, 2]]


def forest(gather):
    """A batch of three trees, and its adjacency matrix made without ablate."""
    split, _ = encoded([sentence(len(tree)) for tree in TREES], TREES, graph={"gather": gather})
    blocks = []
    for tree in TREES:
        arcs = functional.one_hot(torch.tensor(tree), len(tree)).T.bool()
        arcs = {"children": arcs, "head": arcs.T, "both": arcs | arcs.T}[gather]
        blocks.append((arcs | torch.eye(len(tree), dtype=torch.bool)).float())
    return whole(split), torch.block_diag(*blocks)


def test_the_papers_worked_example():
    edges = whole(encoded([sentence(6)], [PAPER])[0]).edges
    weights = made("graph", 1, layer="gcn", activation="relu").edge_weights(edges, 6)
    matrix = torch.zeros(6, 6).index_put(tuple(edges), weights, accumulate=True)
    expected = [
        [1, 0, 0, 0, 0, 0],
        [1 / 2, 1 / 2, 0, 0, 0, 0],
        [0, 1 / 3, 1 / 3, 0, 0, 1 / 3],
        [0, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 1, 0],
        [0, 0, 0, 1 / 3, 1 / 3, 1 / 3],
    ]
    torch.testing.assert_close(matrix, torch.tensor(expected))


@pytest.mark.parametrize("gather", ["children", "head", "both"])
@pytest.mark.parametrize("norm", ["row", "symmetric"])
def test_gcn_equals_its_dense_formula(gather, norm):
    batch, a = forest(gather)
    layer = made("graph", 7, layer="gcn", units=30, norm=norm, activation="relu")
    x, degree = torch.randn(len(a), 7), a.sum(1)
    nn.init.normal_(layer.bias)
    a = a / degree[:, None] if norm == "row" else degree.rsqrt().diag() @ a @ degree.rsqrt().diag()
    torch.testing.assert_close(layer(x, batch), (a @ x @ layer.linear.weight.T + layer.bias).relu())


@pytest.mark.parametrize("gather", ["children", "head", "both"])
@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("on_cpu", [False, True])
def test_gat_and_its_gradients_equal_its_dense_formula(gather, labels, on_cpu, monkeypatch):
    a = forest(gather)[1]
    graph = {"layer": "gat", "heads": 3, "units": 10, "activation": "elu", "gather": gather, "labels": labels}
    split, lexicon = encoded([sentence(len(tree)) for tree in TREES], TREES, graph=graph)
    batch, layer, x = whole(split), made("graph", 7, lexicon, **graph), torch.randn(len(a), 7)
    arcs, scores, heads = torch.zeros(len(a), len(a), 3, 10), torch.zeros(len(a), len(a), 3), []
    if labels:
        arcs[*batch.edges[:, len(a) :]] = nn.init.normal_(layer.labels)[batch.edge_labels[len(a) :]]
        scores[*batch.edges] = nn.init.normal_(layer.label_scores)[batch.edge_labels]
    for head, (weight, vector) in enumerate(zip(layer.linear.weight.split(10), layer.attention, strict=True)):
        z = x @ weight.T
        pairs = torch.cat([z[:, None].expand(-1, len(z), -1), z[None].expand(len(z), -1, -1)], dim=2)
        e = functional.leaky_relu(pairs @ vector.T.flatten() + scores[:, :, head], 0.2)
        alpha = e.masked_fill(a == 0, -torch.inf).softmax(1)
        heads.append(functional.elu((alpha[:, :, None] * (z + arcs[:, :, head])).sum(1)))
    monkeypatch.setattr(torch.Tensor, "is_cpu", on_cpu)
    assert_same_with_gradients(layer(x, batch), torch.cat(heads, dim=1), layer)


def assert_same_with_gradients(ours, theirs, layer):
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(y.sin().mean(), list(layer.parameters())) for y in (ours, theirs))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_the_char_cnn_and_its_gradients_equal_a_convolution(width):
    chars = {"dim": 6, "width": width}
    split, lexicon = encoded([Sentence(("a", "banana", "Na+/K+-ATPase", "a"), ())], chars=chars)
    batch, layer = whole(split), made("chars", 0, lexicon, **chars)
    vectors = layer.table(functional.pad(batch.chars, ((width - 1) // 2, width // 2))).transpose(1, 2)
    filters = layer.filters.weight.view(6, width, 6).transpose(1, 2)
    theirs = functional.conv1d(vectors, filters, layer.filters.bias).max(2).values[batch.spelling]
    with torch.no_grad():
        torch.testing.assert_close(layer(batch), theirs)
    assert_same_with_gradients(layer(batch), theirs, layer)


@pytest.mark.parametrize("gather", ["children", "head", "both"])
@pytest.mark.parametrize("labels", [False, True])
def test_gatv2_equals_its_dense_formula(gather, labels):
    a = forest(gather)[1]
    graph = {"layer": "gatv2", "heads": 3, "units": 30, "units_per": "layer", "activation": "elu"}
    graph |= {"gather": gather, "labels": labels}
    split, lexicon = encoded([sentence(len(tree)) for tree in TREES], TREES, graph=graph)
    batch, layer, x = whole(split), made("graph", 7, lexicon, **graph), torch.randn(len(a), 7)
    arcs = torch.zeros(len(a), len(a), 30)
    if labels:
        arcs[*batch.edges] = nn.init.normal_(layer.labels)[batch.edge_labels]
    pairs = torch.cat([x[:, None].expand(-1, len(x), -1), x[None].expand(len(x), -1, -1)], dim=2)
    weights, heads = torch.cat([layer.query.weight, layer.linear.weight], dim=1).split(10), []
    for weight, vector, arc in zip(weights, layer.attention, arcs.split(10, 2), strict=True):
        e = functional.leaky_relu(pairs @ weight.T + arc, 0.2) @ vector
        alpha = e.masked_fill(a == 0, -torch.inf).softmax(1)
        heads.append(functional.elu((alpha[:, :, None] * (x @ weight[:, 7:].T + arc)).sum(1)))
    torch.testing.assert_close(layer(x, batch), torch.cat(heads, dim=1))


def test_gatv2_declares_its_settings_and_its_name():
    resolved = resolve("gat", {}, {"graph": {"layer": "GATv2", "heads": 2, "norm": "symmetric"}})
    assert resolved.changed == {"graph.layer": "gatv2", "graph.heads": 2}
    assert resolved.settings["graph"]["activation"] == "elu"
    assert resolved.components == ["words", "char CNN", "BiLSTM", "GATv2", "parse"]
    with pytest.raises(SettingError, match="50 units cannot be divided evenly among 6 heads"):
        resolve("gat", {}, {"graph": {"layer": "gatv2", "units_per": "layer"}})


def test_a_study_overrides_any_setting_of_fast():
    base = {"model": "fast", "train": {"max_epochs": 30}, "decoder": {"layer": "softmax"}}
    settings = resolve("mine", base, {"chars": {"layer": "none"}}).settings
    assert (settings["train"]["max_epochs"], settings["train"]["lr"]) == (30, 5e-3)
    assert (settings["decoder"]["layer"], settings["chars"]["layer"]) == ("softmax", "none")


def test_best_is_the_candidate_that_was_chosen_on_dev():
    study = ablate.load_study(ROOT / "sweeps/levers.yaml")
    chosen = resolve("chosen", study.spec.base, study.variants["pretrained-large"].settings).settings
    assert resolve("best", {}, {}).settings == chosen | {"model": "best"}


def test_a_tagger_survives_pickling(built):
    tagger, data = built({"model": "gat", "graph": {"source": "chain"}, "decoder": {"layer": "crf"}})
    batch = whole(data.train)
    assert torch.equal(pickle.loads(pickle.dumps(tagger.eval()))(batch), tagger(batch))


def test_layers_are_declared_without_torch():
    code = "from ablate.ner.presets import MODELS, resolve; [resolve(name, {}, {}) for name in MODELS]"
    subprocess.run(
        [sys.executable, "-c", f"import sys; {code}; assert 'torch' not in sys.modules"], check=True
    )


def test_the_controls_are_trees_that_ignore_the_parse():
    tokens = sentence(8).tokens
    assert heads_of(tokens, None, "self") == list(range(8))
    assert heads_of(tokens, None, "chain") == [0, 0, 1, 2, 3, 4, 5, 6]
    tree = heads_of(tokens, None, "random")
    assert tree == heads_of(tokens, None, "random") != heads_of(tokens[::-1], None, "random")
    reached = list(range(8))
    for _ in tokens:
        reached = [tree[token] for token in reached]
    assert len(set(reached)) == 1


@pytest.mark.parametrize("rows", [1, 63, 64, 1100])
@pytest.mark.parametrize("outputs", [3, 40])
def test_linear_and_its_gradients_equal_pytorchs(rows, outputs, monkeypatch):
    monkeypatch.setattr("ablate.ner.fast.linear.CONVOLVE", True)
    given = [torch.randn(shape, requires_grad=True) for shape in ((rows, 9), (outputs, 9), (outputs,))]
    ours, theirs = linear(*given), functional.linear(*given)
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(y.sin().mean(), given) for y in (ours, theirs))
    torch.testing.assert_close(*gradients)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(linear(*given), functional.linear(*given), atol=0.1, rtol=0.02)


def test_dropout_drops_its_share_and_keeps_the_mean():
    layer, x = Dropout(0.3), torch.ones(999, 101)
    dropped = layer(x)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.3, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.02)
    assert torch.equal(layer.eval()(x), x)


def test_fused_nadam_takes_pytorchs_steps():
    start, target = torch.randn(2, 50, dtype=torch.float64)
    ends = []
    for kind in FusedNAdam, torch.optim.NAdam:
        optimizer = kind([weight := start.clone().requires_grad_()], lr=0.01)
        for _ in range(60):
            optimizer.zero_grad()
            ((weight - target) ** 4).sum().backward()
            optimizer.step()
        ends.append(weight.detach())
    assert (ends[0] - start).abs().max() > 0.1
    torch.testing.assert_close(*ends, atol=1e-6, rtol=0)


def test_schedules_rise_and_then_fall_to_zero():
    assert [rate_factor("linear", step, 40) for step in (0, 1, 2, 21, 40)] == [0.5, 1, 1, 0.5, 0]
    assert [rate_factor("cosine", step, 40) for step in (2, 21, 40)] == pytest.approx([1, 0.5, 0])


def test_the_benchmarks_plain_model_computes_the_same_function(built, parser):
    tagger, data = built({"model": "gat"})
    yardstick = plain.PlainTagger(tagger.settings, tagger.lexicon)
    (words, chars), dim = tagger.embedders, tagger.settings.chars.dim
    weights = {
        "words.weight": words.table.weight,
        "chars.weight": chars.table.weight,
        "cnn.weight": chars.filters.weight.view(dim, -1, dim).transpose(1, 2),
        "cnn.bias": chars.filters.bias,
        **{f"lstm.{name}": w for name, w in tagger.encoder.forwards.state_dict().items()},
        **{f"lstm.{name}_reverse": w for name, w in tagger.encoder.backwards.state_dict().items()},
        **tagger.graph.state_dict(prefix="graph."),
        **tagger.decoder.linear.state_dict(prefix="output."),
    }
    yardstick.load_state_dict(weights)
    split = data.train
    trees = [
        split.heads[at : at + size].tolist() for at, size in zip(split.starts, split.lengths, strict=True)
    ]
    examples = [plain.example(*pair, tagger.lexicon, 52) for pair in zip(split.sentences, trees, strict=True)]
    *inputs, tags = plain.collate(examples)
    batch = whole(split)
    torch.testing.assert_close(yardstick.eval()(*inputs)[tags != plain.IGNORED], tagger.eval()(batch))
    torch.testing.assert_close(yardstick.loss(*inputs, tags), tagger.loss(batch) / len(batch.tags))

"""The CRF and the semi-CRF against the enumeration of every way to mark a sentence."""

from itertools import pairwise

import pytest
import torch
from torch import nn

from ablate.ner.corpus.sentence import Span
from ablate.ner.corpus.tags import encode
from ablate.ner.settings import SCHEMES
from tests.models.batches import encoded, made, sentence, whole

SENTENCES = [
    sentence(5, (0, 3, "A"), (3, 4, "A")),
    sentence(1),
    sentence(4, (2, 4, "B")),
    sentence(2, (0, 1, "B")),
]


def markings(length, longest, start=0):
    """Every set of mentions that do not overlap."""
    if start == length:
        yield ()
        return
    yield from markings(length, longest, start + 1)
    for end in range(start + 1, min(length, start + longest) + 1):
        for kind in "AB":
            yield from ((Span(start, end, kind), *rest) for rest in markings(length, longest, end))


def check(decoder, split, lexicon, longest, score_of):
    for weight in decoder.parameters():
        nn.init.normal_(weight)
    batch = whole(split)
    scores = decoder(torch.randn(len(batch.tags), 4), batch)
    loss, best = 0, []
    for gold, own in zip(SENTENCES, scores.split(batch.lengths.tolist()), strict=True):
        totals = {spans: score_of(own, spans) for spans in markings(len(own), longest)}
        loss = loss + torch.stack(list(totals.values())).logsumexp(0) - totals[gold.spans]
        best += encode(max(totals, key=totals.get), len(own), SCHEMES[lexicon.scheme])
    found = decoder.loss(scores, batch)
    torch.testing.assert_close(found, loss)
    weights = list(decoder.parameters())
    gradients = (torch.autograd.grad(value, weights, retain_graph=True) for value in (found, loss))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    assert [lexicon.tags[number] for number in decoder.decode(scores, batch)] == best


@pytest.mark.parametrize("scheme", ["iob2", "bioes"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("on_cpu", [False, True])
def test_crf(scheme, seed, on_cpu, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", on_cpu)
    torch.manual_seed(seed)
    split, lexicon = encoded(SENTENCES, decoder={"scheme": scheme})
    crf = made("decoder", 4, lexicon, layer="crf")

    def score_of(scores, spans):
        tags = [lexicon.tags.index(tag) for tag in encode(spans, len(scores), SCHEMES[scheme])]
        moves = sum(crf.transitions[move] for move in pairwise([-1, *tags, -1]))
        return moves + scores[range(len(tags)), tags].sum()

    check(crf, split, lexicon, 5, score_of)


@pytest.mark.parametrize("spread", [10, 190, 3000])
def test_the_crf_keeps_its_precision_on_long_sentences_with_extreme_scores(spread, monkeypatch):
    torch.manual_seed(0)
    split, lexicon = encoded([*SENTENCES, sentence(400, (7, 9, "A"))], decoder={"scheme": "bioes"})
    crf, batch = made("decoder", 4, lexicon, layer="crf"), whole(split)
    scores = (spread * (torch.rand(len(batch.tags), len(lexicon.tags)) - 0.5)).requires_grad_()
    found = crf.loss(scores, batch)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    exact = crf.loss(scores.double(), batch)
    torch.testing.assert_close(found, exact.float(), rtol=1e-5, atol=0)
    gradients = (torch.autograd.grad(loss, [scores, crf.transitions]) for loss in (found, exact))
    torch.testing.assert_close(*gradients, atol=1e-4 if spread < 200 else 0.5, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_semi_crf(seed):
    torch.manual_seed(seed)
    split, lexicon = encoded(SENTENCES)
    assert lexicon.longest == 3

    def score_of(scores, spans):
        outside = [at for at, tag in enumerate(encode(spans, len(scores))) if tag == "O"]
        mentions = sum(scores[end - 1, end - start - 1, 1 + "AB".index(kind)] for start, end, kind in spans)
        return mentions + scores[outside, 0, 0].sum()

    check(made("decoder", 4, lexicon, layer="semi-crf"), split, lexicon, 3, score_of)

from pathlib import Path

import pytest
import torch

from ablate.ner import settings
from ablate.ner.inputs.features import Role, abbreviation_roles
from ablate.ner.pretrained.contextual import Contextual
from ablate.ner.pretrained.encoders import KIND, open_encoder, prepare_encoder
from ablate.ner.pretrained.word_encoder import PretrainedEncoder
from ablate.store.store import Store


@pytest.fixture
def encoder(tiny_bert):
    return PretrainedEncoder(Path(tiny_bert), settings.Transformer(layers=1)).eval()


def test_a_word_is_read_at_its_first_piece(encoder):
    ids = torch.tensor([encoder.tokenizer("an old dog").input_ids])
    states = encoder.model(ids).last_hidden_state[0]
    torch.testing.assert_close(encoder.read([["an", "old", "dog"]]), states[[1, 3, 6]])


def test_through_onednn_the_encoder_gives_the_librarys_vectors_and_gradients(encoder, tiny_bert, monkeypatch):
    monkeypatch.setattr("ablate.ner.fast.linear.CONVOLVE", True)
    monkeypatch.setattr("ablate.ner.fast.linear.NARROW", 1)
    tokenizer, plain = open_encoder(tiny_bert)
    theirs = plain.eval()(torch.tensor([tokenizer("an old dog").input_ids])).last_hidden_state[0, [1, 3, 6]]
    with torch.profiler.profile() as profile:
        ours = encoder.read([["an", "old", "dog"]])
    assert "aten::conv2d" in {event.name for event in profile.events()}
    torch.testing.assert_close(ours, theirs)
    for vectors in ours, theirs:
        vectors.sin().mean().backward()
    torch.testing.assert_close(
        *(
            {name: weight.grad for name, weight in model.named_parameters()}
            for model in (encoder.model, plain)
        )
    )


@pytest.mark.parametrize("count", [27, 28, 29, 43, 200])
def test_windows_give_every_token_its_own_piece_with_context(encoder, count):
    pieces = list(range(1000, 1000 + count))
    windows = list(encoder._windows(pieces, list(range(count))))
    assert [window[place] for window, places in windows for place in places] == pieces
    for window, places in windows:
        assert len(window) <= 32
        assert window[1] == pieces[0] or places[0] > encoder.room // 4


def test_blank_and_very_long_tokens_get_a_vector(encoder):
    assert encoder.read([["a" * 90, " ", "\u200b", "b"] * 3, ["c"]]).shape == (13, 16)


def test_frozen_vectors_are_computed_once(built, tiny_bert, monkeypatch):
    variant = {"model": "transformer", "transformer": {"name": tiny_bert}}
    first = built(variant)[1].train.batch([0]).contextual
    monkeypatch.delattr(Contextual, "_compute")
    assert torch.equal(built({**variant, "lstm": {"hidden": 5}})[1].train.batch([0]).contextual, first)


def test_a_tuned_encoder_has_its_own_rate(built, tiny_bert):
    tagger, _ = built({"model": "transformer", "transformer": {"name": tiny_bert, "tune": True, "lr": 1e-5}})
    assert [group["lr"] for group in tagger.configure_optimizers().param_groups] == [1e-2, 1e-5]


def test_abbreviations_are_found_with_their_long_forms():
    tokens = ["in", "cystic", "fibrosis", "(", "CF", ")", "and", "DNA", "(", "see", ")"]
    roles = {token: role for token, role in zip(tokens, abbreviation_roles(tokens), strict=True) if role}
    assert roles == {
        "cystic": Role.OPENS_LONG_FORM,
        "fibrosis": Role.IN_LONG_FORM,
        "CF": Role.SHORT_FORM,
        "DNA": Role.LOOKS_SHORT,
    }


def test_a_stored_transformer_has_the_permissions_of_any_new_file(tiny_bert, tmp_path, umask):
    store = Store(tmp_path / "home")
    copy = store.input(KIND, prepare_encoder(store, tiny_bert, tmp_path, dry=False))
    assert {file.stat().st_mode & 0o777 for file in copy.iterdir()} == {0o666 & ~umask}

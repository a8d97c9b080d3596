"""Text reaches an encoder as it should, and its key covers all that decides its vectors."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from ablate.api.stored.merging import merge
from ablate.errors import InputError
from ablate.ner import kit, settings
from ablate.ner.models import stored
from ablate.ner.pretrained import encoders
from ablate.ner.pretrained.encoder_keys import differ
from ablate.ner.pretrained.encoders import KIND, RECORD, prepare_encoder
from ablate.ner.pretrained.word_encoder import PretrainedEncoder
from ablate.ner.task import NerTask
from ablate.store.cache import content_digest, remember
from ablate.store.files import digest, file_digest, write_json
from ablate.store.store import Store

WORDS = ["Most", "patients", "had", "Breast", "cancer"]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "home")


@pytest.fixture
def bert(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "bert")


@pytest.fixture
def no_tokenizer(bert):
    for file in [*bert.glob("tokenizer*"), *bert.glob("vocab.txt")]:
        file.unlink()
    return bert


@pytest.fixture
def biobert(no_tokenizer, tiny_bert):
    """A cased vocab.txt, and nothing that says that it is cased."""
    vocabulary = json.loads(Path(tiny_bert, "tokenizer.json").read_bytes())["model"]["vocab"]
    (no_tokenizer / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)) + "\n")
    return no_tokenizer


@pytest.fixture
def modernbert(tiny_bert, tmp_path):
    import tokenizers
    import transformers

    cutter = tokenizers.ByteLevelBPETokenizer()
    cutter.train_from_iterator([" " + " ".join(WORDS)] * 2, special_tokens=["[PAD]"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter._tokenizer, pad_token="[PAD]")
    tokenizer.save_pretrained(folder := tmp_path / "modernbert")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    special = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = transformers.ModernBertConfig(vocab_size=len(tokenizer), **sizes, **special)
    transformers.ModernBertModel(config).save_pretrained(folder)
    return folder


def key_of(store, folder, dry=False):
    return prepare_encoder(store, str(folder), Path(), dry=dry)


def stored_unprobed(store, folder):
    """Store an encoder as release d74fd2c did, and give its key."""
    tokenizer, model = encoders.open_encoder(str(folder))
    model.save_pretrained(draft := store.inputs / KIND / "draft")
    tokenizer.save_pretrained(draft)
    cutting, weights = (
        json.loads(tokenizer.backend_tokenizer.to_str()),
        file_digest(draft / "model.safetensors"),
    )
    key = digest([[weights], cutting["model"], cutting["normalizer"], model.config.num_attention_heads])
    write_json(draft / RECORD, {"width": 16, "bytes": {f.name: f.stat().st_size for f in draft.iterdir()}})
    draft.rename(store.input(KIND, key))
    remember(store, KIND, [content_digest(store, file) for file in sorted(folder.iterdir())], key)
    return key


def fault(store, key):
    return stored.known_fault(store, SimpleNamespace(inputs={"transformer": key}, settings={}, device="cpu"))


def pieces(store, key, words):
    encoder = PretrainedEncoder(store.input(KIND, key), settings.Transformer())
    return encoder.tokenizer.convert_ids_to_tokens(encoder.pieces(words)[0])


def edit(file, **entries):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | entries))


def test_a_byte_level_tokenizer_gets_words_with_their_spaces(store, modernbert):
    old = stored_unprobed(store, modernbert)
    assert pieces(store, new := key_of(store, modernbert), WORDS) == [f"Ġ{word}" for word in WORDS]
    assert "without their spaces" in fault(store, old)
    assert new != old
    assert fault(store, new) is None
    # A model goes on reading text as it did in training.
    assert not any("Ġ" in piece for piece in pieces(store, old, WORDS))


def test_a_cased_vocabulary_keeps_the_case(store, biobert):
    old = stored_unprobed(store, biobert)
    assert key_of(store, biobert, dry=True) is None
    assert pieces(store, key_of(store, biobert), ["Ab"]) == ["A", "##b"]
    assert pieces(store, old, ["Ab"]) == ["a", "##b"]
    assert "lower-cased" in fault(store, old)


def test_an_uncased_vocabulary_is_still_given_lower_case(store, biobert):
    lines = (biobert / "vocab.txt").read_text().splitlines()
    (biobert / "vocab.txt").write_text("\n".join(x for x in lines if x == x.lower() or len(x) > 3) + "\n")
    old = stored_unprobed(store, biobert)
    assert (key_of(store, biobert), fault(store, old)) == (old, None)
    assert pieces(store, old, ["Ab"]) == ["a", "##b"]


def test_a_missing_tokenizer_is_refused(store, no_tokenizer):
    assert "every word as unknown" in fault(store, stored_unprobed(store, no_tokenizer))
    with pytest.raises(InputError, match="has no tokenizer"):
        key_of(store, no_tokenizer)


def test_stated_lower_casing_and_unknown_words_are_pointed_out(store, biobert, tiny_bert):
    def warnings(folder):
        task = NerTask(store)
        resolved = task.resolve("transformer", kit.SMALL, {"transformer": {"name": str(folder)}})
        (dataset,) = task.load([{"corpus": "sample", "limit": 8}])
        return task.prepare(dataset, None, resolved, [0], test=False, dry=False).warnings

    assert warnings(tiny_bert) == []
    (biobert / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    (biobert / "vocab.txt").write_text((biobert / "vocab.txt").read_text().replace("##e\n", ""))
    case, unknown = warnings(biobert)
    assert "lower-cases the text" in case
    assert "does not know" in unknown


def test_a_folder_named_none_is_still_a_transformer(built, bert):
    folder = bert.rename(bert.with_name("none"))
    _, data = built({"model": "transformer", "transformer": {"name": str(folder)}})[:2]
    assert data.train.batch([0]).contextual.any()


def test_an_edited_configuration_gives_other_vectors(built, bert):
    def vectors():
        return (
            built({"model": "transformer", "transformer": {"name": str(bert)}})[1].train.batch([0]).contextual
        )

    before = vectors()
    edit(bert / "config.json", layer_norm_eps=0.5)
    assert not torch.equal(vectors(), before)


def test_a_standard_bert_keeps_its_key_in_any_store_and_each_edit_has_its_own(store, bert, tmp_path):
    old, fresh = stored_unprobed(store, bert), Store(tmp_path / "fresh")
    assert (key_of(store, bert, dry=True), fault(store, old)) == (old, None)
    original, keys = (bert / "config.json").read_bytes(), {old}
    for entry in {"hidden_act": "relu"}, {"layer_norm_eps": 0.1}, {"hidden_dropout_prob": 0.3}:
        edit(bert / "config.json", **entry)
        assert key_of(store, bert) == key_of(fresh, bert) not in keys
        keys.add(key_of(store, bert))
        (bert / "config.json").write_bytes(original)
    edit(bert / "config.json", transformers_version="4.56.0", architectures=["BertForMaskedLM"])
    assert key_of(store, bert) == key_of(fresh, bert) == old


def test_a_stored_key_stays_with_the_configuration_that_its_runs_had(store, bert, tiny_bert, tmp_path):
    edit(bert / "config.json", hidden_act="relu")
    old = stored_unprobed(store, bert)
    # The release went on to give the same key for the standard configuration.
    remember(store, KIND, [content_digest(store, file) for file in sorted(Path(tiny_bert).iterdir())], old)
    assert (key_of(store, bert, dry=True), key_of(store, tiny_bert, dry=True)) == (old, None)
    assert key_of(store, bert) == old != key_of(store, tiny_bert)
    other = Store(tmp_path / "other")
    assert key_of(other, tiny_bert) == old
    assert differ(store.input(KIND, old), other.input(KIND, old))
    assert not differ(other.input(KIND, old), store.input(KIND, key_of(store, tiny_bert)))
    other.studies.mkdir()
    with pytest.raises(InputError, match="another configuration"):
        merge(other.home, home=store.home)

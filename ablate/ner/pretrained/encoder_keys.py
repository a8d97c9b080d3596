"""The key of a stored encoder, which stands for it in the ids of runs.

A full key covers the weights, the tokenizer and the configuration. A short key covers only the weights, the
vocabulary, the normaliser and the number of heads. Stores hold runs under short keys, so one is kept where it
is not ambiguous: for the encoder that the store holds under it or, if it holds none, for a standard BERT
or RoBERTa.
"""

import json
from pathlib import Path
from typing import Any

from ablate.store.files import digest

_INERT = {
    *("transformers_version", "_name_or_path", "architectures", "dtype", "torch_dtype", "initializer_range"),
    *("id2label", "label2id", "classifier_dropout", "finetuning_task", "problem_type"),
    *("gradient_checkpointing", "use_cache"),
}
"""Entries of `config.json` that have no bearing on an encoder's vectors."""
_SIZES = {
    *("vocab_size", "hidden_size", "intermediate_size", "max_position_embeddings", "type_vocab_size"),
    *("num_hidden_layers", "num_attention_heads"),
}
"""What a short key covers of these two's configuration, most of it by the shapes of the weights."""
_BERT = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "position_embedding_type": "absolute",
    "pad_token_id": 0,
    "is_decoder": False,
    "add_cross_attention": False,
    "tie_word_embeddings": True,
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "added_tokens": ["[CLS]", "[MASK]", "[PAD]", "[SEP]", "[UNK]"],
    "frame": ["[CLS]", "[SEP]"],
    "unknown": "[UNK]",
}
_ROBERTA = _BERT | {
    "model_type": "roberta",
    "layer_norm_eps": 1e-5,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, "use_regex": True},
    "added_tokens": ["</s>", "<mask>", "<pad>", "<s>", "<unk>"],
    "frame": ["<s>", "</s>"],
    "unknown": "<unk>",
}
_STANDARD = {"bert": _BERT, "roberta": _ROBERTA}


def short_key(folder: Path, weights: list[str], heads: int) -> str:
    """`weights` are digests. The other files name the library's version, so only their meaning counts."""
    cutting = json.loads((folder / "tokenizer.json").read_bytes())
    return digest([weights, cutting["model"], cutting["normalizer"], heads])


def choose_key(short: str, draft: Path, stored: Path, *, spaces: bool) -> str:
    """The key of the encoder in `draft`. `stored` is the store's place for the key `short`."""
    own = _behaviour(draft)
    try:
        fits = _behaviour(stored) == own
    except (FileNotFoundError, ValueError):
        standard = _STANDARD.get(own["model_type"], {})
        fits = all(name in _SIZES or standard.get(name) == value for name, value in own.items())
    return short if fits and not spaces else digest([short, own, spaces])


def differ(one: Path, other: Path) -> bool:
    """Whether two stores hold different encoders under one short key, whose runs must not be mixed."""
    try:
        return _behaviour(one) != _behaviour(other)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False


def edited(folder: Path, copy: Path) -> bool:
    """Whether a folder's `config.json` contradicts its stored copy's. A first look, which loads no model."""
    own, stored = (json.loads((path / "config.json").read_bytes()) for path in (folder, copy))
    return any(stored.get(name, value) != value for name, value in own.items() if name not in _INERT)


def _behaviour(folder: Path) -> dict[str, Any]:
    """All that decides a saved encoder's vectors and may lie outside its short key."""
    config, cutting, named = (
        json.loads((folder / name).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    after = cutting["post_processor"] or {}
    frame = [part["SpecialToken"]["id"] for part in after.get("single", []) if "SpecialToken" in part]
    frame += [after[end][0] for end in ("cls", "sep") if end in after]
    found = {
        **{name: value for name, value in config.items() if name not in _INERT and value is not None},
        "pre_tokenizer": cutting["pre_tokenizer"],
        "added_tokens": [token["content"] for token in cutting["added_tokens"]],
        "frame": frame or after,
        "unknown": named.get("unk_token"),
    }
    # Versions of the library differ in which defaults they write out.
    standard = _STANDARD.get(config["model_type"], {})
    if sorted(found["added_tokens"]) == standard.get("added_tokens"):
        del found["added_tokens"]
    return standard | found

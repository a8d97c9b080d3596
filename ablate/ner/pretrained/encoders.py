"""Hugging Face encoders, copied into the store once, so that workers need no network."""

import json
import logging
import tempfile
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablate.errors import InputError
from ablate.ner.data.splits import read_split
from ablate.ner.pretrained.encoder_keys import choose_key, edited, short_key
from ablate.ner.pretrained.probe import Probe
from ablate.store.cache import content_digest, recall, remember
from ablate.store.files import follow_umask, read_json, write_json
from ablate.store.integrity import discard, intact_record, lost
from ablate.store.store import Store

log = logging.getLogger(__name__)

KIND = "transformers"
RECORD = "source.json"
MANY_UNKNOWN = 0.05
"""The share of training tokens unknown to the tokenizer over which a report warns."""


def check_encoder() -> None:
    if not find_spec("transformers"):
        raise InputError("a transformer needs a package that is not installed: pip install transformers")


def prepare_encoder(store: Store, name: str, folder: Path, *, dry: bool) -> str | None:
    """The key of the stored copy. A name keeps the revision that it had when this store first met it."""
    local = folder / Path(name).expanduser()
    files = sorted(file for file in local.iterdir() if file.is_file()) if local.is_dir() else []
    question = [content_digest(store, file) for file in files] or name
    with FileLock(store.cache / KIND / "lock"):
        if (key := recall(store, KIND, {"probed": question})) and _record(store.input(KIND, key)):
            return str(key)
        # A copy that was stored without a probe. A folder's may have been made from another configuration.
        key = recall(store, KIND, question)
        sound = key and _record(path := store.input(KIND, key)) and not fault(path)
        if dry:
            return str(key) if sound and not (files and edited(local, path)) else None
        if files or not sound:
            log.info("Copying the transformer %s into the store.", name)
            key = _copy(store, str(local) if files else name)
        remember(store, KIND, {"probed": question}, key)
    return str(key)


def doubts(store: Store, key: str, train: str) -> list[str]:
    """What is odd in how the stored encoder reads a training split, as clauses."""
    if (found := recall(store, "tokenizers", [key, train])) is None:
        probe, found = Probe(path := store.input(KIND, key)), []
        if probe.loses_case:
            found.append("lower-cases the text, as its files ask, though its vocabulary is cased")
        unknown = json.loads((path / "tokenizer_config.json").read_bytes()).get("unk_token")
        tokens = (token for sentence in read_split(store, train) for token in sentence.tokens)
        if isinstance(unknown, str) and (share := probe.unknown_share(tokens, unknown)) > MANY_UNKNOWN:
            found.append(f"does not know {share:.1%} of the training tokens")
        remember(store, "tokenizers", [key, train], found)
    return found


def fault(path: Path) -> str | None:
    """How text was garbled for the runs on a copy that was stored without a probe, as a clause."""
    if not (find_spec("tokenizers") and (record := _record(path))) or "spaces" in record:
        return None
    return _garbling(path, (path / "tokenizer.json").stat().st_mtime_ns)


@lru_cache
def _garbling(path: Path, _modified: int) -> str | None:
    probe = Probe(path)
    if probe.knows_no_word:
        return "its transformer had no tokenizer, and read every word as unknown"
    if probe.loses_case:
        return "its transformer has a cased vocabulary, and was given lower-cased text"
    return "its transformer was given words without their spaces" if probe.needs_spaces else None


def word_prefix(path: Path) -> str:
    """What goes before each word, so that the stored tokenizer cuts it as it does in running text."""
    return " " if (path / RECORD).exists() and read_json(path / RECORD).get("spaces") else ""


def encoder_width(path: Path) -> int:
    if not (record := _record(path)):
        raise lost(path)
    return int(record["width"])


def open_encoder(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. Code that a model brings with it is never run."""
    check_encoder()
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # Weights that the checkpoint lacks, such as a pooler's, are drawn at random.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        # By default transformers may fetch GPU kernels from the hub, and they are no part of a run's id.
        model = transformers.AutoModel.from_pretrained(
            name, trust_remote_code=False, use_kernels=False, dtype=torch.float32
        )
    return _open_tokenizer(name), model


def _open_tokenizer(name: str, **options: bool) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, trust_remote_code=False, add_prefix_space=True, **options)


def _save_tokenizer(tokenizer: Any, name: str, draft: Path) -> Probe:
    """Save it, mended if it lower-cases only by the library's default. Refuse one that knows no word."""
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    tokenizer.save_pretrained(draft)
    if (probe := Probe(draft)).knows_no_word:
        raise InputError(
            f"{name} has no tokenizer, so every word would be unknown. Put the files of the model's "
            "tokenizer, such as tokenizer.json or vocab.txt, beside its weights."
        )
    if not probe.loses_case or "do_lower_case" in get_tokenizer_config(name):
        return probe
    log.info("%s has a cased vocabulary and does not ask for lower-casing, so the text keeps its case.", name)
    _open_tokenizer(name, do_lower_case=False).save_pretrained(draft)
    return Probe(draft)


def _copy(store: Store, name: str) -> str:
    try:
        tokenizer, model = open_encoder(name)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(
            f"cannot load the transformer {name}. Check the name and the network, or give a folder. "
            f"Transformers says: {str(error).splitlines()[0]}"
        ) from None
    if model.config.is_encoder_decoder or not tokenizer.is_fast:
        raise InputError(
            f"{name} is not an encoder with a fast tokenizer. Choose one such as BERT or RoBERTa."
        )
    (store.inputs / KIND).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".draft", ".", store.inputs / KIND) as scratch:
        draft = Path(scratch) / "copy"
        spaces = _save_tokenizer(tokenizer, name, draft).needs_spaces
        model.save_pretrained(draft)
        follow_umask(draft)
        weights = [content_digest(store, file) for file in sorted(draft.glob("*.safetensors"))]
        short = short_key(draft, weights, model.config.num_attention_heads)
        key = choose_key(short, draft, store.input(KIND, short), spaces=spaces)
        sizes = {file.name: file.stat().st_size for file in draft.iterdir() if file.is_file()}
        write_json(draft / RECORD, {"width": model.config.hidden_size, "bytes": sizes, "spaces": spaces})
        if not _record(path := store.input(KIND, key)):
            discard(path)
            draft.rename(path)
    return key


def _record(path: Path) -> dict[str, Any]:
    return intact_record(path / RECORD, lambda record: record["bytes"])

"""Hugging Face encoders, copied into the store once, so that workers need no network."""

import json
import logging
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablate.ner.inputs.memory import content_digest, recall, remember
from ablate.study.errors import InputError, RunError
from ablate.study.files import digest, follow_umask, read_json, write_json
from ablate.study.store import Store

log = logging.getLogger(__name__)

KIND = "transformers"
RECORD = "source.json"


def check_encoder() -> None:
    if not find_spec("transformers"):
        raise InputError("a transformer needs a package that is not installed: pip install transformers")


def prepare_encoder(store: Store, name: str, folder: Path, *, dry: bool) -> str | None:
    """The key of the stored copy. A name keeps the revision that it had when this store first met it."""
    local = folder / Path(name).expanduser()
    files = sorted(file for file in local.iterdir() if file.is_file()) if local.is_dir() else []
    question = [content_digest(store, file) for file in files] or name
    with FileLock(store.cache / KIND / "lock"):
        if (key := recall(store, KIND, question)) and _intact(store.input(KIND, key)):
            return str(key)
        if dry:
            return None
        log.info("Copying the transformer %s into the store.", name)
        key = _copy(store, str(local) if files else name)
        remember(store, KIND, question, key)
    return key


def encoder_width(path: Path) -> int:
    if not _intact(path):
        raise RunError(f"{path} is missing or damaged. Run the study again to restore it.")
    return int(read_json(path / RECORD)["width"])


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
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        name, trust_remote_code=False, add_prefix_space=True
    )
    return tokenizer, model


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
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        follow_umask(draft)
        # Not the digests of the other files, which name the library's version.
        weights = [content_digest(store, file) for file in sorted(draft.glob("*.safetensors"))]
        cutting = json.loads(tokenizer.backend_tokenizer.to_str())
        key = digest([weights, cutting["model"], cutting["normalizer"], model.config.num_attention_heads])
        sizes = {file.name: file.stat().st_size for file in draft.iterdir() if file.is_file()}
        write_json(draft / RECORD, {"width": model.config.hidden_size, "bytes": sizes})
        if not _intact(path := store.input(KIND, key)):
            if path.exists():
                log.warning("%s was damaged, and is written again.", path)
                shutil.rmtree(path)
            draft.rename(path)
    return key


def _intact(path: Path) -> bool:
    try:
        return all(
            (path / name).stat().st_size == size for name, size in read_json(path / RECORD)["bytes"].items()
        )
    except (FileNotFoundError, ValueError, KeyError):
        return False

"""A frozen transformer's vectors: computed once for a split, and shared by all runs."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock

from ablate.ner.corpus.sentence import Sentence
from ablate.ner.fast.precision import computing_in
from ablate.ner.inputs.batch import CHUNK
from ablate.ner.pretrained.encoders import KIND, encoder_width
from ablate.ner.pretrained.word_encoder import PretrainedEncoder
from ablate.ner.settings import Settings
from ablate.store.files import committing, digest, file_digest
from ablate.store.store import Store

log = logging.getLogger(__name__)

# Raised by hand when a change alters the vectors, or how they are stored.
VERSION = 1
SENTENCES_PER_PASS = 16
LARGEST = float(np.finfo(np.float16).max)


class Contextual:
    def __init__(self, store: Store, key: str, settings: Settings, device: str) -> None:
        self.store, self.key, self.settings, self.device = store, key, settings, torch.device(device)
        self.folder = store.input(KIND, key)

    def vectors(self, sentences: Sequence[Sentence], *, keep: bool) -> list[np.ndarray]:
        """[tokens, width] for each sentence, in half precision. With `keep` they are read from disk."""
        found = []
        for start in range(0, len(sentences), CHUNK):
            texts = [sentence.tokens for sentence in sentences[start : start + CHUNK]]
            ends = np.cumsum([len(text) for text in texts])
            found += np.split(self._chunk(texts, keep), ends[:-1])
        return found

    def _chunk(self, texts: list[tuple[str, ...]], keep: bool) -> np.ndarray:
        how = self.settings.transformer.model_dump(include={"layers", "window"})
        shape = sum(map(len, texts)), encoder_width(self.folder)
        # A short key may come to stand for another configuration, once its copy has been removed.
        encoder = [self.key, file_digest(self.folder / "config.json")]
        name = digest([VERSION, encoder, how, self.settings.train.precision, self.device.type, texts])
        path = self.store.cache / "contextual" / f"{name}.npy"
        if (found := _mapped(path, shape)) is not None:
            return found
        if not keep:
            return self._compute(texts)
        with FileLock(path.with_suffix(".lock")):
            if _mapped(path, shape) is None:
                if path.exists():
                    log.warning("%s was damaged, and is rebuilt.", path)
                with committing(path) as draft, draft.open("wb") as stream:
                    np.save(stream, self._compute(texts))
        return np.load(path, mmap_mode="r")

    @cached_property
    def _encoder(self) -> PretrainedEncoder:
        return PretrainedEncoder(self.folder, self.settings.transformer).to(self.device).eval()

    @torch.no_grad()
    def _compute(self, texts: list[tuple[str, ...]]) -> np.ndarray:
        order = sorted(range(len(texts)), key=lambda at: len(self._encoder.pieces(texts[at])[0]))
        rows: dict[int, torch.Tensor] = {}
        with computing_in(self.settings.train.precision, self.device):
            for start in range(0, len(order), SENTENCES_PER_PASS):
                group = order[start : start + SENTENCES_PER_PASS]
                vectors = (
                    self._encoder.read([texts[at] for at in group]).clamp(-LARGEST, LARGEST).half().cpu()
                )
                rows.update(zip(group, vectors.split([len(texts[at]) for at in group]), strict=True))
        return torch.cat([rows[at] for at in range(len(texts))]).numpy()


def _mapped(path: Path, shape: tuple[int, int]) -> np.ndarray | None:
    try:
        found = np.load(path, mmap_mode="r")
    except (FileNotFoundError, ValueError, EOFError):
        return None
    return found if found.shape == shape else None

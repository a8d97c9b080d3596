"""Probes of how an encoder's tokenizer treats text. They need `tokenizers`, and neither torch nor a model."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

WORDS = ["Most", "patients", "had", "Breast", "cancer"]
CASED = 0.02
"""A vocabulary is cased if more than this share of its pieces hold a capital. Cased BERT's has 0.29."""


class Probe:
    def __init__(self, folder: Path) -> None:
        """`folder` holds a `tokenizer.json`."""
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        added = {token.content for token in self.tokenizer.get_added_tokens_decoder().values()}
        self.pieces = [piece for piece in self.tokenizer.get_vocab() if piece not in added]

    @property
    def knows_no_word(self) -> bool:
        """Transformers makes up a tokenizer of special tokens for a folder that has none."""
        return not any(sign.isalnum() for piece in self.pieces for sign in piece)

    @property
    def loses_case(self) -> bool:
        """Whether it lower-cases the text, and so can never use its vocabulary's pieces with capitals."""
        normalizer = self.tokenizer.normalizer
        if normalizer is None or "A" in normalizer.normalize_str("A"):
            return False
        capitals = sum(piece != piece.lower() and piece[0] not in "[<" for piece in self.pieces)
        return capitals > CASED * len(self.pieces)

    @property
    def needs_spaces(self) -> bool:
        """Whether a word is cut as in running text only if it is given with its space."""
        running = self._ids(" ".join(WORDS))
        bare, spaced = (self._ids([space + word for word in WORDS[1:]]) for space in ("", " "))
        return running[-len(bare) :] != bare and running[-len(spaced) :] == spaced

    def unknown_share(self, tokens: Iterable[str], unknown: str) -> float:
        """The share of `tokens` that are cut into nothing but the piece `unknown`."""
        counts, only = Counter(tokens), {self.tokenizer.token_to_id(unknown)}
        return sum(n for word, n in counts.items() if set(self._ids([word])) == only) / max(1, counts.total())

    def _ids(self, text: str | list[str]) -> list[int]:
        return self.tokenizer.encode(
            text, is_pretokenized=isinstance(text, list), add_special_tokens=False
        ).ids

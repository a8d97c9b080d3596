"""A Hugging Face encoder that gives each word a vector."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ablate.ner import settings
from ablate.ner.fast.linear import Linear
from ablate.ner.pretrained.encoders import open_encoder, word_prefix

PIECES_PER_PASS = 8192


class PretrainedEncoder(nn.Module):
    def __init__(self, folder: Path, settings: settings.Transformer) -> None:
        super().__init__()
        self.tokenizer, self.model = open_encoder(str(folder))
        self.prefix = word_prefix(folder)
        self.model.train()
        for module in self.model.modules():
            if type(module) is nn.Linear:
                # In place, so that the weights keep their names and no random number is drawn.
                module.__class__ = Linear
        for name, weight in self.model.named_parameters():
            weight.requires_grad_(not name.startswith("pooler."))
        self.width, self.layers = self.model.config.hidden_size, settings.layers
        probe = self.tokenizer(["a"], is_split_into_words=True)
        word = [at for at, number in enumerate(probe.word_ids()) if number == 0]
        self.opening, self.closing = probe.input_ids[: word[0]], probe.input_ids[word[-1] + 1 :]
        self.blank = (
            probe.input_ids[word[0]] if self.tokenizer.unk_token_id is None else self.tokenizer.unk_token_id
        )
        # RoBERTa's first two positions hold no text.
        positions = getattr(self.model.config, "max_position_embeddings", settings.window + 2) - 2
        self.room = min(settings.window, positions) - len(self.opening) - len(self.closing)

    def read(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """[tokens, width]"""
        windows = [window for tokens in sentences for window in self._windows(*self.pieces(tokens))]
        step = max(1, PIECES_PER_PASS // max(len(pieces) for pieces, _ in windows))
        return torch.cat([self._encode(windows[at : at + step]) for at in range(0, len(windows), step)])

    def pieces(self, tokens: Sequence[str]) -> tuple[list[int], list[int]]:
        """The sentence's pieces, and where each token's first is. A blank token gets the unknown piece."""
        words = [self.prefix + token for token in tokens]
        cut = self.tokenizer(words, is_split_into_words=True, add_special_tokens=False, verbose=False)
        of_token: list[list[int]] = [[] for _ in tokens]
        for piece, number in zip(cut.input_ids, cut.word_ids(), strict=True):
            of_token[number].append(piece)
        pieces: list[int] = []
        firsts = []
        for own in of_token:
            firsts.append(len(pieces))
            pieces += own or [self.blank]
        return pieces, firsts

    def _windows(self, pieces: list[int], firsts: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """Windows that overlap by half. Each token is read off the one whose middle it is nearest."""
        stride = max(1, self.room // 2)
        last = max(0, -((self.room - len(pieces)) // stride))
        wanted: dict[int, list[int]] = {}
        for first in firsts:
            start = stride * min(last, max(0, (first - stride // 2) // stride))
            wanted.setdefault(start, []).append(len(self.opening) + first - start)
        for start, places in wanted.items():
            yield [*self.opening, *pieces[start : start + self.room], *self.closing], places

    def _encode(self, windows: list[tuple[list[int], list[int]]]) -> Tensor:
        device = self.model.device
        rows = [torch.tensor(pieces) for pieces, _ in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        states = self.model(
            input_ids=ids.to(device), attention_mask=mask.to(device), output_hidden_states=True
        )
        cells = [row * ids.shape[1] + place for row, (_, places) in enumerate(windows) for place in places]
        index = torch.tensor(cells, device=device)
        layers = states.hidden_states[-self.layers :]
        return torch.stack([layer.flatten(0, 1).index_select(0, index).float() for layer in layers]).mean(0)

"""Flair's side of `throughput.py`, run in an environment of its own.

Reads the training sentences from the JSON file that it is given. For each line of input, a number of batches,
it trains on that many and prints the tokens per second. This bare loop is leaner than Flair's own trainer.
"""

import json
import random
import sys
import time
from pathlib import Path

results, sys.stdout = sys.stdout, sys.stderr  # Flair logs to standard output.


def main(path: Path) -> None:
    import flair
    import numpy as np
    import torch
    from flair.data import Dictionary, Sentence
    from flair.embeddings import CharacterEmbeddings, StackedEmbeddings, WordEmbeddings
    from flair.models import SequenceTagger

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    flair.device = torch.device("cpu")
    given = json.loads(path.read_text())
    sentences, labels, alphabet = [], Dictionary(add_unk=False), Dictionary()
    for tokens, spans in given["sentences"]:
        sentences.append(sentence := Sentence(tokens))
        for start, end, kind in spans:
            sentence[start:end].add_label("ner", kind)
            labels.add_item(kind)
        for char in "".join(tokens):
            alphabet.add_item(char)
    labels.span_labels = True

    rows = {word: row for row, word in enumerate(given["words"])}
    words = WordEmbeddings(None, vocab=rows, embedding_length=given["dim"], fine_tune=True, name="words")
    words.embedding.weight.data = torch.from_numpy(
        np.random.default_rng(0).normal(0, 0.5, words.embedding.weight.shape).astype("float32")
    )
    width = given["char_dim"]
    chars = CharacterEmbeddings(alphabet, char_embedding_dim=width, hidden_size_char=width // 2)
    tagger = SequenceTagger(
        StackedEmbeddings([words, chars]),
        labels,
        "ner",
        hidden_size=given["hidden"],
        use_crf=False,
        reproject_embeddings=False,
        tag_format="BIO",
    ).train()
    optimizer = torch.optim.Adam(tagger.parameters(), 5e-4, fused=True)
    draw = random.Random(0)
    for line in sys.stdin:
        tokens, started = 0, time.perf_counter()
        for _ in range(int(line)):
            batch = draw.sample(sentences, given["batch_size"])
            optimizer.zero_grad()
            loss, count = tagger.forward_loss(batch)
            (loss / count).backward()
            optimizer.step()
            for sentence in batch:
                sentence.clear_embeddings()
            tokens += sum(map(len, batch))
        print(tokens / (time.perf_counter() - started), file=results, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

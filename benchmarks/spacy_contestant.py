"""spaCy's side of time_to_score.py. `spacy train --code` also loads this file, for the logger."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import spacy
from spacy.tokens import Doc, DocBin

# Most of spaCy's imports happen here, and so before the clock starts.
spacy.blank("en")
IMPORTED = time.process_time()


@spacy.registry.loggers("cpu_time.v1")
def cpu_time(path: str) -> Any:
    """Records the CPU time and the dev F1 of each evaluation."""

    def start(*_: Any) -> Any:
        curve: list[dict[str, float]] = []

        def log(info: dict[str, Any] | None) -> None:
            if info:
                seconds = time.process_time() - IMPORTED
                curve.append({"step": info["step"], "seconds": seconds, "f1": 100 * info["score"]})
                print("spaCy: step {step}, {seconds:.1f} s, F1 {f1:.2f}".format(**curve[-1]), file=sys.stderr)

        return log, lambda: Path(path).write_text(json.dumps({"imports": IMPORTED, "curve": curve}))

    return start


def command(*arguments: object) -> float:
    """Run `spacy`, and give its CPU time."""
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "spacy", *map(str, arguments)], check=True, stdout=sys.stderr)
    return sum(os.times()[2:4]) - before


def prepare(folder: Path, splits: dict[str, Sequence[Any]], vectors: Iterable[tuple[str, Any]]) -> float:
    """Write the corpus, the vectors and the config. Gives the CPU time of `spacy init vectors`."""
    vocab = spacy.blank("en").vocab
    for name, sentences in splits.items():
        # A Doc made without `spaces` keeps its tokens: spaCy's reader does not tokenise it again.
        docs = [Doc(vocab, words=sentence.tokens) for sentence in sentences]
        for doc, sentence in zip(docs, sentences, strict=True):
            doc.ents = [(kind, start, end) for start, end, kind in sentence.spans]
        DocBin(docs=docs).to_disk(folder / f"{name}.spacy")
    # spaCy forgets `init vectors --attr LOWER` on saving, so each cased token gets a key of its own.
    table = dict(vectors)
    tokens = {token for sentences in splits.values() for sentence in sentences for token in sentence.tokens}
    table |= {
        token: table[token.lower()] for token in sorted(tokens - table.keys()) if token.lower() in table
    }
    with (folder / "vectors.txt").open("w", encoding="utf-8") as text:
        text.writelines(f"{word} {' '.join(map(str, vector))}\n" for word, vector in table.items())
    command("init", "config", folder / "config.cfg", "--lang", "en", "--pipeline", "ner")
    return command("init", "vectors", "en", folder / "vectors.txt", folder / "vectors")


def train(folder: Path, max_steps: int | None) -> dict[str, Any]:
    config = spacy.util.load_config(folder / "config.cfg")
    config["paths"].update({name: str(folder / f"{name}.spacy") for name in ("train", "dev")})
    config["paths"]["vectors"] = str(folder / "vectors")
    config["components"]["tok2vec"]["model"]["embed"]["include_static_vectors"] = True
    config["training"]["logger"] = {"@loggers": "cpu_time.v1", "path": str(folder / "curve.json")}
    if max_steps:
        config["training"].update(max_steps=max_steps, eval_frequency=max_steps)
    config.to_disk(folder / "config.cfg", interpolate=False)
    command("train", folder / "config.cfg", "--output", folder, "--code", __file__)
    return json.loads((folder / "curve.json").read_text())


class Tagger:
    def __init__(self, folder: Path) -> None:
        self.nlp = spacy.load(folder / "model-best")

    def docs(self, sentences: Sequence[Any]) -> Iterable[Doc]:
        return (Doc(self.nlp.vocab, words=sentence.tokens) for sentence in sentences)

    def __call__(self, sentences: Sequence[Any]) -> list[Any]:
        return [
            replace(sentence, spans=tuple((span.start, span.end, span.label_) for span in doc.ents))
            for sentence, doc in zip(sentences, self.nlp.pipe(self.docs(sentences)), strict=True)
        ]

    def coverage(self, sentences: Sequence[Any]) -> float:
        """The percentage of tokens that have a vector, looked up as the model does it."""
        vectors = self.nlp.vocab.vectors
        rows = [row for doc in self.docs(sentences) for row in vectors.find(keys=doc.to_array(vectors.attr))]
        return 100 * sum(int(row >= 0) for row in rows) / len(rows)

"""The memory that reading a corpus takes, over the size of its file.

    python benchmarks/corpus_memory.py [--megabytes 200] [columns] [jsonl] [conllu] [pubtator]

`file` is `ablate data inspect FILE`. `study` is `ablate data inspect STUDY`, which reads the file, cuts it
into splits, copies them into an empty store and reads them back. Each figure is the command's peak resident
memory, less that of the same command on a corpus of 20 kB.

The corpus is made up. Its words follow Zipf's law with no last rank, so the vocabulary keeps growing.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ablate.ner.corpus import Sentence, Span
from ablate.ner.corpus.tags import iob2

TYPES = ("Disease", "Chemical", "Gene")


@lru_cache(maxsize=5000)
def word(rank: int) -> str:
    """The rarer, the longer. No two ranks have the same."""
    letters = ""
    while rank:
        rank, digit = divmod(rank - 1, 26)
        letters += chr(ord("a") + digit)
    return (letters * 4)[: 4 * len(letters) - 2]


def sentence(draw: random.Random) -> Sentence:
    """25 tokens and a mention on average."""
    tokens = [word(int(10 * draw.random() ** -2) - 9) for _ in range(draw.randint(5, 43))]
    tokens[0] = tokens[0].capitalize()
    starts = [start for start in range(0, len(tokens) - 3, 3) if draw.random() < 0.14]
    spans = [Span(start, start + draw.randint(1, 3), draw.choice(TYPES)) for start in starts]
    return Sentence((*tokens, "."), tuple(spans))


def columns(doc: int, sentences: list[Sentence]) -> Iterator[str]:
    yield "-DOCSTART-\tO\n"
    for each in sentences:
        yield from map("\t".join, zip(each.tokens, iob2(each), strict=True))
        yield ""


def jsonl(doc: int, sentences: list[Sentence]) -> Iterator[str]:
    for each in sentences:
        yield json.dumps({"doc": doc, "tokens": each.tokens, "spans": each.spans})


def conllu(doc: int, sentences: list[Sentence]) -> Iterator[str]:
    yield f"# newdoc id = {doc}"
    for each in sentences:
        for number, (token, tag) in enumerate(zip(each.tokens, iob2(each), strict=True), 1):
            yield f"{number}\t{token}\t_\t_\t_\t_\t_\t_\t_\tNER={tag}"
        yield ""


def pubtator(doc: int, sentences: list[Sentence]) -> Iterator[str]:
    texts, at = [" ".join(each.tokens[:-1]) + "." for each in sentences], 0
    yield f"{doc}|t|{texts[0]}\n{doc}|a|{' '.join(texts[1:])}"
    for each, text in zip(sentences, texts, strict=True):
        for start, end, kind in each.spans:
            first = at + sum(len(token) + 1 for token in each.tokens[:start])
            name = " ".join(each.tokens[start:end])
            yield f"{doc}\t{first}\t{first + len(name)}\t{name}\t{kind}\tD000001"
        at += len(text) + 1
    yield ""


FORMATS = {writer.__name__: writer for writer in (columns, jsonl, conllu, pubtator)}


def build(folder: Path, format: str, size: int) -> Path:
    """A corpus of at least `size` bytes, in documents of ten sentences."""
    path, draw, doc = folder / f"corpus.{'tsv' if format == 'columns' else format}", random.Random(0), 10**7
    with path.open("wb") as stream:
        while stream.tell() < size:
            doc += 1
            lines = FORMATS[format](doc, [sentence(draw) for _ in range(10)])
            stream.write(("\n".join(lines) + "\n").encode())
    return path


class Cost(NamedTuple):
    peak: int
    seconds: float
    tokens: int


def inspect(path: Path) -> Cost:
    command = [sys.executable, "-m", "ablate", "data", "inspect", str(path), "--json"]
    with tempfile.TemporaryDirectory() as home:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"ABLATE_HOME": home})
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    tokens = sum(split["tokens"] for split in json.loads(output)["datasets"][0]["splits"])
    return Cost(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime, tokens)


def measure(format: str, size: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        file, study = build(Path(folder), format, size), Path(folder, "study.yaml")
        study.write_text(
            json.dumps({"datasets": [{"name": "own", "all": file.name}], "variants": {"glove": {}}})
        )
        return {"file": inspect(file), "study": inspect(study)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("formats", nargs="*", metavar="|".join(FORMATS))
    parser.add_argument("--megabytes", type=float, default=200)
    arguments = parser.parse_args()
    if unknown := set(arguments.formats) - FORMATS.keys():
        parser.error(f"there is no format {min(unknown)}")
    size = round(arguments.megabytes * 1e6)
    for format in arguments.formats or ["columns"]:
        idle = measure(format, 20_000)
        for way, cost in measure(format, size).items():
            more = cost.peak - idle[way].peak
            print(
                f"{format}, {size / 1e6:g} MB, {cost.tokens:,} tokens, {way}: {more / size:.1f} times its "
                f"size ({more / 1e6:.0f} MB above {idle[way].peak / 1e6:.0f}), {cost.seconds:.1f} s of CPU.",
                flush=True,
            )


if __name__ == "__main__":
    main()

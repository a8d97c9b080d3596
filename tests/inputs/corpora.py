"""Tiny corpora whose sentences can be told apart."""

import subprocess
import sys

from ablate.ner.corpus import Sentence
from ablate.ner.data.splits import write_split
from tests.needs import ROOT


def columns(path, documents=20, *, marked=True, each=2, start=0):
    """Each sentence is `dD sS asthma aspirin`, with a Disease and a Chemical."""
    lines = []
    for doc in range(start, start + documents):
        lines += ["-DOCSTART-\tO", ""] if marked else []
        for number in range(each):
            lines += [f"d{doc}\tO", f"s{number}\tO", "asthma\tB-Disease", "aspirin\tB-Chemical", ""]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def stored(store, *texts):
    return write_split(store, [Sentence(tuple(text.split())) for text in texts])


def heavy_imports(code):
    """The slow libraries that `code` loads in a fresh interpreter."""
    probe = "\nimport sys; print(*{'spacy', 'torch', 'sklearn', 'pooch'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code + probe], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()

import re

import pytest

from ablate.ner.corpus import FORMATS, read
from tests.corpus.views import marked
from tests.needs import ROOT


def examples():
    page = (ROOT / "docs/reference/formats.md").read_text(encoding="utf-8")
    return [
        (name, body)
        for name, body in re.findall(r"```([\w-]+)\n(.*?)```", page, re.DOTALL)
        if name in FORMATS
    ]


@pytest.mark.parametrize("name", sorted(set(FORMATS) - {"arrow", "docbin", "text"}))
def test_the_documented_examples_are_read(name, saved):
    bodies = [body for kind, body in examples() if kind == name]
    assert bodies
    for body in bodies:
        if name == "brat":
            saved("note.txt", dict(examples())["text"])
        path = saved("note.ann" if name == "brat" else "note", body)
        assert marked(read(path)) == ["[Disease Renal colic] hurts", "Treat [Disease flu]"]
        assert read(path, format=name) == read(path)

import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ablate.errors import InputError
from ablate.ner.corpus import piped, stream
from ablate.ner.corpus.formats import plain
from ablate.ner.corpus.text import split_text

PIECES = ["We", "coli", "p53", "c-myc", "i.v.", "et al.", "2", ".", ")", "(", "γ", " ", " ", "\r\n", "\n\n"]


@settings(derandomize=True, deadline=None)
@given(text=st.lists(st.sampled_from(PIECES), max_size=60).map("".join), block=st.integers(1, 30))
def test_blocks_change_no_sentence(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain, "BLOCK", block)
        parts = list(piped.parts(io.BytesIO(text.encode("utf-8-sig")), format="text"))
    assert [s.offsets for part in parts for s in part.sentences] == [s.offsets for s in split_text(text)]
    for part in parts:
        for sentence in part.sentences:
            found = tuple(part.text[start - part.start : end - part.start] for start, end in sentence.offsets)
            assert found == sentence.tokens


def test_a_pipe_is_read_as_far_as_needed():
    pipe = io.BytesIO(b"We gave aspirin to rats.\n" * 100_000)
    assert next(piped.parts(pipe)).sentences
    assert pipe.tell() < 4 * plain.BLOCK


def test_a_pipe_may_be_gzipped():
    (part,) = piped.parts(io.BytesIO(gzip.compress(b"flu\tB-Disease\nhurts\tO\n")))
    assert part.sentences[0].tokens == ("flu", "hurts")


@pytest.mark.parametrize(
    ("end", "said"), [(b"\xff", "this is not UTF-8"), (b"word " * 10_001, "a sentence has more than 10,000")]
)
def test_a_fault_in_a_later_block_names_its_line(saved, end, said):
    path = saved("long.txt", b"We gave aspirin.\n\n" * 5_000 + end)
    with pytest.raises(InputError, match=f"line 10001: {said}"):
        list(stream(path, labelled=False))


@pytest.mark.parametrize("text", ["# Title\n", "#1 cause of death is cancer\n", "Vitamin B\nVitamin E\n"])
def test_short_texts_are_not_taken_for_columns(text):
    (part,) = piped.parts(io.BytesIO(text.encode()))
    assert "".join(token for s in part.sentences for token in s.tokens) == "".join(text.split())

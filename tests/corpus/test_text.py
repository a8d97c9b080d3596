import pytest

from ablate.ner.corpus.text import split_text


@pytest.mark.parametrize(
    "sentences",
    [
        ["E. coli grew (P < 0.05; Fig. 2).", "Mice, e.g. BALB/c, did not."],
        ["As Smith et al. (1999) found, it works vs. Placebo.", "p53 does too.", "c-myc does not."],
        ["Rats got 5 mg i.v. LPS or saline i.p.", "The U.S. Food and Drug Administration agreed."],
        ["They lacked vitamin D.", "25 of them fell ill!", "Why?", '"Nobody knows."', "(We asked.)"],
        ["1. Gout hurts.", "2. So does colic."],
    ],
)
def test_sentences_of_prose(sentences):
    text = " ".join(sentences)
    assert [text[s.offsets[0][0] : s.offsets[-1][1]] for s in split_text(text)] == sentences


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_heading_ends_with_its_line_and_wrapped_prose_goes_on(end):
    text = "Results\nMutations in\nBRCA1 were\nrare\n\nso we stopped".replace("\n", end)
    found = [" ".join(sentence.tokens) for sentence in split_text(text)]
    assert found == ["Results", "Mutations in BRCA1 were rare", "so we stopped"]


def test_every_punctuation_mark_is_a_token():
    (sentence,) = split_text("\ufeffIL-2(+)/NF_κB's 0.5% cafe\u0301\u00a0痛风")
    assert " ".join(sentence.tokens) == "IL - 2 ( + ) / NF _ κB ' s 0 . 5 % cafe\u0301 痛 风"

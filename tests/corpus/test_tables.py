import pytest

from ablate.ner.corpus import read
from ablate.ner.corpus.source import MAX_TOKENS
from tests.corpus.views import blind, docs, marked, refusal

CLEAN = ["[D renal colic] hurts", "treat [D flu]"]
ROWS = [
    ("1", "renal", "B-D"),
    ("1", "colic", "I-D"),
    ("1", "hurts", "O"),
    ("2", "treat", "O"),
    ("2", "flu", "B-D"),
]


def table(row, between=""):
    """The two clean sentences. `row` may use {s}, {n} (the token's number), {w} and {t}."""
    lines = [row.format(s=s, n=n, w=w, t=t) + "\n" for (s, w, t), n in zip(ROWS, "12312", strict=True)]
    return "".join(lines[:3]) + between + "".join(lines[3:])


SAME = {
    "spaces.txt": table("{w} {t}", "\n"),
    "aligned.txt": table("  {w:10}{t}  ", "  \n\n"),
    "tabs to align.tsv": table("{w}\t{t}", "\n").replace("flu\t", "flu\t\t"),
    "a space for a tab.tsv": table("{w}\t{t}", "\n").replace("flu\t", "flu "),
    "padded.tsv": table(" {w} \t {t}\t\t", "\t\t\t\n"),
    "empty first column.tsv": table("\t{w}\t{t}", "\t\t\n"),
    "all quoted.tsv": table('"{w}"\t"{t}"', "\n"),
    "conll 2003.txt": table("{w} NN B-NP {t}", "\n"),
    "small prefixes.tsv": table("{w}\t{t}", "\n")
    .replace("B-", "b-")
    .replace("I-", "i_")
    .replace("\tO", "\to"),
    "numbered.iob2": "# sent_id = 1\n# text = vitamin O\n"
    + table("{n}\t{w}\t{t}\t-\t-", "\n# sent_id = 2\n"),
    "tags before a score.tsv": table("{w}\t{t}\t0.9", "\n"),
    "sentence numbers.tsv": table("{s}\t{w}\t{t}"),
    "offsets first.tsv": table("{s}{n}0\t{s}{n}5\t{w}\t{t}", "\n"),
    "id.csv": "id,word,tag\n" + table("{s},{w},{t}"),
    "header.tsv": "Token\tNER tag\n" + table("{w}\t{t}", "\n"),
    "title.tsv": "My corpus\n\nword\tlabel\n" + table("{w}\t{t}", "\nword\tlabel\n"),
    "commas.txt": table("{w},{t}", ",\n"),
    "no header.csv": table("{s},{w},{t}"),
    "title.csv": "Export, final;;\n;;\nSENTENCE_ID;Word;Tag\n" + table("{s};{w};{t}", ";;\n") + ";;\n",
    "excel.csv": "sep=|\nsentence|token|tag\n" + table("{s}|{w}|{t}"),
    "reordered.csv": ",ner,tag,word,sentence,note\n" + table("{n},{t},NN,{w},{s},"),
    "own names.csv": "Satz,Token,Annotation\n" + table("s{s},{w},{t}").replace("s2,flu", ",flu"),
    "empty row inside.csv": "sentence,token,tag\n" + table("{s},{w},{t}").replace("I-D\n", "I-D\n\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it(name, saved):
    path = saved(name, SAME[name])
    assert marked(read(path)) == CLEAN
    assert marked(blind(path)) == ["renal colic hurts", "treat flu"]


@pytest.mark.parametrize(
    ("tags", "expected", "loose"),
    [
        ("U-D O B-D L-D", "[D a] b [D c d]", ()),
        ("S-D B-D M-D E-D", "[D a] [D b c d]", ()),
        ("I-D O I-D B-D", "[D a] b [D c] [D d]", ()),
        ("I-D E-D I-D O", "[D a b] [D c] d", ()),
        ("D D O Soft-tissue", "[D a b] c [Soft-tissue d]", ()),
        ("B I O B", "[Entity a b] c [Entity d]", ()),
        ("B-D O I-D I-D", "[D a] b [D c d]", (2,)),
        ("B-D I-D O S-D", "[D a b] c [D d]", (0,)),
        ("B-Gene I-GENE O B-Gene", "[Gene a b] c [Gene d]", ()),
    ],
)
def test_schemes(tags, expected, loose, saved):
    corpus = read(saved("a.tsv", "".join(f"{w}\t{t}\n" for w, t in zip("abcd", tags.split(), strict=True))))
    assert (marked(corpus), corpus.sentences[0].loose) == ([expected], loose)
    assert corpus.repairs.total() == len(loose) + ("GENE" in tags)


def test_the_scheme_is_judged_over_the_whole_file(saved):
    corpus = read(saved("a.tsv", "flu\tI-D\n.\tO\n\n" + "a\tO\nb\tO\n\n" * 3000 + "gout\tB-D\n"))
    assert corpus.sentences[0].loose == (0,)


def test_odd_tokens_stay(saved):
    tokens = ("#", " ", "New York", "10\u00a0000", '"', '"flu"', "", "NaN", "\u2028", "\\")
    assert read(saved("a.tsv", "".join(f"{token}\tO\n" for token in tokens))).sentences[0].tokens == tokens
    spaced = read(saved("a.txt", "# O\n  O\nNew York B-L\n10\u00a0000 O\nis O\n"))
    assert spaced.sentences[0].tokens == ("#", " ", "New York", "10\u00a0000", "is")


def test_a_spreadsheets_quotes_are_removed_and_counted(saved):
    corpus = read(saved("a.tsv", '""""\tO\n","\tO\nflu\tB-D\n'))
    assert (marked(corpus), corpus.repairs.total()) == (['" , [D flu]'], 2)


def test_documents(saved):
    markers = ["", "-DOCSTART- (a b)\n", "-DOCSTART- 7\tO\n", "###MEDLINE:7\n", "# newdoc id = x\n"]
    corpus = read(saved("a.tsv", "".join(f"{marker}a\tO\nb\tO\n\n" for marker in markers)))
    assert docs(corpus) == ["unmarked", "a b", "7", "7~2", "x"]
    assert corpus.repairs == {"repeated document ids made unique": 1}
    csv = saved("a.csv", "doc_id,sentence,token,tag\na,1,x,O\na,1,y,O\nb,1,z,O\n")
    assert docs(read(csv)) == ["a", "b"]


def test_a_first_column_of_document_ids_is_not_taken_for_tokens(saved):
    corpus = read(
        saved("a.tsv", "".join(table(doc + "\t{w}\t{t}", "\n") + "\n" for doc in ("PMC-a", "PMC-b")))
    )
    assert (marked(corpus), docs(corpus)) == (CLEAN * 2, ["PMC-a", "PMC-a", "PMC-b", "PMC-b"])


def test_integer_tags(saved):
    path = saved("a.txt", "mild 0\ngout 1\n")
    assert marked(read(path, labels=["O", "B-D"])) == ["mild [D gout]"]
    assert "line 2" in refusal(path, labels=["O"])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.tsv", "a\tB-D\nb\t0\nc\tO\n", "line 2: 'b' has the tag '0'"),
        ("a.tsv", "a\tB-D\nb\tD\nc\tO\n", "line 2: 'b' has the tag 'D', with no prefix"),
        ("a.tsv", "a\tB-D\nvitamin B\nc\tO\n", "line 2: 'vitamin' has the tag 'B', with no type"),
        ("a.tsv", "a\tD\nrenal colic\nc\tO\n", "line 2: 'renal colic' has no tag"),
        ("a.tsv", "a\tB-D|B-E\nb\tO\n", "several tags"),
        ("a.tsv", "a b\tB-D O\nc\tO\n", "several tags"),
        ("a.tsv", "B-D\tgout\nO\thurts\nO\tO\n", "tags where the tokens should be"),
        ("a.csv", "id,text\n1,Gout is no fun\n", "use JSONL"),
        ("a.tsv", "a\tDT\nb\tNN\n", "do not look like entity tags"),
        ("a.tsv", "a\tNN\tB-NP\tO\nb\tNN\tB-NP\nc\tNN\tO\tO\n", "line 2: found 3 columns"),
        ("a.txt", "a O\nb B-D c O\nd O\n", "line 2: found 4 columns"),
        ("a.tsv", "a\tB-D\tB-D\nb\tI-D\tO\n", "line 2: columns 2 and 3"),
        ("a.tsv", "a\nb\n", "line 1: found 'a' and no tag"),
        ("a.tsv", "a\tB-D\r\r\nb\tI-D\r\r\n", "every sentence has a single token"),
        ("a.csv", 'sentence,token,tag\n1,",O\n1,a,O\n1,",O\n', "line 2: a quote opens"),
        ("a.csv", "sentence,token,tag\n1,,,O\n1,a,O\n", "line 2: found 4 columns"),
        ("a.csv", "sentence,token,tag\n1,a,O\n1,b,\n", "line 3: 'b' has no tag"),
        ("a.csv", "sentence,token,tag\n1,,O\n1,,B-D\n", "line 2: found '' where a token should be"),
        ("a.csv", "sentence,tag\n1,O\n", "no column called `token`"),
        ("a.csv", "text,label\nGout is no fun,O\n", "use JSONL"),
        ("a.tsv", "a\tO\n" * (MAX_TOKENS + 1), "more than 10,000 tokens"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(name, content, words, saved):
    message = refusal(saved(name, content))
    assert message.startswith(name) and words in message


def test_a_sentence_at_the_limit_is_whole(saved):
    assert len(read(saved("a.tsv", "a\tO\n" * MAX_TOKENS)).sentences[0].tokens) == MAX_TOKENS

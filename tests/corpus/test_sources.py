import gzip

from ablate.ner.corpus import read, source
from tests.corpus.views import docs, marked, refusal


def rows(word, kind="D"):
    return f"{word}\tB-{kind}\nhurts\tO\n"


def test_a_folder_is_read_in_order_without_its_litter(saved, tmp_path):
    for name in ("b.tsv", "a.tsv", "sub/a.tsv"):
        saved(name, rows(name))
    for name in (".DS_Store", "~$a.tsv", "a.tsv~", "README.txt", "__MACOSX/a.tsv", ".git/x", "Thumbs.db"):
        saved(name, b"\xff\0")
    saved("empty.tsv", "")
    corpus = read(tmp_path)
    assert [sentence.tokens[0] for sentence in corpus.sentences] == ["a.tsv", "b.tsv", "sub/a.tsv"]
    assert docs(corpus) == ["a", "b", "a~2"]
    assert corpus.repairs["files without sentences skipped"] == 1


def test_documents_of_different_files_stay_apart(saved, tmp_path):
    for name in "ab":
        saved(f"{name}.tsv", ("-DOCSTART-\tO\n\n" + rows(name)) * 2)
    assert len(set(docs(read(tmp_path)))) == 4


def test_types_are_spelt_alike_across_files(saved, tmp_path):
    for name, kind in zip("abc", ("gene", "Gene", "Gene"), strict=True):
        saved(f"{name}.tsv", rows("x", kind))
    corpus = read(tmp_path)
    assert (marked(corpus), corpus.repairs.total()) == (["[Gene x] hurts"] * 3, 1)


def test_brackets_in_an_existing_name_are_no_glob(saved, tmp_path):
    saved("set [1]/a1.tsv", rows("other"))
    path = saved("set [1]/a[1].tsv", rows("own"))
    assert marked(read(path)) == ["[D own] hurts"]
    assert len(read(tmp_path / "set [1]" / "*.tsv").sentences) == 2


def test_a_brat_document_is_read_once_however_it_is_named(saved, tmp_path):
    for name in "ab":
        saved(f"{name}.txt", "Gout hurts.")
        saved(f"{name}.ann", "T1\tD 0 4\tGout\n" * (name == "a"))
    saved("annotation.conf", "[entities]\nD\n")
    for pattern in ("", "*", "*.txt", "*.ann"):
        corpus = read(tmp_path / pattern)
        assert (marked(corpus), docs(corpus)) == (["[D Gout] hurts .", "Gout hurts ."], ["a", "b"])
    saved("c.txt", "Flu hurts.")
    assert "c.ann" in refusal(tmp_path)


def test_missing_and_empty_sources(saved, tmp_path):
    path = saved("train.tsv", "\n")
    assert "Did you mean 'train.tsv'" in refusal(tmp_path / "trian.tsv")
    assert "no corpus files" in refusal(tmp_path / "*.csv")
    assert "no sentences" in refusal(path)
    assert "Did you mean 'conllu'" in refusal(path, format="conll-u")


def test_other_encodings_need_the_key(saved):
    path = saved("a.tsv", ("a\tO\n" + rows("Sjögren")).encode("cp1252"))
    assert "line 2: this is not UTF-8" in refusal(path) and "`encoding`" in refusal(path)
    assert marked(read(path, encoding="cp1252")) == ["a [D Sjögren] hurts"]
    assert "not a known encoding" in refusal(path, encoding="ansi-ish")
    for encoding in ("utf-16", "utf-16-le"):
        assert "`encoding`" in refusal(saved("b.tsv", rows("flu").encode(encoding)))


def test_a_cut_gzip_file_is_refused(saved):
    assert "gzip file is truncated" in refusal(saved("a.tsv.gz", gzip.compress(rows("flu").encode())[:-6]))


def test_an_endless_line_is_refused(saved, monkeypatch):
    monkeypatch.setattr(source, "MAX_CHARACTERS", 100)
    assert "line 3: over 100 characters" in refusal(saved("a.tsv", rows("flu") + "x" * 500))

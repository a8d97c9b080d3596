import gzip
import hashlib
import io
import shutil
import zipfile

import pytest

from ablate.errors import InputError
from ablate.ner.api import data
from ablate.ner.vectors import vectors

TEXT = b"the 0.1 0.2 0.3\nasthma 0.4 0.5 0.6\n"


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FILES = {
    "v.txt": TEXT,
    "v.txt.gz": gzip.compress(TEXT),
    "one.zip": zipped(**{"README.md": "Vectors", "sub/v.txt": TEXT, "__MACOSX/sub/._v.txt": "x"}),
    "two.zip": zipped(**{"small.txt": "the 1\n", "sub/v.txt": TEXT}),
    "page": b"<!DOCTYPE html>\n<html><body>Please sign in</body></html>\n",
}


@pytest.fixture
def prepare(server, store, tmp_path, monkeypatch):
    for name, content in FILES.items():
        (server.folder / name).write_bytes(content)
    # A mirror stands in for the catalogue alone.
    monkeypatch.setenv("ABLATE_MIRROR", str(tmp_path / "mirror"))
    return lambda end, dim=3, **more: vectors.prepare_vectors(
        store, server.url + end, dim, tmp_path, "", **more
    )


@pytest.mark.parametrize("end", ["v.txt?token=secret", "v.txt.gz", "one.zip", "two.zip#member=v.txt"])
def test_a_url_gives_the_key_of_the_same_file_on_disk(end, prepare, server, store):
    assert prepare(end, dry=True) is None and server.requests == []
    key = prepare(end)
    assert key == prepare(end) == prepare(end, dry=True) and len(server.requests) == 1
    assert key == vectors.prepare_vectors(store, "v.txt", 3, server.folder, "")
    words = vectors.describe(server.url + end, key, store)
    assert "2 words, 3 dimensions" in words and "secret" not in words and "127.0.0.1" not in words


def test_pinned_vectors_need_no_download_once_indexed(prepare, server, store):
    end = f"two.zip#sha256={hashlib.sha256(FILES['two.zip']).hexdigest().upper()}&member=sub/v.txt"
    key = prepare(end)
    shutil.rmtree(store.downloads)
    assert prepare(end) == key and len(server.requests) == 1


def test_a_cut_transfer_is_noticed_without_a_hash(prepare, server):
    server.cuts = 2
    with pytest.raises(InputError, match="was cut"):
        prepare("v.txt")


@pytest.mark.parametrize(
    ("end", "dim", "words"),
    [
        ("v.txt#sha256=" + "0" * 64, 3, "its SHA-256 is not"),
        ("v.txt#sha256=abc", 3, "64 hexadecimal digits"),
        ("v.txt#md5=abc", 3, "expected sha256=HASH"),
        ("absent.txt", 3, "answered 404"),
        ("two.zip", 3, "#member=small.txt"),
        ("two.zip#member=smal.txt", 3, "Did you mean 'small.txt'"),
        ("v.txt#member=a", 3, "not a zip archive"),
        ("page", 3, "page"),
        ("v.txt.gz", 4, "3 dimensions, fewer than the 4"),
    ],
)
def test_what_is_amiss_is_named(end, dim, words, prepare):
    with pytest.raises(InputError, match=words):
        prepare(end, dim)


def test_pull_fetches_a_study_s_urls_and_mixed_corpora(prepare, server, tmp_path):
    (tmp_path / "study.yaml").write_text(
        "datasets: [{name: a, train: [sample], test: sample}]\n"
        f"variants:\n  glove:\n    words.vectors: {server.url}v.txt.gz\n"
    )
    assert list(data.pull([tmp_path / "study.yaml"])) == ["sample", "v.txt.gz"]
    assert prepare("v.txt.gz") and server.requests == ["/v.txt.gz"]

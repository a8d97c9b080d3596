import hashlib
import sys
import zipfile
from dataclasses import replace

import pytest

from ablate.errors import InputError
from ablate.ner.data import catalogue
from ablate.ner.vectors import vectors
from ablate.store.download import Download, fetch

CONTENT = b"asthma\tB-Disease\n" * 10_000


@pytest.fixture
def download(server):
    (server.folder / "corpus").mkdir()
    (server.folder / "corpus" / "train.tsv").write_bytes(CONTENT)
    return Download(server.url, "corpus/train.tsv", hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once_from_its_source(download, server, store, monkeypatch, capsys):
    monkeypatch.delenv("ABLATE_MIRROR")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert fetch(store, download).read_bytes() == fetch(store, download).read_bytes() == CONTENT
    assert server.requests == ["/corpus/train.tsv"]
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["{url}", "{folder}", "file://{folder}"])
def test_a_mirror_stands_in_for_the_source(form, download, server, store, monkeypatch):
    monkeypatch.setenv("ABLATE_MIRROR", form.format(url=server.url.rstrip("/"), folder=server.folder))
    assert fetch(store, replace(download, base=f"{server.url}nowhere/")).read_bytes() == CONTENT


def test_a_download_has_the_permissions_of_any_new_file(download, store, umask):
    assert fetch(store, download).stat().st_mode & 0o777 == 0o666 & ~umask


def test_a_cut_transfer_is_tried_again(download, server, store, caplog):
    server.cuts = 1
    assert fetch(store, download).read_bytes() == CONTENT
    assert "was cut" in caplog.text


def test_a_cut_copy_is_reported_and_fetched_again(download, store, caplog):
    fetch(store, download)
    fetch(store, download).write_bytes(CONTENT[:-1])
    assert fetch(store, download).read_bytes() == CONTENT
    assert "truncated or damaged" in caplog.text


@pytest.mark.parametrize(
    ("change", "words"), [({"sha256": "0" * 64}, "SHA-256"), ({"path": "corpus/dev.tsv"}, "answered 404")]
)
def test_a_wrong_or_missing_file_is_refused_and_not_kept(change, words, download, store):
    with pytest.raises(InputError, match=f"{words}.*ABLATE_MIRROR"):
        fetch(store, replace(download, **change))
    assert [path for path in store.downloads.rglob("*") if path.is_file() and path.stat().st_size] == []


def test_a_mirror_folder_that_lacks_a_file_names_it(store):
    with pytest.raises(InputError, match=r"ABLATE_MIRROR has no glove\.6B\.zip"):
        fetch(store, catalogue.GLOVE)


def test_indexing_is_not_announced_before_the_download_succeeds(store, tmp_path, caplog):
    caplog.set_level("INFO", "ablate")
    with pytest.raises(InputError, match="ABLATE_MIRROR has no"):
        vectors.prepare_vectors(store, "glove.6B", 50, tmp_path, "")
    assert "Indexing" not in caplog.text


def test_glove_is_downloaded_once_and_gives_the_narrowest_size_that_fits(
    server, store, tmp_path, monkeypatch
):
    with zipfile.ZipFile(path := server.folder / "glove.6B.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for width in catalogue.GLOVE_WIDTHS:
            rows = [word + f" 0.{width}" * width + "\n" for word in ("the", ",", '"')]
            archive.writestr(f"glove.6B.{width}d.txt", "".join(rows))
    small = replace(catalogue.GLOVE, base=server.url, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setattr(catalogue, "GLOVE", small)
    assert vectors.prepare_vectors(store, "glove.6B", 50, tmp_path, "", dry=True) is None
    assert server.requests == []
    for dim, width in (25, 50), (50, 50), (51, 100), (200, 200), (300, 300):
        key = vectors.prepare_vectors(store, "GloVe.6b", dim, tmp_path, "")
        found, rows = vectors.VectorSource(store.input("vectors", key)).lookup(["The"])
        assert found.all() and rows.shape == (1, width) and rows[0, 0] == pytest.approx(float(f"0.{width}"))
    assert server.requests == ["/glove.6B.zip"]
    assert vectors.describe("glove.6B", key, store) == f"GloVe 6B (3 words, 300 dimensions, digest {key})"
    with pytest.raises(InputError, match="300 dimensions, fewer than the 301"):
        vectors.check_vectors("glove.6B", 301, tmp_path)

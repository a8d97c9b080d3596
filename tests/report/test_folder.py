"""A report's folder over time."""

import json

import pytest

from ablate.errors import InputError
from ablate.report import folder as folders
from ablate.store.files import digest
from tests.report.synthetic import ladder


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.mark.slow
def test_the_same_store_gives_the_same_bytes_wherever_it_lies(tmp_path):
    first, second = (contents(ladder(tmp_path / name).report().folder) for name in ("one", "two"))
    assert first == second
    assert first["figures/seeds-corpus.png"].startswith(b"\x89PNG")
    assert not any(
        str(tmp_path).encode() in content or b"CreationDate" in content for content in first.values()
    )


def test_only_changed_figures_are_drawn_again(tmp_path, drawings):
    made = ladder(tmp_path)
    report = made.report()
    before = contents(report.folder)
    drawings.clear()
    made.report()
    assert not drawings
    (report.folder / "figures/curves-corpus.pdf").write_bytes(b"cut")
    made.report()
    assert drawings == ["curves"] and contents(report.folder) == before | {
        "figures/curves-corpus.pdf.1.bak": b"cut"
    }
    made.manifest.variants[2].against.pop()
    made.report()
    assert drawings == ["curves", "differences"]


def test_other_settings_replace_our_files_and_keep_the_users(tmp_path, drawings, caplog):
    folder = ladder(tmp_path, datasets=["old"]).report().folder
    mine = {"mine.tex": b"mine", "figures/mine.png": b"mine", "errors-old.tex": b"edited"}
    for name, content in mine.items():
        (folder / name).write_bytes(content)
    assert not caplog.text
    made = ladder(tmp_path, datasets=["new"])
    made.manifest.key = "other"
    made.report()
    assert "made from other settings, and is replaced" in caplog.text
    assert contents(folder) == contents(made.report("fresh").folder) | mine


def test_a_file_that_we_did_not_write_is_kept_beside_ours(tmp_path, drawings, caplog):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/README.md").write_text("mine")
    folder = ladder(tmp_path).report().folder
    assert (folder / "README.md.1.bak").read_text() == "mine" and "README.md.1.bak" in caplog.text


def test_an_edited_file_is_set_aside_and_an_interrupted_report_is_no_edit(tmp_path, drawings, monkeypatch):
    made = ladder(tmp_path)
    folder = made.report().folder
    (folder / "README.md").write_text("edited")
    made.manifest.variants[2].against.pop()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folders, "write_bytes", lambda *_: 1 / 0)
        made.report()
    made.report()
    assert contents(folder) == contents(made.report("fresh").folder) | {"README.md.1.bak": b"edited"}


def test_a_ledger_cannot_remove_a_file_outside_its_folder(tmp_path, drawings):
    made = ladder(tmp_path)
    (tmp_path / "outside").write_bytes(b"kept")
    ledger = {"format": 1, "files": {"../outside": digest(b"kept")}}
    (made.report().folder / ".ledger.json").write_text(json.dumps(ledger))
    made.report()
    assert (tmp_path / "outside").exists()


def test_datasets_whose_names_are_alike_get_files_of_their_own(tmp_path, drawings):
    folder = ladder(tmp_path, datasets=["a b", "A.b", "中", "文"]).report().folder
    assert len(list(folder.glob("ablation*.tex"))) == len(list(folder.glob("figures/seeds*.png"))) == 4


def test_a_folder_that_cannot_be_written_is_a_clear_error(tmp_path, drawings):
    (tmp_path / "report").write_text("a file")
    with pytest.raises(InputError, match="cannot be written"):
        ladder(tmp_path).report()

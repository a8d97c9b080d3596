import sys
import traceback
from typing import Literal

import pytest

from ablate.study.errors import InputError, RunError, SettingError
from ablate.study.modules import check_arguments, load, plain, snapshot
from ablate.study.store import Store

CODE = {
    "mine.py": "import helpers\nfrom kit.deep import scale\n\nclass Thing:\n"
    "    def value(self):\n        import late\n        return helpers.BASE * scale() + late.MORE\n",
    "helpers.py": "BASE = 2\n",
    "late.py": "MORE = 1\n",
    "kit/__init__.py": "",
    "kit/deep.py": "from . import near\nimport kit.near as it\n\ndef scale():\n    return near.N * it.N\n",
    "kit/near.py": "N = 3\n",
}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "home")


def write(folder, code):
    for name, text in code.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def test_two_versions_live_in_one_process(store, tmp_path):
    write(tmp_path, CODE)
    old = snapshot(store, tmp_path, "mine:Thing")
    write(tmp_path, {"kit/near.py": "N = 4\n"})
    new = snapshot(store, tmp_path, "mine:Thing")
    (tmp_path / "helpers.py").unlink()
    things = [load(store, key, "mine:Thing")() for key in (old, new)]
    assert [thing.value() for thing in things] == [19, 33]
    assert not {"mine", "helpers", "kit", "late"} & sys.modules.keys()


def test_only_imported_code_enters_the_digest(store, tmp_path):
    write(tmp_path / "a", CODE)
    write(tmp_path / "b", {name: text.replace("\n", "\r\n") for name, text in CODE.items()})
    write(tmp_path / "b", {"other.py": "1 / 0", "kit/unused.py": "", "ablate/__init__.py": ""})
    key = snapshot(store, tmp_path / "a", "mine:Thing")
    assert snapshot(store, tmp_path / "b", "mine:Thing") == key
    assert snapshot(store, tmp_path / "a", "../b/mine.py:Thing") == key
    assert plain("../b/mine.py:Thing") == "mine:Thing"


def test_a_snapshot_runs_nothing_and_a_load_shows_the_failing_line(store, tmp_path):
    write(tmp_path, {"mine.py": "import helpers\n", "helpers.py": "\nimport not_installed\n"})
    key = snapshot(store, tmp_path, "mine:Thing")
    with pytest.raises(
        InputError, match=r"(?s)No module named 'not_installed'.* helpers.py, line 2: import not"
    ):
        load(store, key, "mine:Thing")


def test_a_traceback_shows_the_users_lines(store, tmp_path):
    write(tmp_path, {"mine.py": "class Thing:\n    def __init__(self):\n        self.x = 1 / 0\n"})
    with pytest.raises(ZeroDivisionError) as caught:
        load(store, snapshot(store, tmp_path, "mine:Thing"), "mine:Thing")()
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename[-8:], frame.lineno, frame.line) == ("/mine.py", 3, "self.x = 1 / 0")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.Thing", "expected module:Class"),
        ("mien:Thing", "no mien.py .* Did you mean 'mine'"),
        ("kit.depe:Thing", "no kit/depe.py. Did you mean 'deep'"),
        ("mine:Thign", "no class 'Thign'. Did you mean 'Thing'"),
        ("mine:scale", "is a function"),
        ("broken:Thing", r"broken.py, line 2: SyntaxError.*\n +def \("),
        ("exits:Thing", "raised SystemExit"),
        ("__main__:Thing", "a file of its own"),
        ("filelock.nowhere:Thing", "No module named 'filelock.nowhere'"),
    ],
)
def test_wrong_names(store, tmp_path, name, message):
    write(tmp_path, {**CODE, "broken.py": "\ndef (\n", "exits.py": "raise SystemExit(2)"})
    with pytest.raises(InputError, match=message):
        load(store, snapshot(store, tmp_path, name), name)


def test_an_installed_class_is_not_hidden_by_a_plain_folder(store, tmp_path):
    from filelock import Timeout

    (tmp_path / "filelock").mkdir()
    assert load(store, snapshot(store, tmp_path, "filelock:Timeout"), "filelock:Timeout") is Timeout


def test_a_package_on_the_path_counts_as_the_users_code(store, tmp_path, monkeypatch):
    write(tmp_path / "src", CODE)
    monkeypatch.syspath_prepend(tmp_path / "src")
    key = snapshot(store, tmp_path, "mine:Thing")
    write(tmp_path / "src", {"late.py": "MORE = 5\n"})
    assert snapshot(store, tmp_path, "mine:Thing") != key


def test_a_damaged_copy_is_refused_and_then_restored(store, tmp_path):
    write(tmp_path, CODE)
    key = snapshot(store, tmp_path, "mine:Thing")
    (store.input("modules", key) / "helpers.py").write_text("BASE = 7\n")
    with pytest.raises(RunError, match="damaged"):
        load(store, key, "mine:Thing")
    assert load(store, snapshot(store, tmp_path, "mine:Thing"), "mine:Thing")().value() == 19


class Layer:
    def __init__(
        self, width, size: "int", gate: float | None = 0.5, mode: Literal["a", "b"] = "a", x: "sys.No" = 0
    ):
        pass


def test_fitting_arguments_pass():
    assert check_arguments(Layer, {"size": 1, "gate": 1, "mode": "b", "x": [1]}, given=["width"]) is None


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"size": 1, "gaet": 1}, ["width"], "^gaet: .* Did you mean 'gate'"),
        ({}, ["width"], "^size: Layer needs"),
        ({"size": True}, ["width"], "^size: found True, but Layer expects int"),
        ({"size": 1, "gate": "x"}, ["width"], r"expects float \| None"),
        ({"size": 1, "mode": "c"}, ["width"], r"expects Literal\['a', 'b'\]"),
        ({"size": 1, "width": 1}, ["width"], "^width: ablate gives"),
        ({"size": 1}, ["width", "labels"], "^Layer.__init__ has no argument 'labels'"),
    ],
)
def test_wrong_arguments(options, given, message):
    with pytest.raises(SettingError, match=message):
        check_arguments(Layer, options, given=given)

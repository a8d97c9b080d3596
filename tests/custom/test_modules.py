import multiprocessing
import pickle
import shutil
import sys
import traceback
from importlib import import_module
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Literal

import pytest

from ablate.errors import InputError, RunError, SettingError
from ablate.store.store import Store
from ablate.usercode import modules, sources
from ablate.usercode.modules import check_arguments, load, plain, scope, uncovered
from ablate.usercode.scopes import Copy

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


def snapshot(store, *arguments):
    """As a new command takes it."""
    return modules.snapshot(Store(store.home), *arguments)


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


def held(store, key):
    return sorted(Copy.read(store.input("modules", key)).index["files"])


def test_code_that_imports_no_own_package_keeps_the_digest_of_the_first_release(store, tmp_path):
    write(tmp_path, CODE)
    assert snapshot(store, tmp_path, "mine:Thing", {"file": "helpers.pt"}) == "cc578a5a01d4e527"


class Editable:
    """As the finder of a setuptools editable install, which maps a name to a folder of another name."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder

    def find_spec(self, name, path=None, target=None):
        return spec_from_file_location(name, self.folder / "__init__.py") if name == self.name else None


@pytest.mark.parametrize("style", ["path", "finder", "namespace"])
def test_an_own_package_is_in_the_digest_and_runs_from_its_copy(store, tmp_path, monkeypatch, style):
    folder = tmp_path / {"path": "src/lib", "finder": "src/python", "namespace": "more/lib"}[style]
    write(folder, {"deep/level.py": "LEVEL = 1", "unused.py": ""})
    write(tmp_path, {"mine.py": "class Thing:\n    from lib.deep.level import LEVEL", "src/lib/x.txt": ""})
    if style != "namespace":
        write(folder, {"__init__.py": ""})
    if style == "finder":
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Editable("lib", folder)])
    else:
        monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "src"), str(tmp_path / "more")])
    old = snapshot(store, tmp_path, "mine:Thing")
    write(folder, {"unused.py": "# Edited"})
    assert snapshot(store, tmp_path, "mine:Thing") == old
    write(folder, {"deep/level.py": "LEVEL = 2"})
    new = snapshot(store, tmp_path, "mine:Thing")
    assert [load(store, key, "mine:Thing").LEVEL for key in (old, new)] == [1, 2]


@pytest.mark.parametrize(
    ("line", "options", "more"),
    [
        ("import_module('helpers')", None, ["helpers.py"]),
        ("CONFIG = {'_target_': 'kit.deep.scale'}", None, ["kit/__init__.py", "kit/deep.py", "kit/near.py"]),
        ("", {"a": [{"_target_": "nets.a:A"}]}, ["nets/a.py"]),
        ("import_module(f'nets.{name}')", None, ["nets/a.py", "nets/b.py"]),
        ("import_module('.' + name, 'nets')", None, ["nets/a.py", "nets/b.py"]),
        ("import_module(name)", {"name": "late"}, ["late.py"]),
        ("open('late.txt'), 'late'", {"name": "helpers"}, []),
    ],
)
def test_modules_that_strings_name_are_copied(store, tmp_path, line, options, more):
    write(tmp_path, {**CODE, "mine.py": line, "nets/a.py": "class A: pass", "nets/b.py": "def ("})
    assert held(store, snapshot(store, tmp_path, "mine:Thing", options)) == sorted(["mine.py", *more])


def test_a_package_keeps_its_data_files_and_its_reach_outside(store, tmp_path, monkeypatch):
    lib = """from importlib.resources import files
from pathlib import Path
def read():
    here = Path(__file__).parent
    return (here / 'a.txt').read_text() + (files('lib') / 'a.txt').read_text()
def outside():
    return (Path(__file__).parents[2] / 'b.txt').read_text()
"""
    write(tmp_path, {"src/lib/__init__.py": lib, "src/lib/a.txt": "1", "src/lib/run.log": "", "b.txt": "b"})
    write(tmp_path, {"mine.py": "class Thing:\n    from lib import read, outside"})
    monkeypatch.syspath_prepend(tmp_path / "src")
    old = snapshot(store, tmp_path, "mine:Thing")
    assert held(store, old) == ["lib/__init__.py", "lib/a.txt", "mine.py"]
    write(tmp_path, {"src/lib/a.txt": "2"})
    with scope():
        assert load(store, old, "mine:Thing").read() == "11"
    with scope():
        thing = load(store, snapshot(store, tmp_path, "mine:Thing"), "mine:Thing")
        assert (thing.read(), thing.outside(), uncovered()) == ("22", "b", [])
    monkeypatch.setattr(sources, "MAX_DATA_BYTES", 0)
    with scope():
        assert load(store, snapshot(store, tmp_path, "mine:Thing"), "mine:Thing").read() == "22"
        assert "data files of lib" in uncovered()[0]


def test_a_compiled_extension_is_copied_and_imported(store, tmp_path, monkeypatch):
    compiled = Path(import_module("markupsafe._speedups").__file__)
    write(tmp_path, {"src/lib/__init__.py": "", "mine.py": "class Thing:\n    from lib import _speedups"})
    copy = Path(shutil.copy(compiled, tmp_path / "src/lib"))
    monkeypatch.syspath_prepend(tmp_path / "src")
    key = snapshot(store, tmp_path, "mine:Thing")
    copy.unlink()
    with scope():
        assert load(store, key, "mine:Thing")._speedups.__file__.startswith(str(store.home))
        assert not uncovered()


def test_a_module_outside_the_digest_still_imports_and_is_named(store, tmp_path, monkeypatch):
    mine = "import lib, pkgutil as p\nclass Thing: n = [p.resolve_name(n[::-1]).N for n in ('x.bil', 'ydo')]"
    write(tmp_path, {"mine.py": mine, "src/lib/__init__.py": "", "src/lib/x.py": "N=1", "src/ody.py": "N=2"})
    monkeypatch.syspath_prepend(tmp_path / "src")
    monkeypatch.setitem(sys.modules, "ody", stale := ModuleType("ody"))
    stale.__file__, stale.N = str(tmp_path / "src/ody.py"), 0
    for _ in range(2):
        with scope():
            assert load(store, snapshot(store, tmp_path, "mine:Thing"), "mine:Thing").n == [1, 2]
            assert [warning.split()[3] for warning in uncovered()] == ["lib.x,", "ody,"]


def test_a_scope_gives_own_names_afresh_and_takes_them_back(store, tmp_path, monkeypatch):
    write(tmp_path, CODE)
    monkeypatch.setitem(sys.modules, "helpers", notebooks := ModuleType("helpers"))
    key, path = snapshot(store, tmp_path, "mine:Thing"), list(sys.path)
    for _ in range(2):
        with scope():
            thing = load(store, key, "mine:Thing")
            assert type(pickle.loads(pickle.dumps(thing()))) is thing and thing().value() == 19
            import_module("helpers").BASE = 0
            assert thing().value() == 1
        assert sys.modules["helpers"] is notebooks and "mine" not in sys.modules and sys.path == path


def test_two_snapshots_share_modules_here_and_in_a_spawned_process(store, tmp_path):
    part = "from kit import near, {0}\nclass Thing:\n    near = near\n"
    write(
        tmp_path, {**CODE, "a.py": part.format("x"), "b.py": part.format("y"), "kit/x.py": "", "kit/y.py": ""}
    )
    with scope():
        a, b = (load(store, snapshot(store, tmp_path, name), name) for name in ("a:Thing", "b:Thing"))
        assert a.near is b.near
        process = multiprocessing.get_context("spawn").Process(target=len, args=([a(), b()],))
        process.start()
        process.join()
    assert process.exitcode == 0


def test_names_that_are_taken_still_mean_each_folders_own_code(store, tmp_path):
    write(tmp_path / "a", CODE)
    write(tmp_path / "b", {**CODE, "late.py": "MORE = 2"})
    write(
        tmp_path,
        {"filelock.py": "N = 7\nclass Thing:\n def value(self):\n  import filelock\n  return filelock.N"},
    )
    library = import_module("filelock")
    with scope():
        names = ("a/mine.py:Thing", "b/mine.py:Thing", "filelock:Thing")
        things = [load(store, snapshot(store, tmp_path, name), name)() for name in names]
        assert [thing.value() for thing in reversed(things)] == [7, 20, 19]
        assert import_module("filelock") is library


def test_an_edit_during_a_command_changes_no_digest(store, tmp_path):
    write(tmp_path, CODE)
    key = modules.snapshot(store, tmp_path, "mine:Thing", {"mode": "a"})
    write(tmp_path, {"late.py": "MORE = 5"})
    assert modules.snapshot(store, tmp_path, "mine:Thing", {"mode": "b"}) == key
    assert snapshot(Store(store.home), tmp_path, "mine:Thing") != key


def test_a_package_beside_the_study_gives_the_files_that_it_names_and_never_the_store(tmp_path):
    lib = "HERE = Path(__file__).parent\nHERE / 'data', HERE.glob('*.csv')"
    write(tmp_path / "lib", {"__init__.py": lib, "data/a.txt": "", "b.csv": "", "notes.txt": ""})
    store = Store(tmp_path / "lib/data/store")
    key = snapshot(store, tmp_path, "lib:Thing")
    assert held(store, key) == ["lib/__init__.py", "lib/b.csv", "lib/data/a.txt"]
    assert snapshot(store, tmp_path, "lib:Thing") == key

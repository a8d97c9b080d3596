"""What a user's file does beside defining its classes."""

import json
import sys

from ablate.store.store import Store
from ablate.usercode import modules
from tests.harness.studies import LIT

BY_PATH = """
import importlib.util, inspect, json, linecache, os, pathlib, runpy
there = pathlib.Path(os.environ["THERE"])
runpy.run_path(str(there / "a.py"))
exec((there / "b.py").read_text())
spec = importlib.util.spec_from_file_location("c", there / "c.py")
spec.loader.exec_module(importlib.util.module_from_spec(spec))
(there / "written.py").write_text("")
linecache.getlines(str(there / "shown.py")), open(__file__).close(), open(json.__file__).close()
class Thing: pass
"""
TRACKED = """
import wandb
from tests.harness.lit import Data, Net
wandb.login()
wandb.init(project="mine", mode="offline", config={"rate": 3})
wandb.log({"rate": wandb.config.rate})
open("seen", "a").write(f"{wandb.run.disabled} ")
"""


def test_code_that_is_run_by_its_path_is_named(tmp_path, monkeypatch):
    (there := tmp_path / "there").mkdir()
    for name in "a", "b", "c", "shown":
        (there / f"{name}.py").write_text("N = 1")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/mine.py").write_text(BY_PATH)
    monkeypatch.setenv("THERE", str(there))
    store = Store(tmp_path / "home")
    with modules.scope():
        modules.load(store, modules.snapshot(store, tmp_path / "own", "mine:Thing"), "mine:Thing")
        assert [warning.split()[3] for warning in modules.uncovered()] == ["a.py", "b.py", "c.py"]
    with modules.scope():
        assert not modules.uncovered()


def test_checking_a_study_starts_no_run_of_the_users_own(undrawn):
    undrawn.write(TRACKED, "mine.py")
    study = LIT | {"datasets": ["mine:Data"], "base": LIT["base"] | {"module": "mine:Net"}}
    undrawn.write(json.dumps(study))
    undrawn.dry_run()
    assert set((undrawn.folder / "seen").read_text().split()) == {"True"}
    assert sys.modules["wandb"].run is None and not list(undrawn.folder.rglob("*.wandb"))


def test_a_missing_direction_is_a_fault_of_base(undrawn):
    undrawn.write("base:\n  command: true {seed}\n  metric: {name: acc}\nvariants: {a: {}}")
    assert "line 3: base.metric.direction" in undrawn.dry_run(code=2).err

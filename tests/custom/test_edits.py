"""What an edit to users' code costs."""

import json
import shutil
from pathlib import Path

import pytest

from ablate.usercode import equivalents, normalizing
from tests.harness import lit
from tests.harness.studies import LIT, QUIET

SCRIPT = """\
import argparse, json
from helper import score
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int)
parser.add_argument("--x", type=float)
given = parser.parse_args()
print(json.dumps({"val_acc": score(given), "test_acc": score(given)}))
"""
HELPER = "def score(given):\n    return given.x + given.seed / 7\n"
STUDY = {
    "seeds": 2,
    "base": {
        "command": "python train.py --seed {seed} {options}",
        "options": {"x": 1.0},
        "metric": {"name": "acc", "direction": "max"},
    },
    "variants": {"a": {}},
    **QUIET,
}


def alike(first, second, beside=""):
    forms = (normalizing.forms({"a.py": text.encode(), "b.py": beside.encode()}) for text in (first, second))
    return next(forms) == next(forms)


@pytest.mark.parametrize(
    "beside, comments, docstrings",
    [
        ("", True, True),
        ("p = ArgumentParser(description=__doc__); d = Path(__file__).resolve().parent", True, True),
        ("d = os.path.dirname(os.path.abspath(__file__))", True, True),
        ("from docopt import docopt", True, False),
        ("prompt = a.f.__doc__", True, False),
        ("getattr(f, '__doc__')", True, False),
        ("from inspect import getsource as g", False, False),
        ("open(__file__).read()", False, False),
        ("Path(sys.argv[0]).read_text()", False, False),
        ("(Path(__file__).parent / 'a.py').read_text()", False, False),
        ("def (", False, False),
    ],
)
def test_what_code_may_read_of_itself_counts(beside, comments, docstrings):
    assert (
        alike("def f(x): return 'a'", 'def f(\r\n  x,\r\n):\r\n\t# why\r\n\treturn ("a")', beside) == comments
    )
    assert alike("def f(): pass", '"""A."""\ndef f():\n  """B."""', beside) == docstrings


def test_whatever_has_a_meaning_counts():
    texts = ["x = 1", "x = 1.0", "x = True", "x = '1'", "x = b'1'", "x = None", "x = '# 1'", "x = f'{y!r}'"]
    texts += [
        "x = f'{y}'",
        "#!/bin/python2\nx = 1",
        "x = 1  # type: int",
        "x = 1  # type: float",
        "x: int = 1",
    ]
    texts += [
        "if a:\n  b\n  c",
        "if a:\n  b\nc",
        "x = {**a}",
        "x = {None: a}",
        "x = lambda: 'a'",
        "x = lambda: 'b'",
    ]
    assert len({normalizing.forms({"a.py": text.encode()})[1]["a.py"] for text in texts}) == len(texts)
    assert alike("x = 1", "x = 1  # type: ignore")


def test_the_digest_is_the_same_in_every_python():
    source = b"class A(B):\n  def f(self, x=None, *y):\n    return f'{x:>{y}} {x!r}', 1e-3, [0]\n"
    assert normalizing.forms({"a.py": source})[1] == {"a.py": "f1bd75fc95dff4ba"}


@pytest.mark.parametrize("exact", [False, True], ids=["normalized ids", "exact ids"])
def test_comments_cost_a_script_and_its_search_nothing_and_code_is_counted(undrawn, exact, monkeypatch):
    lab = undrawn
    lab.write(json.dumps(STUDY | {"search": {"trials": 2, "space": {"options.x": [1.0, 2.0]}}}))
    lab.write(SCRIPT, "train.py"), lab.write(HELPER, "helper.py")
    with monkeypatch.context() as patch:
        if exact:  # As earlier versions stored them.
            patch.setattr(equivalents, "identified", lambda store, job: job)
            patch.setattr("ablate.usercode.modules.NORMALIZED", ".other")
        first = lab.train().manifest
    lab.write('"""Trains."""\n' + SCRIPT, "train.py"), lab.write("# why\n" + HELPER, "helper.py")
    assert "Warning" not in lab.ablate("status", "study").err
    again = lab.train().manifest
    assert (again.uses, again.searches, again.inputs) == (first.uses, first.searches, first.inputs)
    lab.write(HELPER.replace("7", "8"), "helper.py")
    cost = "The code in helper.py has changed, so 4 finished runs are to train again"
    assert cost in lab.dry_run().out and "the code in helper.py." in lab.ablate("status", "study").err
    if not exact:
        assert cost in lab.run().err
        found = json.loads(lab.ablate("diff", first.uses[-1].id, "study:a", "--json").out)
        assert list(found["code"]) == ["helper.py", "train.py"] and found["comments_only"] == ["train.py"]
        lab.write(HELPER, "helper.py")
        assert "has changed" not in lab.dry_run().out


def test_a_comment_halts_no_script_and_machines_agree(undrawn):
    lab = undrawn
    lab.write(json.dumps(STUDY | {"base": STUDY["base"] | {"code": ["!edit.sh"]}}))
    lab.write("echo '# more' >> helper.py", "edit.sh")
    lab.write("import os\nos.system('sh edit.sh')\n" + SCRIPT, "train.py"), lab.write(HELPER, "helper.py")
    here = lab.train()
    assert not here.failures and not any(lab.result(run)["warnings"] for run in lab.status())
    lab.move_home("there")
    assert lab.train(shard=(3, 3)).manifest.uses == here.manifest.uses


def test_a_module_keeps_its_exact_ids_finds_merged_runs_and_fails_at_todays_lines(undrawn, monkeypatch):
    lab, source = undrawn, Path(lit.__file__).read_text()
    lab.write(json.dumps(LIT | {"base": LIT["base"] | {"train": {"max_epochs": 1}}}))
    lab.write(source, "lit.py")
    with monkeypatch.context() as patch:
        patch.setattr(equivalents, "identified", lambda store, job: job)
        patch.setattr("ablate.usercode.modules.NORMALIZED", ".other")
        (old,) = lab.train().manifest.uses
    lab.write("# one\n# two\n" + source, "lit.py")
    assert "Warning" not in lab.ablate("status", "study").err
    lab.move_home("there")
    (new,) = lab.train("seeds=[1]").manifest.uses
    lab.move_home("home")
    lab.ablate("merge", "there")
    shutil.rmtree("there")
    assert lab.train("seeds=2").manifest.uses == [old, new]
    monkeypatch.setenv("FAULT", "NO_SUCH_SIGNAL 0")
    line = 3 + source.split("\n").index("        strike(self.current_epoch)".replace("strike", "    strike"))
    assert f"lit.py, line {line}: strike" in lab.train("seeds=3").failures[0]

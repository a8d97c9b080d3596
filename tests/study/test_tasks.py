import ast
import sys
from pathlib import Path

import pytest

from ablate import InputError, load_study, stats, tasks
from ablate.api.designs import design_of

OWN = {"module": "net:Net", "metric": {"name": "loss", "direction": "min"}}


def study(**keys):
    return load_study({"datasets": ["sample"], "variants": {"char": {}}, **keys})


def test_a_task_is_stated_or_implied():
    studies = [study(), study(base=OWN), study(task="NER"), study(task="custom")]
    assert list(map(tasks.name_of, studies)) == ["ner", "custom", "ner", "custom"]


def test_stating_the_task_changes_no_key(tmp_path):
    assert design_of(study(task="ner"), tmp_path).key == design_of(study(), tmp_path).key


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"task": "costum"}, "task: there is no task 'costum'. Did you mean 'custom'"),
        ({"base": {"metric": "f1"}}, "base.metric: a tagger is always scored by F1. Remove this key"),
        ({"variants": {"char": {"metric": "f1"}}}, "variants.char.metric: a tagger"),
    ],
)
def test_errors_name_the_key(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        design_of(study(**keys), tmp_path)


def test_the_statistics_import_only_numpy_and_scipy():
    """An import-linter contract can forbid named libraries, but not all others."""
    files = Path(stats.__file__).parent.glob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    outside = {name.partition(".")[0] for name in names if not name.startswith("ablate.stats")}
    assert outside - sys.stdlib_module_names == {"numpy", "scipy"}

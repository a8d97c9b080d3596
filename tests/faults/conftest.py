import logging
import sys

import pytest

from ablate.api import designs
from tests.faults import toy
from tests.faults.lab import TOY, Lab
from tests.needs import need


@pytest.fixture
def new_lab(tmp_path, monkeypatch):
    need(sys.platform == "linux", "Linux")
    labs = []

    def new_lab(study, **changes):
        if study is TOY:
            monkeypatch.setattr(designs, "_task", toy.task)
        labs.append(Lab(tmp_path / f"lab{len(labs)}", study, **changes))
        return labs[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTS", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    yield new_lab
    for lab in labs:
        lab.close()

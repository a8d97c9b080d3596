import logging
import sys

import pytest

from tests.faults import toy
from tests.faults.lab import TOY, Lab
from tests.needs import need
from tests.registering import register


@pytest.fixture
def new_lab(tmp_path, monkeypatch):
    need(sys.platform == "linux", "Linux")
    labs = []

    def new_lab(study, **changes):
        if study is TOY:
            register(monkeypatch, "toy", toy.Toy)
        labs.append(Lab(tmp_path / f"lab{len(labs)}", study, **changes))
        return labs[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTS", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    yield new_lab
    for lab in labs:
        lab.close()

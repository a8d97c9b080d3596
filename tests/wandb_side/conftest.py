import logging

import pytest

from tests.harness.wandb_lab import WandbLab


@pytest.fixture
def lab(tmp_path):
    with WandbLab(tmp_path) as opened:
        yield opened


@pytest.fixture
def warnings(caplog, monkeypatch):
    """Gives what ablate has warned of so far."""
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if record.name.startswith("ablate") and record.levelno >= logging.WARNING
    ]

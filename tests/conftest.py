"""Keeps every test away from the user's store and from any server. See tests/harness for the labs."""

import compileall
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import nullcontext

import pytest

from tests.harness import toy_tagger, toy_task, warm
from tests.harness.lab import Lab
from tests.harness.registering import register
from tests.harness.studies import TOY
from tests.needs import ROOT, SHARED, need

LONGEST = ("test_ray.py", "test_agents.py", "test_own_layers.py", "test_offline.py", "test_studies.py")


def pytest_configure():
    # Under PYTHONDONTWRITEBYTECODE, each process would compile the package anew.
    compileall.compile_dir(ROOT / "ablate", quiet=2)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that parallel workers end together."""
    items.sort(key=lambda item: (*LONGEST, item.path.name).index(item.path.name))


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """W&B is off, and pointed at a loopback port that this session holds and that accepts nothing."""
    # A shell's background job ignores Ctrl-C, and would hand that down to the commands that tests stop so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith(("WANDB_", "ABLATE_"))]:
            patch.delenv(name)
        patch.setenv("WANDB_MODE", "disabled")  # An offline run costs a second or two.
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", nowhere)
        patch.setenv("WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL", nowhere)
        patch.setenv("ABLATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))
        with warm.forking() if sys.platform == "linux" else nullcontext():
            yield


@pytest.fixture
def cold(monkeypatch):
    """Every process of this test starts afresh."""
    monkeypatch.setattr(subprocess, "Popen", warm.Cold)


@pytest.fixture(params=[0o002, 0o022, 0o077], ids=oct)
def umask(request):
    before = os.umask(request.param)
    yield request.param
    os.umask(before)


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as opened:
        yield opened


@pytest.fixture
def undrawn(lab, monkeypatch):
    """A lab whose reports have empty figures, since drawing is most of their time."""
    monkeypatch.setattr("ablate.report.plots.draw", lambda plot, data: {"png": b"png", "pdf": b"pdf"})
    return lab


@pytest.fixture
def toy(undrawn, monkeypatch):
    """The same, with studies that train by formula."""
    register(monkeypatch, "ner", toy_tagger.Toy)
    return undrawn


@pytest.fixture
def new_lab(tmp_path, monkeypatch):
    """Makes a lab for a study, with `changes` to its keys. A test may have several."""
    need(sys.platform == "linux", "Linux")
    labs = []

    def new_lab(study, **changes):
        if study is TOY:
            register(monkeypatch, "toy", toy_task.Toy)
        labs.append(lab := Lab(tmp_path / f"lab{len(labs)}"))
        lab.write(json.dumps(study | changes))
        shutil.copy(ROOT / "tests/harness/lit.py", lab.folder)
        return lab

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAULTS", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    yield new_lab
    for lab in labs:
        lab.close()

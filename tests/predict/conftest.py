import logging
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import ablate
from ablate.cli import app
from tests.needs import ROOT, need

SAMPLE = ROOT / "ablate" / "resources" / "sample"
STUDY = """
datasets: [sample]
seeds: 2
base:
  words: {vectors: vectors.txt, dim: 8}
  lstm: {hidden: 24, dropout: 0.1}
  graph: {units: 16, heads: 2, layers: 1}
  train: {lr: 3e-2, batch_size: 32, max_epochs: 4}
variants:
  glove: {model: glove}
  gat: {model: gat, seeds: 1}
"""


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """Its vectors give a word's type away, and hold two words that the corpus lacks."""
    import numpy as np

    from ablate.api.running import RunOptions, train

    need(find_spec("en_core_web_sm"), "en_core_web_sm")
    folder = tmp_path_factory.mktemp("trained é")
    rows = [line.split("\t") for line in (SAMPLE / "train.tsv").read_text().splitlines() if "\t" in line]
    kinds = {word: tag[2:] for word, tag in rows} | {"zorbitis": "Disease", "zorbafen": "Chemical"}
    noise = np.random.default_rng(0)
    with (folder / "vectors.txt").open("w") as vectors:
        for word, kind in kinds.items():
            centre = np.repeat([kind == "Disease", kind == "Chemical"], 4)
            print(word, *(centre + noise.normal(0, 0.05, 8)), file=vectors)
    (path := folder / "study.yaml").write_text(STUDY)
    home = folder / "home"
    assert not train(ablate.load_study(path), RunOptions(workers=0, device="cpu", home=home)).failures
    return SimpleNamespace(study=path, home=home, runs=ablate.status(path, home=home))


@pytest.fixture
def cli(trained, tmp_path, monkeypatch):
    """Runs a command in this process, which has paid for its imports, and gives its result."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABLATE_HOME", str(trained.home))
    for name in "handlers", "propagate", "level":
        monkeypatch.setattr(logger := logging.getLogger("ablate"), name, getattr(logger, name))

    def run(*words, input=None):
        result = CliRunner().invoke(app, [str(word) for word in words], input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run

import pytest

from ablate.analysis.experiment import Question, experiment
from ablate.analysis.reading import read_file
from ablate.analysis.rows import ChosenColumns


@pytest.fixture
def read(tmp_path):
    """The experiment in a file with this text."""

    def read(text, by="model", metric="acc", dataset=None, seed=None, example=None, **options):
        path = tmp_path / "runs.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        columns = ChosenColumns(by, metric, dataset, seed, example)
        return experiment(read_file(path, list(columns.given.values())), Question(columns, **options))

    return read


def scores(found):
    """The finished runs' scores, by variant."""
    by_variant = {}
    for run in found.runs:
        if run.state == "done":
            by_variant.setdefault(run.variant, []).append(round(run.score, 9))
    return by_variant


def said(found):
    return " ".join(found.warnings)

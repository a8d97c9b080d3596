"""Under `seeds: {min, max}`, a test may rest on fewer seeds than the means beside it."""

import pytest

from ablate.api.reporting import rebuild
from ablate.report import plots
from ablate.store.results import Scores
from tests.report.synthetic import Made
from tests.report.test_opening import LOSS, apart, page

EARLY = "stopped early uses fewer seeds"


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(plots, "draw", lambda plot, data: {"png": b"png", "pdf": b"pdf"})


def looked(folder, gain, **fields):
    """On two datasets, `new` gains `gain` on the first three seeds and nothing on the next three."""
    made = apart(Made(folder, datasets=["x", "y"], metric=LOSS, looks=(3, 6), **fields))
    made.variant("old", seeds=6).variant("new", against=["old"], seeds=6)
    for dataset in "xy":
        for seed in range(6):
            for name, mean in ("old", 10), ("new", 10 - gain * (seed < 3)):
                made.run(name, seed, Scores(values={"loss": mean + seed % 3}), dataset=dataset)
    return made


def test_a_pooled_test_that_stopped_before_its_datasets_gives_its_seeds(tmp_path):
    report = looked(tmp_path, 3).report()
    assert report.comparisons[["delta", "seeds"]].to_numpy().tolist() == [[-1.5, 6]] * 2
    assert report.pooled.delta.tolist() == [-3]
    assert "| ▲ better | 3 | 2 of 2 |" in page(report)
    assert EARLY in report.findings[-1] and EARLY in page(report, "overview.tex")
    assert EARLY not in page(report, "ablation-x.tex")


@pytest.mark.parametrize(("gain", "early"), [(20, True), (0.1, False)])
def test_each_table_of_means_says_if_its_tests_stopped_early(tmp_path, gain, early):
    report = looked(tmp_path, gain).report()
    for name in "README.md", "overview.tex", "ablation-x.tex":
        assert (EARLY in page(report, name)) == early


def test_a_pooled_test_counts_all_seeds_of_a_variant_that_has_its_own(tmp_path):
    made = looked(tmp_path, 20)
    made.manifest.variants[0].fixed = True
    assert "| ▲ better | 3 to 6 | 2 of 2 |" in page(made.report())


def test_another_margin_than_the_looks_had_gets_a_warning(tmp_path):
    report = looked(tmp_path, 20, margin=1).report(margin=1)
    assert not any("margin" in text for text in report.warnings)
    warnings = rebuild(report.folder, ["margin=0.3"]).warnings
    assert any(
        "added with a margin of 1, and this report tests them with a margin of 0.3" in w for w in warnings
    )

import numpy as np
import pytest
from scipy import stats as reference

from ablate.report.stats import System, difference
from ablate.stats import from_counts, holm, verdict
from ablate.store.results import Metric
from benchmarks import calibration
from tests.report.synthetic import F1, drawn


def tagger(skill, name, seeds=5, deterministic=False, documents=60):
    return System.of(
        [drawn(skill, name, seed, documents=documents) for seed in range(seeds)], F1, deterministic
    )


def test_without_documents_it_is_welchs_test():
    a, b = np.array([80.1, 81.3, 79.7]), np.array([82.0, 81.1, 83.9, 82.5])
    found, welch = difference(System(a), System(b)), reference.ttest_ind(b, a, equal_var=False)
    assert (found.p, found.low, found.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
    assert found.documents == 0


def test_two_deterministic_means_come_close_to_the_paired_t_test():
    random = np.random.default_rng(0)
    a = random.normal(0, 5, 400)
    b = a + random.normal(0.1, 1, 400)
    sides = [System(np.array([x.mean()]), np.stack([x, np.ones(400)], -1)[None], True) for x in (a, b)]
    found, paired = difference(*sides, "mean"), reference.ttest_rel(b, a).confidence_interval()
    assert found.high - found.low == pytest.approx(paired.high - paired.low, rel=0.05)


def test_swapping_the_sides_mirrors_the_result():
    a, b = tagger(0.78, "a"), tagger(0.8, "b", seeds=3)
    forth, back = difference(a, b), difference(b, a)
    assert (back.delta, back.low, back.high, back.p) == pytest.approx(
        (-forth.delta, -forth.high, -forth.low, forth.p)
    )


def test_one_seed_is_tested_only_if_deterministic():
    b = tagger(0.8, "b")
    assert difference(tagger(0.6, "a", 1), b).p is None
    assert difference(tagger(0.6, "a", 1, deterministic=True), b).p < 0.001


@pytest.mark.parametrize("seeds", [1, 4])
def test_identical_predictions_are_inconclusive(seeds):
    a = tagger(0.8, "a", seeds, deterministic=seeds == 1)
    found = difference(a, System(a.values[::-1], a.counts[::-1], a.deterministic))
    assert (found.delta, found.p) == (0, 1)


@pytest.mark.parametrize(("documents", "p"), [(1, None), (3, 0.25), (11, 2**-10)])
def test_a_difference_without_any_spread_is_as_sure_as_its_documents_are_many(documents, p):
    counts = [np.tile(row, (1, documents, 1)) for row in ([0.0, 0, 2], [2.0, 2, 2])]
    assert difference(*(System(from_counts(c.sum(1), "f1"), c, True) for c in counts)).p == p


def test_constant_scores_without_examples_get_no_p_value():
    assert difference(System(np.full(3, 0.1)), System(np.full(3, 0.7))).untested == "no spread"


def test_holm():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])


def test_a_fall_in_a_loss_is_better():
    loss = Metric(name="loss", direction="min", formula="mean")
    assert [
        verdict(-1, 0.01, loss.direction),
        verdict(-1, 0.01, F1.direction),
        verdict(-1, 0.05, loss.direction),
    ] == [
        "better",
        "worse",
        "inconclusive",
    ]


def test_seeds_can_settle_seed_noise_but_not_document_noise():
    def needed(seed, document):
        a, b = calibration.study(calibration.Setting(5, seed, document), 0, np.random.default_rng(1))
        shifted = System(b.values - b.values.mean() + a.values.mean() + 1, b.counts)
        found = difference(a, shifted)
        assert found.p > 0.05
        return found.seeds_needed(0.05)

    assert 5 < needed(seed=0.06, document=0) < 100
    assert needed(seed=0, document=0.5) is None


def test_it_holds_its_level_where_simpler_tests_do_not_and_still_sees_a_gain():
    setting = calibration.Setting(5, seed=0.06, document=0.4, documents=40)
    tests = [calibration.ours, calibration.seeds_only]
    ours, seeds_only = calibration.rates(setting, 0, 200, tests)
    assert ours <= 8 and seeds_only > 20
    assert calibration.rates(setting, 10, 25, [calibration.ours])[0] > 80

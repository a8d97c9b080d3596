import numpy as np
import pytest
from scipy import stats as reference
from statsmodels.stats.multitest import multipletests

from ablate.stats import System, difference, judge, pool
from ablate.stats.welch import worst_rate
from benchmarks.calibration import SOME, study


def sample(seeds, mean, spread):
    return mean + spread * reference.zscore(np.arange(seeds), ddof=1)


@pytest.mark.parametrize("seeds", [(3, 3), (2, 10)])
def test_the_worst_rate_is_the_highest_that_scipys_test_shows(seeds):
    a, b = (np.random.default_rng(n + i).normal(size=(n, 40_000)) for i, n in enumerate(seeds))
    rates = [np.mean(reference.ttest_ind(a * s, b, equal_var=False).pvalue < 0.05) for s in (1, 2, 4, 6, 10)]
    assert worst_rate(*seeds, 0.05) == pytest.approx(max(rates), abs=0.004)


@pytest.mark.parametrize("seeds", [(3, 3), (2, 3), (3, 5), (5, 4), (5, 10), (40, 10)])
def test_ordinary_studies_keep_holms_correction_of_welchs_p(seeds):
    random = np.random.default_rng(0)
    sides = [(random.normal(0, 1, seeds[0]), random.normal(gain, 1, seeds[1])) for gain in range(5)]
    ps = [reference.ttest_ind(a, b, equal_var=False).pvalue for a, b in sides]
    found = judge([difference(System(a), System(b)) for a, b in sides])
    assert [f.p_adjusted for f in found] == pytest.approx(multipletests(ps, method="holm")[1])


def test_very_unequal_seeds_keep_welchs_p_and_get_a_stricter_verdict():
    a, b = sample(10, 0, 1), sample(2, 2, 0.1)
    found, welch = difference(System(a), System(b)), reference.ttest_ind(b, a, equal_var=False)
    assert (found.p, found.low, found.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
    [finding] = judge([found])
    assert finding.p_adjusted == pytest.approx(2 * reference.t.sf(welch.statistic, 1))
    assert found.liberal and found.low > 0 > finding.low and "stricter" in finding.warning
    assert pool({"x": found, "y": found}).for_verdict().freedom == pytest.approx(2)


def test_only_a_verdict_that_rests_on_welchs_excess_gets_a_warning():
    def finding(gain, seeds=(2, 3)):
        return judge([difference(System(sample(seeds[0], 0, 1)), System(sample(seeds[1], gain, 1)))])[0]

    assert [(f.verdict, f.liberal, bool(f.warning)) for f in map(finding, (1, 4, 100))] == [
        ("inconclusive", False, False),
        ("better", True, True),
        ("better", False, False),
    ]
    assert finding(1).difference.liberal and not finding(1, (5, 5)).difference.liberal
    assert not difference(*study(SOME, 1, np.random.default_rng(0), seeds=2)).liberal

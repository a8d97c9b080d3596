import numpy as np
import pytest
from scipy import stats as reference
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_ind, ttost_paired

from ablate.stats import Difference, System, decide, difference, holm, judge, pool, verdict


def estimate(delta, error=0.1, freedom=np.inf):
    return Difference(delta, error, freedom, "seeds")


def test_holm_agrees_with_statsmodels_and_skips_what_has_no_test():
    ps = list(np.random.default_rng(0).random(20) ** 4)
    assert holm([None, *ps]) == pytest.approx([None, *multipletests(ps, method="holm")[1]])


def test_the_one_sided_tests_agree_with_statsmodels():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    _, lower, upper = ttost_ind(b, a[:4], -1, 1, usevar="unequal")
    assert difference(System(a[:4]), System(b)).one_sided(1) == pytest.approx((lower[1], upper[1]))
    runs = [System.of_examples([x], single_run=True) for x in (a, b)]
    assert max(difference(*runs, "mean").one_sided(1)) == pytest.approx(ttost_paired(b, a, -1, 1)[0])


@pytest.mark.parametrize(
    ("delta", "error", "if_max", "if_min"),
    [
        (0.5, 0.1, "better", "worse"),
        (0.1, 0.2, "equivalent", "equivalent"),
        (-0.6, 0.5, "no-gain", "no-loss"),
        (0.6, 0.5, "no-loss", "no-gain"),
        (0, 1, "inconclusive", "inconclusive"),
    ],
)
def test_verdicts_in_both_directions(delta, error, if_max, if_min):
    assert [judge([estimate(delta, error)], way, 1)[0].verdict for way in ("max", "min")] == [if_max, if_min]


@pytest.mark.parametrize("margin", [None, 2])
def test_every_verdict_can_be_read_from_the_corrected_interval(margin):
    random, seen = np.random.default_rng(0), set()
    for index in range(200):
        family = [estimate(*random.uniform((-3, 0.1, 2), (3, 1, 30))) for _ in range(6)]
        family += [None, Difference(1, untested="one seed")]
        shares = list(random.uniform(0.1, 1, 8)) if index % 2 else None
        found, plain = judge(family, "max", margin, shares), judge(family, shares=shares)
        assert [f.p_adjusted for f in found] == [f.p_adjusted for f in plain]
        assert all(f.p_adjusted is f.low is None and f.verdict == "inconclusive" for f in found[6:])
        for f in found[:6]:
            read = "better" if f.low > 0 else "worse" if f.high < 0 else "inconclusive"
            assert read == verdict(f.difference.delta, f.p_adjusted)
            if margin and read == "inconclusive":
                read = ["inconclusive", "no-gain", "no-loss", "equivalent"][(f.high < 2) + 2 * (f.low > -2)]
                assert (f.p_margin < 0.05) == (read != "inconclusive")
            assert f.verdict == read
            assert f.low <= f.difference.low and f.difference.high <= f.high
            seen.add(read)
    assert len(seen) == (6 if margin else 3)


def test_other_gains_do_not_make_a_margin_easier_to_rule_out():
    low = estimate(0.3, 0.3)
    assert judge([low], margin=1)[0].verdict == "equivalent"
    assert judge([low] + [estimate(9)] * 20, margin=1)[0].verdict == "no-loss"


@pytest.mark.parametrize(("questions", "expected"), [(20, "inconclusive"), (2000, "equivalent")])
def test_agreeing_on_every_question_proves_equivalence_only_on_many(questions, expected):
    run = System.of_examples([np.arange(questions) % 2], single_run=True)
    assert judge([difference(run, run, "mean")], margin=0.02)[0].verdict == expected


@pytest.mark.parametrize("options", [{"margin": 0}, {"margin": np.nan}, {"direction": "maximize"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        judge([estimate(1)], **options)


def test_pooling_takes_the_plain_mean_and_names_what_it_leaves_out():
    untested = Difference(9, untested="one seed")
    found = pool({"a": estimate(1, 3), "b": estimate(-4, 4), "c": estimate(6, 12), "d": untested, "e": None})
    assert (found.delta, found.error) == pytest.approx((1, 13 / 3))
    assert (found.wins(), found.wins("min"), found.left_out, found.new_dataset) == (2, 1, ("d", "e"), None)
    once = pool({"a": untested, "b": untested})
    assert (once.delta, once.p, once.wins(), once.p_heterogeneity) == (9, None, 2, None)
    assert pool({"a": estimate(1), "b": None}) is None


def test_copies_of_a_dataset_add_nothing_once_they_are_grouped():
    one = estimate(1, 0.5, 8)
    found = pool(dict.fromkeys("abc", one), [("a", "b"), ("c", "b", "elsewhere")])
    assert (found.p, found.groups) == (pytest.approx(one.p), (("a", "b", "c"),))


def test_with_known_errors_heterogeneity_is_cochrans_q():
    deltas, errors = np.array([0.2, 1.4, -0.3, 0.9]), np.array([0.3, 0.5, 0.4, 1])
    q = (((deltas - np.average(deltas, weights=errors**-2)) / errors) ** 2).sum()
    found = pool({str(i): estimate(*row) for i, row in enumerate(zip(deltas, errors, strict=True))})
    assert found.p_heterogeneity == pytest.approx(reference.chi2.sf(q, 3), rel=1e-3)
    assert pool({"a": estimate(1), "b": estimate(1)}).p_heterogeneity == 1


def test_the_interval_for_a_new_dataset_is_students_prediction_interval():
    deltas = [1, 4, 2, 0, 3]
    reach = reference.t.ppf(0.975, 4) * np.std(deltas, ddof=1) * np.sqrt(1.2)
    assert pool({str(d): estimate(d) for d in deltas}).new_dataset == pytest.approx((2 - reach, 2 + reach))


def test_pooled_tests_are_a_family_of_their_own_over_the_named_datasets():
    random = np.random.default_rng(0)
    systems = {(d, v): System(random.normal(gain, 1, 5)) for d in "xyz" for gain, v in enumerate("ab")}
    found = decide(systems, [(d, "b", "a") for d in "xyz"], pooled_over=["x", "y"])
    pooled = found.pooled["b", "a"]
    assert pooled.p_adjusted == pooled.difference.p
    assert pooled.difference.datasets == {d: found.comparisons[d, "b", "a"].difference for d in "xy"}
    assert not found.needed


def test_a_margin_spends_less_where_a_gain_that_large_would_nearly_always_be_found():
    def level(error, freedom):
        return judge([estimate(0, error, freedom)] * 2, margin=1)[0].level

    assert level(0.25, np.inf) == pytest.approx(0.025 / 10)
    assert level(0.5, np.inf) == level(0.25, 4) == 0.025


def test_empty_families_have_no_findings():
    assert judge([], margin=1) == holm([]) == [] and pool({}) is None
    assert not decide({}, [], margin=1).comparisons

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats as reference
from sklearn.metrics import f1_score
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.anova import AnovaRM

from ablate.stats import System, contrast, decide, difference, effect_weights, from_counts
from benchmarks.calibration import CELLS, EFFECTS, SOME, Setting, study

A, B = np.array([80.1, 81.3, 79.7]), np.array([82.0, 81.1, 83.9, 82.5])


def rng(seed=0):
    return np.random.default_rng(seed)


def agrees(found, test):
    expected = (test.pvalue, test.df, *test.confidence_interval())
    return (found.p, found.freedom, found.low, found.high) == pytest.approx(expected)


def test_scores_alone_get_welchs_test():
    found = difference(System(A), System(B))
    assert agrees(found, reference.ttest_ind(B, A, equal_var=False))
    assert (found.method(), found.documents) == ("Welch's t-test over seeds", 0)


def test_against_a_constant_it_is_the_one_sample_test():
    found = difference(System(np.zeros(1), deterministic=True), System(B - 81))
    assert agrees(found, reference.ttest_1samp(B - 81, 0))


def test_matched_seeds_get_the_paired_test_in_any_order():
    found = contrast([System(A), System(B[[2, 0, 1]], seeds=[2, 0, 1])], [-1, 1], paired=True)
    assert agrees(found, reference.ttest_rel(B[:3], A))


@pytest.mark.parametrize(
    ("flag", "test"), [("deterministic", "deterministic"), ("single_run", "single runs")]
)
def test_one_run_of_each_gets_the_paired_test_over_examples(flag, test):
    a, b = rng().random((2, 1, 100_000)) < 0.7
    found = difference(*(System.of_examples(x, **{flag: True}) for x in (a, b)), "mean")
    assert agrees(found, reference.ttest_rel(1.0 * b[0], 1.0 * a[0]))
    assert found.test == test


def test_one_run_is_not_tested_unless_it_is_taken_as_given_and_has_examples():
    one, several = rng().random((1, 50)), System.of_examples(rng(1).random((3, 50)))
    assert difference(System.of_examples(one), several, "mean").untested == "one seed"
    given = System.of_examples(one, single_run=True)
    assert difference(given, several, "mean").test == "one side's seeds"
    assert difference(given, several, "none").untested == "one seed"


def test_a_missing_example_is_no_zero():
    system = System.of_examples([[1, np.nan, 3]])
    assert system.values == from_counts(system.counts.sum(1), "mean") == 2


@pytest.mark.parametrize(("formula", "most"), [("f1", 1.05), ("macro_f1", 1.25)])
def test_the_error_over_documents_is_the_bootstraps_or_wider_with_a_rare_type(formula, most):
    a, b = study(replace(SOME, seeds=1, documents=600, formula=formula), 1, rng())
    times = rng().multinomial(600, [1 / 600] * 600, 2000)
    first, second = (from_counts(np.tensordot(times, s.counts[0], 1), formula) for s in (a, b))
    assert 0.95 < difference(a, b, formula).error / np.std(second - first) < most


def test_macro_f1_is_over_the_types_that_occur():
    gold, predicted = np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 3, 2])
    counts = [
        [((gold == t) & (predicted == t)).sum(), (predicted == t).sum(), (gold == t).sum()] for t in range(6)
    ]
    expected = 100 * f1_score(gold, predicted, average="macro")
    assert from_counts(np.array(counts, float), "macro_f1") == pytest.approx(expected)


def test_the_squared_error_is_the_two_way_analysis_of_variance():
    random = rng()
    table = random.normal(size=(5, 1)) + random.normal(size=80) + random.normal(size=(5, 80))
    residual = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    once = (
        table.mean(0).var(ddof=1) / 80 + table.mean(1).var(ddof=1) / 5 - (residual**2).sum() / (4 * 79 * 400)
    )
    zero = System.of_examples(np.zeros((1, 80)), deterministic=True)
    assert difference(zero, System.of_examples(table), "mean").error ** 2 == pytest.approx(once)


def test_swapping_the_sides_mirrors_the_result():
    a, b = study(SOME, 1, rng(), seeds=3)
    forth, back = difference(a, b), difference(b, a)
    assert (back.low, back.high, back.p) == pytest.approx((-forth.high, -forth.low, forth.p))


@pytest.mark.parametrize("seeds", [1, 4])
def test_identical_predictions_do_not_differ(seeds):
    a, _ = study(replace(SOME, seeds=seeds), 0, rng())
    found = difference(a, System(a.values[::-1], a.counts[::-1], a.deterministic))
    assert (found.delta, found.p, found.seeds_needed(0.05)) == (0, 1, None)
    assert difference(a, a).error == 0


@pytest.mark.parametrize(("documents", "p"), [(1, None), (3, 0.25), (11, 2**-10), (5000, 0)])
def test_a_difference_without_any_spread_is_as_sure_as_its_documents_are_many(documents, p):
    counts = [np.tile(row, (1, documents, 1)) for row in ([0.0, 0, 2], [2.0, 2, 2])]
    assert difference(*(System(from_counts(c.sum(1), "f1"), c, True) for c in counts)).p == pytest.approx(p)


def test_constant_scores_without_examples_get_no_p_value():
    assert difference(System(np.full(3, 0.1)), System(np.full(3, 0.7))).untested == "no spread"


def test_seeds_can_settle_seed_noise_but_not_document_noise():
    def needed(seed, document):
        found = replace(difference(*study(Setting(5, seed, document), 0, rng(1))), delta=1)
        assert found.p > 0.05
        return found.seeds_needed(0.05)

    assert 5 < needed(seed=0.06, document=0) < 100
    assert needed(seed=0, document=0.5) is None


def test_effects_are_the_coefficients_of_ols_and_the_tests_of_repeated_measures():
    table = rng().normal(size=(8, 4))
    systems = {("d", name): System(row) for name, row in zip(CELLS, table, strict=True)}
    effects = effect_weights(CELLS, order=3)
    found = decide(systems, [], effects=effects).effects
    runs = pd.DataFrame([{**cell, "seed": seed} for cell, seed in product(CELLS.values(), range(4))])
    runs["y"] = table.ravel()
    design = pd.DataFrame({name: (runs[name.split(":")] - 0.5).prod(axis=1) for name in effects})
    ols = OLS(runs["y"], design.assign(one=1)).fit(cov_type="HC2")
    anova = AnovaRM(runs, "y", "seed", list("abc")).fit().anova_table
    assert list(EFFECTS) == ["a", "b", "c", "a:b", "a:c", "b:c"]
    for name, weights in effects.items():
        assert found["d", name].difference.delta == pytest.approx(ols.params[name])
        assert found["d", name].difference.p == pytest.approx(anova["Pr > F"][name])
        assert contrast([*systems.values()], [*weights.values()]).error == pytest.approx(ols.bse[name])


def test_an_effect_that_is_the_same_for_every_seed_gets_welchs_test():
    found = contrast([System(A), System(A + 2)], [-1, 1], paired=True)
    assert agrees(found, reference.ttest_ind(A + 2, A, equal_var=False)) and found.test == "seeds"
    assert contrast([System(A), System(A)], [-1, 1], paired=True).p == 1
    assert contrast([System(np.ones(3)), System(np.zeros(3))], [-1, 1], paired=True).untested == "no spread"


def test_an_effect_uses_every_run_where_a_seed_is_missing():
    cells = {"off": {"x": False}, "on": {"x": True}}
    found = decide({("d", "off"): System(A), ("d", "on"): System(B)}, [], effects=effect_weights(cells))
    effect = found.effects["d", "x"].difference
    assert (effect.delta, effect.freedom) == pytest.approx((B.mean() - A.mean(), 2))


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="each combination"):
        effect_weights(dict(list(CELLS.items())[1:]))
    with pytest.raises(ValueError, match="finite"):
        System(np.array([1, np.nan]))
    with pytest.raises(ValueError, match="seed of its own"):
        System(A, seeds=[0, 0, 1])
    with pytest.raises(ValueError, match="no formula 'F1'"):
        from_counts(np.ones(3), "F1")

from dataclasses import replace

import numpy as np
import pytest

from ablate.stats import Looks, System, decide, difference, effect_weights
from benchmarks.calibration import CELLS, Setting, study

LOOKS = Looks(3, 12)
PAIR = ("d", "b", "a")


def world(gains, datasets="d", seed=0):
    random = np.random.default_rng(seed)
    return {(d, name): random.normal(gain, 1, 12) for d in datasets for name, gain in gains.items()}


def run(scores, pairs, batch=None, given=None, **options):
    """Play the runner, which ends `batch` runs at a time in a random order. A NaN score is a failed run."""
    ended, random = {key: set() for key in scores}, np.random.default_rng(batch)
    while True:
        systems = dict(given or {})
        for key, seeds in ended.items():
            good = [seed for seed in seeds if np.isfinite(scores[key][seed])]
            systems[key] = System(scores[key][sorted(good)], seeds=sorted(good), failed=seeds - set(good))
        found = decide(systems, pairs, looks=LOOKS, **options)
        due = [(key, seed) for key, seeds in found.needed.items() for seed in seeds]
        if not due:
            return found, {key: len(seeds) for key, seeds in ended.items()}
        for index in random.permutation(len(due))[:batch]:
            ended[due[index][0]].add(due[index][1])


def test_looks_run_from_min_to_max_and_spend_five_percent_in_all():
    assert (LOOKS.counts, Looks(3, 20).counts, Looks(5, 5).counts) == ((3, 6, 12), (3, 6, 11, 20), (5,))
    for looks in (Looks(low, high) for low in range(2, 12) for high in range(low, 60)):
        assert list(looks.counts) == sorted(set(looks.counts)) and looks.counts[0] == looks.min
        assert sum(map(looks.share, looks.counts)) == pytest.approx(1)
    with pytest.raises(ValueError, match="2 <= min <= max"):
        Looks(1, 5)


def test_a_settled_pair_keeps_its_look_while_its_baseline_gains_seeds():
    scores = world({"a": 0, "b": 30, "c": 0})
    found, spent = run(scores, [PAIR, ("d", "c", "a")])
    assert list(spent.values()) == [12, 3, 12]
    settled, open_ = found.comparisons.values()
    assert [(f.verdict, f.look, f.stop) for f in (settled, open_)] == [
        ("better", 3, "settled"),
        ("inconclusive", 12, "max"),
    ]
    first = difference(System(scores["d", "a"][:3]), System(scores["d", "b"][:3]))
    assert (settled.difference, settled.p_adjusted) == (first, pytest.approx(first.p * 7 * 2))


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_order_of_runs_nor_further_seeds_change_a_decision(seed):
    cells = {name: {"a": on["a"], "b": on["b"]} for name, on in CELLS.items() if not on["c"]}
    scores = world(dict(zip(cells, (0, 3, 9, 12), strict=True)), "xy", seed)
    pairs = [(d, name, "000") for d in "xy" for name in list(cells)[1:]]
    options = {"margin": 3, "effects": effect_weights(cells)}
    found, spent = run(scores, pairs, **options)
    assert run(scores, pairs, batch=2, **options) == (found, spent)
    assert decide({key: System(row) for key, row in scores.items()}, pairs, looks=LOOKS, **options) == found
    for finding in (*found.comparisons.values(), *found.pooled.values(), *found.effects.values()):
        assert (finding.stop == "settled") == (finding.verdict in ("better", "worse", "equivalent"))
        assert finding.stop and (finding.verdict == "better") == (finding.low > 0)


def test_a_pooled_test_takes_the_same_seeds_of_every_dataset():
    scores = world({"a": 0, "b": 30}, "xy")
    scores["y", "b"] -= 60
    found, spent = run(scores, [(d, "b", "a") for d in "xy"])
    assert [f.look for f in (*found.comparisons.values(), *found.pooled.values())] == [3, 3, 12]
    assert set(spent.values()) == {12}


def test_it_stops_where_the_test_set_is_the_limit_unless_a_margin_is_within_reach():
    def outcome(seed, document, margin=None):
        a, b = study(Setting(12, seed, document, mention=0.05), 0, np.random.default_rng(0))
        b = replace(b, values=b.values - b.values.mean() + a.values.mean())
        floor = difference(a.first(3), b.first(3)).floor
        found = decide({("d", "a"): a, ("d", "b"): b}, [PAIR], looks=LOOKS, margin=margin and margin * floor)
        return found.comparisons[PAIR].look, found.comparisons[PAIR].stop

    assert outcome(0, 0.5) == outcome(0, 0.5, margin=0.5) == (3, "futile")
    assert outcome(0, 0.5, margin=2.7) == (6, "settled")
    assert outcome(0.1, 0) == (12, "max")


def test_variants_with_the_same_runs_get_no_more_seeds():
    row = world({"a": 0})["d", "a"]
    assert set(run({("d", "a"): row, ("d", "b"): row}, [PAIR])[1].values()) == {3}


def test_a_failed_seed_is_spent_and_not_replaced():
    scores = world({"a": 0, "b": 30})
    scores["d", "b"][:2] = np.nan
    found = run(scores, [PAIR])[0].comparisons[PAIR]
    assert (found.verdict, found.look, [n.seeds for n in found.difference.noises]) == ("better", 6, [6, 4])


def test_a_variant_that_fails_its_whole_first_look_gets_no_more_seeds_there():
    scores = world({"a": 0, "b": 0}, "dxy")
    scores["d", "b"][:3] = np.nan
    found, spent = run(scores, [(d, "b", "a") for d in "dxy"])
    assert (found.comparisons[PAIR].difference, found.comparisons[PAIR].stop) == (None, "failed")
    assert list(spent.values()) == [3, 3, 12, 12, 12, 12]
    assert found.pooled["b", "a"].difference.left_out == ("d",)


def test_deterministic_and_fixed_systems_get_no_further_seeds():
    empty = System(np.empty(0), deterministic=True)
    assert decide({("d", "a"): empty}, [PAIR], looks=LOOKS).needed == {("d", "a"): [0], ("d", "b"): [0, 1, 2]}
    constant, outside = System(np.zeros(1), deterministic=True), System(np.arange(5.0), fixed=True)
    assert run(world({"b": 0}), [PAIR], given={("d", "a"): outside})[1] == {("d", "b"): 12}
    found = decide({("d", "a"): constant, ("d", "b"): outside}, [PAIR], looks=LOOKS)
    assert not found.needed and found.comparisons[PAIR].p_adjusted == difference(constant, outside).p


def test_wherever_a_question_stops_its_interval_and_adjusted_p_give_its_verdict():
    cells = {name: {"a": on["a"], "b": on["b"]} for name, on in CELLS.items() if not on["c"]}
    pairs, seen = [(d, name, "000") for d in "xy" for name in list(cells)[1:]], set()
    for seed in range(40):
        random = np.random.default_rng(seed)
        scores = world(dict(zip(cells, random.choice([0, 0, 2, -6], 4), strict=True)), "xy", seed)
        for row in scores.values():
            row[random.random(12) < 0.15] = np.nan
        direction, margin = ("max", "min")[seed % 2], (None, 1.5, 3)[seed % 3]
        found, _ = run(scores, pairs, direction=direction, margin=margin, effects=effect_weights(cells))
        for f in (*found.comparisons.values(), *found.pooled.values(), *found.effects.values()):
            assert f.stop and (f.stop == "settled") == (f.verdict in ("better", "worse", "equivalent"))
            if f.low is None:
                assert (f.verdict, f.p_adjusted) == ("inconclusive", None)
                continue
            low, high = (f.low, f.high) if direction == "max" else (-f.high, -f.low)
            read = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
            assert (f.p_adjusted < 0.05) == (read != "inconclusive")
            if margin and read == "inconclusive":
                read = ["inconclusive", "no-gain", "no-loss", "equivalent"][
                    (high < margin) + 2 * (low > -margin)
                ]
                assert (f.p_margin < 0.05) == (read != "inconclusive")
            assert f.verdict == read
            seen.add(read)
    assert len(seen) == 6

"""How often is each kind of verdict false, and how often is a true one found?

    python benchmarks/calibration.py [--studies 4000] [--only WORD] [--json]

Each simulated study draws a new test set and new seeds, and goes through the code that reports use. A case is
run twice: where its claim is false (no difference, or one exactly at the margin), and where it is true.
"""

import argparse
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from ablate.stats import ALPHA, Looks, System, decide, difference, effect_weights, from_counts, judge, pool

F1 = 80.0
NEAR_MISS = 0.6
"""The share of mentions whose miss also gives a wrong prediction, as a boundary error does."""
TYPES = (0.6, 0.25, 0.1, 0.04, 0.01)
"""The entity types' shares, for macro F1."""
DIFFERENT = ("better", "worse")
NO_GAIN = ("no-gain", "equivalent")
NO_LOSS = ("no-loss", "equivalent")
LOOKS = Looks(3, 12)

Random = np.random.Generator
Draw = Callable[[float, Random], Sequence[System]]
"""Two systems, from B's true gain."""


@dataclass(frozen=True)
class Setting:
    """Standard deviations of the effects, on the scale of a mention's own difficulty (1)."""

    seeds: int
    seed: float
    """Of a whole run."""
    document: float
    """Of one tagger on one document, in all its runs."""
    mention: float = 0.3
    """Of one run on one mention."""
    documents: int = 100
    formula: str = "f1"


NOISES = {
    "little noise of either kind": (0.005, 0.02),
    "some of each": (0.02, 0.1),
    "seeds differ": (0.06, 0.02),
    "documents favour one tagger": (0.005, 0.3),
    "much of each": (0.06, 0.3),
}
SOME = Setting(5, *NOISES["some of each"])


def taggers(settings: Sequence[Setting], gains: Sequence[float], random: Random, shared=0.0) -> list[System]:
    """Taggers on one test set, whose F1 over all seeds and documents is `F1` plus their gain.

    A run finds a mention when its skill, plus the effects, is above the mention's difficulty. `shared` is
    the correlation between the effects of runs that have the same seed. One seed means deterministic.
    """
    formula, gold = settings[0].formula, 1 + random.poisson(9, settings[0].documents)
    document = np.repeat(np.arange(len(gold)), gold)
    difficulty = random.normal(0, 0.5, len(gold))[document] + random.normal(0, 1, len(document))
    near = random.random(len(document)) < NEAR_MISS
    types = np.eye(len(TYPES))[random.choice(len(TYPES), len(gold), p=TYPES)] if formula != "f1" else None
    common = random.normal(size=(settings[0].seeds, 1 + len(document))) if shared else 0
    systems = []
    for setting, gain in zip(settings, gains, strict=True):
        recall = (F1 + gain) * (1 + NEAR_MISS) / (200 - (F1 + gain) * (1 - NEAR_MISS))
        spread = np.sqrt(0.5**2 + 1 + setting.seed**2 + setting.document**2 + setting.mention**2)
        noise = random.standard_normal((setting.seeds, 1 + len(document)), np.float32)
        noise = np.sqrt(1 - shared) * noise + np.sqrt(shared) * common if shared else noise
        bar = difficulty - spread * ndtri(recall) - random.normal(0, setting.document, len(gold))[document]
        found = setting.seed * noise[:, :1] + setting.mention * noise[:, 1:] > bar
        counts = np.empty((setting.seeds, len(gold), 3))
        counts[..., 2] = gold
        for column, hits in enumerate((found, found | near)):
            counts[..., column] = np.add.reduceat(hits, np.cumsum(gold) - gold, axis=1, dtype=int)
        if types is not None:  # A document has one type, so the rarest is often in one document or none.
            counts = counts[:, :, None] * types[..., None]
        systems.append(System(from_counts(counts.sum(1), formula), counts, deterministic=setting.seeds == 1))
    return systems


def study(setting: Setting, gain: float, random: Random, shared=0.0, **other) -> list[System]:
    """Taggers A and B. `other` is what differs in A's setting."""
    return taggers([replace(setting, **other), setting], [0, gain], random, shared)


def scores(gain: float, random: Random, seeds=(5, 5), spreads=(1, 1)) -> list[System]:
    """Only a score for each seed."""
    return [System(random.normal(*side)) for side in zip((0, gain), spreads, seeds, strict=True)]


def answers(gain: float, random: Random, seeds=1, questions=500, own=0.5) -> list[System]:
    """Right (100) or wrong (0) on each question. With a small `own`, the two models seldom disagree."""
    difficulty, seed = random.normal(size=questions), 0.05 * (seeds > 1)
    systems = []
    for accuracy in (70, 70 + gain):
        skill = np.sqrt(1 + 2 * own**2 + seed**2) * ndtri(accuracy / 100) + random.normal(0, seed, (seeds, 1))
        luck = random.normal(0, own, questions) + random.normal(0, own, (seeds, questions))
        systems.append(System.of_examples(100 * (skill + luck > difficulty), single_run=True))
    return systems


def pair(draw: Draw, gain: float, random: Random, formula="f1", claims=DIFFERENT, margin=None) -> bool:
    return judge([difference(*draw(gain, random), formula)], margin=margin)[0].verdict in claims


def pair_with_looks(draw: Draw, gain: float, random: Random, claims=DIFFERENT, margin=None) -> bool:
    systems = dict(zip([("d", "a"), ("d", "b")], draw(gain, random), strict=True))
    found = decide(systems, [("d", "b", "a")], margin=margin, looks=LOOKS)
    return found.comparisons["d", "b", "a"].verdict in claims


def family(gain: float, random: Random, seeds=5, looks=None, real=0, margin=None, spread=1) -> bool:
    """Six variants against one baseline. The first `real` gain 8; is anything claimed of the others?"""
    gains = [8] * real + [gain] * (6 - real)
    systems = {("d", str(i)): System(random.normal(g, spread, seeds)) for i, g in enumerate(gains)}
    systems["d", "base"] = System(random.normal(0, 1, seeds))
    found = decide(systems, [("d", str(i), "base") for i in range(6)], margin=margin, looks=looks)
    return any(f.verdict in (NO_GAIN if margin else DIFFERENT) for f in [*found.comparisons.values()][real:])


def any_false(margin: float, random: Random, at=(0,), seeds=5, looks=None) -> bool:
    """Is any verdict false, of any kind? Each pair has runs of its own, and a true gain of `at` margins.

    `margin` is in standard errors. The risk is highest where a gain at the margin is nearly always found.
    """
    margin *= np.sqrt(2 / seeds)
    systems = {
        (str(dataset), variant): system
        for dataset, part in enumerate(at)
        for variant, system in zip("ab", scores(part * margin, random, (seeds, seeds)), strict=True)
    }
    found = decide(systems, [(str(i), "b", "a") for i in range(len(at))], margin=margin, looks=looks)
    false = {0: DIFFERENT, 1: ("worse", *NO_GAIN), -1: ("better", *NO_LOSS)}
    return any(f.verdict in false[part] for f, part in zip(found.comparisons.values(), at, strict=True))


def equivalent_in_family(gain: float, random: Random, seeds=50) -> bool:
    """The first of six comparisons, with a margin of four standard errors. `gain` is in margins."""
    margin = 4 * np.sqrt(2 / seeds)
    found = [difference(*scores(gain * margin, random, (seeds, seeds))) for _ in range(6)]
    return judge(found, margin=margin)[0].verdict == "equivalent"


def unflagged(draw: Draw, gain: float, random: Random, count=1) -> bool:
    found = judge([*datasets(draw, [gain] * count, random).values()])
    return any(f.verdict in DIFFERENT and not f.liberal for f in found)


def tagger_family(gain: float, random: Random, setting: Setting) -> bool:
    base, *others = taggers([setting] * 7, [0] + [gain] * 6, random)
    return any(f.verdict in DIFFERENT for f in judge([difference(base, other) for other in others]))


def datasets(draw: Draw, gains: Sequence[float], random: Random) -> dict:
    return {str(i): difference(*draw(gain, random)) for i, gain in enumerate(gains)}


def on_any_dataset(draw: Draw, gain: float, random: Random) -> bool:
    return any(f.verdict in DIFFERENT for f in judge([*datasets(draw, [gain] * 10, random).values()]))


def pooled(draw: Draw, gain: float, random: Random, offsets=(0, 0, 0), claims=DIFFERENT, margin=None) -> bool:
    return judge([pool(datasets(draw, np.add(gain, offsets), random))], margin=margin)[0].verdict in claims


def overlapping(gain: float, random: Random, groups=("012",)) -> bool:
    """Three of four datasets share runs, whose scores on them have a correlation of 0.8."""
    common = random.normal(size=(2, 5))
    found = datasets(scores, [gain], random)
    found["3"] = found["0"]
    for name in "012":
        a, b = np.sqrt(0.8) * common + np.sqrt(0.2) * random.normal(size=(2, 5))
        found[name] = difference(System(a), System(b + gain))
    return pool(found, groups).p < ALPHA


def pooled_with_looks(gain: float, random: Random) -> bool:
    systems = {
        (dataset, variant): system
        for dataset, offset in zip("xyz", (2, 2, -4), strict=True)
        for variant, system in zip("ab", scores(gain + offset, random, (12, 12)), strict=True)
    }
    found = decide(systems, [(dataset, "b", "a") for dataset in "xyz"], looks=LOOKS)
    return found.pooled["b", "a"].verdict in DIFFERENT


def disagree(draw: Draw, spread: float, random: Random, count: int, cochran=False) -> bool:
    """The true gains are evenly spaced from 1 - `spread` to 1 + `spread`."""
    found = datasets(draw, 1 + spread * np.linspace(-1, 1, count), random)
    if not cochran:
        return pool(found).p_heterogeneity < ALPHA
    deltas, weights = np.array([(d.delta, d.error**-2) for d in found.values()]).T
    return chdtrc(count - 1, weights @ (deltas - np.average(deltas, weights=weights)) ** 2) < ALPHA


def misses_new_dataset(_: float, random: Random) -> bool:
    new, *gains = random.normal(0, 3, 6)
    low, high = pool(datasets(scores, gains, random)).new_dataset
    return not low <= new <= high


CELLS = {"".join(map(str, on)): dict(zip("abc", on, strict=True)) for on in product((0, 1), repeat=3)}
EFFECTS = effect_weights(CELLS)


def factorial(gain, random: Random, effect=None, seeds=5, shared=0.0, setting=None, looks=None) -> bool:
    """Of three components, `effect` is worth `gain`. With none named, `a` is, and all six effects are tested.

    `shared` correlates the runs that have the same seed and, for plain scores, the same setting of `a`.
    """
    signs = np.sign([*EFFECTS[effect or "a"].values()])
    gains = gain * signs / (4 if ":" in (effect or "") else 2)
    if setting:
        cells = taggers([setting] * 8, gains, random, shared)
    else:
        common = np.repeat(random.normal(size=(2, seeds)), 4, axis=0)
        noise = np.sqrt(shared) * common + np.sqrt(1 - shared) * random.normal(size=(8, seeds))
        cells = [System(row) for row in gains[:, None] + noise]
    systems = {("d", name): cell for name, cell in zip(CELLS, cells, strict=True)}
    found = decide(systems, [], effects={effect: EFFECTS[effect]} if effect else EFFECTS, looks=looks)
    return any(finding.verdict in DIFFERENT for finding in found.effects.values())


def ours(a: System, b: System) -> bool:
    return difference(a, b).p < ALPHA


def simpler(a: System, b: System, once: bool) -> bool:
    """Satterthwaite's rule with no caution. The scatter counts `once`, or twice as in `s²/n + V_doc`."""
    found = difference(a, b)
    shared = float(np.square(b.influence("f1").mean - a.influence("f1").mean).sum())
    noises = [n for n in found.noises if n.variance > once * n.scatter]
    variance = shared + sum((n.variance - once * n.scatter) / n.seeds for n in noises)
    parts = [(shared, found.documents - 1), *((n.variance / n.seeds, n.seeds - 1) for n in noises)]
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return 2 * stdtr(freedom, -abs(found.delta) / np.sqrt(variance)) < ALPHA


def seeds_only(a: System, b: System) -> bool:
    return difference(a, b, "none").p < ALPHA


def documents_only(a: System, b: System) -> bool:
    return ours(*(System(side.values[:1], side.counts[:1], single_run=True) for side in (a, b)))


def peeking(a: System, b: System) -> bool:
    """An uncorrected test at each look."""
    return any(ours(a.first(count), b.first(count)) for count in LOOKS.counts)


def rates(setting: Setting, gain: float, studies: int, tests) -> list[float]:
    """The percentage of studies of two taggers in which each test finds a difference."""
    random = np.random.default_rng(0)
    pairs = (study(setting, gain, random) for _ in range(studies))
    return (100 * np.mean([[test(*systems) for test in tests] for systems in pairs], axis=0)).tolist()


def rules(studies: int) -> list[dict]:
    """Three rules for the error over seeds and documents, on the same studies: false claims, or power."""
    tests = {"twice": partial(simpler, once=False), "no caution": partial(simpler, once=True), "ours": ours}
    noisy = Setting(3, *NOISES["seeds differ"])
    rows = [
        (f"{name}, {seeds} seeds", partial(study, Setting(seeds, *NOISES[name])), gain)
        for name, gain in zip(NOISES, (1, 1, None, 2, None), strict=True)
        for seeds in (3, 5)
        if gain
    ]
    rows += [
        ("3 noisy seeds against 3 steady ones", partial(study, noisy, seed=0.005), 0),
        ("3 noisy seeds against 10 steady ones", partial(study, noisy, seeds=10, seed=0.005), 0),
        ("3 noisy seeds against a deterministic tagger", partial(study, noisy, seeds=1, seed=0), 0),
    ]
    found = []
    for name, draw, gain in rows:
        random = np.random.default_rng(zlib.crc32(name.encode()))
        pairs = (draw(gain, random) for _ in range(max(studies // 2, 1) if gain else studies))
        claims = 100 * np.mean([[test(*systems) for test in tests.values()] for systems in pairs], axis=0)
        found.append({"case": name, "gain": gain, **dict(zip(tests, claims.tolist(), strict=True))})
    return found


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    claims: Callable[[float, Random], bool]
    """Whether one study with this true gain makes the claim."""
    true_at: float | None = None
    false_at: float = 0

    def rate(self, gain: float, studies: int) -> float:
        random = np.random.default_rng(zlib.crc32(f"{self.kind} {self.name} {gain}".encode()))
        return 100 * float(np.mean([self.claims(gain, random) for _ in range(studies)]))


def cases() -> list[Case]:
    """Only the kinds `limit` and `not used` may pass 5%."""
    p = partial
    some, three = p(study, SOME), replace(SOME, seeds=3)
    noisy, twelve = Setting(3, *NOISES["seeds differ"]), p(scores, seeds=(12, 12))
    macro, mean = p(study, replace(SOME, formula="macro_f1")), p(pair, formula="mean")
    one_sided, uneven = p(study, noisy, seeds=1, seed=0), p(scores, spreads=(1, 3))
    five_noisy = p(study, replace(noisy, seeds=5), seed=0.005)
    few, mixed = p(scores, seeds=(3, 10), spreads=(2, 1)), (0, 0, 0, 1, 1, -1)
    by_kind = {
        "difference": [
            *(
                (f"{name}, {seeds} seeds", p(pair, p(study, Setting(seeds, *noise))), 2)
                for name, noise in NOISES.items()
                for seeds in (3, 5)
            ),
            ("seeds differ, 2 seeds", p(pair, p(study, replace(noisy, seeds=2))), 4),
            ("5 noisy seeds against 5 steady ones", p(pair, five_noisy), 4),
            ("3 noisy seeds against 10 steady ones", p(pair, p(study, noisy, seeds=10, seed=0.005)), 4),
            ("3 noisy seeds against a deterministic tagger", p(pair, one_sided), 4),
            ("two deterministic taggers", p(pair, p(study, replace(SOME, seeds=1, seed=0))), 2),
            ("runs with the same seed are correlated", p(pair, p(study, SOME, shared=0.5)), 2),
            ("15 documents", p(pair, p(study, replace(SOME, documents=15))), 4),
            ("macro F1 with a rare type", p(pair, macro, formula="macro_f1"), 4),
            ("500 questions, 5 seeds", p(mean, p(answers, seeds=5)), 5),
            ("500 questions, one run each", p(mean, answers), 5),
            ("scores only, 3 seeds", p(pair, p(scores, seeds=(3, 3))), 2),
            ("scores only, 5 seeds", p(pair, scores), 2),
            ("scores only, 3 seeds against 5", p(pair, p(scores, seeds=(3, 5))), 2),
            ("scores only, 3 noisy seeds against 10", p(pair, few), 4),
            ("scores only, 2 seeds against 10", p(pair, p(scores, seeds=(2, 10))), 4),
        ],
        "margin": [
            ("equivalent, taggers", p(pair, some, claims=["equivalent"], margin=2), 0, 2),
            ("no-gain, taggers", p(pair, some, claims=NO_GAIN, margin=2), 0, 2),
            ("no-loss, taggers", p(pair, some, claims=NO_LOSS, margin=2), 0, -2),
            ("equivalent, scores only", p(pair, scores, claims=["equivalent"], margin=2), 0, 2),
            ("no-gain, scores only", p(pair, scores, claims=NO_GAIN, margin=2), 0, 2),
            (
                "no-loss, 200 questions that seldom disagree",
                p(mean, p(answers, questions=200, own=0.003), claims=NO_LOSS, margin=2),
                0,
                -2,
            ),
        ],
        "any verdict": [
            ("no difference", any_false, None, 4),
            ("a gain at the margin", p(any_false, at=[1]), None, 4),
            ("3 at 0 and 3 at the margin", p(any_false, at=mixed), None, 5),
            ("3 at 0 and 3 at the margin, 50 seeds", p(any_false, at=mixed, seeds=50), None, 4.5),
            ("1 at 0 and 5 at the margin, 50 seeds", p(any_false, at=[0] + [1] * 5, seeds=50), None, 4.5),
            ("1 at 0 and 1 at the margin, looks", p(any_false, at=[0, 1], seeds=12, looks=LOOKS), None, 5),
        ],
        "family": [
            ("6 comparisons, scores only", family, 2),
            ("6 comparisons, 3 of them real gains", p(family, real=3), 2),
            ("6 comparisons of taggers, 3 seeds", p(tagger_family, setting=three), 2),
            ("10 datasets, 3 noisy seeds against a deterministic tagger", p(on_any_dataset, one_sided), 4),
            ("6 comparisons, no-gain", p(family, margin=3), 0, 3),
            ("one of 6 is equivalent, 50 seeds", equivalent_in_family, 0, 1),
        ],
        "pooled": [
            ("3 datasets of taggers", p(pooled, some), 1),
            ("8 datasets, 3 seeds", p(pooled, p(scores, seeds=(3, 3)), offsets=[0] * 8), 1),
            ("gains and losses that cancel", p(pooled, scores, offsets=(2, 2, -4)), 1),
            ("2 datasets, 3 noisy seeds against 10", p(pooled, few, offsets=(0, 0)), 2),
            ("3 of 4 datasets share runs", overlapping, 2),
            ("no-gain on 3 datasets", p(pooled, scores, claims=NO_GAIN, margin=1), 0, 1),
            ("a new dataset is outside its interval", misses_new_dataset),
        ],
        "heterogeneity": [
            ("3 datasets of taggers", p(disagree, some, count=3), 2),
            ("3 datasets, 3 seeds", p(disagree, p(scores, seeds=(3, 3)), count=3), 2),
            ("15 datasets, 3 seeds", p(disagree, p(scores, seeds=(3, 3)), count=15), 2),
            ("6 datasets, 10 seeds", p(disagree, p(scores, seeds=(10, 10)), count=6), 1),
        ],
        "effect": [
            ("main effect", p(factorial, effect="a"), 1),
            ("main effect, 3 correlated seeds", p(factorial, effect="a", seeds=3, shared=0.5), 2),
            ("interaction", p(factorial, effect="a:b"), 2),
            ("main effect of taggers, 3 seeds", p(factorial, effect="a", setting=three), 2),
            ("any of 6 effects, correlated seeds", p(factorial, shared=0.5), 2),
        ],
        "looks": [
            ("scores only", p(pair_with_looks, twelve), 2),
            ("taggers", p(pair_with_looks, p(study, replace(noisy, seeds=12))), 2),
            ("no-gain", p(pair_with_looks, twelve, claims=NO_GAIN, margin=2), 0, 2),
            ("6 comparisons with one baseline, 3 real", p(family, seeds=12, looks=LOOKS, real=3), 2),
            ("pooled, gains and losses that cancel", pooled_with_looks, 1),
            ("main effect, correlated seeds", p(factorial, effect="a", seeds=12, shared=0.5, looks=LOOKS), 1),
        ],
        "no warning": [
            (
                "scores only, 2 noisy seeds against 3",
                p(unflagged, p(scores, seeds=(2, 3), spreads=(3, 1))),
                8,
            ),
            ("10 datasets, scores only, 5 noisy seeds against 5", p(unflagged, uneven, count=10), 4),
        ],
        "limit": [
            ("scores only, 2 noisy seeds against 3", p(pair, p(scores, seeds=(2, 3), spreads=(3, 1))), 8),
            ("10 datasets of taggers, 5 noisy seeds against 5 steady ones", p(on_any_dataset, five_noisy)),
            ("scores only, 6 noisy variants against one, 3 seeds", p(family, seeds=3, spread=3), 4),
            ("10 datasets, scores only, 5 noisy seeds against 5", p(on_any_dataset, uneven), 4),
        ],
        "not used": [
            (
                "seeds only, where documents matter",
                lambda g, r: seeds_only(*study(replace(SOME, document=0.3), g, r)),
            ),
            ("documents only, where seeds differ", lambda g, r: documents_only(*study(noisy, g, r))),
            ("an uncorrected test at each look", lambda g, r: peeking(*twelve(g, r))),
            ("pooling that ignores shared runs", p(overlapping, groups=())),
            ("Cochran's Q, 15 datasets", p(disagree, p(scores, seeds=(3, 3)), count=15, cochran=True)),
        ],
    }
    return [Case(kind, *row) for kind, rows in by_kind.items() for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=4000, help="per case; a fifth as many for power")
    parser.add_argument("--only", default="", help="the cases with this in their kind or name")
    parser.add_argument("--json", action="store_true", help="print the rates, in percent, as JSON")
    options = parser.parse_args()
    studies, rows = options.studies, []
    if not options.json:
        print("| Kind | Case | False claims | Power | At a gain of |\n|---|---|--:|--:|--:|")
    for case in cases():
        if options.only not in f"{case.kind} {case.name}":
            continue
        false = case.rate(case.false_at, studies)
        power = None if case.true_at is None else case.rate(case.true_at, max(studies // 5, 1))
        rows.append(
            {"kind": case.kind, "case": case.name, "false": false, "power": power, "gain": case.true_at}
        )
        if not options.json:
            found = " | " if power is None else f"{power:.0f}% | {case.true_at}"
            print(f"| {case.kind} | {case.name} | {false:.1f}% | {found} |", flush=True)
    error = 100 * (ALPHA * (1 - ALPHA) / studies) ** 0.5
    compared = rules(studies) if options.only in "rules" else []
    if options.json:
        found = {"studies": studies, "standard_error": error, "cases": rows, "rules": compared}
        print(json.dumps(found, indent=1))
        return
    if compared:
        print("\n| Case | True gain | Counted twice | Once, no caution | Ours |\n|---|--:|--:|--:|--:|")
    for name, gain, *found in (row.values() for row in compared):
        print(f"| {name} | {gain} |", *(f"{rate:.1f}% |" for rate in found))
    print(f"\nA rate of 5% has a standard error of {error:.1f} points.")


if __name__ == "__main__":
    main()

"""How often does the report's test cry wolf, and how often does it see a real gain?

    python benchmarks/calibration.py [--studies 1000]

Each simulated study draws a new test set and new seeds for two taggers. A tagger finds a mention when its
skill, plus the effects below, is above zero. With no true gain the two are exchangeable, so every
"better" or "worse" is a false positive.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, ttest_ind

from ablate.report.stats import ALPHA, System, difference, from_counts

F1 = 80.0
NEAR_MISS = 0.6
"""The share of mentions whose miss also gives a wrong prediction, as a boundary error does."""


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


SETTINGS = {
    "little noise of either kind": (0.005, 0.02),
    "seeds differ": (0.06, 0.02),
    "documents favour one tagger": (0.005, 0.3),
    "both": (0.06, 0.3),
}


def study(setting: Setting, gain: float, random: np.random.Generator) -> tuple[System, System]:
    """Two taggers on one test set. Over all seeds and documents, B's F1 is about `gain` above A's."""
    gold = 1 + random.poisson(9, setting.documents)
    document = np.repeat(np.arange(setting.documents), gold)
    starts = np.cumsum(gold) - gold
    difficulty = random.normal(0, 0.5, len(gold))[document] + random.normal(0, 1, len(document))
    near = random.random(len(document)) < NEAR_MISS
    spread = np.sqrt(0.5**2 + 1 + setting.seed**2 + setting.document**2 + setting.mention**2)
    systems = []
    for f1 in (F1, F1 + gain):
        recall = f1 * (1 + NEAR_MISS) / (200 - f1 * (1 - NEAR_MISS))
        skill = spread * norm.ppf(recall) + random.normal(0, setting.seed, (setting.seeds, 1))
        luck = random.normal(0, setting.document, len(gold))[document]
        found = skill + luck + random.normal(0, setting.mention, (setting.seeds, len(document))) > difficulty
        columns = [found, found | near, np.ones_like(found)]
        counts = np.stack([np.add.reduceat(column.astype(float), starts, axis=1) for column in columns], -1)
        systems.append(System(from_counts(counts.sum(1), "f1"), counts))
    return systems[0], systems[1]


def ours(a: System, b: System) -> bool:
    return difference(a, b).p < ALPHA


def seeds_only(a: System, b: System) -> bool:
    """Welch's test on the seeds' scores."""
    return ttest_ind(a.values, b.values, equal_var=False).pvalue < ALPHA


def documents_only(a: System, b: System) -> bool:
    """A paired bootstrap on one run of each."""
    return ours(*(System(side.values[:1], side.counts[:1], deterministic=True) for side in (a, b)))


def rates(setting: Setting, gain: float, studies: int, tests) -> list[float]:
    """The percentage of studies in which each test finds a difference."""
    random = np.random.default_rng(0)
    pairs = (study(setting, gain, random) for _ in range(studies))
    return (100 * np.mean([[test(*pair) for test in tests] for pair in pairs], axis=0)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000, help="per cell; a quarter as many for power")
    studies = parser.parse_args().studies
    print("| Noise | Seeds | No gain: ours | Seeds only | Documents only | Gain 1: ours | Gain 2 | Gain 4 |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, (seed, document) in SETTINGS.items():
        for seeds in (3, 5):
            setting = Setting(seeds, seed, document)
            found = rates(setting, 0, studies, [ours, seeds_only, documents_only])
            power = [rates(setting, gain, max(studies // 4, 1), [ours])[0] for gain in (1, 2, 4)]
            cells = [*(f"{rate:.1f}%" for rate in found), *(f"{rate:.0f}%" for rate in power)]
            print(f"| {name} | {seeds} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

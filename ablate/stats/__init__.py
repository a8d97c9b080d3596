"""The statistics behind verdicts, on plain arrays. docs/reference/statistics.md describes the methods.

A `System` is one variant's runs on one dataset. `decide` answers all of a study's questions from its systems,
for the report and for the runner alike. Its parts also serve alone: `difference`, `contrast` and `pool`
estimate, and `judge` turns a family of estimates into verdicts.
"""

from ablate.stats.decisions import Decisions, decide
from ablate.stats.differences import ALPHA, MAX_SEEDS, Difference, contrast, difference
from ablate.stats.effects import effect_weights
from ablate.stats.looks import Looks
from ablate.stats.pooling import Pooled, pool
from ablate.stats.systems import System, from_counts
from ablate.stats.verdicts import Finding, Verdict, holm, judge, verdict

__all__ = [
    "ALPHA",
    "MAX_SEEDS",
    "Decisions",
    "Difference",
    "Finding",
    "Looks",
    "Pooled",
    "System",
    "Verdict",
    "contrast",
    "decide",
    "difference",
    "effect_weights",
    "from_counts",
    "holm",
    "judge",
    "pool",
    "verdict",
]

"""How often Welch's test errs. Its degrees of freedom are estimates, and poor ones with few seeds."""

from functools import lru_cache

import numpy as np
from scipy.special import expit, log_expit, softmax, stdtr, stdtrit

TOLERANCE = 1.1
"""A test counts as liberal once it may err this many times as often as its level says."""


@lru_cache(maxsize=1024)
def worst_rate(first: int, second: int, level: float) -> float:
    """The false-positive rate at `level` for normal samples of these sizes, at the worst variance ratio."""
    a, b = first - 1, second - 1
    # Log ratios of the two means' variances. The estimated one is the true one plus the log of an F variate,
    # and given that variate, the test statistic is a multiple of Student's t on a + b degrees of freedom.
    estimated, true = np.arange(-24, 24.1, 0.25), np.arange(-10, 10.1, 0.5)[:, None]
    freedom = 1 / (expit(estimated) ** 2 / a + expit(-estimated) ** 2 / b)
    odds = estimated - true + np.log(a / b)
    density = softmax(a / 2 * log_expit(odds) + b / 2 * log_expit(-odds), axis=1)
    scale = np.sqrt((a + b) * (expit(true) * expit(odds) / a + expit(-true) * expit(-odds) / b))
    critical = np.abs(stdtrit(freedom, max(level, 1e-30) / 2))
    return float((density * 2 * stdtr(a + b, -critical * scale)).sum(1).max())

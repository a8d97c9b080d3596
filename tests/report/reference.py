"""The test over seeds and documents of docs/reference/statistics.md, in loops, with none of our code."""

from math import sqrt
from statistics import fmean, variance

from scipy.stats import t


def f1(rows):
    correct, predicted, gold = map(sum, zip(*rows, strict=True))
    return 200 * correct / (predicted + gold)


def interval(a, b):
    """Low, high and p of B minus A. A side is its runs' counts by document; one run means deterministic."""
    size = len(a[0])

    def jackknife(scores):
        return (size - 1) ** 2 / size * variance(scores)

    def left_out(side):
        return [[f1(run[:at] + run[at + 1 :]) for run in side] for at in range(size)]

    delta = fmean(map(f1, b)) - fmean(map(f1, a))
    documents = jackknife([fmean(y) - fmean(x) for x, y in zip(left_out(a), left_out(b), strict=True)])
    squared, total, parts = documents, documents, [(documents, size - 1)]
    random = [side for side in (a, b) if len(side) > 1]
    for side in random:
        n, spread, rows = len(side), variance(map(f1, side)), left_out(side)
        scatter = sum(jackknife([row[seed] - fmean(row) for row in rows]) for seed in range(n)) / (n - 1)
        squared += max(spread - scatter, 0) / n
        matched = len(random) == 2 and n == max(map(len, random))
        spread *= max(0.75 + 4 / (n - 1) ** 2, 1) if matched else 1 + 8 / (n - 1) ** 2
        if spread > scatter:
            total += (spread - scatter) / n
            parts.append((spread / n, n - 1))
    freedom = max(total**2 / sum(part**2 / degrees for part, degrees in parts), min(d for _, d in parts))
    reach = t.ppf(0.975, freedom) * sqrt(squared)
    return delta - reach, delta + reach, 2 * t.sf(abs(delta) / sqrt(squared), freedom)

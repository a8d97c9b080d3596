"""Replay searches over stored curves, to compare warm-ups of the median pruner. Trains nothing.

    python benchmarks/warmup.py [STORE]

A replay draws 10 runs in a random order, lets the first 3 finish, and prunes the rest as a search would.
With no store, the curves are those of warmup_curves.json, which says how they were trained.
"""

import json
import random
import sys
from pathlib import Path
from statistics import fmean, median

from ablate.engine.pruning import Pruned, Pruner, fair_warmup
from ablate.store.results import Epoch

TRIALS, STARTUP, REPLAYS = 10, 3, 300
RULES = {
    "5": lambda finished: 5,
    "10": lambda finished: 10,
    "auto": fair_warmup,
    "15": lambda finished: 15,
    "median best epoch": lambda finished: int(median(max(curve, key=curve.get) for curve in finished)),
}


def stop(curve, finished, warmup):
    """The epoch after which the curve is pruned, if it is. Optuna's rule, without the cost of its objects."""
    for epoch in range(warmup, len(curve) + 1):
        others = [other[epoch] for other in finished if epoch in other]
        if others and max(curve[:epoch]) < median(others):
            return epoch
    return None


def replay(curves, rule, check):
    finished, epochs = [], 0
    for number, curve in enumerate(curves):
        at = stop(curve, finished, rule(finished)) if number >= STARTUP else None
        if check and number >= STARTUP:
            pruner = Pruner(direction="max", startup=STARTUP, warmup=rule(finished), finished=finished)
            try:
                pruner.check([Epoch(epoch=n, loss=None, dev=dev) for n, dev in enumerate(curve, 1)])
                assert at is None
            except Pruned as pruned:
                assert at == pruned.epoch
        epochs += at or len(curve)
        finished += [] if at else [dict(enumerate(curve, 1))]
    regret = max(map(max, curves)) - max(max(curve.values()) for curve in finished)
    pruned = (len(curves) - len(finished)) / (len(curves) - STARTUP)
    return regret > 0, regret, pruned, pruned == 1, epochs / sum(map(len, curves))


def main():
    if sys.argv[1:]:
        results = [
            json.loads(path.read_bytes()) for path in sorted(Path(sys.argv[1]).glob("runs/*/result.json"))
        ]
        sign = {"max": 1, "min": -1}
        curves = [
            [sign[r["metric"]["direction"]] * e["dev"] for e in r["curve"]] for r in results if r["curve"]
        ]
    else:
        curves = [
            run["dev"]
            for run in json.loads(Path(__file__).with_name("warmup_curves.json").read_bytes())["runs"]
        ]
    draw = random.Random(0)
    orders = [draw.sample(curves, TRIALS) for _ in range(REPLAYS)]
    print(f"{len(curves)} curves, {REPLAYS} replays\n")
    print("| Warm-up | Best trial lost | Score lost | Pruned after start-up | All pruned | Epochs |")
    print("|---" * 6 + "|")
    for name, rule in RULES.items():
        rows = [replay(order, rule, check=index < 3) for index, order in enumerate(orders)]
        lost, regret, pruned, every, cost = map(fmean, zip(*rows, strict=True))
        print(f"| {name} | {lost:.0%} | {regret:.2f} | {pruned:.0%} | {every:.0%} | {cost:.0%} |")


if __name__ == "__main__":
    main()

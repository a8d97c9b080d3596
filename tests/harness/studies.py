"""Studies that cost next to nothing."""

TINY = """\
datasets: [sample]
seeds: 2
wandb: {mode: disabled}
base:
  words: {vectors: random, dim: 8}
  lstm: {hidden: 8}
  graph: {source: chain, units: 4}
  train: {lr: 1e-3, max_epochs: 4}
"""
"""Needs no vectors and no parser. A test adds the variants."""
QUIET = {"wandb": {"mode": "disabled"}}
TOY = {
    "task": "toy",
    "datasets": ["toy"],
    "seeds": 2,
    "variants": {"a": {}, "b": {"x": 1.0, "against": "a"}},
    **QUIET,
}
TOY_SEARCH = {"trials": 4, "space": {"x": {"low": 0.0, "high": 1.0}}}
LIT = {
    "datasets": ["lit:Data"],
    "seeds": 1,
    "base": {
        "module": "lit:Net",
        "metric": {"name": "error", "direction": "min"},
        "train": {"max_epochs": 6},
    },
    "variants": {"net": {}},
    **QUIET,
}
LIT_SEARCH = {"trials": 4, "startup": 2, "warmup": 2, "space": {"options.lr": [0.05, 0.02, 1e-4, 1e-5]}}

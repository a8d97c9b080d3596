# Dimension, depth and heads together: 20 of the 60 combinations, chosen by their dev scores.
# With Optuna: ablate search sweeps/optuna/all.yaml (`ablate run` adds final runs and the report).
# With W&B: sweeps/wandb/all.yaml is this search, as `ablate sweep export` writes it.
name: search-all
datasets: [ncbi-disease]
seeds: 5
base:
  train: {lr: 2e-3, max_epochs: 25}
variants:
  gat: {model: gat}
search:
  sampler: tpe
  pruner: median
  trials: 20
  space:
    words.dim: [50, 100, 200, 300]
    graph.layers: [1, 2, 3]
    graph.heads: [1, 2, 4, 6, 8]

# How many attention heads? Each number is tried once, on dev.
# With Optuna: ablate search sweeps/optuna/heads.yaml (`ablate run` adds final runs and the report).
# With W&B: sweeps/wandb/heads.yaml is this search, as `ablate sweep export` writes it.
name: search-heads
datasets: [ncbi-disease]
seeds: 5
base:
  train: {lr: 2e-3, max_epochs: 25}
  # Each head adds 50 units. For a fixed width: graph: {units: 240, units_per: layer}
variants:
  gat: {model: gat}
search:
  sampler: grid
  pruner: none
  trials: 5
  space: {graph.heads: [1, 2, 4, 6, 8]}

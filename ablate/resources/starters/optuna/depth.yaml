# How many graph layers? Each depth is tried once for each kind of layer, on dev.
# With Optuna: ablate search sweeps/optuna/depth.yaml (`ablate run` adds final runs and the report).
# With W&B: sweeps/wandb/depth.yaml is this search, as `ablate sweep export` writes it.
name: search-depth
datasets: [ncbi-disease]
seeds: 5
base:
  train: {lr: 2e-3, max_epochs: 25}
variants:
  gcn: {model: gcn}
  gat: {model: gat, against: gcn}
search:
  sampler: grid
  pruner: none
  trials: 3
  space: {graph.layers: [1, 2, 3]}

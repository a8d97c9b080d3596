# Which width of word vectors suits the GAT tagger? Each of GloVe's four is tried once, on dev.
# With Optuna: ablate search sweeps/optuna/dimension.yaml (`ablate run` adds final runs and the report).
# With W&B: sweeps/wandb/dimension.yaml is this search, as `ablate sweep export` writes it.
name: search-dimension
datasets: [ncbi-disease]
seeds: 5
base:
  train: {lr: 2e-3, max_epochs: 25}
variants:
  gat: {model: gat}
search:
  sampler: grid
  pruner: none
  trials: 4
  space: {words.dim: [50, 100, 200, 300]}

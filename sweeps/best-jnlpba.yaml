# best.yaml on JNLPBA, where the paper has 76.91.
name: best-jnlpba
notes: >-
  The preset "best" was chosen on NCBI-disease, and not tuned here. JNLPBA is three times as large, so 8 epochs
  are more steps than the preset's 18 are there.
  The vote and the refit are not like for like with a single model trained on the training split: the vote trains
  three models, and the refit also trains on dev.
datasets: [jnlpba]
seeds: [2, 3, 4]
base:
  train.max_epochs: 8
variants:
  best: {model: best}
  ensemble: {ensemble: {of: best, size: 3}, against: best}
  refitted: {model: best, refit: true, against: best}
baselines: [published]

# How near do we come to the paper's 87.80 on NCBI-disease? `bert` needs the extra `transformers`.
name: best
notes: >-
  The preset "best" was chosen on the dev split, with other seeds (levers.yaml). It has GloVe's 50-d vectors, beside
  vectors fitted to the catalogue's training text. The preset "bert" has the usual recipe, and was not tuned.
  The vote and the refit are not like for like with a single model trained on the training split: the vote trains
  three models, and the refit also trains on dev.
datasets: [ncbi-disease]
seeds: [2, 3, 4]
variants:
  best: {model: best}
  ensemble: {ensemble: {of: best, size: 3}, against: best}
  refitted: {model: best, refit: true, against: best}
  bert: {model: bert, seeds: 2, against: best}
baselines: [published]

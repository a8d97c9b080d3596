# Why is `glove` below the paper's score on JNLPBA? Wider vectors and other ways of scoring, on dev.
name: jnlpba-gap
notes: >-
  The recipe is that of corpora.yaml, with a patience of 3. The vectors of en_core_web_lg are reduced by PCA.
  The times are from a machine that had other work.
datasets: [jnlpba]
seeds: 2
evaluate: dev
metrics: [strict_f1, left_f1, right_f1, overlap_f1, untyped_f1]
base:
  model: glove
  lstm: {hidden: 200, hidden_per: layer}
  train: {optimizer: adam, lr: 4e-3, average: 0.98, max_epochs: 50, patience: 3}
variants:
  glove-50: {words: {vectors: glove.6B, dim: 50}}
  lg-200: {words: {vectors: "spacy:en_core_web_lg", dim: 200}, against: glove-50}

# All four variants, made small, on the sample corpus that ships with ablate. About a minute on two cores.
name: demo
notes: >-
  This study shows the tool and is no evidence: its corpus is tiny, model-written and model-labelled,
  and its models are a fraction of their usual size.
datasets: [sample]
seeds: 2
base:
  words: {vectors: fit, dim: 32}
  lstm: {hidden: 48, dropout: 0.3}
  graph: {units: 16, heads: 4}
  train: {lr: 1e-2, batch_size: 16, max_epochs: 20, patience: 6}
variants:
  glove: {model: glove}
  char: {model: char, against: glove}
  gcn: {model: gcn, against: char}
  gat: {model: gat, against: [gcn, char]}

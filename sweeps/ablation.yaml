datasets: [ncbi-disease]
seeds: 5
base:
  words: {vectors: glove.6B, dim: 50}
  train: {lr: 2e-3, max_epochs: 40, patience: 8, precision: bfloat16}
variants:
  glove: {model: glove}
  char: {model: char, against: glove}
  gcn: {model: gcn, against: char}
  gat: {model: gat, against: [gcn, char]}

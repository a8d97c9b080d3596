# Does bfloat16 cost accuracy? Scored on dev alone.
name: precision
datasets: [ncbi-disease]
seeds: 3
evaluate: dev
base:
  words: {vectors: glove.6B, dim: 50}
  train: {lr: 2e-3, max_epochs: 40, patience: 8}
variants:
  float32: {model: gat}
  bfloat16: {model: gat, train: {precision: bfloat16}, against: float32}

# Where Xu and Li (2021) can be read in two ways, does the other reading bring their gain? On dev alone.
name: readings
datasets: [ncbi-disease]
seeds: 3
evaluate: dev
base:
  words: {vectors: glove.6B, dim: 50}
  train: {lr: 2e-3, max_epochs: 40, patience: 8, precision: bfloat16}
variants:
  char: {model: char}
  gcn: {model: gcn, against: char}
  gcn-reversed: {model: gcn, graph.gather: head, against: char}
  gcn-symmetric: {model: gcn, graph.norm: symmetric, against: char}
  gat: {model: gat, against: char}
  gat-reversed: {model: gat, graph.gather: head, against: char}
  gat-narrow: {model: gat, graph: {units: 48, units_per: layer}, lstm.hidden_per: layer, against: char}

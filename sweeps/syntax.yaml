# Does the parse help, or only the extra layers? Does attention help, or only the width?
name: syntax
datasets: [ncbi-disease]
seeds: 5
base:
  words: {vectors: glove.6B, dim: 50}
  train: {lr: 2e-3, max_epochs: 40, patience: 8, precision: bfloat16}
variants:
  char: {model: char}
  gat-self: {model: gat, graph.source: self, against: char}
  gat-random: {model: gat, graph.source: random}
  gcn-300: {model: gcn, graph.units: 300}
  gat: {model: gat, against: [gat-self, gat-random, gcn-300]}
  skip-chain: {model: gcn, graph: {skip: true, gather: both, source: chain}}
  skip-parse: {model: gcn, graph: {skip: true, gather: both}, against: [skip-chain, char]}

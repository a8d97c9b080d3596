# Dimension, depth and heads, one at a time, on dev. It needs: python -m spacy download en_core_web_lg
name: sensitivity
notes: Every dimension is the same 300-d source, en_core_web_lg, reduced by PCA. The heads share 300 units.
datasets: [ncbi-disease]
seeds: 3
evaluate: dev
base:
  words: {vectors: "spacy:en_core_web_lg", dim: 200}
  train: {lr: 2e-3, max_epochs: 40, patience: 8, precision: bfloat16}
variants:
  gcn: {model: gcn}
  gat: {model: gat, graph: {units: 300, units_per: layer}, against: gcn}
factors:
  gcn: {graph.layers: [1, 2, 3]}
  gat: {words.dim: [50, 100, 200, 300], graph.layers: [1, 2, 3], graph.heads: [1, 2, 4, 6]}

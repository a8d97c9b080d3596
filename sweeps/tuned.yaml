# Does the order of the four variants survive equal tuning? It needs: python -m spacy download en_core_web_lg
name: tuned
notes: Every dimension is the same 300-d source, en_core_web_lg, reduced by PCA.
datasets: [ncbi-disease]
seeds: 3
base:
  words: {vectors: "spacy:en_core_web_lg", dim: 200}
  train: {lr: 2e-3, max_epochs: 30, patience: 6}
variants:
  glove: {model: glove}
  char: {model: char, against: glove}
  gcn: {model: gcn, against: char}
  gat: {model: gat, against: [gcn, char]}
search:
  trials: 10
  startup: 3
  batch: 1
  pruner: median
  space:
    train.lr: {low: 5e-4, high: 8e-3, log: true}
    lstm.dropout: {low: 0.2, high: 0.6, step: 0.1}
    words.dim: [50, 100, 200, 300]
    graph.layers: [1, 2, 3]
    graph.heads: [1, 2, 4, 6]

# All tables of Xu and Li (2021) on both corpora, with GloVe's four sizes. It wants a GPU.
# Table 2 is the ablation, Tables 3 and 4 the published rows, and Tables 5 and 6 the factors.
name: paper
datasets: [ncbi-disease, jnlpba]
seeds: 5
base:
  words: {vectors: glove.6B, dim: 200}
  train: {optimizer: nadam, lr: 5e-4, max_epochs: 100}
variants:
  glove: {model: glove, label: GloVe + BiLSTM}
  char: {model: char, label: + char, against: glove}
  gcn: {model: gcn, label: + char + GCN, against: char}
  gat: {model: gat, label: + char + GAT, against: [gcn, char]}
factors:
  gat: {words.dim: [50, 100, 200, 300], graph.layers: [1, 2, 3]}
factors_on: test
baselines: [published]

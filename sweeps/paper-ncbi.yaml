# Table 2 of Xu and Li (2021) on NCBI-disease, at the paper's settings, with seeds.
name: paper-ncbi
datasets: [ncbi-disease]
seeds: 5
base:
  words: {vectors: glove.6B, dim: 200}
  train: {optimizer: nadam, lr: 5e-4, max_epochs: 100}
variants:
  glove: {model: glove, label: GloVe + BiLSTM}
  char: {model: char, label: + char, against: glove}
  gcn: {model: gcn, label: + char + GCN, against: char}
  gat: {model: gat, label: + char + GAT, against: [gcn, char]}
baselines: [published]

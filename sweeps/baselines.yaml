# The paper's models and ours against baselines that run here, on the same splits, seeds and test.
name: baselines
notes: >-
  Only the preset "strong" was tuned, on dev and before this study. The other neural rows share one rate, patience and limit of epochs, and the CRFs
  have their default penalties. Each baseline is our own model of a published system's kind, and not that system.
  All word vectors are GloVe's 50-d ones, where the published systems had wider or biomedical vectors.
  A subset of GloVe with all its vectors for these corpora's words gives the same set-up as the whole.
  The times are wall times on a machine that had other work, and do not rank the models.
datasets: [ncbi-disease]
seeds: 3
base:
  words: {vectors: glove.6B, dim: 50}
  train: {lr: 2e-3, max_epochs: 40, patience: 8, precision: bfloat16}
variants:
  dictionary: {}
  crf: {against: dictionary}
  crf-clusters: {against: crf}
  char: {seeds: 5, against: crf}
  gat: {seeds: 5, against: char}
  twin: {against: char}
  semi-crf: {against: char}
  bilstm-cnn-crf: {against: char}
  bilstm-crf: {against: char}
  attention-crf: {against: bilstm-crf}
  features-crf: {against: bilstm-crf}
  multitask: {against: bilstm-crf}
  transformer: {against: bilstm-crf}
  strong: {seeds: 5, against: [gat, bilstm-cnn-crf]}
baselines: [published]

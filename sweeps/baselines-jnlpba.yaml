# The paper's GAT against its rivals on JNLPBA, the corpus of its Table 3.
name: baselines-jnlpba
notes: >-
  Every neural row has the word vectors, BiLSTM size and training settings of the preset "fast", with a patience
  of 3. None was tuned on JNLPBA. Each baseline is our own model of a published system's kind, and not that system.
  All word vectors are GloVe's 50-d ones, where the published systems had wider or biomedical vectors.
  The transformer is frozen. Its training time leaves out encoding the corpus, which is done once for all runs.
datasets: [jnlpba]
seeds: 2
base:
  words: {vectors: glove.6B, dim: 50, scale: 1.0, dropout: 0.1}
  lstm.hidden: 96
  train: {lr: 5e-3, average: 0.99, max_epochs: 10, patience: 3}
variants:
  gat: {}
  dictionary: {against: gat}
  crf-clusters: {against: gat}
  twin: {against: gat}
  attention-crf: {against: gat}
  multitask: {against: gat}
  transformer: {against: gat}
baselines: [published]

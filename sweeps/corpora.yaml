# Does the dependency parse help biomedical NER? The paper's four models, and a control, on eight corpora.
name: corpora
notes: >-
  All variants share one training recipe, chosen on the dev splits of ex-ptm and bionlp13pc. The BiLSTM has the paper's
  200 units in all, 100 in each direction. The vectors are those of en_core_web_lg, not GloVe, reduced by PCA.
  The times are from a machine that had other work.
datasets: [ex-ptm, bionlp13pc, bionlp13ge, bionlp11id, bionlp13cg, ncbi-disease, bc5cdr, bionlp11epi]
seeds: 3
margin: 1.0
base:
  words: {vectors: "spacy:en_core_web_lg", dim: 200}
  lstm: {hidden: 200, hidden_per: layer}
  train: {optimizer: adam, lr: 4e-3, average: 0.98, max_epochs: 50, patience: 6}
variants:
  glove: {model: glove}
  char: {model: char, against: glove}
  gcn: {model: gcn, against: char}
  gat-self: {model: gat, graph.source: self}
  gat: {model: gat, against: [gcn, char, gat-self]}
tables:
  main: {columns: [f1], average: true, notes: short}

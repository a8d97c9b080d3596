# Does the parse help only where there is no CRF? A factorial design of characters, a CRF and a graph layer.
name: parts
notes: >-
  The graph layer and the training recipe are those of gold-trees.yaml, on spaCy's parse. The vectors are those of
  en_core_web_lg, reduced by PCA. The times are from a machine that had other work.
datasets: [bionlp13pc, ncbi-disease]
seeds: 5
margin: 1.0
base:
  model: char
  words: {vectors: "spacy:en_core_web_lg", dim: 50, scale: 1.0, dropout: 0.1}
  chars: {layer: none}
  lstm: {hidden: 64, dropout: 0.3}
  train: {lr: 1e-2, average: 0.98, max_epochs: 16, patience: 3}
components:
  chars: {chars.layer: cnn}
  crf: {decoder.layer: crf}
  graph: {graph: {layer: gcn, skip: true, gather: both, labels: true}}
generate: factorial
variants:
  chars+graph: {against: only-chars}
  full: {against: chars+crf}
tables:
  main: {columns: [f1], average: true, notes: short}

# Do characters and a CRF help on three small corpora, and does one depend on the other?
name: three-corpora
notes: >-
  A small tagger with word vectors fitted on each training split, and at most 15 epochs. Nothing was tuned,
  and the scores are far below those of larger models. The times are from a machine that had other work.
datasets: [ex-ptm, bionlp13pc, bionlp13ge]
seeds: 3
margin: 1.0
metrics: [macro_f1, overlap_f1]
base:
  model: char
  words: {vectors: fit, dim: 50}
  chars: {layer: none}
  lstm: {hidden: 96}
  train: {optimizer: adam, lr: 5e-3, max_epochs: 15, patience: 5, precision: bfloat16}
components:
  chars: {chars.layer: cnn}
  crf: {decoder.layer: crf}
generate: factorial
tables:
  main: {columns: [precision, recall, f1], average: true, notes: short}

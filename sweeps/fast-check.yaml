# Does the preset `fast`, chosen on NCBI-disease, hold up on two smaller corpora?
name: fast-check
notes: The times are from a machine that had other work.
datasets: [bionlp13pc, ex-ptm]
seeds: 2
evaluate: dev
base:
  words: {vectors: "spacy:en_core_web_lg", dim: 50}
variants:
  features-crf: {train: {lr: 2e-3, max_epochs: 40, patience: 8}}
  fast: {against: features-crf}
  fast-25: {model: fast, label: "fast, 25 epochs", train.max_epochs: 25, against: features-crf}

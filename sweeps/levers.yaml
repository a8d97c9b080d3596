# What raises the score of a tagger without a transformer? On dev alone: the preset `best` is chosen from this.
name: levers
notes: >-
  The variants after lg-pretrained were added once the first four had run. The times are from a machine that had other work.
datasets: [ncbi-disease]
seeds: 2
evaluate: dev
base:
  model: fast
  train.max_epochs: 12
variants:
  fast: {}
  pretrained: {pretrain.text: [catalogue], against: fast}
  lg: {words: {vectors: "spacy:en_core_web_lg", dim: 300, tune: false}, against: fast}
  lg-pretrained:
    words: {vectors: "spacy:en_core_web_lg", dim: 300, tune: false}
    pretrain.text: [catalogue]
    against: [lg, pretrained]
  pretrained-300: {pretrain: {text: [catalogue], dim: 300}, against: pretrained}
  pretrained-pos: {pretrain.text: [catalogue], features.pos: true, against: pretrained}
  pretrained-large:
    pretrain.text: [catalogue]
    lstm.hidden: 192
    train: {lr: 3e-3, average: 0.995, max_epochs: 18}
    against: pretrained

# How much does training data help, and how well does a tagger of diseases carry over to another corpus?
name: transfer
notes: >-
  Both models are deterministic, so each has one run, and the intervals count the test set alone. Each fraction is one
  subset of the training split. The times are from a machine that had other work.
datasets:
  - {name: ncbi-disease, fraction: [0.1, 0.25, 0.5, 1], also_test: [bc5cdr-disease]}
margin: 1.0
variants:
  dictionary: {}
  crf: {features.pos: false, against: dictionary}

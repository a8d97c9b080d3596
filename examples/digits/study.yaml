# What does each part of a small classifier add? Under a minute on two cores.
name: digits
notes: >-
  The data are scikit-learn's copy of the Optical Recognition of Handwritten Digits test set
  (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository), split at random.
datasets:
  - {name: digits, module: "digits:Digits"}
seeds: 3
base:
  module: digits:Classifier
  options: {lr: 1e-2}
  data: {batch_size: 100}
  metric: {name: accuracy, direction: max}
  train: {max_epochs: 10}
components:
  hidden: {options.hidden: 64}
  norm: {options.norm: true}
  dropout: {options.dropout: 0.2}
generate: leave-one-out

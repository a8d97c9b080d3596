# The place to start for NER: the preset `fast`, and what its parts are worth. It downloads GloVe (862 MB).
# For your own corpus, write `datasets: [{name: mine, all: corpus.tsv}]`.
name: fast
datasets: [ncbi-disease]
seeds: 5
margin: 1.0
base:
  model: fast
  # train.precision: bfloat16    # faster on a processor that supports it
  # train.max_epochs: 25         # for a training split of under 100,000 tokens
variants:
  full: {}
  no-chars: {chars.layer: none, against: full}
  no-crf: {decoder.layer: softmax, against: full}

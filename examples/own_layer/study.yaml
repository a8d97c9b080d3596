# Does a gated graph layer beat graph attention? On the sample corpus, so that it takes a minute.
name: own-layer
notes: This study shows how to ablate your own layer. Its corpus is tiny and model-labelled, so it is no evidence.
datasets: [sample]
seeds: 2
base:
  words: {vectors: fit, dim: 32}
  lstm: {hidden: 48, dropout: 0.3}
  graph: {units: 16, heads: 4}
  train: {lr: 1e-2, batch_size: 16, max_epochs: 10}
variants:
  gat: {model: gat}
  ours: {model: gat, graph: {layer: "my_layers:Gated", options: {gate: 0.5}}, against: gat}
factors:
  ours: {graph.options.gate: [0.1, 0.5]}

# Would the parse help if it were right? Gold trees against spaCy's, on JNLPBA's sentences in the GENIA treebank.
name: gold-trees
notes: >-
  The graph layer is a GCN with a skip connection, arcs in both directions and dependency labels. There is no CRF, which
  leaves the graph the most to gain. The training recipe was chosen on the dev split of bionlp13pc, with the graph layer.
  The vectors are those of en_core_web_lg, reduced by PCA. The times are from a machine that had other work.
datasets: [{name: jnlpba-gold-trees, folds: 5}]
seeds: 3
margin: 1.0
base:
  words: {vectors: "spacy:en_core_web_lg", dim: 50, scale: 1.0, dropout: 0.1}
  lstm: {hidden: 64, dropout: 0.3}
  graph: {skip: true, gather: both, labels: true}
  train: {lr: 1e-2, average: 0.98, max_epochs: 16, patience: 3}
variants:
  no-graph: {model: char}
  self-loops: {model: gcn, graph.source: self}
  spacy: {model: gcn, against: [no-graph, self-loops]}
  gold: {model: gcn, parser: gold, against: [no-graph, self-loops, spacy]}

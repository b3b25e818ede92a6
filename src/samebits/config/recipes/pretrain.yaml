# Pre-train a new BERT on the rows themselves, fine-tune it if there is a task, and export vectors.
lr: 1.0e-3
epochs: 3
data:
  train: data/wordnet/nouns.csv
  id: id
  columns:
    lemmas: text
    definition: text
model:
  name: null
  max_length: 128
  pooling: mean
  scratch:
    layers: 2
    width: 128
    heads: 2
    vocabulary: 4000
pretrain:
  epochs: 10
  lr: 2.0e-3
  dropout: 0.0
  align:
    weight: 1.0
tasks:
  category:
    kind: classify
    target: category

# Fine-tune a text encoder. What is not set here takes the schema's default.
data:
  train: data/wordnet/nouns.csv
  id: id
  columns:
    lemmas: text
    definition: text
model:
  name: sentence-transformers/all-MiniLM-L6-v2
  revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
tasks:
  category:
    kind: classify
    target: category

# Say how two entities in a text are related.
epochs: 4
data:
  train: data/wordnet_relations/pairs.csv
  id: id
  columns:
    text: span
  spans:
    subject: {column: subject, start: subject_start, end: subject_end, type: subject_type}
    object: {column: object, start: object_start, end: object_end, type: object_type}
model:
  name: sentence-transformers/all-MiniLM-L6-v2
  revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
  max_length: 128
tasks:
  relation:
    kind: relation
    target: relation
    null_label: no_relation

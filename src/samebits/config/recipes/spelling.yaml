# Find and correct spelling errors. It learns from clean text, from noisy and clean pairs, or both.
lr: 3.0e-4
epochs: 2
data:
  train: data/wordnet_phrases/phrases.txt
  lines: clean
  columns:
    noisy: words
  spelling:
    words: [data/english/words.txt]
    misspellings: [data/english/misspellings.csv]
  extra:
    variants: false
  split:
    group: clean
    valid: 0.05
    test: 0.05
model:
  name: sentence-transformers/all-MiniLM-L6-v2
  revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
  layers: 3
  pooling: mean
  dropout: 0.0
tasks:
  corrected:
    kind: correct
    target: clean
  errors:
    kind: tag
    target: clean
    weight: 0.5

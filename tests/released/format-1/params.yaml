lr: 0.003                     # peak learning rate of the encoder
epochs: 2                     # passes over the training rows
batch_size: 16                # rows per step
seed: 0                       # decides head, row order and dropout; never the held-out rows
shards: 2                     # parts of a step, run side by side or in turn to save memory

data:
  train: train.csv            # CSV, TSV, JSON Lines, Parquet or xlsx; compressed too
  valid: null                 # a file of validation rows; null takes them from train
  test: null                  # a file of test rows; null takes them from train
  id: id                      # a column of unique ids; null numbers the rows
  columns:                    # the model's inputs, as name: type
    subject: text
    body: text
  split_seed: 0               # decides which rows are held out
  split:
    column: null              # a column that says train, valid or test
    group: null               # rows that share a value in this column stay together
    time: null                # hold out the latest rows by this column
    valid: 0.1                # share of rows drawn for validation, if none are given
    test: 0.1                 # share of rows drawn for testing, if none are given

model:
  name: base                  # a Hugging Face model id, or a folder
  revision: null              # the model's commit on the hub; a folder needs none
  max_length: 32              # tokens per row; the longest fields are cut first
  pooling: cls                # a row's vector: cls (its first token) or mean
  dropout: null               # null keeps the model's own rates

tasks:                        # what to predict, by name
  topic:
    kind: classify            # classify, multilabel or regress
    target: topic             # the column to predict
    separator: "|"            # multilabel: what stands between the labels of a cell
    monitor: null             # picks the best checkpoint; null: accuracy, micro_f1 or rmse

train:
  head_lr: 0.01               # peak learning rate of the task's head
  warmup: 0.1                 # share of steps over which rates rise; then they fall to 0
  weight_decay: 0.01          # AdamW's, on matrices other than embeddings
  clip: 10.0                  # largest gradient norm, to tame spikes; null never clips
  evals_per_epoch: 1          # how often the validation rows are scored
  patience: 3                 # stop after this many scores without a new best

export:
  splits: [train, valid, test]  # the rows that get a vector

lr: 0.003                     # peak learning rate of the encoder
epochs: 2                     # passes over the training rows
batch_size: 16                # rows per step
seed: 0                       # decides head, row order and dropout; never the held-out rows
shards: 2                     # parts of a step, run side by side or in turn to save memory
code: null                    # a Python file with your own cleaning, types, tasks or metrics

data:
  train: train.csv            # CSV, TSV, JSON Lines, Parquet or xlsx; compressed too
  valid: null                 # a file of validation rows; null takes them from train
  test: null                  # a file of test rows; null takes them from train
  id: id                      # a column of unique ids; null numbers the rows
  columns:                    # the model's inputs, as name: type
    subject: text
    body: text
  encoding: utf-8             # of text files, such as cp1252 or utf-16
  sheet: null                 # of a workbook; null takes the one that has the columns
  header: []                  # the columns' names, for files that have no header row
  decimal: null               # "." or ","; null tells from the numbers
  date_format: null           # such as "%d/%m/%y"; null tells from the dates
  missing: []                 # cells that count as empty, such as "?"
  replace: {}                 # whole cells, as column: {old: new}
  split_seed: 0               # decides which rows are held out
  split:
    column: null              # a column that says train, valid or test
    group: null               # rows that share a value in this column stay together
    time: null                # hold out the latest rows by this column
    test_from: null           # the time at which test rows begin; null goes by share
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
  optimiser: adamw            # adamw, adam, sgd or rmsprop
  momentum: 0.9               # SGD's momentum, or Adam's first beta
  warmup: 0.1                 # share of steps over which the rates rise
  schedule: linear            # then: linear, cosine, one_cycle, restart or plateau
  cycles: 3                   # restart: how many cosine falls
  plateau:
    factor: 0.5               # multiplies the rates when the score stalls
    patience: 1               # scores in a row without a gain that count as a stall
  weight_decay: 0.01          # on weight matrices, and on what `decay` adds
  decay:
    biases: false             # whether weight_decay applies to biases
    embeddings: false         # to embedding tables
    norms: false              # to normalisation layers
  clip: 10.0                  # largest gradient norm, to tame spikes; null never clips
  clip_after: 0               # clipping starts after this step
  frozen_layers: 0            # leave the lowest layers, and the embeddings, alone
  sampler: random             # the rows of an epoch: random, sequential or balanced
  fraction: 1.0               # share of the training rows to learn from
  evals_per_epoch: 1          # how often the validation rows are scored
  patience: 3                 # stop after this many scores without a new best
  keep_best: 1                # how many of the best checkpoints are kept
  keep_every: null            # also keep the checkpoint of every n-th step
  start:
    path: null                # a copy of an earlier out/model, or of one checkpoint's folder
    strict: true              # false skips, and lists, the tensors that do not fit
    optimiser: false          # take the optimiser's state too; only checkpoints hold it
  report_to: []               # also send the curves to: tensorboard, wandb

export:
  splits: [train, valid, test]  # the rows that get a vector

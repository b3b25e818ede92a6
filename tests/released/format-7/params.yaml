lr: 0.01                      # peak learning rate of the encoder
epochs: 1                     # passes over the training rows; null suits their number
batch_size: 16                # rows or molecules per step; null suits their number
seed: 0                       # decides head, row order and dropout; never the held-out rows
folds: 1                      # above 1: cross-validate, and predict with all the models
shards: 2                     # parts of a step, run side by side or in turn to save memory
code: null                    # a Python file with your own cleaning, types, tasks or metrics

data:
  train: train.csv            # CSV, TSV, JSON, Parquet, a workbook or CoNLL
  valid: null                 # a file of validation rows; null takes them from train
  test: null                  # a file of test rows; null takes them from train
  id: id                      # a column of unique ids; null numbers the rows
  columns:                    # the inputs, as name: text, category, number, date, ...
    area: number
    heating: category
    sold: date
    lat: latitude
    lon: longitude
  encoding: null              # of files that are not Unicode; null detects it
  sheet: null                 # of a workbook; null takes the one that has the columns
  header: []                  # the columns' names, for files that have no header row
  lines: null                 # read each line of a .txt file as a row, in this column
  sentence_column: null       # merge a row per token or entity by this column
  decimal: null               # "." or ","; null tells from the numbers
  fields: {}                  # by column: max_length, separator, vectors, frozen
  spans:                      # the two entities of a span column
    markers: plain            # around the entities: plain, typed or punctuation
    inclusive: false          # whether an `end` is the last character, not the one after it
    subject:                  # with no column or start, <e1> tags give it
      column: null            # the column of its words, or of dicts as in KLUE
      start: null             # the column of its first character's place, from 0
      end: null               # the column of its end's
      type: null              # the column of its type
    object:                   # and <e2> tags this one
      column: null            # the column of its words, or of dicts as in KLUE
      start: null             # the column of its first character's place, from 0
      end: null               # the column of its end's
      type: null              # the column of its type
  scaling: quantile           # of numbers: quantile, robust or power
  rare: 4                     # in a table, a category seen this often or less is unknown
  related:                    # other tables, and the keys that lead to them
    links:                    # the foreign keys of data.train, as column: table
      customer: customers
    depth: 3                  # how many links away a neighbour may lie
    nodes: 24                 # the most neighbours of a row; the latest are kept
    until: null               # hide the rows after this time from every row
    tables:                   # by name: file, key, time, links, columns
      customers:
        file: customers.csv   # in any format that data.train may have
        time: null            # when a row became known; null takes that of the rows it links to
        lag: 0.0              # added to that time: in days, or in the unit of numeric times
        links: {}             # foreign keys, as column: table
        columns:              # its inputs, as name: category, number, date, ...
          town: category
        key: name             # the column whose values the links to this table hold
      orders:
        file: orders.csv      # in any format that data.train may have
        time: placed          # when a row became known; null takes that of the rows it links to
        lag: 0.0              # added to that time: in days, or in the unit of numeric times
        links:                # foreign keys, as column: table
          customer: customers
        columns:              # its inputs, as name: category, number, date, ...
          amount: number
        key: order            # the column whose values the links to this table hold
      items:
        file: items.csv       # in any format that data.train may have
        time: null            # when a row became known; null takes that of the rows it links to
        lag: 0.0              # added to that time: in days, or in the unit of numeric times
        links:                # foreign keys, as column: table
          order: orders
        columns:              # its inputs, as name: category, number, date, ...
          size: number
        key: null             # the column whose values the links to this table hold
  structures: null            # molecules: a table of atoms, XYZ or SDF; or their folder
  spelling:                   # for a task of the kind correct
    english: true             # start from the counts of English words and their pairs
    words: []                 # text files of more words that are right
    misspellings: []          # tables of real ones, with the columns wrong and right
    noise: 0.1                # about the share of clean words that get an error
  source: null                # where to get the files; it is shown if one is missing
  extra:
    files: []                 # more labelled rows, only to train on
    origin: null              # their column that names the original row; null takes data.id
    variants: true            # false if they are new rows, made from none of the others
  unlabelled: []              # more files to pre-train on
  date_format: null           # such as "%d/%m/%y"; null tells from the dates
  missing: []                 # cells that count as empty, such as "?"
  replace: {}                 # whole cells, as column: {old: new}
  split_seed: 0               # decides which rows are held out
  split:
    column: null              # a column that says train, valid or test
    group: null               # rows that share a value in this column stay together
    time: day                 # hold out the latest rows by this column
    test_from: null           # the time at which test rows begin; null goes by share
    valid: 0.15               # share of rows drawn for validation, if none are given
    test: 0.2                 # share of rows drawn for testing, if none are given

model:
  name: null                  # for text: a Hugging Face id, a folder, or null for a new BERT
  revision: null              # the model's commit on the hub; a folder needs none
  max_length: 256             # tokens per row; the longest fields are cut first
  pooling: cls                # a row's vector: cls (its first token) or mean
  dropout: null               # null keeps the model's own rates
  layers: null                # use only this many of a pretrained model's lowest
  scratch:
    layers: 4                 # of the BERT that is made when name is null
    width: 256                # of its vectors
    heads: 4                  # of its attention; they must divide the width
    vocabulary: 8000          # the most tokens that its tokenizer learns
  encoder: null               # for a table: mlp or transformer; null goes by the columns
  table:
    layers: 2                 # of the mlp or the transformer
    width: 8                  # of their vectors; null: 256 for mlp, 64 for transformer
    dropout: 0.1              # in those layers
    members: 2                # mlp: the models that share its weights, and vote
    heads: 4                  # transformer: of its attention; they must divide the width
    numbers: piecewise        # how a number becomes a vector: piecewise or periodic
    bins: 4                   # the most pieces of a number, or its frequencies
    node_width: 4             # of the vectors of related rows
  molecule:
    layers: 2                 # blocks of message passing and attention
    width: 64                 # of their vectors
    dropout: 0.0              # in those blocks

tasks:                        # what to predict, by name
  spends:
    kind: classify            # classify, relation, multilabel, regress, tag or correct
    target: spends            # the column to predict
    separator: "|"            # multilabel: what stands between the labels of a cell
    label_names: []           # tag, multilabel: the names of labels 0, 1, 2, ...
    weight: 1.0               # of its loss, beside the other tasks'
    loss:                     # for labels; with all at 0 it is cross-entropy
      balance: 0.0            # 1 gives every class the same total weight
      focal: 0.0              # gamma, such as 2: rows that are already right count less
      smoothing: 0.0          # share of a label that is spread over all classes
    null_label: null          # relation: the label that F1 leaves out, such as Other
    restrict: true            # relation: allow only the labels seen for that pair of types
    group: null               # regress: a column whose values are scaled and scored apart
    parts: []                 # regress: columns that add up to the target, learnt where given
    parts_file: null          # a table of those columns, with the rows' id or inputs
    threshold: null           # correct: how sure an edit must be; null tunes it
    monitor: log_loss         # picks the best checkpoint; null: accuracy, an F1 or rmse
    metrics: []               # those to report; [] reports all
    score_test: true          # false leaves its test rows unscored
    data: {}                  # files of its own, as {train: FILE}, with other keys of `data`

pretrain:
  epochs: 0                   # passes before fine-tuning; 0 skips the stage
  lr: 0.0001                  # peak learning rate
  batch_size: 32              # rows per step
  seed: 0                     # decides new weights, row order, masks and dropout
  warmup: 0.1                 # share of steps over which the rate rises
  dropout: null               # null keeps the model's own rates
  test_text: false            # also read the test rows' inputs, never their labels
  mask:
    weight: 1.0               # of guessing hidden tokens and ids; 0 leaves it out
    rate: 0.15                # share that is hidden
    columns: []               # [] masks all
  align:
    weight: 0.0               # of telling a row's own field from another row's
    columns: []               # those that may be swapped; [] allows all
  side: {}                    # columns to predict, as name: {kind, target, weight}

train:
  head_lr: 0.01               # peak learning rate of the task's head
  optimiser: adamw            # adamw, adam, sgd, rmsprop or muon
  momentum: 0.9               # SGD's momentum, or Adam's first beta
  warmup: 0.1                 # share of steps over which the rates rise
  schedule: linear            # then: linear, cosine, one_cycle, restart or plateau
  cycles: 3                   # restart: how many cosine falls
  plateau:
    factor: 0.5               # multiplies the rates when the score stalls
    patience: 1               # scores in a row without a gain that count as a stall
  snapshots:
    cycles: 0                 # cosine restarts after `epochs`; the models at their ends vote
    epochs: 1                 # of each restart
    height: 0.5               # where a restart begins, as a share of the peak rates
  weight_decay: 0.01          # on weight matrices, and on what `decay` adds
  decay:
    biases: false             # whether weight_decay applies to biases
    embeddings: false         # to embedding tables
    norms: false              # to normalisation layers
  clip: 10.0                  # largest gradient norm, to tame spikes; null never clips
  clip_after: 0               # clipping starts after this step
  frozen_layers: 0            # leave the lowest layers, and the embeddings, alone
  sampler: random             # the rows of an epoch: random, sequential or balanced
  mix: size                   # how tasks with their own files take turns: size, uniform or epoch
  fraction: 1.0               # share of the training rows to learn from
  evals_per_epoch: 1          # how often the validation rows are scored
  score_training: false       # then also score about as many training rows, for the curves
  patience: 3                 # stop after this many scores without a new best
  keep_best: 1                # how many of the best checkpoints are kept
  keep_every: null            # also keep the checkpoint of every n-th step
  start:
    path: null                # a copy of an earlier out/model, or of one checkpoint's folder
    strict: true              # false skips, and lists, the tensors that do not fit
    optimiser: false          # take the optimiser's state too; only checkpoints hold it
  report_to: []               # also send the curves to: tensorboard, wandb

export:
  pooling: null               # cls or mean; null takes model.pooling
  layers: last                # how the layers' vectors are combined: last, mean or raw
  normalize: false            # scale each vector to length 1
  int8: false                 # multiply in 8 bits on the CPU: faster, and a little less exact
  task: null                  # whose best weights to use; null takes the first task's
  fold: 1                     # whose model to use, as folds' vectors share no space
  splits: [train, valid, test]  # the rows that get a vector
  ids: null                   # a file of ids: those rows, in that order
  onnx: false                 # also write the model as ONNX

report:
  train: false                # also look into the training rows, to find wrong labels
  test: false                 # and into the test rows, even if there are others
  mistakes: 30                # how many are listed
  group: null                 # the column that parts residuals; null takes data.split.group

submission:
  write: false                # write the test rows as id,pred_label,probs, or id,TARGET
  labels: []                  # the order of probs; [] sorts the labels
  task: null                  # null takes the first

# Learn from numbers, dates, places and categories.
lr: 8.0e-3
epochs: null
batch_size: null
data:
  train: data/adult/adult.csv
  id: id
  missing: ["?"]
  columns:
    age: number
    workclass: category
    education: category
    marital-status: category
    occupation: category
    relationship: category
    race: category
    sex: category
    capital-gain: number
    capital-loss: number
    hours-per-week: number
    native-country: category
model:
  name: null
  encoder: mlp
tasks:
  income:
    kind: classify
    target: income
    monitor: log_loss
train:
  head_lr: 3.0e-3
  patience: null

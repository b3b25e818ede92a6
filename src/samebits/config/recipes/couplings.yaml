# Predict the NMR scalar coupling of a pair of atoms, from the files of Kaggle's CHAMPS competition.
lr: 1.0e-2
epochs: 30
batch_size: 16
data:
  train: data/champs/train.csv
  test: data/champs/test.csv
  structures: data/champs/structures.csv
  source: https://www.kaggle.com/c/champs-scalar-coupling/data
  id: id
  columns:
    molecule_name: molecule
    atom_index_0: atom
    atom_index_1: atom
    type: category
model:
  name: null
tasks:
  scalar_coupling_constant:
    kind: regress
    target: scalar_coupling_constant
    group: type
    parts: [fc, sd, pso, dso]
train:
  head_lr: 3.0e-3
  optimiser: muon
  schedule: one_cycle
  weight_decay: 0.2
  clip: null
  patience: null
  score_training: true
  snapshots: {cycles: 4, epochs: 20, height: 1.0}
submission:
  write: true

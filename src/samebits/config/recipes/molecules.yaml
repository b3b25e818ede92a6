# Predict properties of molecules and of their atoms, from their structures.
lr: 5.0e-3
epochs: 10
batch_size: 16
data:
  train: data/qm9/molecules.csv
  structures: data/qm9/atoms.csv
  id: molecule
  columns:
    molecule: molecule
model:
  name: null
tasks:
  gap:
    kind: regress
    target: gap
  heat_capacity:
    kind: regress
    target: heat_capacity
  charge:
    kind: regress
    target: charge
    data:
      train: data/qm9/atoms.csv
      id: null
      columns: {molecule: molecule, atom_index: atom}
train:
  head_lr: 3.0e-3
  optimiser: muon
  schedule: one_cycle
  weight_decay: 0.05
  patience: null

# `check` always runs. It validates params.yaml, and writes each later stage a stamp of what DVC
# cannot see: the code that the stage imports, library versions, files outside the project, and
# parameters that params.yaml may leave out, such as the section `pretrain`.
stages:
  check:
    cmd: python src/launch.py stage check
    always_changed: true
    deps: [data]
    params:
      - params.yaml:
    outs: [out/stamps]
  preprocess:
    cmd: python src/launch.py stage preprocess
    deps: [out/stamps/preprocess.json]
    params: [data, tasks, model.name, model.revision, model.max_length]
    outs: [out/prepared]
  pretrain:
    cmd: python src/launch.py stage pretrain
    deps: [out/stamps/pretrain.json, out/prepared]
    params: [shards, model.name, model.revision, model.max_length]
    outs: [out/pretrain]
  train:
    cmd: python src/launch.py stage train
    deps: [out/stamps/train.json, out/prepared, out/pretrain]
    params: [lr, epochs, batch_size, seed, shards, data.id, model, tasks, train]
    outs: [out/model, out/checkpoints, out/curves]
  predict:
    cmd: python src/launch.py stage predict
    deps: [out/stamps/predict.json, out/prepared, out/model]
    outs: [out/predictions]
  evaluate:
    cmd: python src/launch.py stage evaluate
    deps: [out/stamps/evaluate.json, out/prepared, out/pretrain, out/curves, out/predictions]
    outs: [out/confusion.json, out/report.html]
    metrics:
      - metrics.json:
          cache: false
  export:
    cmd: python src/launch.py stage export
    deps: [out/stamps/export.json, out/prepared, out/model]
    params: [export]
    outs: [out/features]

plots:
  - Training loss:
      x: step
      y:
        out/curves/train.csv: loss
  - Validation score:
      x: step
      y:
        out/curves/valid.csv: score
  - Confusion matrix:
      template: confusion
      x: predicted
      y:
        out/confusion.json: actual

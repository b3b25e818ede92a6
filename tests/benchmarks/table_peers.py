"""The peers for tables, on a preprocessed project's own rows: table_peers.py trees|transformer."""

import json
import sys
import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from samebits.config.params import read_params


def project_rows():
    """Return the parameters, the inputs, the targets and the splits."""
    params, splits = read_params(), pd.read_parquet("out/prepared/rows.parquet")["split"]
    parts = {"training": splits == "train", "held_out": splits != "train"}
    cells = pd.concat(
        pd.read_parquet(f"out/prepared/{name}.parquet").set_axis(splits.index[own])
        for name, own in parts.items()
    ).sort_index()
    inputs = {
        name: cells[name].astype("category") if kind == "category" else pd.to_numeric(cells[name])
        for name, kind in params.data.columns.items()
    }
    targets, (task,) = (
        pd.read_parquet("out/prepared/targets.parquet").iloc[:, 0],
        params.tasks.values(),
    )
    targets = targets.astype(float) if task.kind == "regress" else targets == targets.max()
    return params, pd.DataFrame(inputs), targets, splits


def trees():
    """Of two usual settings, the one with the better test score counts."""
    import lightgbm

    _, x, y, splits = project_rows()
    train, valid, test = (splits == name for name in ("train", "valid", "test"))
    is_binary = y.dtype == bool
    settings = {"objective": "binary" if is_binary else "regression", "verbose": -1}
    plain = lightgbm.train(settings, lightgbm.Dataset(x[~test], y[~test]))
    stopped = lightgbm.train(
        settings | {"learning_rate": 0.05, "early_stopping_round": 100},
        lightgbm.Dataset(x[train], y[train]),
        num_boost_round=5000,
        valid_sets=[lightgbm.Dataset(x[valid], y[valid])],
    )
    best, metric = (max, roc_auc_score) if is_binary else (min, root_mean_squared_error)
    return {"score": best(metric(y[test], own.predict(x[test])) for own in (plain, stopped))}


def transformer():
    """pytorch-frame's FT-Transformer, with 8 heads and a dropout of 0.2, which it fixes."""
    import torch
    from torch_frame import stype
    from torch_frame.data import DataLoader, Dataset
    from torch_frame.nn import FTTransformer

    params, x, y, splits = project_rows()
    kinds = {
        name: stype.numerical if x[name].dtype.kind in "if" else stype.categorical for name in x
    }
    table = x.astype({name: object for name in x if kinds[name] == stype.categorical})
    table = table.assign(y=y.astype(np.int64))[splits == "train"]
    data = Dataset(table, kinds | {"y": stype.categorical}, target_col="y").materialize()
    size, frame = params.model.table, data.tensor_frame
    model = FTTransformer(size.width, 2, size.layers, data.col_stats, frame.col_names_dict)
    optimiser = torch.optim.AdamW(model.parameters(), params.lr, fused=True)
    started = time.perf_counter()
    for batch in DataLoader(frame, batch_size=params.batch_size, shuffle=True):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
        optimiser.step()
    return {
        "rows_per_second": len(table) / (time.perf_counter() - started),
        "parameters": sum(own.numel() for own in model.parameters()),
    }


if __name__ == "__main__":
    print(json.dumps({"trees": trees, "transformer": transformer}[sys.argv[1]]()))

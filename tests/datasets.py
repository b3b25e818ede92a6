"""Infer a file's settings and load its rows as `init` does, without writing a project."""

from pathlib import Path

import pandas as pd

from samebits.project.own_table import OwnTable
from samebits.tasks.fitting import gather


def load_dataset(path, targets, *overrides, test=None):
    """Return the inferred parameters and the gathered rows. `targets` is space-separated."""
    table = OwnTable(Path(path), test and Path(test), targets.split(), [], None, None, [])
    params, _ = table.settings(None, list(overrides))
    return params, gather(params.data, params.tasks, params.pretrain.side, params.folds)


def get_inputs(gathered):
    return pd.concat(gathered.tables[0].blocks_by_id()).reset_index(drop=True)


def get_targets(gathered, column):
    return gathered.tables[0].targets[column].tolist()

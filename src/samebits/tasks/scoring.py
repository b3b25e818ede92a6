"""A task's own metrics, together with those of the user's module."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from samebits.config.extensions import ADDED, METRIC, look_up
from samebits.metrics import Scorer, Scores
from samebits.tasks.base import Task, is_labelled


def scorer(
    task: Task, cells: pd.Series, predictions: pd.DataFrame, added: Iterable[str] | None = None
) -> Scorer:
    """`added` picks among the user's metrics; by default, all of them."""
    built_in, taken = task.scorer(cells, predictions), dict.fromkeys(task.metrics)
    functions = {n: look_up(METRIC, n, taken) for n in (ADDED[METRIC] if added is None else added)}
    if not functions:
        return built_in
    own = predictions[task.decode(np.zeros((1, task.outputs))).columns].set_axis(cells.index)

    def scores(counts: np.ndarray) -> Scores:
        rows, found = np.repeat(np.arange(len(cells)), counts), built_in(counts)
        for name, function in functions.items():
            assert function is not None
            value = function(cells.iloc[rows], own.iloc[rows])
            found[name] = float(value) if value is not None and math.isfinite(value) else None
        return found

    return scores


def score(
    task: Task, cells: pd.Series, predictions: pd.DataFrame, added: Iterable[str] | None = None
) -> Scores:
    """Score the rows that have a label; with none, there are no scores."""
    if not (known := is_labelled(cells)).any():
        return {}
    return scorer(task, cells[known], predictions[known], added)(np.ones(known.sum(), dtype=int))

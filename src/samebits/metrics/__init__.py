"""Scores of whole splits, so that none depends on a batch size. None stands for undefined."""

import re
from collections.abc import Callable

import numpy as np

from samebits.config.extensions import ADDED, METRIC

Scores = dict[str, float | None]
# From how often each row counts to the scores: ones give the plain scores, and a bootstrap draws
# other counts. What does not depend on the counts is worked out once, when the scorer is made.
Scorer = Callable[[np.ndarray], Scores]

LOWER_IS_BETTER = frozenset({"log_loss", "rmse", "mae", "group_log_mae", "broken"})
OF_GROUP = "log_mae_"  # and then the group's name


OF_LABEL = re.compile(r"(.*/)?(train_)?(f1|precision|recall)_.+")  # too many for a line of the log


def merit(metric: str, score: float | None) -> float:
    """Turn a score so that more is better. An undefined one is worse than any."""
    if score is None:
        return -float("inf")
    added = ADDED[METRIC].get(metric)
    lower = metric in LOWER_IS_BETTER or metric.startswith(OF_GROUP)
    lower = added.options["lower_is_better"] if added else lower
    return -score if lower else score


def mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def across(folds: list[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    """It is undefined for a metric that is undefined in any fold."""
    found: Scores = {}
    for name in dict.fromkeys(name for scores in folds for name in scores):
        values = [value for scores in folds if (value := scores.get(name)) is not None]
        found[name] = statistic(values) if len(values) == len(folds) else None
    return found


def describe(scores: Scores) -> str:
    shown = {name: "undefined" if x is None else f"{x:.4g}" for name, x in scores.items()}
    shown = {name: text for name, text in shown.items() if not OF_LABEL.fullmatch(name)}
    return ", ".join(f"{name} {text}" for name, text in shown.items())

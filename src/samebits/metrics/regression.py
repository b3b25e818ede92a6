"""Scores for numbers."""

import numpy as np

from samebits.metrics import OF_GROUP, Scorer, Scores

SMALLEST_ERROR = 1e-9


def regression_scorer(truth: np.ndarray, predicted: np.ndarray) -> Scorer:
    errors = np.abs(predicted - truth)

    def scores(counts: np.ndarray) -> Scores:
        def mean(values: np.ndarray) -> float:
            return float(np.average(values, weights=counts))

        squared, variance = mean(np.square(errors)), mean(np.square(truth - mean(truth)))
        return {
            "rmse": squared**0.5,
            "mae": mean(errors),
            "r2": 1 - squared / variance if np.ptp(truth[counts > 0]) > 0 else None,
        }

    return scores


def grouped_scorer(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, names: list[str]
) -> Scorer:
    """Add the logarithm of each group's mean absolute error, and their mean, as in Kaggle's CHAMPS
    competition. `groups` numbers the `names`. One that has no rows is undefined, and left out."""
    plain, errors = regression_scorer(truth, predicted), np.abs(predicted - truth)

    def scores(counts: np.ndarray) -> Scores:
        sizes, totals = (np.bincount(groups, x, len(names)) for x in (counts, counts * errors))
        logs = np.log((totals / sizes.clip(min=1)).clip(min=SMALLEST_ERROR))
        each = {
            OF_GROUP + name: float(log) if size else None
            for name, log, size in zip(names, logs, sizes, strict=True)
        }
        return {"group_log_mae": float(logs[sizes > 0].mean())} | plain(counts) | each

    return scores

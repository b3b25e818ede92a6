"""Deal training rows into folds, which are numbered from 1."""

from collections import Counter

import numpy as np
import pandas as pd

from samebits.errors import UserError


def deal_folds(lots: np.ndarray, strata: np.ndarray, count: int) -> np.ndarray:
    """Rows of one lot stay together, and each stratum is spread as evenly as that allows.

    The largest lots are dealt first, each to the fold that has the least of its strata.
    """
    kinds, _ = pd.factorize(strata)
    distinct, units = np.unique(lots, return_inverse=True)
    _require_enough(len(distinct), count)
    members: list[Counter[int]] = [Counter() for _ in distinct]
    for unit, kind in zip(units.tolist(), kinds.tolist(), strict=True):
        members[unit][kind] += 1
    totals = np.bincount(kinds).tolist()
    held, sizes = [[0] * len(totals) for _ in range(count)], [0] * count
    folds = np.zeros(len(distinct), np.int64)
    for unit in np.argsort(-np.bincount(units), kind="stable").tolist():
        own = members[unit].items()
        crowding = [sum(n * fold[kind] / totals[kind] ** 2 for kind, n in own) for fold in held]
        *_, best = min(zip(crowding, sizes, range(count), strict=True))
        for kind, n in own:
            held[best][kind] += n
            sizes[best] += n
        folds[unit] = best + 1
    return folds[units]


def folds_in_time(times: np.ndarray, folds: int) -> np.ndarray:
    """Stretches of about equally many rows, as rows that are close in time are often alike. The
    first only trains, and has the number 0."""
    _, units, sizes = np.unique(times, return_inverse=True, return_counts=True)
    _require_enough(len(sizes) - 1, folds)
    count = folds + 1
    even = (sizes.cumsum() - sizes / 2).searchsorted(np.arange(1, count) * len(times) / count)
    # However many rows share a time, no stretch is left empty.
    before = np.arange(1, count)
    firsts = np.maximum.accumulate((even - before).clip(0, len(sizes) - count)) + before
    return firsts.searchsorted(units, side="right")


def _require_enough(units: int, count: int) -> None:
    if units < count:
        raise UserError(
            f"The training rows form only {units} part(s) that can be held out, too few for "
            f"{count} folds. Lower folds, or add rows."
        )

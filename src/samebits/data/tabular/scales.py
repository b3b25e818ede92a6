"""Bring a number to about the size of a standard normal one."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

FEWEST_KNOTS, MOST_KNOTS = 9, 257
ROWS_PER_KNOT = 32  # or a small table would be learnt by heart
ROBUST_LIMIT = 3.0  # interquartile ranges, which an outlier only approaches


@dataclass(frozen=True)
class Scale:
    """Any scaling is saved as a line through some training values. Beyond them it is flat, as a
    tree is."""

    knots: list[float]
    scaled: list[float]

    @classmethod
    def fit(cls, values: np.ndarray, scaling: str) -> Self:
        """`values` are finite."""
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) == 1:
            return cls(distinct.tolist(), [0.0])
        # Half by rows and half by distinct values. A column that is mostly 0 keeps its detail.
        ranks = (counts.cumsum() - counts / 2) / len(values)
        ranks = (ranks + (np.arange(len(distinct)) + 0.5) / len(distinct)) / 2
        places = np.arange(len(distinct))
        count = min(max(len(values) // ROWS_PER_KNOT, FEWEST_KNOTS), MOST_KNOTS)
        if len(distinct) > count:
            places = np.unique(ranks.searchsorted(np.linspace(ranks[0], ranks[-1], count)))
        knots = distinct[places]
        if scaling == "quantile":
            return cls(knots.tolist(), [*map(NormalDist().inv_cdf, ranks[places].tolist())])
        scaled = (_robust if scaling == "robust" else _power)(values, knots)
        return cls(knots.tolist(), scaled.tolist())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """NaN stays NaN."""
        return np.where(np.isnan(values), np.nan, np.interp(values, self.knots, self.scaled))

    def edges(self, bins: int) -> np.ndarray:
        """Of at most this many bins, and at least one."""
        edges = np.unique(np.round(self.scaled, 5).astype(np.float32))
        if len(edges) == 1:
            return edges + np.array([-1, 1], np.float32)
        return edges[np.unique(np.linspace(0, len(edges) - 1, bins + 1).round().astype(int))]


def _robust(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    spreads = (knots - median) / (high - low or np.ptp(values) / 2)
    return spreads / np.hypot(1, spreads / ROBUST_LIMIT)


def _power(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Yeo and Johnson's, of standardised values, on which it cannot overflow."""
    from scipy.stats import yeojohnson

    mean, deviation = values.mean(), values.std()
    whole, power = yeojohnson((values - mean) / deviation)
    return (yeojohnson((knots - mean) / deviation, power) - whole.mean()) / whole.std()

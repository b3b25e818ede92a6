"""Scores of how well probabilities order the rows. Shapes: N rows, K classes."""

from typing import Final

import numpy as np

from samebits.metrics import mean

SIDES: Final = ("left", "right")


class Ranking:
    """Of (N, K) flags and probabilities. Each score takes how often each row counts."""

    def __init__(self, positive: np.ndarray, chances: np.ndarray) -> None:
        self.order = np.argsort(chances.T, axis=1)  # (K, N)
        self.positive = positive
        self.of_class, self.rows = np.nonzero(positive.T)
        # Where the ties of each positive row begin and end, in its class's order.
        ties = [
            [np.searchsorted(own, own[mine], side, ranks) for side in SIDES]
            for own, mine, ranks in zip(chances.T, positive.T, self.order, strict=True)
        ]
        self.ties = np.concatenate(ties, axis=1)

    def auroc(self, counts: np.ndarray) -> float | None:
        """How often a positive row outranks a negative one, with ties counting half; averaged over
        the classes that have both."""
        ranks = self._below(counts.astype(np.int32)[self.order]).mean(axis=0)
        positives = self._by_class(counts, 1)
        wins = self._by_class(counts, ranks) - positives**2 / 2
        pairs = positives * (counts.sum() - positives)
        return mean(wins[pairs > 0] / pairs[pairs > 0])

    def auprc(self, counts: np.ndarray) -> float | None:
        """The trapezoidal area under precision and recall, averaged over the classes that occur.

        Each positive row widens it at the mean of two precisions: with its ties, and without.
        """
        ordered = counts.astype(np.int32)[self.order]
        is_positive = np.take_along_axis(self.positive.T, self.order, axis=1)
        positives = self._by_class(counts, 1)
        claimed = counts.sum() - self._below(ordered)
        hits = positives[self.of_class] - self._below(ordered * is_positive)
        precisions = np.divide(hits, claimed, out=np.ones(hits.shape), where=claimed > 0)
        areas = self._by_class(counts, precisions.mean(axis=0))
        return mean(areas[positives > 0] / positives[positives > 0])

    def _below(self, ordered: np.ndarray) -> np.ndarray:
        """For each positive row, the sum of (K, N) values below its ties, and up to their end."""
        sums = np.zeros((len(ordered), ordered.shape[1] + 1), dtype=np.int32)
        np.cumsum(ordered, axis=1, out=sums[:, 1:])
        return sums[self.of_class, self.ties]

    def _by_class(self, counts: np.ndarray, values: np.ndarray | int) -> np.ndarray:
        return np.bincount(self.of_class, counts[self.rows] * values, len(self.order))

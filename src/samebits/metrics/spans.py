"""Scores for the spans that were found in texts, and for edits. Shapes: N rows, K labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits.metrics import Scorer, Scores
from samebits.metrics.classification import f1_scores

Found = Sequence[dict[Any, str]]  # for each row, each span's label by what makes it the same


def span_scorer(truth: Found, predicted: Found, labels: list[str]) -> Scorer:
    """A span counts under its true label if it has one, and else under the predicted one."""
    numbers = {label: number for number, label in enumerate(labels)}
    hits, actual, claimed = tallies = np.zeros((3, len(truth), len(labels)))
    for row, (right, said) in enumerate(zip(truth, predicted, strict=True)):
        for key, label in right.items():
            actual[row, numbers[label]] += 1
            hits[row, numbers[label]] += key in said
        for key, label in said.items():
            claimed[row, numbers[right.get(key, label)]] += 1
    is_whole = (hits == actual).all(axis=1) & (hits == claimed).all(axis=1)

    def scores(counts: np.ndarray) -> Scores:
        totals = np.einsum("n,tnk->tk", counts, tallies)
        found = _three(*totals.sum(axis=1))
        found["macro_f1"] = f1_scores(*totals)["macro_f1"]
        found["sentence_accuracy"] = float(np.average(is_whole, weights=counts))
        for label, own in zip(labels, totals.T, strict=True):
            found |= {f"{name}_{label}": x for name, x in _three(*own).items()}
        return found

    return scores


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _three(hits: float, actual: float, claimed: float) -> Scores:
    return {
        "f1": share(2 * hits, actual + claimed),
        "precision": share(hits, claimed),
        "recall": share(hits, actual),
    }

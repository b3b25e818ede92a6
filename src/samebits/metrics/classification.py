"""Scores for labels. Shapes: N rows, K classes."""

import numpy as np

from samebits.metrics import Scorer, Scores, mean
from samebits.metrics.ranking import Ranking

SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def single_label_scorer(truth: np.ndarray, predicted: np.ndarray, chances: np.ndarray) -> Scorer:
    """Score (N,) class numbers and (N, K) probabilities. Classes from K up were never trained."""
    classes = np.arange(max(chances.shape[1], truth.max() + 1))
    flags = truth[:, None] == classes
    trained = flags[:, : chances.shape[1]]
    losses = _surprise((chances * trained).sum(axis=1))
    return _scorer(flags, predicted[:, None] == classes, Ranking(trained, chances), losses)


def multi_label_scorer(truth: np.ndarray, predicted: np.ndarray, chances: np.ndarray) -> Scorer:
    """Score (N, K) flags and probabilities. Accuracy asks for a row's whole set of labels."""
    losses = _surprise(np.where(truth, chances, 1 - chances)).mean(axis=1)
    return _scorer(truth, predicted, Ranking(truth, chances), losses)


def _scorer(
    truth: np.ndarray,
    predicted: np.ndarray,
    ranking: Ranking,
    losses: np.ndarray,
) -> Scorer:
    right = (truth == predicted).all(axis=1)
    marks = [np.nonzero(flags) for flags in (truth & predicted, truth, predicted)]

    def scores(counts: np.ndarray) -> Scores:
        tallies = (np.bincount(k, counts[rows], truth.shape[1]) for rows, k in marks)
        return {
            "accuracy": float(np.average(right, weights=counts)),
            **f1_scores(*tallies),
            "auroc": ranking.auroc(counts),
            "log_loss": float(np.average(losses, weights=counts)),
        }

    return scores


def f1_scores(hits: np.ndarray, actual: np.ndarray, claimed: np.ndarray) -> Scores:
    both = actual + claimed
    seen = both > 0
    return {
        "macro_f1": mean(2 * hits[seen] / both[seen]),
        "micro_f1": float(2 * hits.sum() / both.sum()) if seen.any() else None,
    }


def _surprise(chance_of_truth: np.ndarray) -> np.ndarray:
    return -np.log(chance_of_truth.clip(min=SMALLEST_PROBABILITY))

"""Scores for relations, as TACRED, KLUE and SemEval-2010 define them. Shapes: N rows, K classes."""

import re

import numpy as np
import pandas as pd

from samebits.metrics import Scorer, Scores
from samebits.metrics.classification import f1_scores, single_label_scorer
from samebits.metrics.ranking import Ranking

DIRECTION = re.compile(r"\s*\(\s*e[12]\s*,\s*e[12]\s*\)\s*$")


def relation_scorer(
    truth: np.ndarray,
    predicted: np.ndarray,
    chances: np.ndarray,
    labels: list[str],
    null_label: str | None,
) -> Scorer:
    """As `single_label_scorer`, where `labels` names the class numbers.

    F1 leaves the null label out. It takes both directions of a relation as one class, in which a
    prediction is right only with the right direction.
    """
    plain = single_label_scorer(truth, predicted, chances)
    ranking = Ranking(truth[:, None] == np.arange(chances.shape[1]), chances)
    relations, names = pd.factorize(pd.Index([DIRECTION.sub("", label) for label in labels]))
    is_real = np.array([label != null_label for label in labels])
    marks = [(truth, truth == predicted), (truth, True), (predicted, True)]

    def scores(counts: np.ndarray) -> Scores:
        tallies = (
            np.bincount(relations[own], counts * is_real[own] * wanted, len(names))
            for own, wanted in marks
        )
        return plain(counts) | f1_scores(*tallies) | {"auprc": ranking.auprc(counts)}

    return scores

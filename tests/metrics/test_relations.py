import numpy as np
import pytest
from sklearn import metrics

from samebits.metrics.relations import relation_scorer

LABELS = ["Cause(e1,e2)", "Cause(e2,e1)", "Other", "Part(e1,e2)", "Part(e2,e1)"]


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_scikit_learns_with_ties_and_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    chances = rng.integers(1, 4 + 300 * (seed % 2), (200, 6)).astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    truth, predicted = rng.integers(5, size=200), chances.argmax(axis=1)  # The last never occurs.
    counts = rng.integers(3, size=200) if seed > 1 else np.ones(200, int)
    scores = relation_scorer(truth, predicted, chances, list("abcdef"), "c")(counts)

    truth, predicted, chances = (x.repeat(counts, axis=0) for x in (truth, predicted, chances))
    for average in ("micro", "macro"):
        expected = metrics.f1_score(truth, predicted, labels=[0, 1, 3, 4, 5], average=average)
        assert scores[f"{average}_f1"] == pytest.approx(expected)
    curves = (metrics.precision_recall_curve(truth == k, chances[:, k]) for k in range(5))
    assert scores["auprc"] == pytest.approx(np.mean([metrics.auc(r, p) for p, r, _ in curves]))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))


def test_semevals_macro_f1_by_hand():
    """Cause: 4 rows, predicted 5 times, and right twice, since a wrong direction is wrong.
    Part: 2 rows, predicted once, rightly."""
    truth, predicted = np.array([[0, 0, 1, 1, 2, 2, 3, 4], [0, 1, 1, 0, 0, 2, 3, 2]])
    scores = relation_scorer(truth, predicted, np.eye(5)[predicted], LABELS, "Other")(np.ones(8))
    assert scores["macro_f1"] == pytest.approx((4 / 9 + 2 / 3) / 2)
    assert scores["micro_f1"] == pytest.approx(2 * 3 / (6 + 6))


def test_f1_of_null_labels_alone_is_undefined():
    nulls = np.array([2, 2])
    scores = relation_scorer(nulls, nulls, np.eye(5)[nulls], LABELS, "Other")(np.ones(2))
    assert (scores["micro_f1"], scores["macro_f1"], scores["accuracy"]) == (None, None, 1)

"""Expected values come from scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics as sk

from samebits.metrics.classification import multi_label_scorer, single_label_scorer
from samebits.metrics.regression import regression_scorer


@pytest.fixture(params=["each row once", "resampled"])
def counts(request):
    drawn = np.bincount(np.random.default_rng(1).integers(101, size=101), minlength=101)
    return drawn if request.param == "resampled" else np.ones(101, dtype=int)


def repeated(counts, *arrays):
    return (np.repeat(array, counts, axis=0) for array in arrays)


def label_scores(truth, predicted):
    return {
        "accuracy": sk.accuracy_score(truth, predicted),
        "macro_f1": sk.f1_score(truth, predicted, average="macro"),
        "micro_f1": sk.f1_score(truth, predicted, average="micro"),
    }


@pytest.mark.parametrize("classes", [2, 5])
def test_single_label(classes, counts):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=101)
    chances = rng.dirichlet(np.ones(classes), 20)[rng.integers(20, size=101)]  # with ties
    scores = single_label_scorer(truth, chances.argmax(axis=1), chances)(counts)
    truth, chances = repeated(counts, truth, chances)
    predicted = chances.argmax(axis=1)
    expected = label_scores(truth, predicted) | {
        "auroc": sk.roc_auc_score(
            truth, chances if classes > 2 else chances[:, 1], multi_class="ovr"
        ),
        "log_loss": sk.log_loss(truth, chances),
    }
    assert scores == pytest.approx(expected)


def test_multi_label(counts):
    rng = np.random.default_rng(0)
    truth, chances = rng.random((101, 3)) > 0.6, rng.random((101, 3))
    scores = multi_label_scorer(truth, chances > 0.5, chances)(counts)
    truth, chances = repeated(counts, truth, chances)
    expected = label_scores(truth, chances > 0.5) | {
        "auroc": sk.roc_auc_score(truth, chances),
        "log_loss": sk.log_loss(truth.ravel(), chances.ravel()),
    }
    assert scores == pytest.approx(expected)


def test_regression(counts):
    truth, predicted = np.random.default_rng(0).normal(size=(2, 101))
    scores = regression_scorer(truth, predicted)(counts)
    truth, predicted = repeated(counts, truth, predicted)
    expected = {
        "rmse": sk.root_mean_squared_error(truth, predicted),
        "mae": sk.mean_absolute_error(truth, predicted),
        "r2": sk.r2_score(truth, predicted),
    }
    assert scores == pytest.approx(expected)


def test_what_is_undefined_is_none():
    one = np.array([0])
    assert single_label_scorer(one, one, np.array([[0.9, 0.1]]))(one + 1)["auroc"] is None
    assert regression_scorer(np.full(3, 0.1), np.zeros(3))(np.ones(3))["r2"] is None

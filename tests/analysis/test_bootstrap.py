"""A short simulation. benchmarks/test_intervals.py has the long one."""

import numpy as np
import pytest

from samebits.analysis.bootstrap import paired_differences
from samebits.metrics.regression import regression_scorer
from tests.analysis.simulation import World


@pytest.mark.parametrize(
    "world", [World(), World(group_size=15), World(rows=200, seeds=(3, 3), seed_spread=0.2)]
)
def test_intervals_cover_about_95_percent(world):
    for metric, share in world.coverage(trials=150, resamples=50).items():
        assert 0.9 <= share <= 0.99, metric


def test_ignoring_groups_would_cover_too_little():
    assert World(group_size=30).coverage(50, 50, by_group=False)["log_loss"] < 0.6


def test_one_group_gives_a_difference_and_no_interval():
    truth = np.arange(3.0)
    a, b = ([regression_scorer(truth, truth + miss)] for miss in (1, 3))
    found = paired_differences(a, b, groups=np.zeros(3, dtype=int))["mae"]
    assert (found.difference, found.low, found.high) == (2, None, None)

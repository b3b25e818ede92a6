"""Made-up classifiers whose true difference is known, to count how often an interval holds it.

A row has a difficulty, which it shares in part with its group. A run has a skill, which varies with
its seed. Its logit for the right one of two classes is skill - difficulty + noise.
"""

from dataclasses import dataclass

import numpy as np

from samebits.analysis.bootstrap import paired_differences
from samebits.metrics.classification import single_label_scorer


@dataclass(frozen=True)
class World:
    rows: int = 300
    group_size: int = 1
    seeds: tuple = (1, 1)
    seed_spread: float = 0.0

    def scorers(self, rng, rows, skills):
        groups = np.arange(rows) // self.group_size
        truth, difficulty = rng.integers(2, size=rows), rng.normal(size=rows)
        for side in skills:
            affinity = rng.normal(scale=0.7, size=rows)[groups]  # Each side suits other groups.
            yield [self._scorer(rng, truth, skill - difficulty + affinity) for skill in side]

    def _scorer(self, rng, truth, logits):
        right = 1 / (1 + np.exp(-logits - rng.normal(scale=0.5, size=len(truth))))
        one = np.where(truth, right, 1 - right)
        return single_label_scorer(truth, (one > 0.5).astype(int), np.stack([1 - one, one], 1))

    def true_differences(self, rng, size=400_000):
        # Over all seeds, a skill's spread acts on the mean score as more noise on each row would.
        skills = [[mean + rng.normal(scale=self.seed_spread, size=size)] for mean in (1.0, 1.3)]
        a, b = (side[0](np.ones(size, int)) for side in self.scorers(rng, size, skills))
        return {metric: b[metric] - a[metric] for metric in a}

    def coverage(self, trials, resamples, by_group=True):
        rng = np.random.default_rng(0)
        truths = self.true_differences(rng)
        groups = np.arange(self.rows) // (self.group_size if by_group else 1)
        held = dict.fromkeys(truths, 0)
        for _ in range(trials):
            skills = map(rng.normal, (1.0, 1.3), [self.seed_spread] * 2, self.seeds, strict=True)
            found = paired_differences(*self.scorers(rng, self.rows, skills), groups, resamples)
            for metric, true in truths.items():
                held[metric] += found[metric].low <= true <= found[metric].high
        return {metric: count / trials for metric, count in held.items()}

"""Intervals for the difference between two sets of runs that were scored on the same rows.

Shapes: R resamples, S runs of one side.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from samebits.data.draws import generator
from samebits.metrics import Scorer

LEVEL = 0.95
RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    a: float | None
    b: float | None
    difference: float | None = None  # b - a
    low: float | None = None
    high: float | None = None


def paired_differences(
    a: list[Scorer], b: list[Scorer], groups: np.ndarray, resamples: int = RESAMPLES
) -> dict[str, Difference]:
    """`groups` numbers each row's group from 0. Groups are drawn whole, and alike for every run."""
    units, draws = int(groups.max()) + 1, generator(0, "bootstrap")
    whole = [scorer(np.ones_like(groups)) for scorer in a + b]
    drawn = []
    for _ in range(resamples):
        counts = np.bincount(draws.integers(units, size=units), minlength=units)[groups]
        drawn.append([scorer(counts) for scorer in a + b])
    return {
        metric: _difference(
            np.array([scores[metric] for scores in whole], dtype=float),
            np.array([[scores[metric] for scores in runs] for runs in drawn], dtype=float),
            len(a),
            units,
        )
        for metric in whole[0]
        if all(metric in scores for scores in whole)
    }


def _difference(whole: np.ndarray, drawn: np.ndarray, runs_of_a: int, units: int) -> Difference:
    """A t interval. Percentiles of the resamples would be too narrow with few groups or seeds."""
    sides = slice(runs_of_a), slice(runs_of_a, None)
    a, b = (None if np.isnan(mean := whole[side].mean()) else float(mean) for side in sides)
    if a is None or b is None:
        return Difference(a, b)
    drawn = drawn[~np.isnan(drawn).any(axis=1)]
    if units < 2 or len(drawn) < 2:
        return Difference(a, b, b - a)

    gaps = drawn[:, sides[1]].mean(axis=1) - drawn[:, sides[0]].mean(axis=1)  # (R,)
    parts = [(gaps.var(ddof=1) * units / (units - 1), units - 1)]  # variances, with their freedom
    twice_counted = 0.0
    if seeded := [side for side in sides if len(whole[side]) > 1]:
        for side in sides:
            # A side with one run is taken to vary as the other does.
            like, runs = side if side in seeded else seeded[0], len(whole[side])
            parts.append((whole[like].var(ddof=1) / runs, len(whole[like]) - 1))
            # Seeds disagree on single rows by chance, and both kinds of variance include that.
            apart = drawn[:, like] - drawn[:, like].mean(axis=1, keepdims=True)  # (R, S)
            chance = apart.var(axis=0).sum() / (len(whole[like]) - 1) / runs
            twice_counted += min(chance, parts[-1][0])
    variance = sum(part for part, _ in parts) - twice_counted
    if variance <= 0:
        return Difference(a, b, b - a, b - a, b - a)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)  # Satterthwaite's
    if len(seeded) == 1:  # So much then rests on one side's few runs that his rule covers only 90%.
        freedom = parts[1][1]
    margin = float(stdtrit(freedom, (1 + LEVEL) / 2) * np.sqrt(variance))
    return Difference(a, b, b - a, b - a - margin, b - a + margin)

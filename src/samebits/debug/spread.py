"""How a tensor's values are spread, in a form that adds up over shards and steps."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

BINS = 64
SILENT = 1e-4  # A unit that never gets further than this from 0 is dead.


@dataclass(frozen=True)
class Spread:
    """All but `not_finite` describe the finite values. A unit is a place on the last axis."""

    count: int
    not_finite: int
    total: float
    squares: float
    low: float
    high: float
    histogram: np.ndarray  # BINS counts, evenly from `low` to `high`
    nearest: np.ndarray  # for each unit, its least distance from 0
    furthest: np.ndarray  # and its greatest

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        values = torch.atleast_2d(tensor.detach().cpu().double()).flatten(0, -2)
        nearest, furthest = (bound.numpy() for bound in values.abs().aminmax(dim=0))
        finite = (values if np.isfinite(furthest).all() else values[values.isfinite()]).flatten()
        low, high = map(float, finite.aminmax()) if len(finite) else (0.0, 0.0)
        histogram = np.zeros(BINS)
        if low < high:
            histogram = finite.histc(BINS, low, high).numpy()
        else:
            histogram[0] = len(finite)
        sums = float(finite.sum()), float(finite.dot(finite))
        count = len(finite)
        return cls(count, values.numel() - count, *sums, low, high, histogram, nearest, furthest)

    def __add__(self, other: Self) -> Self:
        filled = [part for part in (self, other) if part.count] or [self]
        low, high = min(part.low for part in filled), max(part.high for part in filled)
        histogram = np.zeros(BINS)
        for part in filled:
            middles = part.edges - (part.high - part.low) / BINS / 2
            bins = ((middles - low) / (high - low or 1) * BINS).astype(int).clip(0, BINS - 1)
            histogram += np.bincount(bins, part.histogram, BINS)
        # The last axis may be tokens, as in attention's weights. Then there are no units.
        alike = self.nearest.shape == other.nearest.shape
        return type(self)(
            self.count + other.count,
            self.not_finite + other.not_finite,
            self.total + other.total,
            self.squares + other.squares,
            low,
            high,
            histogram,
            np.minimum(self.nearest, other.nearest) if alike else np.empty(0),
            np.maximum(self.furthest, other.furthest) if alike else np.empty(0),
        )

    @property
    def edges(self) -> np.ndarray:
        """The upper end of each bin."""
        return np.linspace(self.low, self.high, BINS + 1)[1:]

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / max(self.count, 1))

    @property
    def std(self) -> float:
        return math.sqrt(max(self.rms**2 - self.mean**2, 0.0))

    @property
    def dead(self) -> float:
        """The share of units."""
        return float(np.mean(self.furthest < SILENT)) if len(self.furthest) else 0.0

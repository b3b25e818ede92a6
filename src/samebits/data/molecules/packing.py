"""Lay some molecules end to end, and find the paths that each row asks about.

Shapes: M molecules, A atoms in all, E ordered pairs within molecules, R rows.
"""

from typing import NamedTuple

import numpy as np

from samebits.data.examples import ranges
from samebits.data.molecules.geometry import LEVELS, Geometry, Paths


class Packed(NamedTuple):
    sizes: np.ndarray  # (M,)
    properties: np.ndarray  # (A, PROPERTIES)
    levels: list[Paths]
    pairs: np.ndarray  # (2, E), sorted
    distances: np.ndarray  # (E,)
    hops: np.ndarray  # (E,)

    @property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    def pair_numbers(self, ends: np.ndarray) -> np.ndarray:
        """Where (R, 2) atoms are among the pairs."""
        count = len(self.properties)
        return (self.pairs[0] * count + self.pairs[1]).searchsorted(ends[:, 0] * count + ends[:, 1])


def pack(molecules: list[Geometry]) -> Packed:
    counts = np.array([[len(paths.ends) for paths in own.levels] for own in molecules])
    sizes, starts, levels = counts[:, 0], counts.cumsum(axis=0) - counts, []
    for level in range(LEVELS):
        each = zip(*(own.levels[level] for own in molecules), strict=True)
        features, ends, parts = map(np.concatenate, each)
        before = starts.repeat(counts[:, level], axis=0)
        levels.append(Paths(features, ends + before[:, :1], parts + before[:, level - 1, None]))
    mates, firsts = sizes.repeat(sizes), starts[:, 0].repeat(sizes)
    return Packed(
        sizes,
        np.concatenate([own.properties for own in molecules]),
        levels,
        np.stack([np.arange(len(mates)).repeat(mates), ranges(firsts, mates)]),
        np.concatenate([own.distances.ravel() for own in molecules]),
        np.concatenate([own.hops.ravel() for own in molecules]),
    )

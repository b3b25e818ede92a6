"""Rows that share a pass through the encoder, as the pairs of one molecule do, are never parted."""

import numpy as np

from samebits.data.examples import Examples, ranges
from samebits.models.base import Encoder


class Bundles:
    """With most encoders, each row is one. None spans two `tables`."""

    def __init__(self, encoder: Encoder, examples: Examples, tables: np.ndarray | int = 0) -> None:
        self.firsts, self.order = np.arange(len(examples)), None  # each bundle's first row
        if (keys := encoder.shared_passes(examples)) is not None:
            keys = keys + (np.int64(keys.max(initial=0)) + 1) * tables
            self.order = np.argsort(keys, kind="stable")
            self.starts = np.flatnonzero(np.diff(keys[self.order], prepend=-1))
            self.sizes = np.diff(self.starts, append=len(keys))
            self.firsts = self.order[self.starts]

    def __len__(self) -> int:
        return len(self.firsts)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        if self.order is None:
            return chosen
        return self.order[ranges(self.starts[chosen], self.sizes[chosen])]

    def by_table(self, tables: np.ndarray) -> list[np.ndarray]:
        own = tables[self.firsts]
        return [np.flatnonzero(own == table) for table in np.unique(own)]

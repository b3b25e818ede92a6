"""Number the values of a category column, or the ids in a list column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from samebits.data.cells import as_list, spell
from samebits.data.examples import Examples

UNKNOWN, MASK, FIRST = 0, 1, 2  # The values are numbered from FIRST.
ANY_SEPARATOR = re.compile(r"[|,;\s]")


@dataclass(frozen=True)
class Vocabulary:
    """Its fields are saved as JSON."""

    kind: str  # category or list
    separator: str | None
    values: list[str]
    vector_width: int | None  # of the exported features that the values start from
    frozen: bool

    mask: ClassVar[int] = MASK

    def __len__(self) -> int:
        return FIRST + len(self.values)

    @cached_property
    def ordinary(self) -> np.ndarray:
        return np.arange(FIRST, len(self))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.values, dtype=object)

    def items(self, cells: Iterable[str]) -> list[list[str]]:
        return [[item for item in map(str.strip, self._parts(cell)) if item] for cell in cells]

    def _parts(self, cell: str) -> Iterable[str]:
        if self.kind == "category":
            return [cell]
        if (listed := as_list(cell.strip())) is not None:
            return map(spell, listed)
        return cell.split(self.separator) if self.separator else ANY_SEPARATOR.split(cell)

    def encode(self, cells: list[str]) -> Examples:
        rows = self.items(cells)
        places = self._index.get_indexer(pd.Index([x for row in rows for x in row], dtype=object))
        tokens = np.where(places < 0, UNKNOWN, places + FIRST).astype(np.int32)
        return Examples(np.fromiter(map(len, rows), np.int64), {"tokens": tokens})

    def cut(self, field: Examples, lengths: np.ndarray) -> Examples:
        """A history's latest items say the most."""
        return field.keep(lengths, ends=True)

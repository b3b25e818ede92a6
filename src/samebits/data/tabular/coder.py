"""Turn the cells of one table into scaled numbers and the numbers of categories.

Shapes: R rows, N numbers, C categories.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from samebits.config.schema import NUMBER, DataParams
from samebits.data.cells import folded, keys_of
from samebits.data.fields import Tally
from samebits.data.numbers import floats
from samebits.data.scalars import is_missing_marker, normalize_scalar
from samebits.data.tabular.quantities import Quantity, quantities_in
from samebits.data.tabular.scales import Scale
from samebits.data.vocabulary import FIRST, UNKNOWN
from samebits.errors import listing

log = logging.getLogger(__name__)

ID_NAME = r"(?i:(.*[_ .-])?(id|uuid|guid|idx))|.*[a-z](Id|ID)"
CONSTANT, ID_LIKE = USELESS = ("constant", "id-like")
MOST_VALUES = 50_000  # of a category; every step updates them all
MIN_IDENTIFIER_VALUES = 10  # A category with fewer may match the keys of a small lookup table.
MIN_EXCLUSIVE_SHARE = 0.9  # of an identifier's values occur with a single key
MAX_VALUES_PER_KEY = 2  # on average; more are subdivisions, such as the cities of a country
BOOLEAN_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "0"), "false"),
}
UNSEEN = "unseen"  # the key of a Tally for unknown categories other than blanks


@dataclass(frozen=True)
class RowCoder:
    """Its fields are saved as JSON."""

    quantities: list[Quantity]
    categories: dict[str, list[str]]  # by column: the values that are not rare; blank may be one
    dropped: dict[str, str]  # why, by column
    rare_count: int = 0  # data.rare; formats 5 and 6 did not store it

    @classmethod
    def fit(
        cls,
        types: dict[str, str],
        cells: pd.DataFrame,
        data: DataParams,
        key_columns: Collection[str] = (),
    ) -> Self:
        """A category that is one-to-one with one of `key_columns` is dropped as an identifier,
        unless it is itself a key column."""
        quantities, categories, dropped = [], {}, {}
        for kind, columns in quantities_in(types):
            if kind == NUMBER and _is_id(cells[columns[0]]):
                dropped[columns[0]] = ID_LIKE
            elif (quantity := Quantity.fit(kind, columns, cells, data)).scales:
                quantities.append(quantity)
            else:
                dropped |= dict.fromkeys(columns, CONSTANT)
        for name in (name for name, kind in types.items() if kind == "category"):
            counts = _count_values(cells[name])
            common = [
                value for value, count in counts.most_common(MOST_VALUES) if count > data.rare
            ]
            keys = (cells[key] for key in key_columns if name not in key_columns)
            if len(counts) > 1 and common and not any(_is_alias(cells[name], x) for x in keys):
                categories[name] = sorted(common)
            else:
                dropped[name] = CONSTANT if len(counts) < 2 else ID_LIKE
        return cls(quantities, categories, dropped, data.rare)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        quantities = [*map(Quantity.restore, state["quantities"])]
        return cls(quantities, state["categories"], state["dropped"], state.get("rare_count", 0))

    @property
    def scales(self) -> list[Scale]:
        return [scale for own in self.quantities for scale in own.scales.values()]

    @property
    def sizes(self) -> list[int]:
        """How many slots each category has."""
        return [FIRST + len(values) for values in self.categories.values()]

    @property
    def count(self) -> int:
        """N + C."""
        return len(self.scales) + len(self.categories)

    @cached_property
    def _indexes(self) -> dict[str, dict[str, int]]:
        every = self.categories.items()
        return {name: {x: n for n, x in enumerate(values)} for name, values in every}

    @cached_property
    def _look_alikes(self) -> dict[str, dict[str, int]]:
        """For a value that is known only in another case, Unicode form or scalar spelling."""
        every = self.categories.items()
        return {name: {_loose(x): n for n, x in enumerate(values)} for name, values in every}

    @cached_property
    def _retyped_indexes(self) -> dict[str, dict[str, int]]:
        """For a value that a program has parsed as an integer or a boolean, and written again."""
        return {name: _index_retyped_values(values) for name, values in self.categories.items()}

    @cached_property
    def _missing_indexes(self) -> dict[str, int]:
        """The index of the blank that training saw, or else of its first missing marker, or -1."""
        return {
            name: next((n for n, x in enumerate(values) if is_missing_marker(x)), -1)
            for name, values in self.categories.items()
        }

    def _find_index(self, name: str, value: str) -> int:
        """Return the index of `value` among the categories of the column `name`, or -1."""
        exact = self._indexes[name]
        if (index := exact.get(value.strip(), exact.get(normalize_scalar(value)))) is not None:
            return index
        if (index := self._look_alikes[name].get(_loose(value))) is not None:
            return index
        if is_missing_marker(value):
            return self._missing_indexes[name]
        return self._retyped_indexes[name].get(_strip_leading_zeros(_loose(value)), -1)

    def encode(self, cells: pd.DataFrame, tally: Tally) -> dict[str, np.ndarray]:
        """Return (R, N) `numbers`, NaN where missing, and (R, C) `categories`, if there are any.
        Rare and unseen values are counted by column."""
        numbers = [part for quantity in self.quantities for part in quantity.encode(cells, tally)]
        slots = []
        for name in self.categories:
            codes, distinct = pd.factorize(cells[name].array)
            values = distinct.tolist()
            places = np.array([self._find_index(name, value) for value in values], np.int64)[codes]
            if (unknown := codes[places < 0]).size:
                tally["unknown", name] += len(unknown)
                is_filled = np.array([bool(value.strip()) for value in values])
                tally[UNSEEN, name] += int(is_filled[unknown].sum())
            slots.append(np.where(places < 0, UNKNOWN, places + FIRST))
        found = {"numbers": (numbers, np.float32), "categories": (slots, np.int32)}
        return {name: np.stack(x, axis=1).astype(kind) for name, (x, kind) in found.items() if x}

    def describe_shifts(self, tally: Tally) -> dict[str, str]:
        """By column: how the numbers and dates that `encode` counted differ from training."""
        return {
            column: description
            for quantity in self.quantities
            for column, (_, training_range) in quantity.ranges.items()
            if (description := training_range.describe_shift(column, tally))
        }

    def report(self, tally: Tally) -> dict[str, int]:
        """Log what `encode` has counted, and return it."""
        if found := {name: n for name in self.categories if (n := tally["unknown", name])}:
            counts = ", ".join(f"{count:,} in {name!r}" for name, count in found.items())
            log.info(f"Rare and unseen values share one slot: {counts}.")
        return found


def log_dropped(reasons: dict[str, str], where: str = "") -> None:
    for why in dict.fromkeys(reasons.values()):
        names = (name for name, own in reasons.items() if own == why)
        log.warning(f"Dropped as {why}{where}: {listing(names, most=20)}.")


def _loose(value: str) -> str:
    return folded(normalize_scalar(unicodedata.normalize("NFKC", value)))


def _strip_leading_zeros(value: str) -> str:
    return (value.lstrip("0") or "0") if value.isdecimal() else value


def _index_retyped_values(values: list[str]) -> dict[str, int]:
    """Map integers without leading zeros, and in a boolean column every spelling of a boolean, to
    an index into `values`. A spelling that fits several values is omitted."""
    spellings = {
        index: _strip_leading_zeros(_loose(value))
        for index, value in enumerate(values)
        if not is_missing_marker(value)
    }
    matches = [(spelling, index) for index, spelling in spellings.items()]
    if all(_loose(values[index]) in BOOLEAN_SPELLINGS for index in spellings):
        matches = [
            (alias, index)
            for spelling, index in matches
            for alias, boolean in BOOLEAN_SPELLINGS.items()
            if boolean == BOOLEAN_SPELLINGS[spelling]
        ]
    match_counts = Counter(spelling for spelling, _ in matches)
    return {spelling: index for spelling, index in matches if match_counts[spelling] == 1}


def _is_alias(cells: pd.Series, keys: pd.Series) -> bool:
    """Whether `cells` map nearly one-to-one to `keys`, as card numbers do to customers."""
    if cells.nunique() < MIN_IDENTIFIER_VALUES:
        return False
    pairs = pd.DataFrame({"value": keys_of(cells).array, "key": keys_of(keys).array})
    pairs = pairs[(pairs != "").all(axis=1)]
    pair_counts = pairs.value_counts(sort=False)
    # A value that occurs once has a single key whatever the column means.
    by_value = pair_counts.groupby(level="value")
    is_exclusive = by_value.size()[by_value.sum() > 1] == 1
    return bool(
        MIN_IDENTIFIER_VALUES <= len(is_exclusive) <= MAX_VALUES_PER_KEY * pairs["key"].nunique()
        and is_exclusive.mean() >= MIN_EXCLUSIVE_SHARE
    )


def _count_values(cells: pd.Series) -> Counter[str]:
    """Count the normalized values. They are sorted, so row order does not decide ties."""
    codes, values = pd.factorize(cells.array)
    counts = Counter[str]()
    for value, count in zip(values.tolist(), np.bincount(codes).tolist(), strict=True):
        counts[normalize_scalar(value.strip())] += count
    return Counter(dict(sorted(counts.items())))


def _is_id(cells: pd.Series) -> bool:
    return bool(re.fullmatch(ID_NAME, str(cells.name)) and cells.is_unique) and not any(
        floats(cells) % 1
    )

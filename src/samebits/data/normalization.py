"""Give the input cells of each column type one spelling, whichever program wrote the file."""

from collections.abc import Callable

import pandas as pd

from samebits.data.literals import (
    normalize_literal,
    parse_literal,
    parse_unquoted_list,
    serialize_literal,
)
from samebits.data.scalars import (
    NORMALIZABLE_PATTERN,
    is_missing_marker,
    map_matching_cells,
    normalize_scalar,
)

_AFFECTED_CELLS = rf"^\s*({NORMALIZABLE_PATTERN})\s*$|^\s*(c|array|list|set)?[\[({{]|\r\n"


def normalize_values(cells: pd.Series) -> pd.Series:
    return map_matching_cells(cells, _AFFECTED_CELLS, _normalize_value)


def normalize_lists(cells: pd.Series) -> pd.Series:
    return map_matching_cells(cells, rf"{_AFFECTED_CELLS}|^(NA|nan|null|None)$", _normalize_list)


def _normalize_value(cell: str) -> str:
    return normalize_literal(normalize_scalar(cell.replace("\r\n", "\n")))


def _normalize_list(cell: str) -> str:
    if is_missing_marker(cell):
        return ""
    is_literal = parse_literal(cell) is not None
    items = None if is_literal else parse_unquoted_list(cell)
    return _normalize_value(cell) if items is None else serialize_literal(items)


NORMALIZERS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "text": normalize_values,
    "category": normalize_values,
    "list": normalize_lists,
}

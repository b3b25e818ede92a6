"""Give a label, category or key one spelling, whichever program wrote it."""

import re
from collections.abc import Callable
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Written by R, pandas, SQL clients, Excel, SAS and Stata. They mean "missing" among numbers, dates
# and booleans. Among text they may be values, as `NA` is for Namibia.
MISSING_MARKER_PATTERN = (
    r"n/?a|n\.a\.?|#n/[abd]|#nv|<na>|#null!|\(null\)|-?nan|nat|null|none|nil|\\n|\.[a-z_.]?|\?|--?|"
    "\u2013|\u2014"
)
# Only a program writes these, so they mean "missing" among text too.
RESERVED_MISSING_MARKERS = frozenset(
    {"\\N", "#N/A", "#NV", "#N/D", "<NA>", "#NULL!", "NULL", "NaN", "nan"}
)
BOOLEANS = {
    spelling: name for name in ("True", "False") for spelling in (name, name.lower(), name.upper())
}
# `7.0` from pandas, `1e+05` from R, and `7.000000000000000000e+00` from NumPy.
_INTEGRAL_FLOAT = re.compile(r"-?((0|[1-9][0-9]*)\.0+|[0-9](\.[0-9]+)?e\+[01][0-9])")
_MISSING_MARKER = re.compile(MISSING_MARKER_PATTERN, re.IGNORECASE)
NORMALIZABLE_PATTERN = "|".join(
    [_INTEGRAL_FLOAT.pattern, *map(re.escape, [*BOOLEANS, *sorted(RESERVED_MISSING_MARKERS)])]
)


def is_missing_marker(value: str) -> bool:
    """Whether `value` is blank, or is some program's marker for a missing value."""
    value = value.strip()
    return not value or bool(_MISSING_MARKER.fullmatch(value))


def normalize_integer(value: str) -> str:
    """Return `7` for `7.0`. Any other value, such as `007` or `1.10`, is returned unchanged."""
    if _INTEGRAL_FLOAT.fullmatch(value.strip()):
        number = Decimal(value)
        if number == number.to_integral_value():
            return str(int(number))
    return value


def normalize_scalar(value: str) -> str:
    """Return the canonical spelling of an integer, a boolean or a reserved missing marker."""
    stripped = value.strip()
    if stripped in RESERVED_MISSING_MARKERS:
        return ""
    return BOOLEANS.get(stripped) or normalize_integer(value)


def normalize_scalars(cells: pd.Series) -> pd.Series:
    """Apply `normalize_scalar` to a column."""
    return map_matching_cells(cells, rf"^\s*({NORMALIZABLE_PATTERN})\s*$", normalize_scalar)


def map_matching_cells(cells: pd.Series, pattern: str, function: Callable[[str], str]) -> pd.Series:
    """Apply `function` once to each distinct value in which `pattern` occurs. If there is none,
    return `cells` itself."""
    matches = pc.match_substring_regex(pa.array(cells.array, pa.large_string()), pattern)
    if not pc.any(matches).as_py():
        return cells
    is_match = matches.fill_null(False).to_numpy(zero_copy_only=False)
    codes, values = pd.factorize(cells[is_match])
    mapped = cells.copy()
    mapped[is_match] = pd.array([*map(function, values)], dtype="str").take(codes)
    return mapped

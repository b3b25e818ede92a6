"""Guess what each column of a table holds."""

import logging
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from samebits.config.schema import DATE, LATITUDE, LONGITUDE, NUMBER
from samebits.data.cells import BINARY_CELL, UNREADABLE_PREFIX
from samebits.data.numbers import floats, without_marks
from samebits.data.tabular.coder import CONSTANT, ID_LIKE, ID_NAME
from samebits.data.times import is_date_column, is_serial_date_column
from samebits.data.units import is_currency, split_units
from samebits.errors import listing

log = logging.getLogger(__name__)

SAMPLE_ROWS = 20_000
MOST = 0.9  # The other cells of a number or date column are then refused by name.
FEW_VALUES = 20
UNREADABLE = "unreadable"  # why a column of binary data is of no use
MAX_UNIT_COUNT = 4  # in a column of measurements, which is then refused for mixing them
# What pandas, R and Spark call a saved index, and what people call a row counter.
SAVED_INDEX_NAME = r"Unnamed: \d+(_level_\d+)?(\.\d+)*|\.\.\.\d+|level_\d|X\.\d+"
COUNTER_NAME = (
    r"X1?|V1|_c0|(?i:index|#|n[or]\.?"
    r"|(row|line|record|obs|s|sr|sl|serial)[_ .]*(n[or]\.?|num(ber)?|index|names?)?)"
)
MAX_MARKER_COUNT = 3
MIN_EXPECTED_COLLISIONS = 12
MIN_TIMESTAMP = 10**8
MOST_GRADES, ROWS_PER_GRADE = 200, 5
CODE = r"[!-~]*\d[!-~]*"  # T-1001, 2024-01-31T09:30, a UUID
CODE_NAME = r"(?i).*(zip|post(al)?[_ ]?code|phone).*|(.*[_ .-])?code"
CONTACT_NAME = r"(?i).*(name|mail|address|url)"
LATITUDE_NAME = re.compile(r"(?i)(?<![a-z])lat(itude)?$|(?<=[a-z])latitude$|^lat(itude)?(?=[_ ])")


def sample_of_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: len(table) // SAMPLE_ROWS + 1]


def guess_types(table: pd.DataFrame, date_format: str | None = None) -> dict[str, str]:
    """Each column's type, or why it is of no use."""
    sample = sample_of_rows(table)
    types = {name: _type(table[name], sample[name], date_format) for name in table.columns}
    numbers = {name.casefold(): name for name, kind in types.items() if kind == NUMBER}
    for name in filter(LATITUDE_NAME.search, numbers):
        twins = (LATITUDE_NAME.sub(word, name) for word in ("longitude", "long", "lon", "lng"))
        if twin := next((twin for twin in twins if twin in numbers), None):
            north, east = (rough_numbers(table[numbers[x]].drop_duplicates()) for x in (name, twin))
            if north.abs().max() <= 90 and east.abs().max() <= 360:
                # In this order, as the n-th latitude goes with the n-th longitude.
                del types[numbers[name]], types[numbers[twin]]
                types |= {numbers[name]: LATITUDE, numbers[twin]: LONGITUDE}
    return types


def _type(whole: pd.Series, sample: pd.Series, date_format: str | None) -> str:
    name = str(whole.name)
    if is_serial_date_column(sample) and sample.nunique() > 1:
        return DATE
    if (kind := _infer_plain_number_type(whole, date_format)) is not None:
        return kind
    if is_unreadable_column(sample):
        return UNREADABLE
    if (whole == whole.iloc[0]).all():
        return CONSTANT
    if _has_few_words(sample):
        return "category"
    cells = without_marks(sample[~sample.str.startswith(UNREADABLE_PREFIX)])
    if not len(cells := cells[cells != ""]):
        return "category"
    if is_date_column(cells, date_format):
        return DATE
    numbers, distinct = rough_numbers(cells).dropna(), cells.nunique()
    is_varied = 2 * distinct > len(cells) and distinct > 2
    if distinct <= FEW_VALUES and cells.str.fullmatch(r"[0-9]+[A-Za-z]+").all():
        return "category"  # 2B, 3B and 4G are codes, though they look like numbers with a unit.
    is_numeric = len(numbers) >= MOST * len(cells) or has_only_markers_among(cells, numbers)
    if is_numeric and not _is_graded(whole):
        if (numbers % 1).any() or not (_is_code_name(name) or cells.str.match(r"0\d").any()):
            return NUMBER
    elif distinct > FEW_VALUES and _mixes_units(cells):
        return NUMBER
    elif _is_prose(cells, is_varied):
        return "text"
    return ID_LIKE if distinct > MOST * len(sample) else "category"


def is_unreadable_column(cells: pd.Series) -> bool:
    """Whether it holds binary data. A few bad cells, or a spreadsheet's errors, are reported."""
    return bool((cells == BINARY_CELL).mean() > 0.05)


def _infer_plain_number_type(cells: pd.Series, date_format: str | None) -> str | None:
    """Classify a column that holds only numbers like `-12.5`, at a fraction of the general cost."""
    try:
        values = floats(cells)
    except pa.ArrowInvalid:
        return None
    values = values[~np.isnan(values)]
    if not len(values) or not np.isfinite(values).all():
        return None
    if len(values) == len(cells) and not np.ptp(values):
        return CONSTANT
    if (values % 1).any():
        return NUMBER
    if _is_row_index(str(cells.name), values, len(cells)):
        return ID_LIKE
    is_plain = not (date_format or _is_code_name(str(cells.name)) or cells.str.match(r"0\d").any())
    return NUMBER if is_plain else None


def has_only_markers_among(cells: pd.Series, numbers: pd.Series) -> bool:
    """Whether many distinct `numbers` were parsed from `cells`, and the rest repeat a few values.
    However frequent those are, they are markers, which are then refused by name."""
    if numbers.nunique() <= FEW_VALUES:
        return False
    return cells[~cells.index.isin(numbers.index)].nunique() <= MAX_MARKER_COUNT


def _has_few_words(cells: pd.Series) -> bool:
    """Whether it repeats a few single words, which needs none of the costlier tests."""
    values = cells.unique().tolist()
    is_repeated = len(values) <= min(FEW_VALUES, len(cells) / 4)
    return is_repeated and all(re.fullmatch(r"[A-Za-z_-]*", value) for value in values)


def _is_code_name(name: str) -> bool:
    return bool(re.fullmatch(ID_NAME, name) or re.fullmatch(CODE_NAME, name))


def _is_row_index(name: str, values: np.ndarray, row_count: int) -> bool:
    """Whether these integers number the rows, even after filtering, sampling or shuffling. Rows
    are often sorted by label when they are numbered."""
    distinct_count = len(np.unique(values))
    if re.fullmatch(SAVED_INDEX_NAME, name):
        return True
    if len(values) < row_count or row_count <= FEW_VALUES:
        return False
    if re.fullmatch(COUNTER_NAME, name) and values.min() >= 0 and distinct_count > MOST * row_count:
        return True
    # `reset_index` after `concat` or resampling gives an index with repeats.
    is_position = values.min() >= 0 and values.max() < 2 * row_count
    if name == "index" and is_position and distinct_count > FEW_VALUES:
        return True
    # Measurements in so narrow a range would coincide many times.
    value_range = np.ptp(values) + 1
    is_crowded = row_count**2 / (2 * value_range) > MIN_EXPECTED_COLLISIONS
    is_crowded = is_crowded and values.max() < MIN_TIMESTAMP
    return distinct_count == row_count and bool(value_range == row_count or is_crowded)


def _mixes_units(cells: pd.Series) -> bool:
    """Whether it holds measurements like `3.5 kg` and `800 g`, and no codes like `12A`."""
    if cells.iloc[:20].str.match(r"\W{0,3}\d[\d.,]* \S").mean() < MOST:
        return False
    units = split_units(cells)[1].dropna()
    return len(units) >= MOST * len(cells) and units.nunique() <= MAX_UNIT_COUNT


def _is_graded(whole: pd.Series) -> bool:
    """Whether it has few values, of which some are no numbers, such as 1, 2 and 3+."""
    values = without_marks(whole.drop_duplicates())
    values = values[~values.str.startswith(UNREADABLE_PREFIX)]
    if len(values) > min(MOST_GRADES, len(whole) / ROWS_PER_GRADE):
        return False
    if len(others := values[rough_numbers(values).isna() & (values != "")]):
        log.warning(
            f"The column {whole.name!r} holds {listing(others, most=3)} among its numbers, so "
            "it is taken for a category. If those mean unknown, list them in data.missing."
        )
    return bool(len(others))


def _is_prose(cells: pd.Series, is_varied: bool) -> bool:
    words = cells.str.count(r"\S+").mean()
    if not has_words(cells):
        return False
    if not is_varied:
        return words >= 5 or (words >= 3 and cells.nunique() > 5 * FEW_VALUES)
    is_unspaced = cells.str.count(r"[^\x00-ӿ]").mean() >= 5  # as Chinese is
    return is_unspaced or words >= (3 if re.fullmatch(CONTACT_NAME, str(cells.name)) else 1.5)


def has_words(cells: pd.Series) -> bool:
    filled = cells[cells.str.strip() != ""]
    worded = [any(map(str.isalpha, c)) and not re.fullmatch(CODE, c) for c in filled]
    return 2 * sum(worded) > len(worded)


def rough_numbers(cells: pd.Series) -> pd.Series:
    """Good enough for a guess: currencies and a unit that most cells share go, and the last point
    or comma is taken to be decimal."""
    with suppress(pa.ArrowInvalid):
        return pd.Series(floats(cells), cells.index)
    if not cells.str.contains("[0-9]").any():
        return pd.Series(np.nan, cells.index)
    bare, units = split_units(cells)
    unit_counts = units[bare.str.contains("[1-9]")].value_counts()
    allowed_units = [
        unit
        for unit, count in unit_counts.iloc[:MAX_UNIT_COUNT].items()
        if count >= MOST * unit_counts.sum() or unit == "%" or is_currency(str(unit))
    ]
    bare = bare.where(units.isin(["", *allowed_units]), "")
    bare = bare.str.replace("[\\s'\u2019\u00a0\u202f]", "", regex=True)
    plain = bare.str.replace(r"[.,](\d{3}|\d\d(?=,))(?=[.,])", r"\1", regex=True).str.replace(
        ",", "."
    )
    return pd.to_numeric(plain, errors="coerce").astype(float)

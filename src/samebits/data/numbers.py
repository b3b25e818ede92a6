"""Read numbers as people write them. Where two readings fit, ask; never guess."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from samebits.data.cells import transform_columns
from samebits.data.scalars import MISSING_MARKER_PATTERN
from samebits.data.units import is_currency, split_units
from samebits.errors import UserError

SPACES = "[ \u00a0\u202f'\u2019]"  # all of which group digits somewhere
_BLANK, _NULL = pa.scalar("", pa.large_string()), pa.scalar(None, pa.large_string())
# Numbers that have only one reading, by their decimal mark.
_UNAMBIGUOUS_NUMBERS = {
    mark: re.compile(
        rf"\W{{0,2}}(\d+[{mark}](\d\d?|\d{{4,}})|\d+([{group}]\d{{3}})+[{mark}]\d+"
        rf"|(0|\d{{4,}})[{mark}]\d+) ?\W?"
    )
    for mark, group in (".,", ",.")
}


def number_pattern(decimal: str) -> str:
    group = {".": ",", ",": r"\."}[decimal]
    whole = rf"\d+|[1-9]\d{{0,2}}((({group}|{SPACES})\d{{3}})+|(,\d\d)+,\d{{3}})"
    return rf"[+-]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"


def infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of a file's cells, if they show exactly one. It settles a column
    whose own values, such as `1.234`, have two readings."""
    values = [cell.strip() for cell in cells if len(cell) < 32]
    marks = [mark for mark, x in _UNAMBIGUOUS_NUMBERS.items() if any(map(x.fullmatch, values))]
    return marks[0] if len(marks) == 1 else None


def plain_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Respell a column's numbers like 1234.5, and blank its missing markers. Cells that are no
    numbers stay as they are."""
    text, fits, unit = _readings(cells := without_marks(cells), "the table")
    decimal = decimal or _decimal_mark(text, fits, unit, cells.attrs)
    return _plain(cells, text, fits, decimal)


def parse_numbers_leniently(cells: pd.Series) -> np.ndarray:
    """Return (rows, 2) values, for a decimal point and a decimal comma. Other text gives NaN."""
    with suppress(pa.ArrowInvalid):
        values = floats(cells)
        if "." not in "".join(cells.iloc[:50]) or cells.attrs.get("separator") != ";":
            return np.stack([values, values], axis=1)
    text = cells.str.replace(r"[^0-9.,eE-]|[eE]\b", "", regex=True)
    readings = (text.str.replace(",", ""), text.str.replace(".", "").str.replace(",", "."))
    pattern = r"-?\d+(\.\d*)?([eE]-?\d+)?"
    return np.stack([floats(x.where(x.str.fullmatch(pattern), "")) for x in readings], axis=1)


def _plain(
    cells: pd.Series, text: pd.Series, fits: dict[str, pd.Series], decimal: str
) -> pd.Series:
    if (wrong := text[(fits["."] | fits[","]) & ~fits[decimal]]).size:
        raise UserError(
            f"The column {cells.name!r} holds {wrong.iloc[0]!r}, but its decimal mark is "
            f"{decimal!r}. Write all of its numbers one way, or correct data.decimal."
        )
    digits = text.str.replace(rf"[^\deE+\-{decimal}]", "", regex=True).str.replace(decimal, ".")
    return digits.where(fits[decimal], cells)


def _readings(
    cells: pd.Series, source: object
) -> tuple[pd.Series, dict[str, pd.Series], str | None]:
    """Return the cells without their unit, for each decimal mark those that it makes numbers of,
    and the unit. That is None if no cell shows it, as a zero needs none."""
    text, units = split_units(cells)
    fits = {mark: text.str.fullmatch(number_pattern(mark)) for mark in ".,"}
    units = units[(fits["."] | fits[","]) & text.str.contains("[1-9]")]
    if units.empty:
        return text, fits, None
    unit = units.mode().iloc[0]
    if (units != unit).any():
        raise _build_unit_error(cells, (units != unit).idxmax(), unit, source, "other rows")
    return text, fits, unit


def _build_unit_error(
    cells: pd.Series, row_index: Any, unit: str, source: object, reference: str
) -> UserError:
    expected = f"are in {unit!r}" if unit else "have no unit"
    return UserError(
        f"The column {cells.name!r} of {source} holds {cells[row_index][:80]!r} in row "
        f"{row_index + 1}, but its {reference} {expected}. Write all of its numbers in one unit, "
        "or make the column a category."
    )


def _decimal_mark(
    text: pd.Series, fits: dict[str, pd.Series], unit: str | None, attrs: Mapping[Any, Any]
) -> str:
    for mark, other in (".,", ",."):
        if (fits[mark] & ~fits[other]).any():
            return mark
    if unit in ("$", "£", "¥", "₹") and attrs.get("separator") != ";":
        return "."
    if attrs.get("decimal_hint"):
        return attrs["decimal_hint"]
    # A point is decimal, unless the file is of the kind that is saved where commas are.
    doubtful = text[fits["."] & text.str.contains("[,.]" if attrs.get("separator") == ";" else ",")]
    if doubtful.size:
        raise UserError(
            f"The column {text.name!r} holds {doubtful.iloc[0]!r}, where the mark may be decimal "
            'or may group thousands. Set data.decimal to "." or ",".'
        )
    return "."


def without_marks(cells: pd.Series) -> pd.Series:
    text = cells.str.strip()
    return text.mask(text.str.fullmatch(MISSING_MARKER_PATTERN, case=False), "")


def floats(plain: pd.Series) -> np.ndarray:
    """Of cells like 1234.5. A blank one gives NaN."""
    return _parsed(plain).to_numpy(zero_copy_only=False)


def _parsed(plain: pd.Series) -> pa.Array:
    text = pa.array(plain.array, pa.large_string())
    return pc.if_else(pc.equal(text, _BLANK), _NULL, text).cast(pa.float64())


class NumberReader:
    """Gives the numbers of one column one spelling. A block keeps the decimal mark and the unit of
    the blocks before it, so that no file is read in two ways."""

    def __init__(self, source: object, training_unit: str | None = None) -> None:
        self.source, self.training_unit = source, training_unit
        self.mark: str | None = None
        self.unit: str | None = None

    def read(self, cells: pd.Series) -> pd.Series:
        values, attrs = None, cells.attrs
        self.mark = self.mark or attrs.get("decimal")
        suggests_comma = attrs.get("separator") == ";" or attrs.get("decimal_hint") == ","
        if not self.unit and (self.mark == "." or not (self.mark or suggests_comma)):
            with suppress(pa.ArrowInvalid):  # Most files are this plain, and it is much faster.
                values = _parsed(cells)
        if values is None or pc.all(pc.is_finite(values)).as_py() is False:
            values = self._read_any(cells)
        else:
            if self.unit is None and pc.any(pc.not_equal(values, 0.0)).as_py():
                self.unit = ""
            if not self.mark and pc.any(pc.match_substring(pa.array(cells), ".")).as_py():
                self.mark = "."
        text = values.cast(pa.large_string()).fill_null("")
        return pd.Series(pd.array(text, dtype="str"), cells.index)

    def _read_any(self, cells: pd.Series) -> pa.Array:
        text, fits, unit = _readings(without_marks(cells), self.source)
        self._refuse(cells, ~(fits["."] | fits[","] | (text == "")).to_numpy())
        if unit is not None:
            self._validate_unit(cells, text.str.contains("[1-9]").idxmax(), unit)
            self.unit = unit
        if not self.mark and text.str.contains("[.,]").any():
            self.mark = _decimal_mark(text, fits, unit, cells.attrs)
        values = _parsed(_plain(text, text, fits, self.mark or "."))
        self._refuse(cells, np.isinf(values.to_numpy(zero_copy_only=False)))
        return values

    def _validate_unit(self, cells: pd.Series, row_index: Any, unit: str) -> None:
        """Bare numbers are taken to be in the training unit. A currency sign may be added to them,
        but a unit may not, as 5% could have been 5 or 0.05."""
        if self.unit not in (None, unit):
            raise _build_unit_error(cells, row_index, self.unit or "", self.source, "earlier rows")
        expected = self.training_unit
        is_added_currency = expected == "" and is_currency(unit)
        if expected is not None and unit not in ("", expected) and not is_added_currency:
            raise _build_unit_error(cells, row_index, expected, self.source, "training rows")

    def _refuse(self, cells: pd.Series, wrong: np.ndarray) -> None:
        for place in np.flatnonzero(wrong)[:1].tolist():
            raise UserError(
                f"The column {cells.name!r} of {self.source} holds {cells.iloc[place][:80]!r} in "
                f"row {cells.index[place] + 1}, which is not a finite number. Correct it, "
                "list such cells in data.missing, or make the column a category."
            )


class NumberReaders:
    """For the blocks of one file."""

    def __init__(
        self, columns: list[str], source: object, training_units: Mapping[str, str] | None = None
    ) -> None:
        units = training_units or {}
        self.readers = {name: NumberReader(source, units.get(name)) for name in columns}

    @property
    def units(self) -> dict[str, str]:
        """Those that the blocks so far have shown, by column."""
        return {name: x.unit for name, x in self.readers.items() if x.unit is not None}

    def respell(self, table: pd.DataFrame) -> pd.DataFrame:
        return transform_columns(table, {name: x.read for name, x in self.readers.items()})

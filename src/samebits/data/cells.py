"""A table as samebits holds it: every cell is a string, and only the empty string is missing."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from samebits.data.limits import MAX_NESTING_DEPTH
from samebits.data.literals import Literal, parse_literal, serialize_literal
from samebits.data.scalars import normalize_scalars
from samebits.errors import UserError, choices, listing

TEXT = pd.StringDtype(na_value=np.nan)
CONTAINERS = (list, tuple, set, frozenset, np.ndarray, dict)
# A cell that has no value holds this noncharacter and the cause. It is an error only if it is used.
UNREADABLE_PREFIX = "\ufdd0"
BINARY_CELL = UNREADABLE_PREFIX + "it holds binary data."


class JsonFloat(str):
    """A JSON number with a fraction or an exponent, in the file's own digits."""


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Spell typed cells as a CSV file would, so that every format gives the same run. Typed
    numbers take the decimal mark in `frame.attrs`, which text cells are later read with."""
    names = [str(name).strip() for name in frame.columns]
    if names == frame.columns.tolist() and all(_is_text(cells) for _, cells in frame.items()):
        return frame.copy(deep=False)
    decimal = frame.attrs.get("decimal") or "."
    columns = {
        index: _column_as_text(cells, decimal).array
        for index, (_, cells) in enumerate(frame.items())
    }
    text = pd.DataFrame(columns, index=frame.index)
    text.attrs = frame.attrs
    return text.set_axis(names, axis=1)


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype == TEXT and not cells.hasnans


def _column_as_text(cells: pd.Series, decimal: str) -> pd.Series:
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.fillna("").astype("str")
    if isinstance(cells.dtype, np.dtype) and (cells.dtype.kind in "iu" or cells.dtype == float):
        # Arrow is many times faster, and differs from Python only on when to write an exponent.
        text = pa.array(values := cells.to_numpy(), from_pandas=True).cast(pa.large_string())
        spelt = pd.Series(pd.array(text.fill_null(""), dtype="str"))
        if (far := (values != 0) & ((abs(values) < 1e-4) | (abs(values) >= 1e9))).any():
            spelt[far] = [spell(cell) for cell in values[far]]
        return spelt if decimal == "." else spelt.str.replace(".", decimal)
    return pd.Series([spell(cell, decimal) for cell in cells.array], dtype="str")


def spell(cell: Any, decimal: str = ".") -> str:
    if isinstance(cell, JsonFloat | float | np.floating | Decimal):
        # One blank cell turns a column of whole numbers into floats.
        return "" if pd.isna(cell) else str(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, str):
        return cell
    if isinstance(cell, CONTAINERS):
        try:
            return serialize_literal(_convert_container(cell))
        except RecursionError:
            return f"{UNREADABLE_PREFIX}it is nested over {MAX_NESTING_DEPTH} deep, the limit."
    if pd.isna(cell):
        return ""
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            return BINARY_CELL
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _convert_container(value: Any, depth: int = 1) -> Literal:
    if not isinstance(value, CONTAINERS):
        return str(spell(value))
    if depth > MAX_NESTING_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {str(key): _convert_container(item, depth + 1) for key, item in value.items()}
    items = [_convert_container(item, depth + 1) for item in value]
    return sorted(items, key=str) if isinstance(value, set | frozenset) else items


def as_list(cell: str) -> list[Literal] | None:
    value = parse_literal(cell)
    return value if isinstance(value, list) else None


def as_dict(cell: str) -> dict[str, Any]:
    """Empty if the cell spells none."""
    value = parse_literal(cell)
    return value if isinstance(value, dict) else {}


def transform_columns(
    table: pd.DataFrame, functions: Mapping[str, Callable[[pd.Series], pd.Series]]
) -> pd.DataFrame:
    """Apply each function to its column, if `table` has it. Assigning the columns one by one would
    take quadratic time."""
    changed = {}
    for name in filter(table.columns.__contains__, functions):
        cells = table[name]
        if (result := functions[name](cells)) is not cells:
            changed[name] = result
    if not changed:
        return table
    columns = {name: (changed[name] if name in changed else table[name]).array for name in table}
    transformed = pd.DataFrame(columns, index=table.index, copy=False)
    transformed.attrs = table.attrs
    return transformed


def require_readable_cells(table: pd.DataFrame, columns: Iterable[str], source: object) -> None:
    """Refuse the cells that a reader could give no value, if they are in one of `columns`."""
    for name in table.columns.intersection(list(columns)):
        is_unreadable = table[name].str.startswith(UNREADABLE_PREFIX)
        if is_unreadable.any():
            position = int(is_unreadable.argmax())
            cause = table[name].iloc[position].removeprefix(UNREADABLE_PREFIX)
            row_number = table.index[position] + 1
            raise UserError(
                f"The column {name!r} of {source} cannot be read in row {row_number}: "
                f"{cause} To leave the column out, use --drop."
            )


def folded(text: object) -> str:
    """What is left of a name or label when case and spacing are set aside."""
    return " ".join(str(text).casefold().split())


def keys_of(cells: pd.Series) -> pd.Series:
    """One blank cell has a program write a column's whole numbers like 7.0."""
    return normalize_scalars(cells.str.strip())


def among(cells: pd.Series, others: pd.Series | pd.Index) -> np.ndarray:
    """As `isin` for text, which would make a Python object of each of the others."""
    own, theirs = (pa.array(x, pa.large_string()) for x in (cells, others))
    return pc.is_in(own, theirs).to_numpy(zero_copy_only=False)


def molecule_keys(cells: pd.Series) -> pd.Series:
    """A table may name a molecule by its file."""
    return keys_of(cells).str.replace(r"(?i)\.(xyz|extxyz|sdf|mol)$", "", regex=True)


def respell(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Give these names to the columns that have them in another case or with other spaces."""
    names, present, renamed = list(names), set(table.columns), {}
    if present.issuperset(names):
        return table
    columns_by_folded_name = defaultdict(list)
    for column in table.columns[~table.columns.isin(names)]:
        columns_by_folded_name[folded(column)].append(column)
    for name in names:
        if name not in present and (alike := columns_by_folded_name.get(folded(name))):
            if len(alike) > 1:
                raise UserError(f"The columns {listing(alike)} could each be {name!r}. Rename one.")
            renamed[alike[0]] = name
    return table.rename(columns=renamed) if renamed else table


def require(table: pd.DataFrame, columns: Mapping[str, str], source: object) -> None:
    """`columns` maps each name that must be in the table to who asks for it."""
    for name, asker in columns.items():
        if name not in table.columns:
            raise UserError(
                f"{asker} needs the column {name!r}, but {source} has none of that name. "
                f"{choices(name, map(str, table.columns))}"
            )

"""Sizes beyond which a table is a mistake, and would only exhaust the memory."""

import pandas as pd

from samebits.errors import Malformed

MOST_CHARACTERS = 10_000_000  # in a cell
MOST_COLUMNS = 20_000
MOST_CLASSES = 20_000
MAX_LINE_LENGTH = 25_000_000  # characters
MAX_DOCUMENT_LENGTH = 500_000_000  # characters of a JSON file that is one value
MAX_NESTING_DEPTH = 64  # of lists and mappings in a cell


def require_few_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise Malformed(f"has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Drop some.")


def require_short_cells(table: pd.DataFrame) -> None:
    for name, cells in table.items():
        if cells.array.nbytes <= MOST_CHARACTERS:
            continue
        if (lengths := cells.str.len()).max() > MOST_CHARACTERS:
            row = table.index[int(lengths.argmax())] + 1
            raise Malformed(
                f"has {lengths.max():,} characters in row {row} of {name!r}, "
                f"and the limit for a cell is {MOST_CHARACTERS:,}. Shorten it."
            )

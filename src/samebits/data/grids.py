"""Find the table in a sheet or a delimited file.

The header is the row that holds the columns which the user has named. A sniffer judges by the rows'
widths instead, and so takes all above a ragged row for a title, and drops it.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from samebits.data.blocks import in_blocks
from samebits.data.cells import folded
from samebits.data.limits import require_few_columns
from samebits.data.totals import reject_totals
from samebits.errors import Malformed, listing

ROWS_SEARCHED = 50  # for the header
CELLS_AT_ONCE = 5_000

Row = Sequence[str]


class Header(NamedTuple):
    merit: tuple[int, ...]  # how many wanted columns it has, and then what breaks a tie
    names: Row
    above: int  # rows that are not the table's


def find_header(rows: Iterable[Row], wanted: Collection[str], given: Sequence[str]) -> Header:
    """`given` names the columns of a file that turns out to have no header."""
    names = set(map(folded, [*wanted, *given]))
    best = Header((-1,), [], 0)
    pairs = (pair for pair in itertools.pairwise(itertools.chain([[]], rows)) if is_filled(pair[1]))
    top = list(itertools.islice(pairs, ROWS_SEARCHED))
    fitting = sum(len(row) == len(given) for _, row in top)
    for place, (above, row) in enumerate(top):
        cells = [cell for cell in map(folded, row) if cell]
        found = len(names.intersection(cells))
        # A row of data may hold a column's name by chance. It then follows a row as full as itself.
        if found == 1 and sum(map(bool, above)) == len(cells) > 1:
            found = 0
        if given and 2 * found <= len(cells):
            is_title = len(cells) == 1 < len(given)
            header = Header((0, fitting, not is_title, -place), given, place)
        else:
            header = Header((found, bool(found) or len(cells) > 1, -place, len(row)), row, place)
        best = max(best, header, key=lambda candidate: candidate.merit)
    return best


def from_rows(
    rows: Iterable[Row], header: Header, has_header: bool, has_row_names: bool = False
) -> Iterator[pd.DataFrame]:
    """Blank rows are not rows, and nor is a header that comes again, as in joined files."""
    filled = filter(is_filled, rows)
    titles = [row[0] for row in itertools.islice(filled, header.above)]
    header_row = next(filled, []) if has_header else header.names
    names = ["", *header_row] if has_row_names else header_row
    require_few_columns(len(names))
    body: Iterator[Row] = (row for row in filled if row != header_row or len(names) == 1)
    if len(names) > 1:  # A rule, or a row of units that gives none, may follow the header.
        body = itertools.dropwhile(lambda row: not "".join(row).strip("-=:+ "), body)
    return reject_totals(_build_blocks(_pad_rows(body, names), names, titles))


def _build_blocks(rows: Iterator[Row], names: Row, titles: list[str]) -> Iterator[pd.DataFrame]:
    width = len(names)
    for block in in_blocks(_chunks(rows), lambda chunk: chunk.nbytes):
        cells = pa.concat_arrays(block)
        columns = {
            index: pd.array(cells.take(np.arange(index, len(cells), width)), dtype="str")
            for index in range(width)
        }
        table = pd.DataFrame(columns).set_axis([name.strip() for name in names], axis=1)
        table.attrs["titles"] = titles
        yield table


def _pad_rows(rows: Iterator[Row], names: Row) -> Iterator[Row]:
    """Give omitted trailing cells blank values. Short rows are refused if another cause explains
    them all: unquoted line breaks, each of which makes two, or notes under the table."""
    width = len(names)
    first_short_row: tuple[Row, int] | None = None
    unpaired_count, previous_width, are_notes = 0, 0, True
    for number, row in enumerate(rows, start=1):
        if len(row) == width or not is_filled([*row[width:], *names[len(row) :]]):
            previous_width, are_notes = 0, are_notes and not first_short_row
        elif len(row) > width:
            raise _ragged(names, row, number)
        else:
            first_short_row = first_short_row or (row, number)
            completes_previous = previous_width + len(row) == width + 1
            unpaired_count += -1 if completes_previous else 1
            previous_width = 0 if completes_previous else len(row)
            are_notes = are_notes and len(row) == 1
        yield row if len(row) == width else [*row, *[""] * width][:width]
    if first_short_row and (are_notes or not unpaired_count):
        raise _ragged(names, *first_short_row)


def _chunks(rows: Iterator[Row]) -> Iterator[pa.Array]:
    """The rows' cells end to end. Python's own strings take ten times the room, so few are held."""
    chunk: list[str] = []
    for row in rows:
        chunk += row
        if len(chunk) > CELLS_AT_ONCE:
            yield pa.array(chunk, pa.large_string())
            chunk = []
    if chunk:
        yield pa.array(chunk, pa.large_string())


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row))


def _ragged(names: Row, row: Row, number: int) -> Malformed:
    return Malformed(
        f"has {len(names)} column(s) in its header ({listing(names, most=3)}) but {len(row)} in "
        f"row {number} ({listing(row, most=2)}). Quote any text that holds the separator or a "
        "line break, and remove any notes from under the table."
    )

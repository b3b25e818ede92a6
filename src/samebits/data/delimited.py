"""Read a table from delimited text: choose the separator and the quoting, then parse."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TextIO

import pandas as pd

from samebits.data.grids import ROWS_SEARCHED, Header, find_header, from_rows, is_filled
from samebits.data.limits import MOST_CHARACTERS, require_few_columns
from samebits.data.text_files import read_lines, rewind_text
from samebits.errors import Malformed

SEPARATORS = ",;\t|"
SAMPLE_LENGTH = 1_000_000  # characters that the header is searched in

type Dialect = dict[str, Any]  # keyword arguments of csv.reader


def read_delimited_blocks(
    text: TextIO, requested_columns: Collection[str], given_names: Sequence[str]
) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(MOST_CHARACTERS)
    sample = rewind_text(text).read(SAMPLE_LENGTH)
    dialect, header = _choose_separator(sample, requested_columns, given_names)
    require_few_columns(len(header.names))
    has_header = header.names is not given_names
    dialect |= _choose_quoting(text, dialect, header)
    top_rows = _parse_top_rows(sample, dialect, header.above)
    if _has_space_after_separators(top_rows[:2]):
        dialect["skipinitialspace"] = True
    has_row_names = has_header and _has_row_names(top_rows, sample)
    # Strict, since a lenient reader lets one stray quote swallow the rows that follow it.
    reader = csv.reader(_read_stripped_lines(text, dialect), strict=True, **dialect)
    try:
        for block in from_rows(reader, header, has_header, has_row_names):
            block.attrs["separator"] = dialect["delimiter"]
            yield block
    except csv.Error as error:
        if "limit" in str(error):
            raise Malformed(
                f"has a cell of over {MOST_CHARACTERS:,} characters, or a quote that is never "
                f"closed, on or before line {reader.line_num}."
            ) from None
        raise Malformed(
            f"has a stray quote on or before line {reader.line_num} ({error}). Put such a cell "
            'in quotes, and double the quotes inside it ("").'
        ) from None


def _read_stripped_lines(text: TextIO, dialect: Dialect) -> Iterator[str]:
    lines = read_lines(rewind_text(text))
    if dialect["delimiter"] == " ":  # A space at the end of a line would begin another cell.
        return (re.sub(r" +(?=\r?\n?$)", "", line) for line in lines)
    return lines


def _parse_sample(sample: str, dialect: Dialect) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(sample, newline=""), **dialect)


def _parse_top_rows(sample: str, dialect: Dialect, title_count: int = 0) -> list[list[str]]:
    rows = filter(is_filled, _parse_sample(sample, dialect))
    top_rows = list(itertools.islice(rows, title_count, title_count + ROWS_SEARCHED + 1))
    is_cut = len(sample) == SAMPLE_LENGTH and len(top_rows) > 2
    return top_rows[:-1] if is_cut else top_rows


def _choose_separator(
    sample: str, requested_columns: Collection[str], given_names: Sequence[str]
) -> tuple[Dialect, Header]:
    headers = {
        separator: find_header(
            _parse_sample(sample, {"delimiter": separator}), requested_columns, given_names
        )
        for separator in SEPARATORS
    }
    # A tie, as for a lone column, goes to the comma.
    separator = max(headers, key=lambda separator: headers[separator].merit)
    if headers[separator].merit[0] <= 0:
        # R's write.table separates by spaces. So does prose, but its rows differ in width.
        dialect: Dialect = {"delimiter": " ", "skipinitialspace": True}
        dialect |= {"escapechar": "\\"} if '\\"' in sample else {}
        rows = _parse_top_rows(re.sub(r"(?m) +\r?$", "", sample), dialect)
        header = find_header(rows[:1], requested_columns, given_names)
        widths = {len(row) for row in rows[1:]}
        is_rectangular = widths in ({len(header.names)}, {len(header.names) + 1})
        is_named = header.merit[0] > 0 or bool(re.match(r'"[^"\n]*" "', sample))
        is_given = header.names is given_names and headers[separator].merit[1:2] == (0,)
        if is_rectangular and len(header.names) > 1 and (is_named or is_given):
            return dialect, header
    return {"delimiter": separator}, headers[separator]


def _choose_quoting(text: TextIO, dialect: Dialect, header: Header) -> Dialect:
    """Spreadsheets quote cells, and R escapes the quotes inside them with a backslash. Scripts and
    corpora do not quote at all, and two of their quotes would enclose all the rows between them."""
    separator, width = dialect["delimiter"], len(header.names)
    if not any('"' in line for line in read_lines(rewind_text(text))):
        return {}
    has_escapes, is_rectangular = False, width > 1
    lines = filter(str.strip, read_lines(rewind_text(text)))
    for line in itertools.islice(lines, header.above, None):
        has_escapes = has_escapes or '\\"' in line
        is_rectangular = is_rectangular and line.count(separator) == width - 1
    if not (is_rectangular or has_escapes or separator == "\t"):
        return {}
    max_line_count = _count_max_record_lines(text, dialect)
    if max_line_count is None:
        if has_escapes and _count_max_record_lines(text, dialect | {"escapechar": "\\"}):
            return {"escapechar": "\\"}
        return {"quoting": csv.QUOTE_NONE} if separator == "\t" else {}
    # Each line of a two-line cell has a comma by chance far more often than it has a tab.
    encloses_rows = is_rectangular and max_line_count > (1 if separator == "\t" else 3)
    return {"quoting": csv.QUOTE_NONE} if encloses_rows else {}


def _count_max_record_lines(text: TextIO, dialect: Dialect) -> int | None:
    """Return the most lines that a record spans, or None if the file is not valid in `dialect`."""
    reader = csv.reader(_read_stripped_lines(text, dialect), strict=True, **dialect)
    try:
        line_numbers = itertools.chain([0], (reader.line_num for _ in reader))
        return max((end - start for start, end in itertools.pairwise(line_numbers)), default=1)
    except csv.Error:
        return None


def _has_space_after_separators(rows: list[list[str]]) -> bool:
    """As in `a, b, c`."""
    spaces = [[cell.startswith(" ") for cell in row[1:] if cell] for row in rows]
    return all(map(any, spaces)) and all(all(row) for row in spaces[:1])


def _has_row_names(top_rows: list[list[str]], sample: str) -> bool:
    """R's write.table begins each row with its name, for which the header has no cell."""
    header, *rows = top_rows or [[]]
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    row_names = {row[0] for row in rows}
    looks_like_r = all(map(str.isdecimal, row_names)) or sample.startswith('"')
    return looks_like_r and len(row_names) == len(rows) and any(row[-1].strip() for row in rows)

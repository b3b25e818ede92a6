"""Find the table among the sheets of a workbook."""

from collections.abc import Collection, Iterator

import pandas as pd

from samebits.config.schema import FileParams
from samebits.data.cells import UNREADABLE_PREFIX, spell
from samebits.data.grids import Row, find_header, from_rows
from samebits.data.numbers import infer_decimal_mark
from samebits.data.text_files import BinaryFile
from samebits.data.token_rows import find_token_layout, read_sentence_blocks
from samebits.data.workbooks import CellError, read_sheets
from samebits.errors import Malformed, listing

SAMPLE_ROW_COUNT = 200


def read_workbook_blocks(
    file: BinaryFile, suffix: str, requested_columns: Collection[str], settings: FileParams
) -> Iterator[pd.DataFrame]:
    file.seek(0)
    sheets = read_sheets(file, suffix, settings.sheet)
    if not sheets:
        return
    headers = {
        title: find_header(_format_rows(rows, "."), requested_columns, settings.header)
        for title, rows in sheets.items()
    }
    best_merit = max(header.merit[0] for header in headers.values())
    title, *rivals = (title for title, header in headers.items() if header.merit[0] == best_merit)
    if rivals and (best_merit > 0 or settings.header):
        raise Malformed(
            f"has such a table on the sheets {listing([title, *rivals])}. Name one in data.sheet."
        )
    # Numbers that were pasted as text keep their locale, so typed ones are formatted to match.
    sample = sheets[title][:SAMPLE_ROW_COUNT]
    text_cells = [cell for row in sample for cell in row if isinstance(cell, str)]
    decimal = settings.decimal or infer_decimal_mark(text_cells)
    rows = list(_format_rows(sheets[title], decimal or "."))
    if layout := find_token_layout(rows, requested_columns, settings.header, is_conll=False):
        yield from read_sentence_blocks(rows, layout)
        return
    has_header = headers[title].names is not settings.header
    for block in from_rows(rows, headers[title], has_header):
        block.attrs["decimal_hint"] = decimal
        yield block


def _format_rows(rows: list[list[object]], decimal: str) -> Iterator[Row]:
    width = max(map(len, rows), default=0)
    for row in rows:
        yield [_format_cell(cell, decimal) for cell in row] + [""] * (width - len(row))


def _format_cell(cell: object, decimal: str) -> str:
    if isinstance(cell, CellError):
        return f"{UNREADABLE_PREFIX}the workbook {cell.message}"
    return spell(cell, decimal)

"""Read the worksheets of an Excel or OpenDocument workbook as rows of typed values."""

import bisect
import io
import zlib
from dataclasses import dataclass
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import python_calamine as calamine

from samebits.data.sheet_layouts import (
    CellRange,
    SheetLayout,
    format_cell_reference,
    scan_ods,
    scan_xlsx,
)
from samebits.errors import Malformed, choices

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")
XLS_EMPTY_FORMULA_RESULT = b"\x03\x00\x00\x00\x00\x00\xff\xff"
ENCRYPTED_MESSAGE = "is encrypted. Save a copy without the password."
UNCOMPUTED_FORMULA = (
    "a formula with no stored value",
    "Open the file in a spreadsheet program and save it, which computes the values.",
)
READ_ERRORS = (
    calamine.CalamineError,
    BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    KeyError,
    ValueError,
    NotImplementedError,
)

SparseRows = dict[int, list[Any]]  # by row index, without the blank rows


@dataclass(frozen=True)
class CellError:
    """A cell with no usable value. `message` is worded to follow the file's name."""

    message: str


def read_sheets(
    file: IO[bytes], suffix: str, sheet_name: str | None
) -> dict[str, list[list[object]]]:
    """Return the rows of the sheet `sheet_name`, or of every visible worksheet if that is None.

    A sheet's rows have one length and start at column A. An empty cell is None, and a run of
    blank rows becomes one. The format is taken from the content, whatever `suffix` says.
    """
    file.seek(0)
    content = file.read()
    try:
        return _read_workbook(content, sheet_name)
    except READ_ERRORS as error:
        if isinstance(error, calamine.PasswordError) or ENCRYPTED_STREAM_NAME in content:
            raise Malformed(ENCRYPTED_MESSAGE) from None
        if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise Malformed(
                f"is HTML or XML, although its name ends in {suffix}. Open it in a spreadsheet "
                "program, and save it as .xlsx or CSV."
            ) from None
        raise Malformed(
            f"is damaged or misnamed: it cannot be read as {suffix} ({error}). Save it again."
        ) from None


def _read_workbook(content: bytes, sheet_name: str | None) -> dict[str, list[list[object]]]:
    archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    part_names = archive.namelist() if archive else []
    is_ods = "content.xml" in part_names
    layouts = {}
    if archive and is_ods:
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise Malformed(ENCRYPTED_MESSAGE)
        layouts = scan_ods(archive)
    elif "encrypted-package" in part_names:
        raise Malformed(ENCRYPTED_MESSAGE)
    workbook = calamine.load_workbook(io.BytesIO(content))
    names = _select_sheets(workbook, sheet_name)
    if archive and "xl/workbook.xml" in part_names:
        layouts = scan_xlsx(archive, names)
    # xlwt stores "" as every formula's value. Unlike a spreadsheet program, it stores no metadata.
    has_uncomputed_strings = (
        not archive
        and XLS_EMPTY_FORMULA_RESULT in content
        and workbook.workbook_properties.created is None
    )
    sheets = {}
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
        layout = layouts.get(name, SheetLayout())
        if not is_ods:
            layout.merged_ranges = sheet.merged_cell_ranges
        rows = _read_rows(sheet)
        if has_uncomputed_strings:
            layout.uncomputed_formulas = [
                (row_index, column_index)
                for row_index, row in rows.items()
                for column_index, value in enumerate(row)
                if value == ""
            ]
        sheets[name] = _apply_layout(rows, layout, name)
    return sheets


def _select_sheets(workbook: calamine.CalamineWorkbook, sheet_name: str | None) -> list[str]:
    sheets = [x for x in workbook.sheets_metadata if x.typ == calamine.SheetTypeEnum.WorkSheet]
    if not sheets:
        raise Malformed("has no worksheet.")
    names = [sheet.name for sheet in sheets]
    if sheet_name is None:
        return [x.name for x in sheets if x.visible == calamine.SheetVisibleEnum.Visible] or names
    if sheet_name not in names:
        raise Malformed(f"has no sheet {sheet_name!r}. {choices(sheet_name, names)}")
    return [sheet_name]


def _read_rows(sheet: calamine.CalamineSheet) -> SparseRows:
    rows: SparseRows = {}
    dense_rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for row_index, row in enumerate(dense_rows):
        if row.count(None) == len(row):
            continue
        rows[row_index] = row
        if calamine.CellError in map(type, row):
            rows[row_index] = [
                _convert_error(value, sheet.name, row_index, column_index)
                if isinstance(value, calamine.CellError)
                else value
                for column_index, value in enumerate(row)
            ]
    return rows


def _convert_error(
    error: calamine.CellError, sheet_name: str, row_index: int, column_index: int
) -> CellError | None:
    if error.type == calamine.CellErrorType.NA:
        return None
    cause = f"the error {error.value}"
    return _build_error(sheet_name, row_index, column_index, cause, "Correct or clear the cell.")


def _build_error(
    sheet_name: str, row_index: int, column_index: int, cause: str, remedy: str
) -> CellError:
    reference = format_cell_reference(row_index, column_index)
    return CellError(f"has {cause} in cell {reference} of the sheet {sheet_name!r}. {remedy}")


def _apply_layout(rows: SparseRows, layout: SheetLayout, sheet_name: str) -> list[list[object]]:
    errors = {
        position: _build_error(sheet_name, *position, *UNCOMPUTED_FORMULA)
        for position in layout.uncomputed_formulas
    }
    overrides = layout.exact_values | errors
    # To calamine a formula with no value is empty, so it may lie outside the rows.
    width = max([0, *map(len, rows.values()), *(column + 1 for _, column in overrides)])
    for row_index, _ in overrides:
        rows.setdefault(row_index, [])
    for row in rows.values():
        row += [None] * (width - len(row))
    for (row_index, column_index), value in overrides.items():
        rows[row_index][column_index] = value
    row_indices = sorted(rows)
    _fill_merged_ranges(rows, row_indices, layout.merged_ranges)
    table: list[list[object]] = []
    for row_index in row_indices:
        if row_index and row_index - 1 not in rows:
            table.append([None] * width)
        table.append(rows[row_index])
    return table


def _fill_merged_ranges(
    rows: SparseRows, row_indices: list[int], merged_ranges: list[CellRange]
) -> None:
    """Copy each range's value down the non-blank rows that it covers.

    It is also copied across, if it is data: it has a value to its left, and each of its columns
    has a value above. A title, a heading or the label of a totals row remains one cell.
    """
    if not merged_ranges:
        return
    first_filled_rows: dict[int, int] = {}  # by column index
    for row_index in row_indices:
        for column_index, value in enumerate(rows[row_index]):
            if value is not None:
                first_filled_rows.setdefault(column_index, row_index)
    for (top, left), (bottom, right) in sorted(merged_ranges):
        if top not in rows or left >= len(rows[top]):
            continue
        value = rows[top][left]
        column_indices = range(left, min(right + 1, len(rows[top])))
        is_data = any(cell is not None for cell in rows[top][:left]) and all(
            first_filled_rows.get(column_index, top) < top for column_index in column_indices
        )
        values = [value] + [value if is_data else None] * (len(column_indices) - 1)
        start, stop = bisect.bisect_left(row_indices, top), bisect.bisect_right(row_indices, bottom)
        for row_index in row_indices[start:stop]:
            rows[row_index][left : column_indices.stop] = values

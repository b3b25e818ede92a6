"""Scan the XML of an .xlsx or .ods workbook for what python-calamine does not report.

Calamine allocates every cell of a sheet's bounding box, so the extent is validated here first.
Row and column indices start at 0.
"""

import functools
import itertools
import posixpath
import re
import string
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from samebits.errors import Malformed

# A bounding box above this many cells must be mostly rows and columns that hold values.
MAX_SPARSE_CELLS = 5_000_000
MAX_SPARSITY = 4
FLOAT_DIGITS = 15  # An integer of more digits may not survive calamine's conversion to float.
ZERO_PADDED_FORMAT = re.compile(r"0[0-]*0")  # 00000, 00000-0000
ZERO_PADDED_TEXT = re.compile(r"0\d+|\d+(-\d+)+")
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
ODS_VALUES = frozenset(
    f"{ODS_OFFICE}{prefix}value" for prefix in ("", "string-", "date-", "time-", "boolean-")
)

Position = tuple[int, int]  # row index, column index
CellRange = tuple[Position, Position]  # inclusive


@dataclass
class SheetLayout:
    merged_ranges: list[CellRange] = field(default_factory=list)
    uncomputed_formulas: list[Position] = field(default_factory=list)
    exact_values: dict[Position, str | int] = field(default_factory=dict)


def format_cell_reference(row_index: int, column_index: int) -> str:
    letters = ""
    while column_index >= 0:
        letters = string.ascii_uppercase[column_index % 26] + letters
        column_index = column_index // 26 - 1
    return f"{letters}{row_index + 1}"


@functools.cache
def _parse_column_letters(letters: str) -> int:
    return functools.reduce(lambda total, letter: total * 26 + int(letter, 36) - 9, letters, 0) - 1


class _Extent:
    """The bounding box of a sheet's values, and how much of it the file spells out."""

    def __init__(self) -> None:
        self.row_count = 0
        self.column_indices: set[int] = set()
        self.lowest_cell = self.rightmost_cell = (0, 0)

    def add_row(self, row_index: int, column_indices: list[int]) -> None:
        self.row_count += 1
        self.column_indices.update(column_indices)
        last_cell = (row_index, max(column_indices))
        self.lowest_cell = max(self.lowest_cell, last_cell)
        if last_cell[1] > self.rightmost_cell[1]:
            self.rightmost_cell = last_cell

    def validate(self, sheet_name: str) -> None:
        height, width = self.lowest_cell[0] + 1, self.rightmost_cell[1] + 1
        used_cell_count = self.row_count * len(self.column_indices)
        if height * width <= max(MAX_SPARSE_CELLS, MAX_SPARSITY * used_cell_count):
            return
        is_too_high = height * len(self.column_indices) >= width * self.row_count
        reference = format_cell_reference(*self.lowest_cell if is_too_high else self.rightmost_cell)
        raise Malformed(
            f"has a value in cell {reference} of the sheet {sheet_name!r}, which makes the sheet "
            f"{height:,} rows by {width:,} columns, most of them empty or repeated. The limit for "
            f"such a sheet is {MAX_SPARSE_CELLS:,} cells. Delete the cells outside the table."
        )


def scan_xlsx(archive: ZipFile, sheet_names: Collection[str]) -> dict[str, SheetLayout]:
    workbook = fromstring(archive.read(_find_part(archive, "workbook.xml")))
    relationships = fromstring(archive.read(_find_part(archive, "_rels/workbook.xml.rels")))
    targets = {item.attrib["Id"]: item.attrib["Target"] for item in relationships}
    is_stale = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    padded_formats = _read_padded_formats(archive)
    layouts = {}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        if (name := sheet.attrib["name"]) in sheet_names:
            [identifier] = (value for key, value in sheet.items() if key.endswith("}id"))
            with archive.open(_find_part(archive, targets[identifier])) as xml:
                layouts[name] = _scan_xlsx_sheet(xml, name, padded_formats, is_stale)
    return layouts


def _find_part(archive: ZipFile, target: str) -> str:
    """Part names are case-insensitive, and `target` is absolute or relative to xl/."""
    path = posixpath.normpath(posixpath.join("/xl", target.removeprefix("xl/")))[1:].lower()
    return {name.replace("\\", "/").lower(): name for name in archive.namelist()}[path]


def _read_padded_formats(archive: ZipFile) -> dict[str, str]:
    """Map the index of each cell style that pads integers with zeros to its number format."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    codes = {
        item.get("numFmtId"): re.sub(r'[\\"]', "", item.get("formatCode", ""))
        for item in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    formats = (codes.get(item.get("numFmtId"), "") for item in styles.iterfind("{*}cellXfs/{*}xf"))
    return {
        str(index): code for index, code in enumerate(formats) if ZERO_PADDED_FORMAT.fullmatch(code)
    }


def _pad_digits(digits: str, number_format: str) -> str:
    padded = digits.zfill(number_format.count("0"))
    overflow = len(padded) - number_format.count("0")
    return padded[:overflow] + number_format.replace("0", "{}").format(*padded[overflow:])


def _scan_xlsx_sheet(
    xml: IO[bytes], sheet_name: str, padded_formats: dict[str, str], is_stale: bool
) -> SheetLayout:
    """`is_stale` says that the workbook asks for its formulas to be computed when it is opened."""
    layout, extent = SheetLayout(), _Extent()
    zero_formulas: list[Position] = []
    has_computed_formula = False
    for row_index, row in _iterate_xlsx_rows(xml):
        namespace = row.tag.removesuffix("row")
        value_tag, formula_tag = f"{namespace}v", f"{namespace}f"
        column_index, column_indices = -1, []
        for cell in row:
            letters = cell.get("r", "").rstrip(string.digits)
            column_index = _parse_column_letters(letters) if letters else column_index + 1
            if not len(cell):
                continue
            column_indices.append(column_index)
            position, value = (row_index, column_index), cell.findtext(value_tag)
            if cell[0].tag == formula_tag:
                if value == "0":
                    zero_formulas.append(position)
                elif value or (len(cell) > 1 and cell.get("t") in ("str", "inlineStr")):
                    has_computed_formula = True
                else:
                    layout.uncomputed_formulas.append(position)
            if value and cell.get("t", "n") == "n" and value.removeprefix("-").isdecimal():
                number_format = padded_formats.get(cell.get("s", "0"))
                if number_format and value.isdecimal():
                    layout.exact_values[position] = _pad_digits(value, number_format)
                elif len(value) > FLOAT_DIGITS:
                    layout.exact_values[position] = int(value)
        if column_indices:
            extent.add_row(row_index, column_indices)
    extent.validate(sheet_name)
    if is_stale and not has_computed_formula:  # XlsxWriter stores 0 as every formula's value.
        layout.uncomputed_formulas += zero_formulas
    return layout


def _iterate_xlsx_rows(xml: IO[bytes]) -> Iterator[tuple[int, Element]]:
    row_index = -1
    for _, element in iterparse(xml):
        if element.tag.endswith("}row"):
            row_index = int(element.get("r", row_index + 2)) - 1
            yield row_index, element
            element.clear()


def scan_ods(archive: ZipFile) -> dict[str, SheetLayout]:
    """Scan every sheet, as calamine loads them all."""
    layouts = {}
    runs: list[_OdsRun] = []
    extent, row_index = _Extent(), 0
    with archive.open("content.xml") as xml:
        for _, element in iterparse(xml):
            if element.tag == f"{ODS_TABLE}table-row":
                repeat_count = int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
                row_indices = range(row_index, row_index + repeat_count)
                if row_runs := list(_iterate_ods_runs(element, row_indices)):
                    last_indices = [run.column_indices.stop - 1 for run in row_runs]
                    extent.add_row(row_indices.stop - 1, last_indices)
                    runs += filter(_OdsRun.affects_layout, row_runs)
                row_index = row_indices.stop
                element.clear()
            elif element.tag == f"{ODS_TABLE}table":
                name = element.get(f"{ODS_TABLE}name", "")
                extent.validate(name)
                layouts[name] = _expand_ods_runs(runs)
                runs, extent, row_index = [], _Extent(), 0
    return layouts


class _OdsRun(NamedTuple):
    """A non-empty cell, and the rows and columns over which it is repeated."""

    row_indices: range
    column_indices: range
    row_span: int
    column_span: int
    is_uncomputed: bool
    padded_text: str | None

    def affects_layout(self) -> bool:
        return self.row_span * self.column_span > 1 or self.is_uncomputed or bool(self.padded_text)


def _iterate_ods_runs(row: Element, row_indices: range) -> Iterator[_OdsRun]:
    column_index = 0
    for cell in row:
        repeat_count = int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
        value_type = cell.get(f"{ODS_OFFICE}value-type")
        has_value = len(cell) > 0 or not ODS_VALUES.isdisjoint(cell.attrib)
        has_formula = f"{ODS_TABLE}formula" in cell.attrib
        if value_type or has_value or has_formula:
            text = (cell[-1].text or "") if value_type == "float" and len(cell) else ""
            yield _OdsRun(
                row_indices,
                range(column_index, column_index + repeat_count),
                row_span=int(cell.get(f"{ODS_TABLE}number-rows-spanned", 1)),
                column_span=int(cell.get(f"{ODS_TABLE}number-columns-spanned", 1)),
                is_uncomputed=has_formula and not has_value,
                padded_text=text if ZERO_PADDED_TEXT.fullmatch(text) else None,
            )
        column_index += repeat_count


def _expand_ods_runs(runs: list[_OdsRun]) -> SheetLayout:
    layout = SheetLayout()
    for run in runs:
        for top, left in itertools.product(run.row_indices, run.column_indices):
            if run.row_span * run.column_span > 1:
                last_cell = (top + run.row_span - 1, left + run.column_span - 1)
                layout.merged_ranges.append(((top, left), last_cell))
            if run.is_uncomputed:
                layout.uncomputed_formulas.append((top, left))
            elif run.padded_text:
                layout.exact_values[top, left] = run.padded_text
    return layout

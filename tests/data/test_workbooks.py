import datetime
import io
import zipfile

import openpyxl
import pytest
import xlwt
from odf.element import Element
from odf.namespaces import nsdict
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

from samebits.data.sheet_layouts import format_cell_reference
from samebits.data.workbooks import CellError, read_sheets
from samebits.errors import Malformed


def save_workbook(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file


def build_xlsx(rows, merged_ranges=()):
    workbook = openpyxl.Workbook()
    workbook.active.title = "data"
    for row in rows:
        workbook.active.append(row)
    for top, left, bottom, right in merged_ranges:
        first, last = format_cell_reference(top, left), format_cell_reference(bottom, right)
        workbook.active.merged_cells.add(f"{first}:{last}")
    return workbook


def build_xls(rows, merged_ranges=()):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row_index, row in enumerate(rows):
        for column_index, value in enumerate(row):
            if str(value).startswith("="):
                sheet.write(row_index, column_index, xlwt.Formula(value[1:]))
            elif str(value).startswith("#"):
                sheet.row(row_index).set_cell_error(column_index, value.replace("N/A", "N/A!"))
            elif value is not None:
                sheet.write(row_index, column_index, value)
    for top, left, bottom, right in merged_ranges:
        sheet.merged_ranges.append((top, bottom, left, right))
    return workbook


def build_ods_cell(value):
    if isinstance(value, Element):
        return value
    if value is None:
        return CoveredTableCell()
    if isinstance(value, bool):
        return TableCell(valuetype="boolean", booleanvalue=value)
    if not isinstance(value, str):
        return TableCell(valuetype="float", value=value)
    if value.startswith("="):
        return TableCell(formula=f"of:{value}")
    cell = TableCell(valuetype="string")
    if value.startswith("#"):
        calc_namespace = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
        nsdict[calc_namespace] = "calcext"
        cell.get_nsprefix(calc_namespace)
        cell.setAttrNS(calc_namespace, "value-type", "error")
    cell.addElement(P(text=value))
    return cell


def build_ods(rows, merged_ranges=(), repeat_count=1):
    cells = [[build_ods_cell(value) for value in row] for row in rows]
    for top, left, bottom, right in merged_ranges:
        cells[top][left].setAttribute("numberrowsspanned", bottom - top + 1)
        cells[top][left].setAttribute("numbercolumnsspanned", right - left + 1)
    workbook, table = OpenDocumentSpreadsheet(), Table(name="data")
    for row in cells:
        element = TableRow(numberrowsrepeated=repeat_count if row is cells[-1] else 1)
        for cell in row or [TableCell()]:
            element.addElement(cell)
        table.addElement(element)
    workbook.spreadsheet.addElement(table)
    return workbook


def read_rows(workbook):
    return read_sheets(save_workbook(workbook), ".xlsx", None)["data"]


def read_edited_xlsx(workbook, replacements):
    edited = io.BytesIO()
    with zipfile.ZipFile(save_workbook(workbook)) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            for old, new in replacements.items():
                content = content.replace(old, new)
            target.writestr(name, content)
    return read_sheets(edited, ".xlsx", None)["data"]


every_format = pytest.mark.parametrize("build", [build_xlsx, build_xls, build_ods])


@every_format
def test_values_keep_their_types(build):
    rows = [[None, "a", "b", "c"], [None, "007", 2.5, True], [None, None, 3, False]]
    assert read_rows(build([[], [], *rows])) == [[None] * 4, *rows]


@every_format
def test_merged_data_is_copied_and_a_merged_title_is_not(build):
    rows = [["Title"], ["label", "x", "y"], ["a", 1, 2], [None, 3, None], ["b", 5, 6], [None, 7, 8]]
    merged_ranges = [(0, 0, 0, 2), (2, 0, 3, 0), (3, 1, 3, 2), (4, 0, 60_000, 0)]
    assert read_rows(build(rows, merged_ranges)) == [
        ["Title", None, None],
        ["label", "x", "y"],
        ["a", 1, 2],
        ["a", 3, 3],
        ["b", 5, 6],
        ["b", 7, 8],
    ]


@every_format
def test_errors_and_uncomputed_formulas_name_their_cell(build):
    rows = read_rows(build([["a", "b"], ["#N/A", "#REF!"], [None, None, "=1+1"]]))
    assert rows[1][0] is None
    assert "#REF! in cell B2 of the sheet 'data'" in rows[1][1].message
    assert "no stored value in cell C3 of the sheet 'data'" in rows[2][2].message


@pytest.mark.parametrize(
    ("stored", "expected"), [(b"><f>1+1</f><v>2</v>", 2), (b' t="str"><f>""</f><v></v>', "")]
)
def test_a_formula_gives_its_stored_value(stored, expected):
    rows = read_edited_xlsx(build_xlsx([["a", "=1+1"]]), {b"><f>1+1</f><v />": stored})
    assert rows == [["a", expected]]


def test_a_placeholder_zero_is_no_stored_value():
    workbook, replacements = build_xlsx([["a", "=1+1"]]), {b"<v />": b"<v>0</v>"}
    assert isinstance(read_edited_xlsx(workbook, replacements)[0][1], CellError)
    workbook.calculation.fullCalcOnLoad = False
    assert read_edited_xlsx(workbook, replacements) == [["a", 0]]


def test_xlsx_escapes_dates_padding_and_long_integers():
    moment = datetime.datetime(2024, 2, 29, 10, 30)
    workbook = build_xlsx([["a_x000D_\nb", moment, 501, 21340001, 777]])
    workbook.active["C1"].number_format = "00000"
    workbook.active["D1"].number_format = r"00000\-0000"
    rows = read_edited_xlsx(workbook, {b">777<": b">12345678901234567891<"})
    assert rows == [["a\r\nb", moment, "00501", "02134-0001", 12345678901234567891]]


def test_a_zero_padded_ods_number_gives_its_text():
    cell = TableCell(valuetype="float", value=501)
    cell.addElement(P(text="00501"))
    assert read_rows(build_ods([[cell]])) == [["00501"]]


def test_a_hidden_sheet_is_read_only_by_name():
    workbook = build_xlsx([["a"]])
    workbook.create_sheet("empty")
    workbook.create_sheet("lookup").append(["b"])
    workbook["lookup"].sheet_state = "hidden"
    file = save_workbook(workbook)
    assert read_sheets(file, ".xlsx", None) == {"data": [["a"]], "empty": []}
    assert read_sheets(file, ".xlsx", "lookup") == {"lookup": [["b"]]}
    with pytest.raises(Malformed, match=r"no sheet 'dta'\. Did you mean 'data'"):
        read_sheets(file, ".xlsx", "dta")


def test_distant_formatting_is_ignored():
    workbook = build_xlsx([["a", "b"], [1, 2], ["note"]], [(2, 0, 1_048_575, 16_383)])
    workbook.active["Z1048576"].number_format = "0.00"
    assert read_rows(workbook) == [["a", "b"], [1, 2], ["note", None]]


@pytest.mark.parametrize("reference", ["XFD1048576", "Z1048576", "XFD900"])
def test_a_distant_value_is_refused_by_its_reference(reference):
    workbook = build_xlsx([["a", "b"], [1, 2]])
    workbook.active[reference] = "x"
    with pytest.raises(Malformed, match=f"cell {reference} of the sheet 'data'"):
        read_rows(workbook)


def test_repeated_ods_rows_are_expanded_up_to_the_limit():
    assert read_rows(build_ods([["a"], [1]], repeat_count=3)) == [["a"], [1], [1], [1]]
    assert read_rows(build_ods([["a"], [None]], repeat_count=1_000_000)) == [["a"]]
    with pytest.raises(Malformed, match="1,000,001 rows by 90 columns"):
        read_rows(build_ods([["a"], ["=1"] * 90], repeat_count=1_000_000))


@every_format
def test_a_truncated_file_is_refused(build):
    content = save_workbook(build([["a", "b"]] * 50)).getvalue()
    for length in (0, 10, len(content) // 3):
        with pytest.raises(Malformed, match="damaged"):
            read_sheets(io.BytesIO(content[:length]), ".xls", None)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"<html><table></table></html>", "is HTML or XML"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(content, expected):
    with pytest.raises(Malformed, match=expected):
        read_sheets(io.BytesIO(content), ".xls", None)

"""Read a table from JSON Lines, or from one JSON document in any of the usual orientations."""

import itertools
import json
import operator
import re
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import pandas as pd

from samebits.data.blocks import in_blocks
from samebits.data.cells import UNREADABLE_PREFIX, JsonFloat, folded, spell
from samebits.data.limits import MAX_DOCUMENT_LENGTH, MAX_LINE_LENGTH, MAX_NESTING_DEPTH
from samebits.data.text_files import read_lines, rewind_text
from samebits.errors import Malformed

type Record = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Numbers keep their digits: an id of 20 digits would not survive as a float.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=JsonFloat).decode


def read_json_blocks(
    text: TextIO, requested_columns: Collection[str], suffix: str
) -> Iterator[pd.DataFrame]:
    if _is_document(text, suffix):
        records = _read_document(text, requested_columns)
        names = _collect_keys(iter(records))
        sized_records = iter(records)
    else:  # A key may first occur in the last row, so the file is read twice.
        names = _collect_keys(_read_line_records(text))
        sized_records = _read_line_records(text)
    for block in in_blocks(sized_records if names else (), operator.itemgetter(0)):
        yield pd.DataFrame([record for _, record in block], columns=names, dtype=object)


def _collect_keys(sized_records: Iterator[tuple[int, Record]]) -> list[str]:
    return list(dict.fromkeys(key for _, record in sized_records for key in record))


def _is_document(text: TextIO, suffix: str) -> bool:
    """Whether the file is one value. In JSON Lines, the first line is complete in itself."""
    lines = rewind_text(text).read(MAX_LINE_LENGTH).lstrip().split("\n", 1)
    if len(lines) == 1 or not lines[1].strip():
        return suffix == ".json" or bool(re.match(r"\[\s*[\[{]", lines[0]))
    try:
        _decode(lines[0], 1)
    except Malformed:
        return suffix == ".json" or lines[0].startswith("[")
    return False


def _decode(source: str, first_line_number: int) -> Any:
    try:
        return _decode_json(source.rstrip())
    except json.JSONDecodeError as error:
        line_number = first_line_number + error.lineno - 1
        raise Malformed(f"is not valid JSON in line {line_number} ({error.msg}).") from None
    except RecursionError:
        raise Malformed(
            f"has values nested over {MAX_NESTING_DEPTH} deep in line {first_line_number}, which "
            "is the limit. Flatten them."
        ) from None


def _read_line_records(text: TextIO) -> Iterator[tuple[int, Record]]:
    """Yield each record with its size in characters."""
    for line_number, line in enumerate(read_lines(rewind_text(text)), start=1):
        if line.strip():
            location = f"line {line_number}"
            record = _convert_record(_decode(line, line_number), location)
            if _SURROGATE_ESCAPE.search(line):
                record = _mark_lone_surrogates(record, location)
            yield len(line), record


def _read_document(text: TextIO, requested_columns: Collection[str]) -> list[tuple[int, Record]]:
    source = rewind_text(text).read(MAX_DOCUMENT_LENGTH + 1)
    if len(source) > MAX_DOCUMENT_LENGTH:
        raise Malformed(
            f"is one JSON value of over {MAX_DOCUMENT_LENGTH:,} characters, which is the limit. "
            "Save it as JSON Lines or Parquet."
        )
    rows = _extract_rows(_decode(source, 1), requested_columns) if source.strip() else []
    has_surrogates = bool(_SURROGATE_ESCAPE.search(source))
    records = []
    for row_number, row in enumerate(rows, start=1):
        record = _convert_record(row, location := f"item {row_number}")
        records.append(_mark_lone_surrogates(record, location) if has_surrogates else record)
    return [(len(source) // len(records), record) for record in records]


def _extract_rows(document: Any, requested_columns: Collection[str]) -> list[Any]:
    """Accept a list of rows, bare or wrapped in an object, and each `orient` of pandas that has
    column names."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        rows = document["data"]
        if all(isinstance(row, list) and len(row) == len(document["columns"]) for row in rows):
            return [dict(zip(map(spell, document["columns"]), row, strict=True)) for row in rows]
    values = list(document.values())
    has_requested_key = not {*map(folded, requested_columns)}.isdisjoint(map(folded, document))
    if values and all(isinstance(value, dict) for value in values):
        has_row_numbers = all(key.isdecimal() for key in values[0])
        if not (has_requested_key or has_row_numbers):
            return values
        row_keys = dict.fromkeys(itertools.chain.from_iterable(values))
        return [{name: cells.get(key) for name, cells in document.items()} for key in row_keys]
    row_lists = [value for value in values if isinstance(value, list) and _holds_rows(value)]
    is_columnar = all(isinstance(x, list) for x in values) and len({*map(len, values)}) == 1
    if len(row_lists) == 1 and not (has_requested_key and is_columnar):
        return row_lists[0]
    if is_columnar:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _holds_rows(items: list[Any]) -> bool:
    return bool(items) and (isinstance(items[0], dict) or _is_annotated_text(items[0]))


def _is_annotated_text(row: Any) -> bool:
    """Whether `row` is like spaCy's `["text", {"entities": [...]}]`."""
    return isinstance(row, list) and [*map(type, row)] == [str, dict]


def _convert_record(row: Any, location: str) -> Record:
    if _is_annotated_text(row):
        return {"text": row[0], **row[1]}
    if not isinstance(row, dict):
        raise Malformed(f"needs one JSON object per row, with column names. Mend {location}.")
    return row


def _mark_lone_surrogates(record: Record, location: str) -> Record:
    cause = f"{location} has a lone surrogate escape, such as half of an emoji. Remove it."
    return {
        key: UNREADABLE_PREFIX + cause if _SURROGATE.search(spell(value)) else value
        for key, value in record.items()
    }

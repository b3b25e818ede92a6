"""Read a file of any format as a table of text."""

import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import pandas as pd

from samebits.config.schema import FileParams
from samebits.data.blocks import in_blocks
from samebits.data.cells import as_text, require_readable_cells, respell
from samebits.data.delimited import read_delimited_blocks
from samebits.data.json_files import read_json_blocks
from samebits.data.limits import require_few_columns, require_short_cells
from samebits.data.numbers import infer_decimal_mark
from samebits.data.parquet_files import (
    PARQUET_SUFFIXES,
    read_directory_blocks,
    read_parquet_blocks,
)
from samebits.data.sheets import read_workbook_blocks
from samebits.data.text_files import (
    BinaryFile,
    decode_file,
    open_binary,
    read_lines,
    resolve_encoding,
    rewind_text,
)
from samebits.data.token_rows import (
    CONLL_SUFFIXES,
    LINE_SPLITTERS,
    SAMPLE_ROW_COUNT,
    TOKEN_COLUMN,
    TokenLayout,
    find_token_layout,
    group_by_sentence,
    read_sentence_blocks,
)
from samebits.data.workbooks import WORKBOOK_SUFFIXES
from samebits.errors import Malformed, NoRows, UserError, listing

log = logging.getLogger(__name__)

Blocks = Iterator[pd.DataFrame]

PLAIN_TEXT = (".txt", ".md", "")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
OTHER_PROGRAMS = {
    *(".numbers", ".doc", ".docx", ".pdf", ".html", ".htm", ".xml", ".pkl", ".pickle", ".npy"),
    *(".npz", ".feather", ".arrow", ".h5", ".hdf5", ".db", ".sqlite", ".dta", ".sav", ".sas7bdat"),
    *(".rds", ".rdata", ".spacy", ".tar", ".tgz", ".7z", ".zst"),
}


def read_table(
    path: Path, requested_columns: Collection[str] = (), settings: FileParams | None = None
) -> pd.DataFrame:
    """`requested_columns` identify the header, and get the spelling that is given here."""
    return pd.concat(read_blocks(path, requested_columns, settings or FileParams()))


def read_blocks(path: Path, requested_columns: Collection[str], settings: FileParams) -> Blocks:
    """Yield the table in parts. All have the same columns, and the index counts rows from 0."""
    sentence_column = settings.sentence_column
    blocks = _read_text_blocks(
        path, [*requested_columns, *filter(None, [sentence_column])], settings
    )
    first_block = next(blocks, None)
    if first_block is None or first_block.empty:
        raise NoRows(f"{path} is empty. It needs a header and at least one row.")
    blocks = itertools.chain([first_block], blocks)
    if sentence_column and sentence_column in first_block.columns:
        table = pd.concat(blocks)
        require_readable_cells(table, requested_columns, path)
        blocks = iter([group_by_sentence(table, sentence_column)])
    del first_block
    for block in blocks:
        require_readable_cells(block, requested_columns, path)
        yield block


@contextmanager
def opened_text(path: Path, settings: FileParams) -> Iterator[TextIO]:
    """For a file that is no table. Whatever is wrong with it is worded as for one."""
    with open_binary(path) as (_, file), decode_file(file, settings.encoding, None) as text:
        yield rewind_text(text)


def exact_lines(path: Path, settings: FileParams) -> Iterator[str]:
    """With their line ends as they are, and any byte order mark."""
    with open_binary(path) as (_, file), decode_file(file, settings.encoding) as text:
        yield from read_lines(text)


def get_file_encoding(path: Path, settings: FileParams) -> str | None:
    """Return the encoding that the file is read with, or None if its format is binary."""
    if path.is_dir():
        return None
    with open_binary(path) as (suffix, file):
        is_binary = suffix in (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
        return None if is_binary else resolve_encoding(file, settings.encoding)


def _read_text_blocks(
    path: Path, requested_columns: Collection[str], settings: FileParams
) -> Blocks:
    if path.is_dir():
        try:
            yield from _convert_blocks(read_directory_blocks(path), requested_columns, settings)
        except Malformed as error:
            raise UserError(f"{path} {error}") from None
        return
    with open_binary(path) as (suffix, file):
        if suffix in OTHER_PROGRAMS:
            raise Malformed("is not a table that samebits reads. Save it as CSV, xlsx or Parquet.")
        if file.read(1):
            yield from _convert_blocks(
                _parse(file, suffix, requested_columns, settings), requested_columns, settings
            )


def _convert_blocks(
    blocks: Blocks, requested_columns: Collection[str], settings: FileParams
) -> Blocks:
    row_count, decimal_hint = 0, None
    for block in blocks:
        if (titles := block.attrs.pop("titles", None)) and not row_count:
            log.info(f"Skipped {len(titles)} row(s) above the table, from {listing(titles[:1])}.")
        require_few_columns(block.shape[1])
        block.attrs["decimal"] = settings.decimal
        table = as_text(block.set_axis(pd.RangeIndex(row_count, row_count + len(block))))
        require_short_cells(table)
        if repeated := [name for name, n in Counter(table.columns).items() if name and n > 1]:
            raise Malformed(f"has several columns named {listing(repeated)}. Rename them.")
        if not row_count:
            decimal_hint = infer_decimal_mark(table.iloc[:200].to_numpy().ravel())
        table.attrs.setdefault("decimal_hint", decimal_hint)
        row_count += len(block)
        yield respell(table.loc[:, table.columns != ""], requested_columns)


def _parse(
    file: BinaryFile, suffix: str, requested_columns: Collection[str], settings: FileParams
) -> Blocks:
    if suffix in PARQUET_SUFFIXES:
        yield from read_parquet_blocks(file)
    elif suffix in WORKBOOK_SUFFIXES:
        yield from read_workbook_blocks(file, suffix, requested_columns, settings)
    else:
        with decode_file(file, settings.encoding) as text:
            yield from _parse_text(text, suffix, requested_columns, settings)


def _parse_text(
    text: TextIO, suffix: str, requested_columns: Collection[str], settings: FileParams
) -> Blocks:
    """A file with an unknown suffix, such as .data, is delimited text."""
    if suffix in JSON_SUFFIXES:
        return read_json_blocks(text, requested_columns, suffix)
    is_conll = suffix in CONLL_SUFFIXES
    sample = re.split(r"\r\n?|\n", rewind_text(text).read(200 * SAMPLE_ROW_COUNT))
    for split_lines in LINE_SPLITTERS:
        with suppress(csv.Error):
            if layout := find_token_layout(
                split_lines(sample), requested_columns, settings.header, is_conll
            ):
                return read_sentence_blocks(split_lines(read_lines(rewind_text(text))), layout)
    if is_conll:  # tokens that are yet to be tagged
        rows = LINE_SPLITTERS[1](read_lines(rewind_text(text)))
        layout = TokenLayout(settings.header[:1] or [TOKEN_COLUMN], has_header=False)
        return read_sentence_blocks(rows, layout)
    if settings.lines and suffix in PLAIN_TEXT:
        return _read_line_blocks(text, settings.lines)
    return read_delimited_blocks(text, requested_columns, settings.header)


def _read_line_blocks(text: TextIO, column: str) -> Blocks:
    lines = (line.rstrip("\r\n") for line in read_lines(rewind_text(text)) if line.strip())
    for block in in_blocks(lines, len):
        yield pd.DataFrame({column: pd.array(block, dtype="str")})

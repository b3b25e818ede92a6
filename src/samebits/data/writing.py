"""Write tables of results."""

import itertools
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from samebits.data.files import replacing

FORMULA = r"\s*[=+\-@]|[\t\r]"
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"

Blocks = Iterable[pd.DataFrame]


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_blocks([table], path)


def write_blocks(blocks: Blocks, path: Path) -> None:
    """In the format of the suffix. There must be a block, though it may have no rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        WRITERS[path.suffix](blocks, file)


def write_exact_csv(
    table: pd.DataFrame, path: Path | IO[bytes], separator: str = ",", header: bool = True
) -> None:
    table.to_csv(path, sep=separator, header=header, index=False, lineterminator="\n")


def write_csv(blocks: Blocks, file: IO[bytes], separator: str = ",") -> None:
    for number, table in enumerate(blocks):
        safe = pd.concat([_as_plain_text(cells) for _, cells in table.items()], axis=1)
        names = _as_plain_text(pd.Series(table.columns))
        write_exact_csv(safe.set_axis(names, axis=1), file, separator, header=not number)


def _as_plain_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    return cells.mask(cells.str.match(FORMULA) & ~cells.str.fullmatch(NUMBER), "'" + cells)


def _json_lines(blocks: Blocks, file: IO[bytes]) -> None:
    # pandas' own writer rounds numbers.
    records = (record for table in blocks for record in table.to_dict("records"))
    file.writelines(json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records)


def _parquet(blocks: Blocks, file: IO[bytes]) -> None:
    tables = (pa.Table.from_pandas(x, preserve_index=False).combine_chunks() for x in blocks)
    with pq.ParquetWriter(file, (first := next(tables)).schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


WRITERS: dict[str, Callable[[Blocks, IO[bytes]], None]] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}

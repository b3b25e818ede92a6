"""Read a table from a Parquet file, or from a directory of them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from samebits.data.blocks import ROWS_AT_ONCE, in_blocks
from samebits.data.text_files import BinaryFile, open_binary
from samebits.errors import UserError

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet_blocks(file: BinaryFile) -> Iterator[pd.DataFrame]:
    batches = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False).iter_batches(ROWS_AT_ONCE)
    for block in in_blocks(batches, lambda batch: batch.nbytes):
        table = pa.Table.from_batches(block)
        indices = [i for i, name in enumerate(table.column_names) if not _is_pandas_index(name)]
        yield table.select(indices).to_pandas(
            integer_object_nulls=True, ignore_metadata=True, maps_as_pydicts="lossy"
        )


def read_directory_blocks(directory: Path) -> Iterator[pd.DataFrame]:
    """Read the files that Spark, Dask or Arrow wrote. A `NAME=VALUE` directory gives a column."""
    paths = _list_parquet_files(directory)
    if not paths:
        raise UserError(f"{directory} is a directory with no Parquet files. Name the table's file.")
    partitions = {path: _parse_partitions(path.relative_to(directory)) for path in paths}
    names: dict[str, object] = {}
    for path in paths:
        with open_binary(path) as (_, file):
            names |= dict.fromkeys([*pq.read_schema(file).names, *partitions[path]])
    column_names = [name for name in names if not _is_pandas_index(name)]
    for path in paths:
        with open_binary(path) as (_, file):
            for block in read_parquet_blocks(file):
                yield block.assign(**partitions[path]).reindex(columns=column_names)


def read_label_names(path: Path, column: str) -> list[str]:
    """Return the names that Hugging Face Datasets stored for a column of integer lists, if any."""
    for parquet_path in _list_parquet_files(path)[:1] if path.is_dir() else [path]:
        with suppress(pa.ArrowException, LookupError, TypeError, ValueError):
            metadata = json.loads(pq.read_schema(parquet_path).metadata[b"huggingface"])
            feature = metadata["info"]["features"][column]
            item_feature = feature[0] if isinstance(feature, list) else feature["feature"]
            return [*map(str, item_feature["names"])]
    return []


def _is_pandas_index(name: str) -> bool:
    return name.startswith(("__index_level", "__null_dask_index"))


def _list_parquet_files(directory: Path) -> list[Path]:
    """In natural order, so that `part-10` follows `part-9`. `_` and `.` prefix metadata."""
    paths = [
        path
        for path in directory.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(part.startswith(("_", ".")) for part in path.relative_to(directory).parts)
    ]
    return sorted(paths, key=lambda path: (_pad_numbers(path.as_posix()), path))


def _pad_numbers(text: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), text)


def _parse_partitions(relative_path: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in relative_path.parts[:-1] if "=" in part)
    return {name: "" if value == NULL_PARTITION else unquote(value) for name, _, value in pairs}

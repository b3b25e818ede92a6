"""Handle a table a block of rows at a time, so that its size is bounded by the disk."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

BYTES_AT_ONCE = 2**24
ROWS_AT_ONCE = 4096  # A tokenizer's own output takes some twenty times the room of the text.


def in_blocks[T](items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    block, total = [], 0
    for item in items:
        block.append(item)
        if (total := total + size(item)) >= BYTES_AT_ONCE:
            yield block
            block, total = [], 0
    if block:
        yield block


class Spool:
    """Text columns that are written once and then read several times, from a temporary file."""

    def __init__(self, names: Iterable[str]) -> None:
        self.schema = pa.schema((name, pa.large_string()) for name in names)
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.writer = pa.ipc.new_stream(self.file, self.schema)

    def add(self, table: pd.DataFrame) -> None:
        self.writer.write(pa.Table.from_pandas(table, self.schema, preserve_index=False))

    def blocks(self, wanted: np.ndarray) -> Iterator[pd.DataFrame]:
        """Yield the rows that the mask `wanted` marks. How they were added leaves no trace, and
        there is always a last block, even if it is empty."""
        self.file.seek(0)
        held, first = self.schema.empty_table(), 0
        for batch in pa.ipc.open_stream(self.file):
            own = batch.filter(wanted[first : (first := first + len(batch))])
            held = pa.Table.from_batches([*held.to_batches(), own], self.schema)
            while len(held) > ROWS_AT_ONCE:
                yield held[:ROWS_AT_ONCE].to_pandas()
                held = held[ROWS_AT_ONCE:]
        yield held.to_pandas()

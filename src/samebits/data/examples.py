"""Encoded inputs: the thing that is split, batched and given a cost."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa


def ranks_within(lengths: np.ndarray) -> np.ndarray:
    """Number the elements of each run from 0: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Count up from each start: [10, 20] and [2, 3] give [10, 11, 20, 21, 22]."""
    return np.repeat(starts, lengths) + ranks_within(lengths)


@dataclass(frozen=True)
class Examples:
    """Examples laid end to end, without padding. What all have equally much of is in `cells`."""

    lengths: np.ndarray  # (examples,)
    elements: dict[str, np.ndarray]  # each (lengths.sum(), ...)
    cells: dict[str, np.ndarray] = field(default_factory=dict)  # each (examples, some number)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where these examples' elements lie."""
        return ranges(self.starts[rows], self.lengths[rows])

    def owners(self) -> np.ndarray:
        """The example of each element."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        index, cells = self.positions(rows), {name: x[rows] for name, x in self.cells.items()}
        return replace(self._picked(self.lengths[rows], index), cells=cells)

    def where(self, wanted: np.ndarray) -> Self:
        """Keep the elements that a mask marks."""
        return self._picked(self.sums(wanted), wanted)

    def _picked(self, lengths: np.ndarray, index: np.ndarray) -> Self:
        return type(self)(
            lengths, {name: x[index] for name, x in self.elements.items()}, self.cells
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        def joined(arrays: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            return {name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]}

        elements, cells = joined([x.elements for x in parts]), joined([x.cells for x in parts])
        return cls(np.concatenate([part.lengths for part in parts]), elements, cells)

    def keep(self, lengths: np.ndarray, ends: bool = False) -> Self:
        """Cut each example to at most this many elements: its first, or with `ends` its last."""
        kept = np.minimum(self.lengths, lengths)
        return self._picked(kept, ranges(self.starts + ends * (self.lengths - kept), kept))

    def grid(self) -> np.ndarray:
        """Mask where the elements would lie, were each example padded to the longest."""
        return np.arange(self.lengths.max()) < self.lengths[:, None]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up whole numbers, one per element, over each example."""
        running = np.concatenate([np.zeros(1, values.dtype), values]).cumsum()
        return running[self.starts + self.lengths] - running[self.starts]


def write_examples(path: Path, blocks: Iterable[Examples]) -> None:
    """An Arrow file with a list column for each array. There must be a block."""
    batches = map(_as_batch, blocks)
    first, options = next(batches), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(str(path), first.schema, options=options) as writer:
        for batch in itertools.chain([first], batches):
            writer.write_batch(batch)


def read_examples(path: Path, wanted: np.ndarray) -> Iterator[Examples]:
    """Yield the examples that the mask `wanted` marks, a block at a time."""
    with pa.OSFile(str(path)) as file:
        first = 0
        for batch in pa.ipc.open_stream(file):
            own = batch.filter(wanted[first : (first := first + len(batch))])
            lengths, elements, cells = np.zeros(len(own), np.int64), {}, {}
            for name, lists in zip(own.column_names, own.columns, strict=True):
                values = lists.flatten().to_numpy()
                if pa.types.is_fixed_size_list(lists.type):
                    cells[name] = values.reshape(len(own), lists.type.list_size)
                else:
                    lengths, elements[name] = lists.value_lengths().to_numpy(), values
            yield Examples(lengths, elements, cells)


def _as_batch(examples: Examples) -> pa.RecordBatch:
    offsets = np.append(0, examples.lengths.cumsum())
    lists = {
        name: pa.LargeListArray.from_arrays(offsets, x) for name, x in examples.elements.items()
    }
    for name, x in examples.cells.items():
        lists[name] = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
    return pa.record_batch(lists)

"""Exported features on disk: a float32 features.npy, and an ids.csv with one id per row."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from samebits.config.layout import IDS, VECTORS
from samebits.config.schema import FileParams
from samebits.data.files import replacing, require_file
from samebits.data.reading import read_table
from samebits.errors import NoRows, UserError, listing


def write_vectors(
    path: Path, blocks: Iterable[np.ndarray], places: np.ndarray | None = None
) -> tuple[int, ...]:
    """Write a .npy file a block at a time, and return its shape. `places` says where each row goes.

    It is written, not mapped, so that it never counts as memory. It appears whole or not at all.
    """
    blocks, rows = iter(blocks), 0
    first = next(blocks)
    with replacing(path) as draft, draft.open("wb") as file:

        def write_header() -> None:
            # Its length is the same for any number of rows.
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, *first.shape[1:])}
            np.lib.format.write_array_header_1_0(file, header)

        write_header()
        start = file.tell()
        for block in itertools.chain([first], blocks):
            if places is None:
                file.write(block.tobytes())
            else:
                for place, row in zip(places[rows:][: len(block)].tolist(), block, strict=True):
                    file.seek(start + place * row.nbytes)
                    file.write(row.tobytes())
            rows += len(block)
        file.seek(0)
        write_header()
    return (rows, *first.shape[1:])


def read_ids(path: Path, column: str | None = None) -> list[str]:
    """A table with an id column, or a plain list of ids. None may come twice."""
    names = [name for name in (column, "id") if name]
    try:
        table = read_table(path, names)
    except NoRows:  # A lone id was taken for a header.
        table = pd.DataFrame()
    if not (found := [name for name in names if name in table.columns]):
        if table.shape[1] > 1:
            raise UserError(f"{path} has no column {names[0]!r}. Give it one, or list ids alone.")
        table = read_table(path, names, FileParams(header=(found := ["id"])))
    ids = pd.Index(table[found[0]])
    if len(repeated := ids[ids.duplicated()].unique()):
        raise UserError(f"{path} repeats the ids {listing(repeated)}. List each once.")
    return ids.tolist()


def open_features(folder: Path) -> tuple[list[str], np.ndarray]:
    ids = [name.strip() for name in read_ids(folder / IDS)]
    try:
        vectors = np.load(require_file(folder / VECTORS), "r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise UserError(
            f"{folder / VECTORS} is no plain array ({error}). Export it again."
        ) from None
    if vectors.ndim != 2 or len(vectors) != len(set(ids)) or vectors.dtype.kind != "f":
        raise UserError(
            f"{folder / VECTORS} holds {vectors.dtype} of shape {vectors.shape}, but it must have "
            f"one vector of floats for each of the {len(set(ids)):,} ids. Export it with "
            "export.layers set to last or mean."
        )
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise UserError(
            f"The vectors of {listing(ids[i] for i in bad)} in {folder} are not finite."
        )
    return ids, vectors

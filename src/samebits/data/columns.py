"""Column types turn cells into examples. They are fitted on training rows, and saved."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from samebits.config.extensions import COLUMN_TYPE, look_up
from samebits.config.schema import (
    ATOM,
    ID_TYPES,
    MOLECULE,
    QUANTITIES,
    SPAN,
    WORDS,
    DataParams,
    ModelParams,
)
from samebits.config.tables import reads_cells
from samebits.data.fields import Fields
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.molecules.structures import Structures
from samebits.data.tabular.columns import TableColumns
from samebits.data.tabular.database import Database
from samebits.data.words.columns import WordColumns
from samebits.data.words.source import WordSource

# Each handles all of a table's columns together, for the encoder that it names.
Columns = Fields | TableColumns | MoleculeColumns | WordColumns
BY_ENCODER: dict[str, type[Columns]] = {own.encoder: own for own in get_args(Columns)}
COLUMN_TYPES = dict.fromkeys(("text", SPAN, *ID_TYPES, *QUANTITIES, MOLECULE, ATOM, WORDS))


def fit_columns(
    types: dict[str, str],
    blocks: Callable[[], Iterable[pd.DataFrame]],
    data: DataParams,
    model: ModelParams,
    side: Database | Structures | WordSource | None,
) -> Columns:
    """`side` is what the rows point into. A user's own type has made text of its cells by now."""
    for name in types.values():
        look_up(COLUMN_TYPE, name, COLUMN_TYPES)
    if isinstance(side, WordSource):
        return side.columns(blocks, model)
    if isinstance(side, Structures):
        return MoleculeColumns.fit(types, blocks, data, side)
    if reads_cells(types, data, model.encoder):
        return TableColumns.fit(types, blocks, data, model, side)
    return Fields.fit(types, blocks, data.fields, model, data.spans.markers)


def save_columns(columns: Columns, folder: Path, with_vectors: bool = False) -> dict[str, Any]:
    """Return the state that `load_columns` takes."""
    return {columns.encoder: columns.save(folder, with_vectors)}


def load_columns(folder: Path, states: dict[str, Any]) -> Columns:
    ((name, state),) = states.items()
    return look_up("kind of encoder", name, BY_ENCODER).load(folder, state)

"""Fit the input columns on a fold's training rows: for `preprocess`, and as a dry run in `init`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from samebits.config.schema import CELL_TYPES, SPAN, WORDS, DataParams, ModelParams
from samebits.data.columns import Columns, fit_columns
from samebits.data.coverage import get_text_columns, validate_coverage
from samebits.data.draws import generator
from samebits.data.fields import Fields, Tally
from samebits.data.markers import wording
from samebits.data.pretrained import fetch
from samebits.data.tabular.coder import RowCoder
from samebits.data.tokenizer import Words
from samebits.tasks.fitting import Gathered

TEXT_SAMPLE_ROWS = 2000  # per table

BlockSource = Callable[[], Iterable[pd.DataFrame]]


def fit_fold_columns(
    gathered: Gathered, fold_number: int, data: DataParams, model: ModelParams
) -> Columns:
    blocks = partial(_iterate_training_blocks, gathered, fold_number)
    return fit_columns(gathered.columns, blocks, data, model, gathered.side(fold_number))


def sample_training_texts(gathered: Gathered) -> dict[str, list[str]]:
    """Return cells of each text column, from a fixed sample of the first fold's training rows."""
    texts: dict[str, list[str]] = {name: [] for name in get_text_columns(gathered.columns)}
    for rows in gathered.tables if texts else ():
        is_readable = gathered.folds[0].readable[rows.table.name]
        indices = generator(0, "text sample").permutation(np.flatnonzero(is_readable))
        is_sampled = np.zeros_like(is_readable)
        is_sampled[indices[:TEXT_SAMPLE_ROWS]] = True
        for block in rows.inputs.blocks(is_sampled):
            for name in block.columns.intersection(list(texts)):
                cells = block[name].map(wording) if gathered.columns[name] == SPAN else block[name]
                texts[name] += cells.tolist()
    return texts


def validate_tokenizer(texts: dict[str, list[str]], model: ModelParams) -> None:
    """A tokenizer that is trained on the rows is byte-level, and needs no check."""
    if texts and model.name:
        source = fetch(model)
        source.config()
        words = Words.open(source.folder)
        for column, cells in texts.items():
            validate_coverage(column, cells, words, model.name)


def validate_columns(gathered: Gathered, data: DataParams, model: ModelParams) -> None:
    """Raise what fitting and encoding every fold would. The slow steps that refuse no row are
    skipped: tokenizing plain text, counting a lexicon, and perceiving molecules' bonds."""
    text_columns = [name for name, kind in gathered.columns.items() if kind in ("text", WORDS)]

    def clear_text(blocks: BlockSource) -> Iterator[pd.DataFrame]:
        for block in blocks():
            yield block.assign(**{name: "" for name in text_columns if name in block})

    all_blocks = partial(clear_text, partial(_iterate_all_blocks, gathered))
    for fold_number in range(1, len(gathered.folds) + 1):
        blocks = partial(clear_text, partial(_iterate_training_blocks, gathered, fold_number))
        if gathered.words:
            fit_columns(gathered.columns, blocks, data, model, gathered.words)
        elif gathered.structures:
            _validate_cell_columns(gathered.columns, blocks, all_blocks, data)
        else:
            columns = fit_columns(gathered.columns, blocks, data, model, gathered.side(fold_number))
            for block in all_blocks():
                columns.encode(block, Tally())
                if isinstance(columns, Fields):  # It refuses a tokenizer, but never a row.
                    break


def _validate_cell_columns(
    types: dict[str, str], training_blocks: BlockSource, all_blocks: BlockSource, data: DataParams
) -> None:
    cell_types = {name: kind for name, kind in types.items() if kind in CELL_TYPES}

    def select_cells(block: pd.DataFrame) -> pd.DataFrame:
        return block.reindex(columns=list(cell_types), fill_value="")

    training_cells = pd.concat(map(select_cells, training_blocks()), ignore_index=True)
    coder = RowCoder.fit(cell_types, training_cells, data)
    for block in all_blocks():
        coder.encode(select_cells(block), Tally())


def _iterate_training_blocks(gathered: Gathered, fold_number: int) -> Iterator[pd.DataFrame]:
    for rows in gathered.tables:
        yield from rows.inputs.blocks(gathered.folds[fold_number - 1].readable[rows.table.name])


def _iterate_all_blocks(gathered: Gathered) -> Iterator[pd.DataFrame]:
    for rows in gathered.tables:
        yield from rows.inputs.blocks(np.ones(len(rows.splits), dtype=bool))

"""Read one of a table's files, and make sure that it has what the parameters name."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from samebits.config.layout import locate
from samebits.config.schema import SPLITS
from samebits.config.tables import MAIN, Table, inputs_of, span_column, words_column
from samebits.data.cells import require
from samebits.data.numbers import NumberReaders
from samebits.data.reading import read_blocks
from samebits.data.tidying import Tidying
from samebits.errors import UserError, listing

log = logging.getLogger(__name__)

EXTRA = "extra"  # the split of an extra file's rows


@dataclass(frozen=True, kw_only=True)
class Asked:
    """Columns besides the inputs, each with the parameter that names it."""

    scored: dict[str, str] = field(default_factory=dict)  # A test file may lack these.
    side: dict[str, str] = field(default_factory=dict)  # Only the main training file needs these.
    beside: dict[str, str] = field(default_factory=dict)  # Every file needs these,
    optional: dict[str, str] = field(default_factory=dict)  # and none these.
    # It makes those that follow from others, given a block and its file's name.
    complete: Callable[[pd.DataFrame, str], pd.DataFrame] = lambda block, _: block

    @property
    def names(self) -> list[str]:
        return list(self.scored | self.side | self.beside | self.optional)


@dataclass(frozen=True)
class TableFile:
    table: Table
    split: str
    name: str
    prefix: str  # of its rows' numbers, where those serve as ids

    def blocks(self, tidying: Tidying, asked: Asked) -> Iterator[pd.DataFrame]:
        """The tidied rows."""
        scored, side = asked.scored, asked.side
        table, split, name, data = self.table, self.split, self.name, self.table.data
        section = f"tasks.{table.name}.data" if table.tasks and table.name != MAIN else "data"
        is_main_training = table.name == MAIN and split == "train"
        inputs = {} if table.is_unlabelled else inputs_of(data)
        needed = {column: f"{section}.{key}" for column, key in inputs.items()}
        needed |= asked.beside
        id_column = None if split == EXTRA else data.id
        needed |= {id_column: f"{section}.id"} if id_column else {}
        dividing = {
            column: f"{section}.split.{key}"
            for key in ("column", "group", "time")
            if (column := getattr(data.split, key))
        }
        origin = {data.extra.origin: f"{section}.extra.origin"} if data.extra.origin else {}
        theirs = {
            column
            for own in data.related.tables.values()
            for column in (own.key, *own.links, *own.columns)
        }
        optional = side | {name: "data.replace" for name in data.replace if name not in theirs}
        wanted = [*data.columns, *needed, *scored, *dividing, *optional, *tidying.entity_columns]
        wanted += filter(None, [data.id, *origin, *asked.optional])
        needed |= {"train": scored | dividing, "valid": scored, EXTRA: scored | origin}.get(
            split, {}
        )
        tidied = tidying.in_parts(read_blocks(locate(name), wanted, data), is_main_training)
        numbers = NumberReaders(tidying.numbers, name, tidying.units)
        for number, read in enumerate(map(numbers.respell, tidied)):
            block = asked.complete(read, name)
            require(block, needed | (optional if is_main_training else {}), name)
            absent = [column for column in data.columns if column not in block.columns]
            if len(absent) == len(data.columns):
                require(block, dict.fromkeys(absent, "data.columns"), name)
            if absent and not number:
                log.warning(f"{name} has no {listing(absent)}, so its rows are read without.")
            for what, column in (("id", id_column), ("time", data.split.time)):
                if column in needed and len(blank := block.index[block[column] == ""]):
                    raise UserError(
                        f"{name} has no {what} in row {blank[0] + 1}. Fill in {column!r}."
                    )
            yield (
                tidying.mark(block, name, table.is_unlabelled)
                if span_column(data.columns)
                else block
            )
        if is_main_training:
            tidying.units.update(numbers.units)


def files_of(table: Table) -> list[TableFile]:
    """In the order of the table's rows."""
    named = [
        (split, getattr(table.data, split), f"{split}-" * (split != "train")) for split in SPLITS
    ]
    named += [(EXTRA, name, f"{EXTRA}{n}-") for n, name in enumerate(table.data.extra.files, 1)]
    return [TableFile(table, split, name, prefix) for split, name, prefix in named if name]


def read_column(table: Table, tidying: Tidying, name: str, asker: str) -> np.ndarray:
    """One cell for each of the table's rows; blank where a file lacks the column."""
    blank = dict.fromkeys(filter(None, [words_column(table.data.columns)]), "")  # It may be drawn.
    asked = Asked(side={name: asker}, complete=lambda block, _: block.assign(**blank))
    blocks = (block for file in files_of(table) for block in file.blocks(tidying, asked))
    return np.hstack([block.reindex(columns=[name], fill_value="")[name] for block in blocks])

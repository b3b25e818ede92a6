"""Read a project's related tables, and make sure that its split keeps the future out."""

import numpy as np
import pandas as pd

from samebits.config.layout import locate
from samebits.config.schema import OUT_OF_FOLD
from samebits.data.reading import read_blocks
from samebits.data.rows import Rows
from samebits.data.tabular.database import Database
from samebits.data.tidying import Tidying
from samebits.data.times import Clock
from samebits.errors import UserError


def keys_and_times(rows: Rows) -> pd.DataFrame:
    data, every = rows.table.data, np.ones(len(rows.splits), dtype=bool)
    names = [*data.related.links, data.id, data.split.time]
    blocks = (block.loc[:, block.columns.isin(names)] for block in rows.inputs.blocks(every))
    return pd.concat(blocks, ignore_index=True)


def gather_database(rows: Rows, tidying: Tidying) -> Database | None:
    data, clock = rows.table.data, Clock(is_numeric=True)
    if not data.related.tables:
        return None
    if column := data.split.time:
        clock = Clock.fit(cells := keys_and_times(rows)[column], data.decimal, data.date_format)
        _require_order(clock.moments(cells), cells, rows)
    database = Database(data.related, data.id, data.split.time, clock, {})
    for name, table in data.related.tables.items():
        settings = data if table.file == data.train else data.for_related()
        blocks = read_blocks(locate(table.file), database.wanted(name), settings)
        database = database.with_table(name, blocks, table.file, tidying)
    return database


def _require_order(times: np.ndarray, cells: pd.Series, rows: Rows) -> None:
    """A later row's neighbours would bring a held-out row's future into the model."""
    for roles in rows.roles:
        for earlier, later in ((["train"], ["valid"]), (["train", "valid"], [OUT_OF_FOLD, "test"])):
            before, after = (np.flatnonzero(np.isin(roles, x)) for x in (earlier, later))
            if len(before) and len(after) and times[before].max() > times[after].min():
                last, first = int(before[times[before].argmax()]), int(after[times[after].argmin()])
                raise UserError(
                    f"The {roles[last]} row {rows.about.index[last]} ({cells[last]}) is later than "
                    f"the {roles[first]} row {rows.about.index[first]} ({cells[first]}), whose "
                    "future would so reach the model. With related tables, training rows must "
                    "come first in time, then validation rows, then test rows."
                )

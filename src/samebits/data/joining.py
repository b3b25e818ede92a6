"""Bring columns to a table's rows from another file, which has their id or their inputs."""

import logging
from dataclasses import replace

import pandas as pd

from samebits.config.layout import locate
from samebits.data.cells import require
from samebits.data.numbers import NumberReaders
from samebits.data.reading import read_blocks
from samebits.data.rows import Rows
from samebits.data.tidying import Tidying
from samebits.errors import UserError, listing

log = logging.getLogger(__name__)


def with_numbers(rows: Rows, file: str, names: list[str], asker: str, tidying: Tidying) -> Rows:
    """They go among the targets. A row that the file lacks gets blanks."""
    data, keys, found = rows.table.data, [], []
    wanted = [*names, *data.columns, *filter(None, [data.id])]
    marks = Tidying(missing=tidying.missing, replace=tidying.replace)
    numbers, by = NumberReaders([*names, *tidying.numbers], file), []
    for block in map(marks.apply, read_blocks(locate(file), wanted, data.for_related())):
        by = [data.id] if data.id and data.id in block.columns else list(data.columns)
        require(block, dict.fromkeys([*names, *by], asker), file)
        block = numbers.respell(block)
        keys.append(_key(block[by]))
        found.append(block[names])
    if (index := pd.Index(pd.concat(keys))).has_duplicates:
        row = index.duplicated().argmax() + 1
        raise UserError(f"Row {row} of {file} repeats an earlier one's {listing(by)}. Remove it.")
    own = [rows.about[["own_id"]]] if by == [data.id] else (x[by] for x in rows.blocks_by_id())
    places = index.get_indexer(pd.Index(pd.concat(map(_key, own))))
    if not (places >= 0).any():
        raise UserError(f"No row of {file} has the {listing(by)} of one in {data.train}.")
    log.info(f"{file} has {listing(names)} for {(places >= 0).sum():,} rows.")
    joined = pd.concat(found).reindex(places, fill_value="").set_axis(rows.targets.index)
    return replace(rows, targets=rows.targets.assign(**{name: joined[name] for name in names}))


def _key(cells: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(cells, index=False)

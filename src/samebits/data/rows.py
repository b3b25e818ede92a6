"""Gather a table's files into one list of rows, each with an id, a split and a role per fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from samebits.config.schema import HELD_OUT, OUT_OF_FOLD, DataParams
from samebits.config.tables import Table, inputs_of, span_column
from samebits.data.blocks import Spool
from samebits.data.cells import among
from samebits.data.folds import deal_folds, folds_in_time
from samebits.data.spans import sentence_key
from samebits.data.splitting import (
    draw_lots,
    group_repeated_rows,
    groups_of,
    split_rows,
    with_latest_validating,
    with_validation,
)
from samebits.data.table_files import EXTRA, Asked, TableFile, files_of
from samebits.data.tidying import Tidying
from samebits.data.times import read_times
from samebits.data.variants import UNUSED, Variants
from samebits.errors import UserError, listing

ENTITIES = ""  # In `contents`, a span column's name stands for its text alone, and this for it all.


@dataclass(frozen=True)
class Rows:
    """The training file's rows in order, then those of the validation, test and extra files."""

    table: Table
    # Indexed by a unique id. It has `split`; `fold`, which is 0 for a row in none; `own_id`, as the
    # file has it; and perhaps `group`, which is blank where a file does not say.
    about: pd.DataFrame
    targets: pd.DataFrame  # with the same index
    inputs: Spool
    contents: pd.DataFrame  # a hash of each input cell, for the columns that the files have
    roles: list[np.ndarray]  # to each fold's model, a row is train, valid, test, oof or unused

    @cached_property
    def splits(self) -> np.ndarray:
        return self.about["split"].to_numpy(dtype=object)

    @property
    def trained(self) -> np.ndarray:
        """Mask the rows that some model learns from."""
        return np.any([roles == "train" for roles in self.roles], axis=0)

    def blocks_by_id(self) -> Iterator[pd.DataFrame]:
        """The inputs of all rows."""
        done = 0
        for block in self.inputs.blocks(np.ones(len(self.about), dtype=bool)):
            yield block.set_axis(self.about.index[done : (done := done + len(block))])


@dataclass(frozen=True)
class Targets(Asked):
    """What a table's tasks ask of its files."""

    respell: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]  # given the training file's too
    strata: Callable[[pd.DataFrame], np.ndarray]


def row_ids(table: pd.DataFrame, column: str | None, prefix: str = "") -> list[str]:
    """The id column's cells, or else the rows' numbers in their file, from 1."""
    if column in table.columns:
        return table[column].tolist()
    return [f"{prefix}{place + 1}" for place in table.index]


class _File(NamedTuple):
    """What stays in memory of one file."""

    about: pd.DataFrame
    cells: pd.DataFrame  # of the targets, and of what splits the rows
    contents: pd.DataFrame
    drawn: pd.DataFrame | None  # the lots of a training file's rows


def gather_rows(
    table: Table, targets: Targets, tidying: Tidying, folds: int, earlier: Sequence[Rows] = ()
) -> Rows:
    """A molecule that one of the `earlier` tables has keeps its split and fold from there."""
    data, inputs = table.data, Spool(inputs_of(table.data))
    training_file, *other_files = files_of(table)
    first = _read(training_file, targets, tidying, inputs, pd.DataFrame())
    files = [first, *(_read(file, targets, tidying, inputs, first.cells) for file in other_files)]
    drawn_roles = [np.zeros(0, dtype=object)] * folds
    if first.drawn is not None:
        splits, numbers, drawn_roles = _divide(first.cells, first.drawn, data, targets, folds)
        for other in reversed(earlier) if data.structures and not data.split.column else ():
            _follow(other, first.about["group"], [splits, numbers, *drawn_roles])
        first.about["split"], first.about["fold"] = splits, numbers

    about = pd.concat([file.about for file in files], ignore_index=True)
    hashed = pd.concat([file.contents for file in files], ignore_index=True)
    whole = pd.util.hash_pandas_object(hashed, index=False).to_numpy()
    about = about.set_axis(_unique_ids([file.about for file in files], whole, data))
    # A test file may come without its answers.
    names = targets.names
    cells = pd.concat([file.cells.reindex(columns=names, fill_value="") for file in files])
    cells = cells.set_axis(about.index)
    cells.attrs = {}  # How a file was saved is no part of its rows.
    splits = about["split"].to_numpy(dtype=object)
    if "train" not in splits:
        raise UserError("The split leaves no training rows. Add rows, or change data.split.")
    given = np.where(splits == "valid", UNUSED, splits) if _chains(data, folds) else splits
    roles = [np.append(own, given[len(own) :]) for own in drawn_roles]
    if (is_extra := splits == EXTRA).any():
        texts = hashed.drop(columns=ENTITIES, errors="ignore")
        column = data.extra.origin or (data.id if data.extra.variants else None)
        origins = pd.concat([f.cells.reindex(columns=[column], fill_value="") for f in files])
        links = about.filter(["group"]).assign(
            content=pd.util.hash_pandas_object(texts, index=False).to_numpy(),
            origin=about.index.where(~is_extra, origins.iloc[:, 0].to_numpy()).str.strip(),
        )
        variants = Variants(links, cells[list(targets.scored)], is_extra, data.extra)
        roles = [*map(variants.settle, roles)]
    return Rows(table, about, cells, inputs, hashed, roles)


def _read(
    file: TableFile, targets: Targets, tidying: Tidying, inputs: Spool, training_cells: pd.DataFrame
) -> _File:
    """The input cells go into `inputs`."""
    data = file.table.data
    kept = [data.id, data.extra.origin, data.split.column, data.split.time]
    types = {name: data.columns.get(name, "") for name in inputs.schema.names}
    light, contents, drawn, groups = [], [], [], []
    for block in file.blocks(tidying, targets):
        contents.append(_hashes(block, types))
        inputs.add(block.reindex(columns=list(types), fill_value=""))
        if file.split == "train" and not file.table.is_unlabelled:
            drawn.append(draw_lots(block, data))
        if (own := groups_of(block, data)) is not None:
            groups.append(own)
        light.append(block.loc[:, block.columns.isin([*kept, *targets.names])])
    cells = targets.respell(pd.concat(light), training_cells)
    ids = row_ids(cells, None if file.split == EXTRA else data.id, file.prefix)
    about = pd.DataFrame({"split": file.split, "fold": 0, "own_id": ids})
    if groups:
        about["group"] = pd.concat(groups).to_numpy()
    hashes, lots = pd.concat(contents), pd.concat(drawn) if drawn else None
    if lots is not None and not groups:
        lots = group_repeated_rows(lots, hashes, data)
    return _File(about, cells, hashes, lots)


def _hashes(block: pd.DataFrame, types: dict[str, str]) -> pd.DataFrame:
    cells = {name: block[name] for name in types if name in block.columns}
    cells |= {name: _fold_text(cells[name]) for name in cells if types[name] == "text"}
    if (marked := span_column(types)) in cells:
        cells |= {ENTITIES: block[marked], marked: block[marked].map(sentence_key)}
    hashes = {name: pd.util.hash_array(x.to_numpy(object)) for name, x in cells.items()}
    return pd.DataFrame(hashes, index=block.index)


def _fold_text(cells: pd.Series) -> pd.Series:
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.utf8_lower(pa.array(cells.array))))
    return pd.Series(
        pd.array(pc.binary_join(words, pa.scalar(" ", pa.large_string())), dtype="str")
    )


def _chains(data: DataParams, folds: int) -> bool:
    return folds > 1 and bool(data.split.time)


def _divide(
    cells: pd.DataFrame, drawn: pd.DataFrame, data: DataParams, targets: Targets, count: int
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return the splits, folds and roles of the training file's rows. Where validation rows are
    drawn, each fold draws its own, so that no model is chosen by the rows that score it."""
    names, share = split_rows(cells, drawn, data)
    rest, folds = np.flatnonzero(names == "train"), np.zeros(len(cells), np.int64)
    if data.split.time:
        times = read_times(cells[data.split.time], data.decimal, data.date_format)
        share = share or data.split.valid * _chains(data, count)
        validating = partial(with_latest_validating, times=times, share=share)
    else:
        strata = np.zeros(len(cells), dtype=object)
        strata[rest] = targets.strata(cells.iloc[rest]) if len(rest) else ()
        validating = partial(with_validation, drawn=drawn, strata=strata, share=share)
    if count == 1:
        return (names := validating(names)), folds, [names]

    if data.split.time:  # No model sees what follows its own stretch.
        folds[rest] = folds_in_time(times[rest], count)
    else:
        folds[rest] = deal_folds(drawn["test"].to_numpy()[rest], strata[rest], count)
    roles = []
    for fold in range(1, count + 1):
        is_later = ((folds > fold) | (names == "valid")) & _chains(data, count)
        side = np.where(is_later, UNUSED, np.where(folds == fold, OUT_OF_FOLD, names))
        roles.append(validating(side))
    return names, folds, roles


def _follow(other: Rows, groups: pd.Series, arrays: list[np.ndarray]) -> None:
    """Overwrite splits, folds and roles with those of the same group's first row in `other`."""
    theirs = other.about["group"]
    firsts = np.flatnonzero(~theirs.duplicated() & (other.splits != EXTRA))
    places = pd.Index(theirs.iloc[firsts]).get_indexer(pd.Index(groups))
    given = [other.splits, other.about["fold"].to_numpy(), *other.roles]
    for own, values in zip(arrays, given, strict=True):
        own[places >= 0] = values[firsts[places[places >= 0]]]


def _unique_ids(abouts: list[pd.DataFrame], contents: np.ndarray, data: DataParams) -> pd.Index:
    """A file that counts its rows afresh has its split put before its ids. An id that comes twice
    in one file, or twice with the same inputs, is a mistake."""
    own = pd.concat(abouts, ignore_index=True)["own_id"]
    ids = pd.Index(abouts[0]["own_id"]).rename(None)
    for about in abouts[1:]:
        is_afresh = about["split"][0] in HELD_OUT and bool(among(about["own_id"], ids).any())
        ids = ids.append(pd.Index(f"{about['split'][0]}-" * is_afresh + about["own_id"]))
    twice = ids.duplicated() | pd.DataFrame({"id": own, "inputs": contents}).duplicated()
    if twice.any():
        raise UserError(
            f"The id column {data.id!r} has duplicate ids: {listing(own[twice].unique())}. Give "
            "each row its own, or set data.id to null to number the rows."
        )
    return ids

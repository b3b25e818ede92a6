"""Decide which rows train, which validate and which test."""

import math

import numpy as np
import pandas as pd

from samebits.config.schema import CELL_TYPES, DataParams
from samebits.config.tables import inputs_of, molecule_column, span_column
from samebits.data.cells import molecule_keys, spell
from samebits.data.draws import lots
from samebits.data.scalars import normalize_scalars
from samebits.data.spans import sentence_key
from samebits.data.times import read_times
from samebits.errors import UserError, listing

MIN_ROWS_PER_COMBINATION = 4
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split_rows(
    table: pd.DataFrame, drawn: pd.DataFrame, data: DataParams
) -> tuple[np.ndarray, float]:
    """Name the split of each row of the training file. What is not given goes by `drawn` lots.

    Also return the share of the rest that is to validate; 0 if those rows are given.
    """
    split = data.split
    names = np.full(len(table), "train", dtype=object)
    test = 0.0 if data.test or split.column else split.test
    if split.column:
        names = _read_column(table[split.column])
    valid = 0.0 if data.valid or (names == "valid").any() else split.valid / (1 - test)

    if split.time:
        times = read_times(table[split.time], data.decimal, data.date_format)
        if split.test_from:
            names[_since(times, split.test_from)] = "test"
        else:
            names[_latest(times, names == "train", test)] = "test"
    else:  # A row's lot is its own, so appending rows never moves one into or out of the test set.
        names[drawn["test"].to_numpy() < test] = "test"
    return names, valid


def with_validation(
    names: np.ndarray, drawn: pd.DataFrame, strata: np.ndarray, share: float
) -> np.ndarray:
    """Turn a share of the training rows into validation rows."""
    names, rest = names.copy(), np.flatnonzero(names == "train")
    if share and len(rest):
        names[rest[_stratified(drawn["valid"].to_numpy()[rest], strata[rest], share)]] = "valid"
    return names


def with_latest_validating(names: np.ndarray, times: np.ndarray, share: float) -> np.ndarray:
    return np.where(_latest(times, names == "train", share), "valid", names)


def _read_column(cells: pd.Series) -> np.ndarray:
    names = cells.str.strip().str.lower().map(SPLIT_WORDS)
    if names.isna().any():
        raise UserError(
            f"The split column {cells.name!r} holds {listing(cells[names.isna()].unique())}. "
            "Each row must say train, valid or test."
        )
    return names.to_numpy(dtype=object, copy=True)


def groups_of(table: pd.DataFrame, data: DataParams) -> pd.Series | None:
    """The group column's cells. Failing that, rows go by their molecule or their sentence."""
    marked, molecule = span_column(data.columns), molecule_column(data.columns)
    if not (column := data.split.group or marked or molecule):
        return None
    if column not in table.columns:
        return pd.Series("", table.index)
    if column == molecule:
        return molecule_keys(table[column])
    return table[column].map(sentence_key) if column == marked else normalize_scalars(table[column])


def draw_lots(table: pd.DataFrame, data: DataParams) -> pd.DataFrame:
    """Rows with the same lots are never parted: a group, an id, or else the inputs themselves."""
    if data.split.group and len(blank := table.index[table[data.split.group] == ""]):
        raise UserError(
            f"The group column {data.split.group!r} is blank in row {blank[0] + 1}. Fill it in."
        )
    groups, names = groups_of(table, data), sorted(inputs_of(data))
    if groups is None:
        columns = [normalize_scalars(table[data.id])] if data.id else [table[x] for x in names]
        keys = ["\0".join(row) for row in zip(*(x.tolist() for x in columns), strict=True)]
        owners = np.arange(len(keys))
    else:
        owners, distinct = pd.factorize(groups)
        keys = distinct.tolist()
    return pd.DataFrame(
        {own: lots(data.split_seed, own, keys)[owners] for own in ("test", "valid")}
    )


def group_repeated_rows(
    drawn: pd.DataFrame, contents: pd.DataFrame, data: DataParams
) -> pd.DataFrame:
    """Give each row the lots of the first row with the same inputs, whose cells `contents` hashes.
    Appending a repeat thus moves no earlier row.

    Where a few categories have so few combinations that rows must coincide, they are separate
    observations, and holding out whole combinations would misstate the score.
    """
    codes = pd.factorize(pd.util.hash_pandas_object(contents, index=False))[0]
    first_indices = np.unique(codes, return_index=True)[1]
    if len(first_indices) == len(codes):
        return drawn
    combination_count = math.prod(contents.nunique().tolist())
    has_only_cells = {*data.columns.values()} <= {*CELL_TYPES}
    if not (has_only_cells and combination_count * MIN_ROWS_PER_COMBINATION <= len(codes)):
        return drawn.iloc[first_indices[codes]].set_axis(drawn.index)
    if data.id:
        return drawn
    occurrences = pd.Series(codes).groupby(codes).cumcount().tolist()
    row_keys = [f"{lot!r} {n}" for lot, n in zip(drawn["test"].tolist(), occurrences, strict=True)]
    return pd.DataFrame({name: lots(data.split_seed, name, row_keys) for name in drawn.columns})


def _stratified(drawn: np.ndarray, strata: np.ndarray, share: float) -> np.ndarray:
    """Pick `share` of the lots evenly from every stratum, and return their rows' mask."""
    units = pd.DataFrame({"lot": drawn, "stratum": pd.factorize(strata, sort=True)[0]})
    units = units.drop_duplicates().sort_values(["stratum", "lot"]).drop_duplicates("lot")
    # One lot of each stratum always trains, so that no class is known to validation alone.
    spare = units["lot"][units["stratum"].duplicated()].to_numpy()
    count = min(round(share * len(units)), len(spare))
    picked = spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(int)]
    return np.isin(drawn, picked)


def first_test_time(cells: pd.Series, data: DataParams) -> str | None:
    """Where the latest `data.split.test` of the rows begin, as `test_from` would say it."""
    times = read_times(cells, data.decimal, data.date_format)
    latest = times[_latest(times, np.ones(len(times), dtype=bool), data.split.test)]
    return spell(pd.Series(latest).min()) if len(latest) else None


def _since(times: np.ndarray, start: str) -> np.ndarray:
    cut = read_times(pd.Series([start], name="data.split.test_from"), ".", None)
    if (times.dtype.kind == "M") != (cut.dtype.kind == "M"):
        wanted = "a date, such as 2024-01-31" if times.dtype.kind == "M" else "a number"
        raise UserError(f"data.split.test_from is {start!r}, but it must be {wanted}.")
    return times >= cut[0]


def _latest(times: np.ndarray, among: np.ndarray, share: float) -> np.ndarray:
    """Mask the latest `share` of some rows. Rows of the same time stay together."""
    count = round(share * among.sum())
    if not count:
        return np.zeros_like(among)
    ordered = np.sort(times[among])
    cut = ordered[-count]
    later = times > cut if cut == ordered[0] else times >= cut
    return among & later

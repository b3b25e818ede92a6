"""Find the related tables and columns that leak a target, along every route."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from samebits.config.links import Link, foreign_keys, routes_of
from samebits.config.schema import TARGET_TABLE, RelatedParams
from samebits.data.cells import keys_of
from samebits.project.leakage import determines_target

MAX_ROWS_PER_KEY, MAX_PAIRS = 4, 20_000  # They bound a join's size at each link.
# A few rows that many target rows share are categories. Their attributes may be the target's cause.
MAX_LOOKUP_ROWS, MIN_LOOKUP_RATIO = 30, 10
MIN_HISTORY_RATIO = 1.1  # rows per key, above which a table logs events of its keys
MAX_VARYING_SHARE = 0.01  # of the keys, for a column that is constant per key but for stale cells


class Join(NamedTuple):
    """Pairs of a target row and a row that one route leads to, as indexes into their tables."""

    sampled_rows: np.ndarray  # the target rows that were joined, with or without a match
    target_rows: np.ndarray
    related_rows: np.ndarray
    is_visible: np.ndarray  # per pair: whether each time on the route precedes the target row's
    is_timed: bool = False  # whether the table has a time, other than that of the joined key
    is_history: bool = False  # whether the related rows are timed events, several to a key

    def select_pairs(self, mask: np.ndarray) -> Join:
        return self._replace(
            target_rows=self.target_rows[mask],
            related_rows=self.related_rows[mask],
            is_visible=self.is_visible[mask],
        )


class Leaks(NamedTuple):
    copies: dict[str, set[str]]  # by table: the input columns that are copies of a target
    memberships: dict[str, str]  # by table: the target that having a row in it determines


def find_leaks(
    related: RelatedParams,
    id_column: str | None,
    target_keys: pd.DataFrame,
    tables: dict[str, pd.DataFrame],
    labels: pd.DataFrame,
    times: dict[str, np.ndarray],
) -> Leaks:
    """`labels` has the rows of `target_keys`. `times` has those of the target rows and of each
    timed table, where they are known."""
    tables = tables | {TARGET_TABLE: target_keys}
    leaks = Leaks({name: set() for name in related.tables}, {})
    for link, parent, join in _join_routes(related, id_column, tables, times):
        settings, table = related.tables[link.table], tables[link.table]
        for _, target in labels.items():
            leaks.copies[link.table].update(
                column
                for column in settings.columns
                if _is_leaked(table[column], target, join, table[link.column], settings.time)
            )
            # A later table on the route inherits the membership, and is not its cause.
            if (
                not (join.is_timed or join.is_history)
                and _is_membership_leaked(target, join)
                and not _is_membership_leaked(target, parent)
            ):
                leaks.memberships[link.table] = str(target.name)
    return leaks


def find_timed_tables(related: RelatedParams, id_column: str | None) -> set[str]:
    """The tables that have a time of their own, or inherit one through their links."""
    links = foreign_keys(related, id_column)
    timed = {name for name, table in related.tables.items() if table.time}
    for _ in related.tables:
        timed |= {link.source for link in links if link.table in timed} - {TARGET_TABLE}
    return timed


def _join_routes(
    related: RelatedParams,
    id_column: str | None,
    tables: dict[str, pd.DataFrame],
    times: dict[str, np.ndarray],
) -> Iterator[tuple[Link, Join, Join]]:
    """Yield each route's last link, the join before that link, and the route's join."""
    timed = find_timed_tables(related, id_column)
    rows = np.arange(row_count := len(tables[TARGET_TABLE]))[:: row_count // MAX_PAIRS + 1]
    joins = [Join(rows, rows, rows, np.ones(len(rows), dtype=bool))]  # by route number
    for route in routes_of(related, id_column):
        link, parent = route.link, joins[route.parent]
        settings = related.tables[link.table]
        source_keys = keys_of(tables[link.source][link.source_column].iloc[parent.related_rows])
        keys = keys_of(tables[link.table][link.column]).reset_index(drop=True)
        keys = keys[keys != ""]
        is_timed = bool(settings.time) or any(
            table in timed and table != link.table and column != link.column
            for column, table in settings.links.items()
        )
        is_event_log = is_timed and len(keys) > MIN_HISTORY_RATIO * keys.nunique()
        is_history = is_event_log or (parent.is_history and link.table in timed)
        keys = keys.groupby(keys, sort=False).tail(MAX_ROWS_PER_KEY)
        sources = pd.DataFrame(
            {"key": source_keys.array, "target": parent.target_rows, "visible": parent.is_visible}
        )
        pairs = sources.merge(pd.DataFrame({"key": keys.array, "related": keys.index}), on="key")
        sampled_rows = parent.sampled_rows[:: len(pairs) // MAX_PAIRS + 1]
        pairs = pairs[pairs["target"].isin(sampled_rows)]
        target_rows, related_rows, is_visible = (
            pairs[name].to_numpy() for name in ("target", "related", "visible")
        )
        if TARGET_TABLE in times and link.table in times:
            is_earlier = times[link.table][related_rows] < times[TARGET_TABLE][target_rows]
            is_visible = is_visible & is_earlier
        join = Join(sampled_rows, target_rows, related_rows, is_visible, is_timed, is_history)
        joins.append(join)
        yield link, parent, join


def _is_leaked(
    column: pd.Series, target: pd.Series, join: Join, keys: pd.Series, time_column: str | None
) -> bool:
    """Whether `column` is a copy of `target`. `keys` is the column by which its table was joined.

    Prediction sees only the earlier rows of a history, so its labels are legitimate, unless they
    never vary within a key: then one label was written onto all of the key's rows.
    """
    if join.is_history:
        return (
            _is_constant_per_key(column.iloc[join.related_rows], join.target_rows)
            and _is_copy(column, target, join)
            and _is_constant_per_key(column, keys_of(keys).to_numpy())
        )
    if column.name == time_column:  # It also leaks through the rows that it hides.
        return bool(join.is_visible.any()) and _is_copy(column, target, join)
    return _is_copy(column, target, join.select_pairs(join.is_visible))


def _is_constant_per_key(cells: pd.Series, keys: np.ndarray) -> bool:
    is_filled = (cells != "").to_numpy()
    groups = pd.Series(pd.factorize(cells.array)[0][is_filled]).groupby(keys[is_filled], sort=False)
    varying_count = (groups.min() != groups.max()).sum()
    return bool(varying_count <= MAX_VARYING_SHARE * (groups.size() > 1).sum())


def _is_copy(column: pd.Series, target: pd.Series, join: Join) -> bool:
    _, first_pairs = np.unique(join.related_rows, return_index=True)
    is_shared = len(join.related_rows) >= MIN_LOOKUP_RATIO * len(first_pairs)
    if is_shared and len(first_pairs) <= MAX_LOOKUP_ROWS and column.name != target.name:
        return False
    # Repeated rows on either side would make any column map to the target, so the check must also
    # hold with each row counted once.
    first_pairs = first_pairs[np.unique(join.target_rows[first_pairs], return_index=True)[1]]
    return all(
        determines_target(
            column.iloc[join.related_rows[x]], target.iloc[join.target_rows[x]], many_to_one=True
        )
        for x in (first_pairs, slice(None))
    )


def _is_membership_leaked(target: pd.Series, join: Join) -> bool:
    """Whether having a visible match in `join` determines `target`."""
    is_member = np.isin(join.sampled_rows, join.target_rows[join.is_visible])
    membership = pd.Series(np.where(is_member, "member", ""), dtype="str")
    return determines_target(membership, target.iloc[join.sampled_rows])

"""Guess the keys, links, times and inputs of related tables."""

import logging
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from samebits.config.links import Link, foreign_keys, routes_of
from samebits.config.schema import (
    CELL_TYPES,
    DATE,
    TARGET_TABLE,
    DataParams,
    RelatedParams,
    RelatedTableParams,
)
from samebits.data.cells import among, keys_of
from samebits.data.numbers import without_marks
from samebits.data.tabular.coder import ID_NAME
from samebits.data.times import DAY, Clock
from samebits.errors import UserError, listing
from samebits.project.guess_types import (
    SAVED_INDEX_NAME,
    guess_types,
    rough_numbers,
    sample_of_rows,
)
from samebits.project.related_leakage import Leaks, find_leaks, find_timed_tables

log = logging.getLogger(__name__)

MOSTLY = 0.8  # of a column's keys must be another table's, for a link that no name hints at
UNIQUE = 0.98  # A few duplicates are reported, and leave it a key.
MIN_ROLE_SHARE = 0.5  # of a column's keys must be another table's, for a name with a role
KEY_WORDS = ("id", "fk", "key", "ref", "no", "uuid", "guid", "code")  # mark a name as a link's
TABLE_PREFIXES = ("dim", "fact", "tbl")
IRREGULAR_SINGULARS = {"people": "person", "children": "child"}
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")  # of a name in camel or snake case


def table_name(file: Path) -> str:
    return re.sub(r"[^\w-]+", "_", file.name.partition(".")[0])


def guess_related(
    target: pd.DataFrame,
    id_column: str | None,
    tables: dict[str, pd.DataFrame],
    date_format: str | None,
    labels: pd.DataFrame | None = None,
    target_name: str = TARGET_TABLE,
    target_times: pd.Series | None = None,
) -> dict[str, Any]:
    """Return the section data.related, apart from its files.

    `labels` has the target columns of the rows of `target`. Their copies are neither inputs nor
    times, and a table whose membership determines one gets no links.
    `target_name` is the name by which links may refer to the table `target`, and
    `target_times` is its column data.split.time.
    """
    keys = {name: _key(table) for name, table in tables.items()}
    unlinked: set[str] = set()
    copies: dict[str, set[str]] = {name: set() for name in tables}

    @cache  # Guessing logs its findings, which must not repeat.
    def guess_input_types(name: str, *key_columns: str | None) -> dict[str, str]:
        return guess_types(tables[name].drop(columns=[*key_columns], errors="ignore"), date_format)

    # The routes depend on the links and the times, so a leak in either takes another iteration.
    while True:
        links = _guess_all_links(target, id_column, tables, keys, target_name, unlinked)
        found: dict[str, Any] = {"links": links[TARGET_TABLE], "tables": {}}
        later_dates = {}
        for name, table in tables.items():
            types = guess_input_types(name, keys[name], *links[name])
            types = {n: kind for n, kind in types.items() if n not in copies[name]}
            time, later = _time(table[[n for n in types if types[n] == DATE]], date_format)
            later_dates[name] = later
            found["tables"][name] = {
                "key": keys[name],
                "time": time,
                "links": links[name],
                "columns": {
                    n: kind for n, kind in types.items() if kind in CELL_TYPES and n not in later
                },
            }
        settings = {name: RelatedTableParams(**fields) for name, fields in found["tables"].items()}
        related = RelatedParams(found["links"], tables=settings)
        if (depth := _find_max_depth(related, id_column)) < related.depth:
            found["depth"] = related.depth = depth
        times = _read_times(related, tables, target_times, date_format)
        leaks = Leaks({}, {})
        if labels is not None:
            leaks = find_leaks(related, id_column, target, tables, labels, times)
        if leaks.memberships:
            _log_unlinked_tables(leaks.memberships, foreign_keys(related, id_column))
            unlinked.update(leaks.memberships)
            continue
        for name, columns in leaks.copies.items():
            copies[name] |= columns
            for column in columns:
                del found["tables"][name]["columns"][column]
        if not any(table.time in copies[name] for name, table in settings.items()):
            break
    if "depth" in found:
        log.info(f"data.related.depth is {depth}, so that the routes fit data.related.nodes.")
    for name, table_params in settings.items():
        _log_dropped_columns(name, table_params.time, later_dates[name], sorted(copies[name]))
    for name in _find_dates_without_hours(times):
        log.info(f"The times of {name} have no hour, so it gets a lag of 1 day.")
        found["tables"][name]["lag"] = 1.0
    return found


def _guess_all_links(
    target: pd.DataFrame,
    id_column: str | None,
    tables: dict[str, pd.DataFrame],
    keys: dict[str, str | None],
    target_name: str,
    unlinked: set[str],
) -> dict[str, dict[str, str]]:
    """Return the foreign keys of each table and of TARGET_TABLE. None involves `unlinked`."""
    known = {
        name: keys_of(tables[name][key])
        for name, key in keys.items()
        if key and name not in unlinked
    }
    links = {TARGET_TABLE: _links(target, known, target_name)}
    if id_column and id_column not in links[TARGET_TABLE]:
        known[TARGET_TABLE] = keys_of(target[id_column])
    for name, table in tables.items():
        others = {other: cells for other, cells in known.items() if other != name}
        # A key that is named `id`, or after its own table, refers to no other.
        if _bare(str(keys[name])) in {"id", *(f"{stem}id" for stem in _get_stems(name))}:
            table = table.drop(columns=keys[name])
        links[name] = {} if name in unlinked else _links(table, others, target_name)
        if name in known:
            links[name] = _find_parent_links(table, name, known[name]) | links[name]
    return links


def _log_unlinked_tables(memberships: dict[str, str], links: list[Link]) -> None:
    for name, target in memberships.items():
        overrides = [
            ("data.related" if x.source == TARGET_TABLE else f"data.related.tables.{x.source}")
            + f".links.{x.source_column}={x.table}"
            for x in links
            if name in (x.source, x.table)
        ]
        log.warning(
            f"The table {name} is left unlinked, because it has no time and having a row in it "
            f"determines {target!r}. If that is known when you predict, add {shlex.join(overrides)}"
        )


def _log_dropped_columns(
    name: str, time: str | None, later_dates: list[str], copies: list[str]
) -> None:
    if later_dates:
        log.warning(
            f"Dropped from {name}, as they may lie after its {time!r}: {listing(later_dates)}."
        )
    if copies:
        log.warning(
            f"Dropped from {name}, as copies of the target: {listing(copies)}. To keep one that is "
            f"known when you predict, add data.related.tables.{name}.columns.COLUMN=TYPE."
        )


def _read_times(
    related: RelatedParams,
    tables: dict[str, pd.DataFrame],
    target_times: pd.Series | None,
    date_format: str | None,
) -> dict[str, np.ndarray]:
    """The times of the target rows and of each timed table, in seconds, if there are both."""
    time_cells = {name: tables[name][x.time] for name, x in related.tables.items() if x.time}
    if target_times is None or not time_cells:
        return {}
    return {
        name: Clock.fit(cells, None, date_format).moments(cells, blanks=True)
        for name, cells in (time_cells | {TARGET_TABLE: target_times}).items()
    }


def _find_dates_without_hours(times: dict[str, np.ndarray]) -> list[str]:
    """A row dated at midnight would precede every target row of its day, however late it was."""
    has_hours = {name: (values % DAY > 0).any() for name, values in times.items()}
    return [name for name in times if has_hours[TARGET_TABLE] and not has_hours[name]]


def _find_max_depth(related: RelatedParams, id_column: str | None) -> int:
    """The greatest depth, up to `related.depth`, with no more routes than `related.nodes`."""
    for depth in range(related.depth, 1, -1):
        with suppress(UserError):
            routes_of(replace(related, depth=depth), id_column)
            return depth
    return 1


def require_times(data: DataParams, overrides: list[str]) -> None:
    """A table of events whose time was not found would show every row its future."""
    related, links = data.related, foreign_keys(data.related, data.id)
    timed = find_timed_tables(related, data.id)
    followed = (route.link for route in routes_of(related, data.id))
    children = (link.table for link in followed if link not in links and link.source != link.table)
    for name in children if data.split.time else ():
        key = f"data.related.tables.{name}.time"
        is_stated = any(f"{key}.".startswith(word.partition("=")[0] + ".") for word in overrides)
        if name not in timed and not is_stated:
            raise UserError(
                f"No time was found for the rows of {name}, so later ones would reach a "
                f"prediction. Add {key}=COLUMN, or {key}=null if all were known from the start."
            )


def _key(table: pd.DataFrame) -> str | None:
    table = table.loc[:, ~table.columns.str.fullmatch(SAVED_INDEX_NAME)]
    for place, (column, cells) in enumerate(table.items()):
        is_named = re.fullmatch(ID_NAME, str(column))
        if (is_named or not place) and cells.nunique() >= UNIQUE * len(cells):
            is_date = guess_types(table[[column]])[str(column)] == DATE
            if not (is_date or (rough_numbers(cells) % 1).any()):
                return str(column)
    return None


def _links(table: pd.DataFrame, known: dict[str, pd.Series], target_name: str) -> dict[str, str]:
    """Numbers meet by chance, so they need a name that fits."""
    links = {}
    for column, cells in sample_of_rows(table).items():
        own, name = keys_of(without_marks(cells)), _bare(str(column))
        own, merits = own[own != ""], {}
        for other, keys in known.items():
            stems = _get_stems(target_name if other == TARGET_TABLE else other)
            is_its_own = any(
                name in (stem, stem + _bare(str(keys.name)), stem + "id") for stem in stems
            )
            is_named = is_its_own or name == _bare(str(keys.name)) != "id"
            share = among(own, keys).mean() if len(own) else 0
            match_length = _match_role_name(str(column), stems, str(keys.name))
            if (
                (is_named and share)
                or (match_length and share >= MIN_ROLE_SHARE)
                or (share >= MOSTLY and rough_numbers(own).isna().mean() >= MOSTLY)
            ):
                merits[other] = (is_its_own, is_named, match_length, share)
        if merits:
            links[str(column)] = max(merits, key=merits.__getitem__)
    return links


def _get_stems(table: str) -> set[str]:
    """The ways in which a column's name may refer to `table`, such as `address` for `addresses`."""
    words = _split_words(table)
    names = {_bare(table)}
    if len(words) > 1 and words[0] in TABLE_PREFIXES:
        names.add("".join(words[1:]))
    plurals = (("s$", ""), ("ies$", "y"), ("(?<=[sxzh])es$", ""), *IRREGULAR_SINGULARS.items())
    return names | {
        re.sub(plural, singular, name) for name in names for plural, singular in plurals
    }


def _match_role_name(column: str, stems: set[str], key: str) -> int:
    """Return the length of the table's name in `column`, or 0 unless that names a foreign key.

    `OwnerUserId`, `author_user_id`, `fk_user` and `id_user` do. `user_count` and `is_user` do not.
    """
    words = _split_words(column)
    if re.fullmatch(ID_NAME, key) and len(key_words := _split_words(key)) > 1:
        stems = stems | {"".join(key_words[:-1])}  # `customer_id` names its own table.
    if len(words) == 1:  # Exports in a single case have no word boundaries.
        matches = (stem for stem in stems if len(stem) > 3 and words[0].endswith(f"{stem}id"))
        return max(map(len, matches), default=0)
    key_words = [*KEY_WORDS, _bare(key)]
    if not words or not (words[-1] in key_words or words[0] in ("id", "fk")):
        return 0
    while words and words[-1] in key_words and words[-1] not in stems:
        words.pop()
    suffixes = {"".join(words[start:]) for start in range(len(words))}
    return max(map(len, suffixes & stems), default=0)


def _find_parent_links(table: pd.DataFrame, name: str, keys: pd.Series) -> dict[str, str]:
    """Links from the table `name` to itself, such as `ParentId` or `parent_category_id`."""
    links = {}
    for column in table.columns.difference([keys.name], sort=False):
        is_parent = _bare(column) in ("parent", "parentid", f"parent{_bare(str(keys.name))}")
        if is_parent or _match_role_name(column, _get_stems(name), str(keys.name)):
            values = keys_of(without_marks(table[column]))
            is_filled = values != ""
            is_other_row = among(values, keys) & (values != keys)
            # Roots are often marked by a key that no row has, such as 0 or -1.
            root_count = values[is_filled & ~is_other_row].value_counts().head(1).sum()
            if is_other_row.sum() >= max(MOSTLY * (is_filled.sum() - root_count), 1):
                links[column] = name
    return links


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(name)]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _time(dates: pd.DataFrame, date_format: str | None) -> tuple[str | None, list[str]]:
    """The latest of the dates that most rows have, since a row is whole only then; and those that
    are later still in some row, such as the day of a return."""
    times = pd.DataFrame(
        {n: Clock.of_dates(x, date_format).moments(x, blanks=True) for n, x in dates.items()}
    )
    if times.empty:
        return None, []
    usual = times.loc[:, times.count() >= MOSTLY * times.count().max()]
    time = str(usual.dropna().mean().fillna(0).idxmax())
    return time, [name for name in times.columns if (times[name] > times[time]).any()]

"""The related tables: their cells, keys and times, and what is wrong with their keys."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from samebits.config.links import Link, foreign_keys
from samebits.config.schema import TARGET_TABLE, RelatedParams
from samebits.data.cells import among, keys_of, require
from samebits.data.numbers import NumberReaders
from samebits.data.tidying import Tidying, numeric
from samebits.data.times import DAY, Clock
from samebits.errors import UserError, listing

log = logging.getLogger(__name__)

ALWAYS, NEVER = -np.inf, np.inf  # the times of rows that every row may see, and none
TIME = ""  # the column of a table's own times, as floats


@dataclass(frozen=True)
class Database:
    settings: RelatedParams
    id_column: str | None  # of the target rows
    time_column: str | None
    clock: Clock  # theirs too
    tables: dict[str, pd.DataFrame]
    units: dict[str, dict[str, str]] = field(default_factory=dict)  # by table, then by column

    def wanted(self, name: str) -> list[str]:
        own = self.settings.tables[name]
        return list(dict.fromkeys(filter(None, [own.key, own.time, *own.links, *own.columns])))

    def get_key_columns(self, name: str) -> list[str]:
        """The primary key and the foreign keys of the table `name`."""
        settings = self.settings.tables[name]
        return list(dict.fromkeys(filter(None, [settings.key, *settings.links])))

    def with_table(
        self, name: str, blocks: Iterable[pd.DataFrame], source: object, tidying: Tidying
    ) -> Self:
        """`blocks` are as read. Of the target rows' tidying, marks and replacements apply."""
        own, wanted = self.settings.tables[name], self.wanted(name)
        tidying = Tidying(missing=tidying.missing, replace=tidying.replace)
        numbers = NumberReaders(numeric(own.columns), source, self.units.get(name))

        def needed(block: pd.DataFrame) -> pd.DataFrame:
            require(block, dict.fromkeys(wanted, f"data.related.tables.{name}"), source)
            return numbers.respell(tidying.apply(block[wanted]))

        table = pd.concat(map(needed, blocks))
        if own.time:
            table[TIME] = self._moments(table[own.time], source)
        table.attrs = {}
        tables = self.tables | {name: table.reset_index(drop=True)}
        # The units of the first rows that were read are those of training, and they stay.
        return replace(self, tables=tables, units={name: numbers.units} | self.units)

    def _moments(self, cells: pd.Series, source: object) -> np.ndarray:
        try:
            return self.clock.moments(cells, blanks=True)
        except UserError as error:
            kind = "numbers" if self.clock.is_numeric else "dates"
            raise UserError(
                f"In {source}, whose times must be {kind} as those of data.train are: {error}"
            ) from None

    @property
    def links(self) -> list[Link]:
        return foreign_keys(self.settings, self.id_column)

    @cached_property
    def until(self) -> float:
        if not self.settings.until:
            return NEVER
        return self.clock.moments(pd.Series([self.settings.until], name="data.related.until"))[0]

    @cached_property
    def times(self) -> dict[str, np.ndarray]:
        """From when on each row may be seen. A table with no time of its own takes the latest of
        the rows that it links to, since it could not have been written before them."""
        unit, settings = 1 if self.clock.is_numeric else DAY, self.settings.tables
        found: dict[str, np.ndarray] = {
            name: table[TIME].fillna(NEVER).to_numpy() + settings[name].lag * unit
            for name, table in self.tables.items()
            if TIME in table
        }
        heirs = [name for name in self.tables if name not in found]
        for _ in heirs:  # Each round passes the times on by a link.
            for name in heirs:
                links = [x for x in self.links if x.source == name != x.table and x.table in found]
                if links:
                    theirs = [self._linked_times(link, found[link.table]) for link in links]
                    latest = np.fmax.reduce(theirs) + settings[name].lag * unit
                    found[name] = np.where(np.isnan(latest), NEVER, latest)
        every = {n: found.get(n, np.full(len(table), ALWAYS)) for n, table in self.tables.items()}
        return {name: np.where(times > self.until, NEVER, times) for name, times in every.items()}

    def _linked_times(self, link: Link, times: np.ndarray) -> np.ndarray:
        """A blank link says nothing. One that dangles may well lead to the future."""
        own = keys_of(self.tables[link.source][link.source_column])
        latest = pd.Series(times).groupby(keys_of(self.tables[link.table][link.column])).max()
        return np.where(own == "", np.nan, latest.reindex(own, fill_value=NEVER).to_numpy())

    def audit(self, targets: pd.DataFrame) -> dict[str, Any]:
        """Log each finding, and return them all. `targets` has the target rows' keys."""
        tables, found = self.tables | {TARGET_TABLE: targets}, {}
        for name, table in tables.items():
            own: dict[str, Any] = {"dangling": {}}
            for link in (link for link in self.links if link.source == name):
                values, known = keys_of(table[link.source_column]), tables[link.table][link.column]
                lost = values[(values != "") & ~among(values, keys_of(known))]
                if len(lost):
                    own["dangling"][link.source_column] = _counted(lost)
                    log.warning(
                        f"Dangling keys: {len(lost):,} rows of {name} have a "
                        f"{link.source_column!r} that {link.table} lacks: "
                        f"{listing(lost.unique(), most=3)}."
                    )
            if name != TARGET_TABLE:
                own |= self._audit_rows(name)
            found[name] = own
        return found

    def _audit_rows(self, name: str) -> dict[str, Any]:
        found: dict[str, Any] = {"hidden": int((self.times[name] == NEVER).sum())}
        if found["hidden"]:
            why = "an unknown time" + ", or one after data.related.until" * bool(
                self.settings.until
            )
            log.info(f"{found['hidden']:,} rows of {name} have {why}, and are nobody's neighbours.")
        if key := self.settings.tables[name].key:
            keys = keys_of(self.tables[name][key])
            if len(twice := keys[(keys != "") & keys.duplicated(keep=False)]):
                found["duplicate_keys"] = _counted(twice)
                log.warning(
                    f"Duplicate keys: {len(twice):,} rows of {name} share their {key!r}, so a link "
                    f"leads to each of them: {listing(twice.unique(), most=3)}."
                )
        return found


def _counted(keys: pd.Series) -> dict[str, Any]:
    return {"rows": len(keys), "keys": sorted(keys.unique())}

"""The related tables as a model stores them: digests of keys, times, and encoded inputs."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from samebits.config.links import Link
from samebits.config.schema import TARGET_TABLE, DataParams, RelatedParams
from samebits.config.sections import validate_section
from samebits.data.blocks import ROWS_AT_ONCE
from samebits.data.cells import keys_of
from samebits.data.fields import Tally
from samebits.data.files import read_json, write_json
from samebits.data.tabular.coder import RowCoder
from samebits.data.tabular.database import NEVER, TIME, Database
from samebits.data.tabular.digests import derive_salt, digest_keys
from samebits.data.tabular.neighbourhoods import Neighbourhoods
from samebits.data.tidying import Tidying
from samebits.data.times import Clock
from samebits.data.writing import write_table
from samebits.errors import UserError, choices

FOLDER = "related"
# Apart from the fitted state, because the shares describe all rows, later ones included.
DANGLING_SHARES = f"{FOLDER}/dangling_shares.json"
DANGLING, FILLED = "dangling_keys", "filled_keys"  # keys of a Tally, beside `format_link`

EncodedRows = dict[str, np.ndarray]  # as `RowCoder.encode` returns them


class Related:
    def __init__(
        self,
        database: Database,
        coders: dict[str, RowCoder],
        encoded: dict[str, EncodedRows],
        salt: str,
        dangling_shares: dict[str, float] | None = None,
    ) -> None:
        """The tables of `database` have only times and the digests of keys and links.
        `dangling_shares` are those of training, by `format_link`."""
        self.dangling_shares = dangling_shares or {}
        self.table_tally = Tally()  # the keys between related tables, once one has been replaced
        self.database, self.coders, self.encoded, self.salt = database, coders, encoded, salt
        self.neighbourhoods = Neighbourhoods(database)

    @classmethod
    def from_cells(cls, database: Database, coders: dict[str, RowCoder], salt: str) -> Self:
        """Encode the tables of `database`, whose cells are as they were read."""
        tables = database.tables
        encoded = {name: coder.encode(tables[name], Tally()) for name, coder in coders.items()}
        digested = {name: _digest_table(database, name, salt) for name in tables}
        return cls(replace(database, tables=digested), coders, encoded, salt)

    @classmethod
    def fit(cls, database: Database, cells: pd.DataFrame, data: DataParams) -> Self:
        """Only the neighbours of the training rows in `cells` count. No later row is among them,
        nor one without a time that only later rows lead to."""
        source_tables = database.tables | {TARGET_TABLE: cells}
        database = _drop_unreachable_rows(database)
        neighbourhoods, tables = Neighbourhoods(database), database.tables
        met = {name: np.zeros(len(table), dtype=bool) for name, table in tables.items()}
        for start in range(0, len(cells), ROWS_AT_ONCE):
            found = neighbourhoods.around(cells[start : start + ROWS_AT_ONCE])
            for number, route in neighbourhoods.routes.items():
                met[route.link.table][found["rows"][found["routes"] == number]] = True
        coders = {
            name: RowCoder.fit(
                database.settings.tables[name].columns,
                tables[name][rows],
                data,
                database.get_key_columns(name),
            )
            for name, rows in met.items()
            if rows.any()
        }
        related = cls.from_cells(database, coders, derive_salt(cells[neighbourhoods.start_columns]))
        for link in related.checked_links:
            dangling, filled = neighbourhoods.count_dangling_keys(source_tables[link.source], link)
            # Laplace's rule keeps a share that was 0 in training from being impossible.
            related.dangling_shares[format_link(link)] = (dangling + 1) / (filled + 2)
        return related

    @property
    def checked_links(self) -> list[Link]:
        """The links from the target rows, and the foreign keys between tables that are in reach."""
        links = [x for x in self.database.links if {x.source, x.table} <= self.coders.keys()]
        return self.neighbourhoods.start_links + links

    def _count_dangling_keys(self, cells: pd.DataFrame, link: Link, tally: Tally) -> None:
        dangling, filled = self.neighbourhoods.count_dangling_keys(cells, link)
        tally[DANGLING, format_link(link)] += dangling
        tally[FILLED, format_link(link)] += filled

    def find_neighbours(self, cells: pd.DataFrame, tally: Tally) -> dict[str, np.ndarray]:
        """As `Neighbourhoods.around`, for target rows whose keys are in clear."""
        start_columns = self.neighbourhoods.start_columns
        keys = pd.DataFrame({name: digest_keys(cells[name], self.salt) for name in start_columns})
        if len(cells) > 1:  # A new key is ordinary in a single row.
            for link in self.neighbourhoods.start_links:
                self._count_dangling_keys(keys, link, tally)
        time_column = self.database.time_column
        times = cells[time_column] if time_column else None
        return self.neighbourhoods.find(keys, times)

    def get_required_columns(self, name: str) -> list[str]:
        """The columns that `replace_table` reads from the table `name`."""
        if name not in (tables := self.database.tables):
            raise UserError(f"The model has no table {name!r}. {choices(name, tables)}")
        return self.database.wanted(name)

    def replace_table(
        self, name: str, blocks: Iterable[pd.DataFrame], source: object, tidying: Tidying
    ) -> Tally:
        """Use `blocks`, as read, for the table `name`. Return what encoding them counted."""
        database, tally = self.database.with_table(name, blocks, source, tidying), Tally()
        if name in self.coders:
            self.encoded[name] = self.coders[name].encode(database.tables[name], tally)
        digested = _digest_table(database, name, self.salt)
        self.database = replace(database, tables=database.tables | {name: digested})
        self.neighbourhoods = Neighbourhoods(self.database)
        self.table_tally = Tally()
        for link in self.checked_links:
            if link.source != TARGET_TABLE:
                self._count_dangling_keys(self.database.tables[link.source], link, self.table_tally)
        return tally

    def __deepcopy__(self, _: object) -> Self:
        """Copies of a network share it, and all see the rows that `replace_table` brings."""
        return self

    @property
    def dropped(self) -> dict[str, str]:
        """The tables and columns that are of no use, and why."""
        found = {name: "out of reach" for name in self.database.tables if name not in self.coders}
        for table, coder in self.coders.items():
            found |= {f"{table}.{name}": why for name, why in coder.dropped.items()}
        return found

    def save(self, folder: Path) -> dict[str, Any]:
        database = self.database
        for name, table in database.tables.items():
            write_table(table, folder / FOLDER / f"{name}.parquet")
        for name, arrays in self.encoded.items():
            (folder / FOLDER / f"{name}.safetensors").write_bytes(save(arrays))
        write_json(folder / DANGLING_SHARES, self.dangling_shares)
        settings = asdict(database.settings)
        for name, table in settings["tables"].items():
            table["file"] = f"{FOLDER}/{name}.parquet"
        return {
            "settings": settings,
            "id": database.id_column,
            "time": database.time_column,
            "clock": asdict(database.clock),
            "coders": {name: asdict(coder) for name, coder in self.coders.items()},
            "units": database.units,
            "salt": self.salt,
        }

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any]) -> Self:
        settings = validate_section(state["settings"], RelatedParams, "related")
        tables = {
            name: pd.read_parquet(folder / FOLDER / f"{name}.parquet") for name in settings.tables
        }
        clock, units = Clock(**state["clock"]), state.get("units", {name: {} for name in tables})
        database = Database(settings, state["id"], state["time"], clock, tables, units)
        coders = {name: RowCoder.restore(coder) for name, coder in state["coders"].items()}
        if "salt" not in state:  # Formats 5 and 6 stored the cells as they were read.
            return cls.from_cells(database, coders, salt="")
        encoded = {
            name: load((folder / FOLDER / f"{name}.safetensors").read_bytes()) for name in coders
        }
        shares = read_json(path) if (path := folder / DANGLING_SHARES).is_file() else None
        return cls(database, coders, encoded, state["salt"], shares)


def format_link(link: Link) -> str:
    return f"{link.source}.{link.source_column} -> {link.table}.{link.column}"


def _digest_table(database: Database, name: str, salt: str) -> pd.DataFrame:
    """Return the times of the table `name`, and the digests of the columns that links join."""
    table = database.tables[name]
    joined = [link.source_column for link in database.links if link.source == name]
    joined += [link.column for link in database.links if link.table == name]
    columns = {column: digest_keys(table[column], salt) for column in dict.fromkeys(joined)}
    if TIME in table:
        columns[TIME] = table[TIME]
    return pd.DataFrame(columns)


def _drop_unreachable_rows(database: Database) -> Database:
    """Keep the rows that can be a neighbour of some row, or pass their time on to one.

    This precedes encoding, because encoded examples refer to their neighbours by row index.
    """
    links = [route.link for route in Neighbourhoods(database).routes.values()]
    settings = database.settings.tables
    links += [x for x in database.links if x.source in settings and not settings[x.source].time]
    tables = {}
    for name, table in database.tables.items():
        has_key = np.zeros(len(table), dtype=bool)
        for column in dict.fromkeys(link.column for link in links if link.table == name):
            has_key |= (keys_of(table[column]) != "").to_numpy()
        tables[name] = table[has_key & (database.times[name] != NEVER)].reset_index(drop=True)
    return replace(database, tables=tables)

"""Find each target row's neighbours, for a block of rows at once.

A neighbourhood is a tree. A row that two routes lead to is in it twice.
Shapes: B target rows, K places for neighbours.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from samebits.config.links import Link, Route, routes_of
from samebits.data.cells import keys_of
from samebits.data.examples import ranks_within
from samebits.data.sequence import share_out
from samebits.data.tabular.database import ALWAYS, NEVER, Database

# Of each neighbour, (B, K), and 0 in places that are left empty.
ARRAYS = {
    "routes": np.int16,  # the number of its route
    "rows": np.int32,  # its row in that route's table
    "parents": np.int16,  # the place of the neighbour that it was reached from
    "ages": np.float16,  # the logarithm of how much earlier it is than the target row
    "ranks": np.float16,  # of 1 and the number of later ones that the same link led to
    "crowds": np.float16,  # of how many that link led to, before the cap
}


class Index:
    """A table's rows, sorted by one column and then by time."""

    def __init__(self, cells: pd.Series, times: np.ndarray) -> None:
        codes, self.values = pd.factorize(keys_of(cells))
        self.times, ranks = np.unique(times, return_inverse=True)
        self.stride = len(self.times) + 1
        keys = codes * self.stride + ranks
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def codes(self, cells: pd.Series) -> np.ndarray:
        """-1 for a blank or unknown value, which then finds no rows."""
        codes, values = pd.factorize(keys_of(cells))
        return np.where(values == "", -1, self.values.get_indexer(values))[codes]

    def before(self, codes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the strictly earlier rows with each value end in `order`, and their count."""
        ends = self.keys.searchsorted(codes * self.stride + self.times.searchsorted(times, "left"))
        return ends, ends - self.keys.searchsorted(codes * self.stride)


class Nodes(NamedTuple):
    """The neighbours of one route, by target row."""

    owners: np.ndarray
    rows: np.ndarray
    places: np.ndarray


class Neighbourhoods:
    def __init__(self, database: Database) -> None:
        self.database, self.cap = database, database.settings.nodes
        self.routes = dict(enumerate(routes_of(database.settings, database.id_column), start=1))

    @cached_property
    def _indexes(self) -> dict[tuple[str, str], Index]:
        tables, times = self.database.tables, self.database.times
        ends = {(route.link.table, route.link.column) for route in self.routes.values()}
        return {(name, column): Index(tables[name][column], times[name]) for name, column in ends}

    @cached_property
    def _codes(self) -> dict[Link, np.ndarray]:
        links = {route.link for route in self.routes.values() if route.parent}
        return {link: self._codes_in(self.database.tables[link.source], link) for link in links}

    def _codes_in(self, table: pd.DataFrame, link: Link) -> np.ndarray:
        return self._indexes[link.table, link.column].codes(table[link.source_column])

    @cached_property
    def start_links(self) -> list[Link]:
        """The first link of each route."""
        return [route.link for route in self.routes.values() if not route.parent]

    @cached_property
    def start_columns(self) -> list[str]:
        """The columns of the target rows from which a route starts."""
        return list(dict.fromkeys(link.source_column for link in self.start_links))

    def count_dangling_keys(self, cells: pd.DataFrame, link: Link) -> tuple[int, int]:
        """Count the keys in `cells` that match no row along `link`, and the non-blank keys."""
        keys = cells[link.source_column]
        is_filled = (keys_of(keys) != "").to_numpy()
        if (index := self._indexes.get((link.table, link.column))) is None:
            index = Index(
                self.database.tables[link.table][link.column], self.database.times[link.table]
            )
        return int((index.codes(keys)[is_filled] < 0).sum()), int(is_filled.sum())

    def around(self, cells: pd.DataFrame) -> dict[str, np.ndarray]:
        """As `find`, for target rows whose `cells` include their time."""
        column = self.database.time_column
        return self.find(cells, cells[column] if column else None)

    def find(self, cells: pd.DataFrame, time_cells: pd.Series | None) -> dict[str, np.ndarray]:
        """Return ARRAYS. Routes get equal shares of the cap, and pass on what they leave."""
        count, clock = len(cells), self.database.clock
        times = np.zeros(count) if time_cells is None else clock.moments(time_cells)
        # A later row sees the tables as they stood then. Hidden rows are no sign of inactivity.
        times = times.clip(max=np.nextafter(self.database.until, NEVER))
        arrays: dict[str, np.ndarray] = {
            name: np.zeros((count, self.cap), kind) for name, kind in ARRAYS.items()
        }
        found = {0: Nodes(np.arange(count), np.arange(count), np.zeros(count, np.int64))}
        used = np.zeros(count, np.int64)
        for depth in sorted({route.depth for route in self.routes.values()}):
            level = {n: route for n, route in self.routes.items() if route.depth == depth}
            offers = [
                self._offer(route, found[route.parent], cells, times) for route in level.values()
            ]
            totals = [
                np.bincount(found[route.parent].owners, counts, count).astype(np.int64)
                for route, (_, counts) in zip(level.values(), offers, strict=True)
            ]
            room = (self.cap - used) * len(level) // (len(self.routes) + 1 - len(found))
            shares = share_out(np.stack(totals, axis=1), room).T
            for (number, route), offer, share in zip(level.items(), offers, shares, strict=True):
                owners, values = self._latest(route, found[route.parent], *offer, share, times)
                taken = np.bincount(owners, minlength=count)
                places = used[owners] + ranks_within(taken)
                for name, own in (values | {"routes": number}).items():
                    arrays[name][owners, places] = own
                found[number], used = Nodes(owners, values["rows"], places), used + taken
        return arrays

    def _offer(
        self, route: Route, parents: Nodes, cells: pd.DataFrame, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        link = route.link
        codes = self._codes[link] if route.parent else self._codes_in(cells, link)
        return self._indexes[link.table, link.column].before(
            codes[parents.rows], times[parents.owners]
        )

    def _latest(
        self,
        route: Route,
        parents: Nodes,
        ends: np.ndarray,
        counts: np.ndarray,
        share: np.ndarray,
        times: np.ndarray,
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each parent gives its latest rows, up to the same quota. Of those, the latest fill the
        share."""
        link, quota = route.link, np.ones(len(share), np.int64)
        while True:
            given = np.minimum(counts, quota[parents.owners])
            if not (is_short := np.bincount(parents.owners, given, len(share)) < share).any():
                break
            quota[is_short] *= 2
        sources, ranks = np.repeat(np.arange(len(given)), given), ranks_within(given)
        rows = self._indexes[link.table, link.column].order[ends[sources] - 1 - ranks]
        owners, own_times = parents.owners[sources], self.database.times[link.table][rows]
        order = np.lexsort((-own_times, owners))
        kept = order[ranks_within(np.bincount(owners, minlength=len(share))) < share[owners]]
        owners, own_times, sources = owners[kept], own_times[kept], sources[kept]
        return owners, {
            "rows": rows[kept],
            "parents": parents.places[sources],
            "ages": np.log(np.where(own_times == ALWAYS, 1, times[owners] - own_times)),
            "ranks": np.log1p(ranks[kept]),
            "crowds": np.log(counts[sources]),
        }

"""The ways from a row to its neighbours, as data.related lays them out."""

import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

from samebits.config.schema import CELL_TYPES, TARGET_TABLE, DataParams, RelatedParams, TaskParams
from samebits.errors import UserError, choices, listing


class Link(NamedTuple):
    """From the rows of one table to those of another that have the same value."""

    source: str
    source_column: str
    table: str
    column: str

    @property
    def back(self) -> Link:
        return Link(self.table, self.column, self.source, self.source_column)


class Route(NamedTuple):
    """A chain of links from the target row. Each is one type of neighbour."""

    link: Link  # its last
    parent: int  # the number of the route before that link; the target row is 0, and routes 1 on
    depth: int


def foreign_keys(related: RelatedParams, id_column: str | None) -> list[Link]:
    keys = {name: table.key for name, table in related.tables.items()} | {TARGET_TABLE: id_column}
    every = {TARGET_TABLE: related.links} | {name: t.links for name, t in related.tables.items()}
    return [
        Link(source, column, table, keys.get(table) or "")
        for source, links in every.items()
        for column, table in links.items()
    ]


def routes_of(related: RelatedParams, id_column: str | None) -> list[Route]:
    """Shortest first. None leads to other target rows, or from a child straight back to its
    parent."""
    forward = foreign_keys(related, id_column)
    links = [(link, False) for link in forward] + [(link.back, True) for link in forward]
    routes: list[Route] = []
    ends: list[tuple[int, str, Link | None]] = [(0, TARGET_TABLE, None)]
    for depth in range(1, related.depth + 1):
        starts, ends = ends, []
        for (number, table, came_down), (link, is_down) in product(starts, links):
            if link.source == table and link.table != TARGET_TABLE and link.back != came_down:
                routes.append(Route(link, number, depth))
                ends.append((len(routes), link.table, link if is_down else None))
        if len(routes) > related.nodes:
            raise UserError(
                f"At depth {depth} there are {len(routes)} types of neighbour, more than the "
                f"{related.nodes} of data.related.nodes. Raise that, or lower data.related.depth."
            )
    return routes


def refuse_bad_links(data: DataParams, tasks: dict[str, TaskParams]) -> None:
    related, section = data.related, "data.related"
    if related.tables and (data.unlabelled or any(task.data for task in tasks.values())):
        raise UserError(f"With {section}, there can be no data.unlabelled or tasks' own files.")
    for name, table in related.tables.items():
        if name == TARGET_TABLE or not re.fullmatch(r"[\w-]+", name):
            raise UserError(
                f"Rename the related table {name!r}, with letters, digits, - and _. Links say "
                f"{TARGET_TABLE!r} for the rows of data.train."
            )
        if others := [own for own, kind in table.columns.items() if kind not in CELL_TYPES]:
            raise UserError(
                f"The columns of a related table can be {listing(CELL_TYPES)}. Change "
                f"{listing(others)} in {section}.tables.{name}.columns."
            )
        if (table.time or related.until) and not data.split.time:
            raise UserError(
                f"{section} has times, so the rows of data.train need one too, to keep their "
                "future out. Name its column in data.split.time."
            )
        labelled = [data.train, data.valid, data.test, *data.extra.files]
        is_timed_alike = table.time and table.time == data.split.time and table.lag >= 0
        if Path(table.file) in map(Path, filter(None, labelled)) and not is_timed_alike:
            raise UserError(
                f"The related table {name!r} holds the rows that are predicted, so a row could "
                "meet its own label. Give it the `time` of data.split.time, and no negative lag."
            )
    for link in foreign_keys(related, data.id):
        known = [*related.tables, *[TARGET_TABLE] * (link.source != TARGET_TABLE)]
        whose = f"The link {link.source_column!r} of {link.source!r} leads to {link.table!r}"
        if link.table not in known:
            remedy = choices(link.table, known) if known else f"Add it to {section}.tables."
            raise UserError(f"{whose}, which is no related table. {remedy}")
        if not link.column:
            key = "data.id" if link.table == TARGET_TABLE else f"{section}.tables.{link.table}.key"
            raise UserError(f"{whose}, which has no key. Set {key}.")
    if related.tables and not routes_of(related, data.id):
        raise UserError(f"No link joins data.train to a related table. Set {section}.links.")

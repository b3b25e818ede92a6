"""Pass messages from a row's farthest neighbours inward, with weights for each type of neighbour.

Shapes: B target rows, N neighbours of one route, P their parents, H heads, D width.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from samebits.config.schema import TableParams
from samebits.data.tabular.coder import RowCoder
from samebits.data.tabular.related import Related
from samebits.models.dropout import Dropout
from samebits.models.products import RowLinear
from samebits.models.table.cells import Cells

RECENCY = (0.5, 1.0, 2.0, 4.0)  # how much each head at first prefers the latest neighbours
HEADS = len(RECENCY)
CELL_WIDTH = 8
MOST_BINS = 16  # There are many more neighbours than target rows.
LARGEST_SCORE = 20.0
AGES = np.arange(-4, 23, dtype=np.float32)  # logarithms; of seconds, the last is a century


class RowVectors(nn.Module):
    def __init__(self, coder: RowCoder, settings: TableParams) -> None:
        super().__init__()
        self.cells = Cells(coder, CELL_WIDTH, replace(settings, bins=min(settings.bins, MOST_BINS)))
        self.linear = RowLinear(coder.count * CELL_WIDTH, settings.node_width)

    def forward(self, cells: dict[str, np.ndarray]) -> Tensor:
        return self.linear(self.cells(cells).flatten(1))


class Messages(nn.Module):
    """What the neighbours of one route tell their parents: a mean, and what attention picks."""

    def __init__(self, settings: TableParams) -> None:
        super().__init__()
        width = settings.node_width
        self.context = RowLinear(len(AGES) + 2, width)
        nn.init.zeros_(self.context.weight)
        self.update = nn.Sequential(nn.LayerNorm(width), RowLinear(width, width), nn.ReLU())
        self.query = nn.Parameter(torch.zeros(HEADS, width // HEADS))
        self.recency = nn.Parameter(torch.tensor(RECENCY)[:, None])
        # With no bias, a parent that has no such neighbours hears nothing at all.
        self.out = RowLinear(2 * width, width, bias=False)
        self.dropout = Dropout(settings.dropout)

    def forward(self, context: Tensor, heard: list[Tensor], parents: Tensor, count: int) -> Tensor:
        """`heard` holds the (N, D) vectors of their rows and their children. `context` begins with
        their ranks. Return (P, D)."""
        x = self.update(sum(heard, self.context(context))).unflatten(
            1, (HEADS, -1)
        )  # (N, H, D / H)
        scores = (x * self.query).sum(dim=2, keepdim=True) - context[:, :1, None] * self.recency
        odds = scores.clamp(-LARGEST_SCORE, LARGEST_SCORE).exp()  # (N, H, 1)

        def mean(weights: Tensor) -> Tensor:
            totals = weights.new_zeros(count, *weights.shape[1:]).index_add(0, parents, weights)
            shares = weights / totals.index_select(0, parents)
            weighted = (x * shares).flatten(1)
            return weighted.new_zeros(count, weighted.shape[1]).index_add(0, parents, weighted)

        means = torch.cat([mean(torch.ones_like(odds[:, :1])), mean(odds)], dim=1)
        return self.out(self.dropout(means))


class Graph(nn.Module):
    def __init__(self, related: Related, settings: TableParams) -> None:
        super().__init__()
        self.related, self.width = related, settings.node_width
        self.routes = related.neighbourhoods.routes
        coders = {name: own for name, own in related.coders.items() if own.count}
        self.tables = list(coders)
        self.rows = nn.ModuleList(RowVectors(coder, settings) for coder in coders.values())
        self.messages = nn.ModuleList(Messages(settings) for _ in self.routes)
        self.nearest = [number for number, route in self.routes.items() if not route.parent]

    def forward(self, cells: dict[str, np.ndarray]) -> list[Tensor]:
        """Return a (B, D) vector for each of the target row's own links."""
        count, cap = cells["routes"].shape
        # The places of each route's neighbours, counted over all the target rows.
        places = {number: np.flatnonzero(cells["routes"] == number) for number in self.routes}
        heard = self._own_rows(cells["rows"].ravel(), places)
        told = {
            number: self._tensor(np.zeros((count, self.width), np.float32))
            for number in self.nearest
        }
        for number, route in reversed(self.routes.items()):
            if not len(own := places[number]):
                continue
            parents, size = own // cap, count
            if route.parent:
                theirs = places[route.parent]
                parents = theirs.searchsorted(parents * cap + cells["parents"].ravel()[own])
                size = len(theirs)
            context = self._tensor(_context(cells, own))
            message = self.messages[number - 1](context, heard[number], self._tensor(parents), size)
            if route.parent:
                heard[route.parent].append(message)
            else:
                told[number] = message
        return list(told.values())

    def _own_rows(self, rows: np.ndarray, places: dict[int, np.ndarray]) -> dict[int, list[Tensor]]:
        """A row is encoded once, however many neighbourhoods it is in."""
        heard: dict[int, list[Tensor]] = {number: [] for number in self.routes}
        for name, encode in zip(self.tables, self.rows, strict=True):
            own = {
                n: rows[places[n]] for n, route in self.routes.items() if route.link.table == name
            }
            if len(distinct := np.unique(np.concatenate([*own.values()]))):
                vectors = encode(
                    {key: x[distinct] for key, x in self.related.encoded[name].items()}
                )
                for number, wanted in own.items():
                    heard[number].append(
                        vectors.index_select(0, self._tensor(distinct.searchsorted(wanted)))
                    )
        return heard

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)


def _context(cells: dict[str, np.ndarray], places: np.ndarray) -> np.ndarray:
    ages, ranks, crowds = (
        cells[name].ravel()[places, None].astype(np.float32) for name in ("ages", "ranks", "crowds")
    )
    return np.hstack([ranks, crowds / 2, (ages - AGES).clip(0, 1)])

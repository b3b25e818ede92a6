"""Which rows make up each step, and each of its shards."""

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from samebits.data.draws import generator


def some_rows(rows: int, fraction: float, seed: int) -> np.ndarray:
    """Draw a share of the rows, in their order. A larger share holds every smaller one."""
    count = max(round(fraction * rows), 1)
    return np.sort(generator(seed, "fraction").permutation(rows)[:count])


class Sampler:
    """The rows of one table. A step's depend on nothing but its number and the seed."""

    def __init__(
        self, kind: str, classes: np.ndarray, batch_size: int, seed: int, table: int = 0
    ) -> None:
        self.kind, self.classes, self.batch_size, self.seed = kind, classes, batch_size, seed
        self.purpose = f"order of table {table}" if table else "order"
        self.steps_per_epoch = math.ceil(len(classes) / batch_size)
        self._order = lru_cache(maxsize=1)(self._draw_order)

    def rows(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step - 1, self.steps_per_epoch)
        return self._order(epoch)[batch * self.batch_size : (batch + 1) * self.batch_size]

    def _draw_order(self, epoch: int) -> np.ndarray:
        rows, draws = len(self.classes), generator(self.seed, self.purpose, epoch)
        if self.kind == "sequential":
            return np.arange(rows)
        order = draws.permutation(rows)
        if self.kind == "random":
            return order
        # Each class gets an equal share of the epoch, and repeats a row only once all have come.
        members = list(pd.Series(order).groupby(self.classes[order]).indices.values())
        shares = draws.permutation(np.bincount(np.arange(rows) % len(members)))
        picks = [np.resize(order[own], share) for own, share in zip(members, shares, strict=True)]
        return draws.permutation(np.concatenate(picks))


class Mix:
    """Tables take turns. `members` has each table's rows, and `samplers` draws among them."""

    def __init__(
        self, kind: str, members: list[np.ndarray], samplers: list[Sampler], seed: int
    ) -> None:
        self.kind, self.members, self.samplers, self.seed = kind, members, samplers, seed
        self.shares = np.array([sampler.steps_per_epoch for sampler in samplers], dtype=int)
        if kind == "uniform" and samplers:
            self.shares[:] = math.ceil(self.shares.mean())
        self.steps_per_epoch = int(self.shares.sum())
        self._turns = lru_cache(maxsize=1)(self._draw_turns)

    def rows(self, step: int) -> np.ndarray:
        epoch, place = divmod(step - 1, self.steps_per_epoch)
        table, earlier = self._turns(epoch)[place]
        return self.members[table][
            self.samplers[table].rows(epoch * self.shares[table] + earlier + 1)
        ]

    def _draw_turns(self, epoch: int) -> np.ndarray:
        """For each step: its table, and how many steps that has had in this epoch."""
        draws = generator(self.seed, "turns", epoch)
        order = draws.permutation(len(self.shares))
        tables = np.repeat(order, self.shares[order])
        tables = tables if self.kind == "epoch" else draws.permutation(tables)
        return np.stack([tables, pd.Series(tables).groupby(tables).cumcount()], axis=1)


def balance(costs: np.ndarray, parts: int) -> list[np.ndarray]:
    """Deal positions into at most `parts` parts of nearly equal cost, dearest first."""
    loads = [0] * min(parts, len(costs))
    if len(costs) and costs.min() == costs.max() > 0:  # This is what the loop would come to.
        return [np.arange(part, len(costs), len(loads)) for part in range(len(loads))]
    dealt: list[list[int]] = [[] for _ in loads]
    for position in np.argsort(-costs, kind="stable").tolist():
        lightest = loads.index(min(loads))
        loads[lightest] += int(costs[position])
        dealt[lightest].append(position)
    return [np.array(part) for part in dealt]

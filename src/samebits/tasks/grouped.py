"""One number per row, where rows fall in groups of unlike size, or the number is a sum of parts.

Each group has its own scale, and outputs of its own on top of those that all share.
Shapes: B rows, G groups, P parts (1 if there are none).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams, TaskParams
from samebits.data.cells import keys_of
from samebits.data.examples import Examples
from samebits.errors import UserError, listing
from samebits.metrics import OF_GROUP, Scorer
from samebits.metrics.regression import grouped_scorer
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.regress import Regress, numbers

if TYPE_CHECKING:
    from torch import Tensor, nn

MOST_GROUPS = 1000
PARTS_WEIGHT = 0.25
TOLERANCE = 0.01  # of a row's own size and its group's scale, for parts that were rounded


@dataclass(frozen=True)
class GroupedRegress(Regress):
    group: str | None
    groups: list[str]
    parts: list[str]
    # For each group, and last for any other: its share of the rows, scale, and P means.
    shares: list[float]
    scales: list[float]
    means: list[list[float]]

    kind = "grouped_regress"
    metrics = ("group_log_mae", *Regress.metrics)

    @classmethod
    def fit_beside(
        cls, name: str, params: TargetParams, cells: pd.Series, beside: pd.DataFrame
    ) -> Self:
        assert isinstance(params, TaskParams)
        whole, values = Regress.fit(name, params, cells), pd.Series(numbers(cells))
        codes, groups = pd.factorize(_groups(beside, params.group, len(cells)), sort=True)
        if len(groups) > MOST_GROUPS:
            raise UserError(
                f"tasks.{name}.group has {len(groups):,} values, and the limit is {MOST_GROUPS:,}. "
                "To keep rows together, use data.split.group."
            )
        has = [part for part in params.parts if is_labelled(beside[part]).any()]
        if has and (lacking := [part for part in params.parts if part not in has]):
            raise UserError(f"The training rows have no {listing(lacking)} for tasks.{name}.parts.")
        table = pd.DataFrame(np.column_stack([values, _parts(beside, has, len(cells))[:, 1:]]))
        means = np.nan_to_num(np.vstack([table.groupby(codes).mean(), table.mean()]))
        means[:, 0] -= means[:, 1:].sum(axis=1)  # so that they add up to the target's
        scales = values.groupby(codes).std(ddof=0)
        return cls(
            **vars(whole),
            group=params.group,
            groups=groups.tolist(),
            parts=has,
            shares=[*(np.bincount(codes) / len(codes)).tolist(), 1.0],
            scales=[*scales.where(scales > 1e-6 * whole.scale, whole.scale), whole.scale],
            means=means.tolist(),
        )

    @property
    def reads(self) -> list[str]:
        return [self.group] if self.group else []

    @property
    def companions(self) -> list[str]:
        return self.reads + self.parts

    @property
    def group_column(self) -> str:
        """Among the predictions."""
        return f"{self.name}_group"

    @property
    def score_names(self) -> tuple[str, ...]:
        return (*self.metrics, *(OF_GROUP + name for name in self.groups if self.group))

    @property
    def meaning(self) -> tuple[str, ...]:
        return (self.kind, *self.groups, *self.parts)

    @property
    def outputs(self) -> int:
        """P values for each group and for all, and the logarithm of each group's error."""
        return np.size(self.means) + len(self.groups)

    def build_head(self, width: int, generator: np.random.Generator) -> nn.Module:
        from samebits.models.heads import SpreadHead

        return SpreadHead(width, np.size(self.means), len(self.groups))

    def _codes(self, groups: pd.Series) -> np.ndarray:
        codes = pd.Index(self.groups).get_indexer(pd.Index(groups))
        return np.where(codes < 0, len(self.groups), codes)

    def targets(self, cells: pd.Series, beside: pd.DataFrame) -> np.ndarray:
        """Each row has its group's number, its scaled value, and its scaled parts or NaN."""
        codes = self._codes(_groups(beside, self.group, len(cells)))
        values, parts = numbers(cells), _parts(beside, self.parts, len(cells))
        means, scales = np.array(self.means)[codes], np.array(self.scales)[codes]
        if (off := abs(parts.sum(axis=1) - values) > TOLERANCE * (abs(values) + scales)).any():
            raise UserError(
                f"{listing(self.parts)} do not add up to {self.target!r} in the rows with ids "
                f"{listing(cells.index[off])}. Mend them, or empty tasks.{self.name}.parts."
            )
        scaled = np.column_stack([values - means.sum(axis=1), parts - means]) / scales[:, None]
        return np.column_stack([codes, scaled]).astype(np.float32)

    def weights(self, targets: np.ndarray) -> np.ndarray:
        return 1 / np.array(self.shares)[targets[:, 0].astype(int)]

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """|error| / b + log b - 1, where each group learns its b. At the best b, the mean of that
        is the logarithm of its mean absolute error. Unlike the metric, it adds up over rows."""
        codes, size = targets[:, :1].long(), np.size(self.means)
        values = outputs[:, :size].unflatten(1, np.shape(self.means))  # (B, G + 1, P)
        own = values.gather(1, codes[..., None].expand(-1, 1, values.shape[2]))[:, 0]
        own, log_error = own + values[:, -1], outputs[:, size:].gather(1, codes)[:, 0]
        losses = (own.sum(dim=1) - targets[:, 1]).abs() * (-log_error).exp() + log_error - 1
        if not self.parts:
            return losses
        misses = (own - targets[:, 2:].nan_to_num(0.0)).abs() * ~targets[:, 2:].isnan()
        return losses + PARTS_WEIGHT * misses.sum(dim=1) * (-log_error.detach()).exp()

    def answer(self, outputs: np.ndarray, examples: Examples, beside: pd.DataFrame) -> pd.DataFrame:
        return self._frame(outputs, _groups(beside, self.group, len(outputs)))

    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        return self._frame(outputs, _groups(pd.DataFrame(), None, len(outputs)))

    def _frame(self, outputs: np.ndarray, groups: pd.Series) -> pd.DataFrame:
        codes, means = self._codes(groups), np.array(self.means)
        values = outputs[:, : means.size].reshape(len(outputs), *means.shape)
        own = values[np.arange(len(codes)), codes] * (codes < len(self.groups))[:, None]
        parts = (own + values[:, -1]) * np.array(self.scales)[codes, None] + means[codes]
        frame = pd.DataFrame({self.name: parts.sum(axis=1)})
        for part, column in zip(self.parts, parts.T, strict=False):
            frame[f"{self.name}_{part}"] = column
        return frame.assign(**{self.group_column: groups.array}) if self.group else frame

    def finish(self, outputs: Tensor) -> Tensor:
        return Task.finish(self, outputs)

    def vote(self, predictions: list[pd.DataFrame]) -> pd.DataFrame:
        """Parts are left out unless all the models have them."""
        merged = predictions[0][[x for x in predictions[0] if all(x in own for own in predictions)]]
        for name in merged.select_dtypes("number"):
            merged[name] = sum(own[name] for own in predictions) / len(predictions)
        return merged

    def groups_in(self, predictions: pd.DataFrame) -> pd.Series:
        return _groups(predictions, self.group and self.group_column, len(predictions))

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        groups = self.groups_in(predictions)
        names = sorted({*self.groups, *groups.unique()})
        codes = pd.Index(names).get_indexer(pd.Index(groups))
        scores = grouped_scorer(numbers(cells), predictions[self.name].to_numpy(), codes, names)
        if self.group:
            return scores
        return lambda counts: {name: x for name, x in scores(counts).items() if name != OF_GROUP}

    def groups_beside(self, beside: pd.DataFrame) -> set[str]:
        """The groups that these rows have."""
        return set(_groups(beside, self.group, len(beside)).unique())


def _groups(table: pd.DataFrame, column: str | None, rows: int) -> pd.Series:
    return keys_of(table[column]) if column else pd.Series("", range(rows), dtype="str")


def _parts(beside: pd.DataFrame, names: list[str], rows: int) -> np.ndarray:
    """(B, P), and NaN where a part is not given."""
    found = np.full((rows, len(names) or 1), np.nan)
    for column, name in zip(found.T, names, strict=False):
        known = is_labelled(beside[name])
        column[known] = numbers(beside[name][known])
    return found

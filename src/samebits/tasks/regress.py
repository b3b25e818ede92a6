"""One number per row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.schema import LossParams, TargetParams
from samebits.data.numbers import floats, plain_numbers
from samebits.data.scalars import normalize_scalars
from samebits.errors import UserError
from samebits.metrics import Scorer
from samebits.metrics.regression import regression_scorer
from samebits.tasks.base import Task, require_variety

if TYPE_CHECKING:
    from torch import Tensor

BANDS = 10


def loose_numbers(cells: pd.Series) -> np.ndarray:
    """A cell that is no number gives NaN."""
    try:
        return floats(cells)  # many times faster
    except ValueError:
        return pd.to_numeric(cells, errors="coerce").to_numpy(dtype=np.float64)


def numbers(cells: pd.Series) -> np.ndarray:
    values = loose_numbers(cells)
    if bad := np.flatnonzero(~np.isfinite(values)).tolist():
        raise UserError(
            f"The column {cells.name!r} holds {cells.iloc[bad[0]]!r} (id {cells.index[bad[0]]}), "
            "which is not a finite number. Write numbers like 1234.5. Leave unknown "
            "ones empty, or list their mark in data.missing."
        )
    return values


@dataclass(frozen=True)
class Regress(Task):
    """The head works in standard deviations, so that one learning rate suits any unit."""

    mean: float
    scale: float

    kind = "regress"
    metrics: ClassVar[tuple[str, ...]] = ("rmse", "mae", "r2")

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        if params.loss != LossParams():
            raise UserError(f"The loss settings of {name!r} are for labels. Set them to 0.")
        values = numbers(cells)
        require_variety(params, [f"{value:g}" for value in np.unique(values)[:2]], "value")
        return cls(name, params.target, float(values.mean()), float(values.std()))

    @classmethod
    def respell(cls, cells: pd.Series, decimal: str | None) -> pd.Series:
        return normalize_scalars(plain_numbers(cells, decimal))

    @classmethod
    def strata(cls, params: TargetParams, cells: pd.Series) -> np.ndarray:
        ranks = pd.Series(loose_numbers(cells)).rank(pct=True)
        return np.ceil(ranks.fillna(0).to_numpy() * BANDS)

    @property
    def outputs(self) -> int:
        return 1

    def encode(self, cells: pd.Series) -> np.ndarray:
        return ((numbers(cells) - self.mean) / self.scale).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs[:, 0] - targets).square()

    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({self.name: outputs[:, 0].astype(np.float64) * self.scale + self.mean})

    def finish(self, outputs: Tensor) -> Tensor:
        return outputs * self.scale + self.mean

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        return regression_scorer(numbers(cells), predictions[self.name].to_numpy())

    def errors(self, cells: pd.Series, predictions: pd.DataFrame) -> np.ndarray:
        return np.abs(numbers(cells) - predictions[self.name].to_numpy())

    def confusion(self, cells: pd.Series, predictions: pd.DataFrame) -> list[tuple[str, str]]:
        """Sort both into ten bands that hold equally many actual values."""
        actual = numbers(cells)
        floors = np.unique(np.quantile(actual, np.arange(BANDS) / BANDS))
        names = np.array([f"{band}: from {floor:.4g}" for band, floor in enumerate(floors)])
        actual_names, predicted_names = (
            names[np.searchsorted(floors[1:], values, side="right")].tolist()
            for values in (actual, predictions[self.name].to_numpy())
        )
        return list(zip(actual_names, predicted_names, strict=True))

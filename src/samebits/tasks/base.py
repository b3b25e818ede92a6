"""What a task is: everything that depends on the target, from its cells to its scores.

Task modules import torch only to build a head, so stages that only fit or score a task never pay
for it. Shapes: B rows, K outputs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import mode
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams
from samebits.data.examples import Examples
from samebits.errors import UserError, listing
from samebits.metrics import Scorer

if TYPE_CHECKING:
    from torch import Tensor, nn

    from samebits.models.base import Encoder


def is_labelled(cells: pd.Series) -> np.ndarray:
    return (cells.str.strip() != "").to_numpy()


@dataclass(frozen=True)
class Task(ABC):
    """A task's fields are its whole state, and are saved as JSON. It sees labelled cells only."""

    name: str
    target: str

    kind: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]  # The first one is monitored by default.

    @classmethod
    @abstractmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        """Learn the classes or the scale from the training rows."""

    @classmethod
    @abstractmethod
    def strata(cls, params: TargetParams, cells: pd.Series) -> np.ndarray:
        """Sort cells, blank ones too, into the groups that validation rows are spread over."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """K, the width of the head."""

    @abstractmethod
    def encode(self, cells: pd.Series) -> np.ndarray:
        """Return the targets that `loss` takes, or refuse a cell that cannot be one."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return (B,) losses for (B, K) outputs. The engine weighs and adds them."""

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        """Turn (B, K) outputs into the user's terms. The first column is named after the task."""

    @abstractmethod
    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        """Judge what `decode` returned."""

    @abstractmethod
    def errors(self, cells: pd.Series, predictions: pd.DataFrame) -> np.ndarray:
        """How far off each row is: 0 or 1, where a prediction can only be right or wrong."""

    @abstractmethod
    def confusion(self, cells: pd.Series, predictions: pd.DataFrame) -> list[tuple[str, str]]:
        """The (actual, predicted) pairs that a confusion matrix counts."""

    def build_head(self, width: int, generator: np.random.Generator) -> nn.Module:
        """Return a layer from (B, width) features to (B, K) outputs."""
        from samebits.models.heads import LinearHead

        return LinearHead(width, self.outputs)

    def head_for(self, encoder: Encoder, generator: np.random.Generator) -> nn.Module:
        """As `build_head`, for a kind that needs more of the encoder than its width."""
        return self.build_head(encoder.features, generator)

    def weights(self, targets: np.ndarray) -> np.ndarray | None:
        """How much each row counts in the mean loss; None counts them alike."""
        return None

    @classmethod
    def fit_beside(
        cls, name: str, params: TargetParams, cells: pd.Series, beside: pd.DataFrame
    ) -> Self:
        """As `fit`, for a kind that also learns from other columns of the same rows."""
        return cls.fit(name, params, cells)

    @property
    def reads(self) -> list[str]:
        """The columns that `answer` needs."""
        return []

    @property
    def companions(self) -> list[str]:
        """The columns that `targets` or `answer` needs."""
        return self.reads

    def targets(self, cells: pd.Series, beside: pd.DataFrame) -> np.ndarray:
        """As `encode`, with the `companions` of the same rows."""
        return self.encode(cells)

    def answer(self, outputs: np.ndarray, examples: Examples, beside: pd.DataFrame) -> pd.DataFrame:
        """As `decode`, with the rows' examples and the columns that it `reads`."""
        return self.decode(self.constrain(outputs, examples))

    @property
    def score_names(self) -> tuple[str, ...]:
        """Its metrics, and any that depend on what it was fitted on."""
        return self.metrics

    def knowing(self, cells: pd.Series, examples: Examples) -> Self:
        """A chance to learn from the training rows' inputs, which `fit` does not see."""
        return self

    def constrain(self, outputs: np.ndarray, examples: Examples) -> np.ndarray:
        """A chance to rule answers out, before `decode`."""
        return outputs

    def for_tuning(self) -> Self | None:
        """The task that is to predict the validation rows for `tuned`, if it has any use."""
        return None

    def tuned(self, cells: pd.Series, predictions: pd.DataFrame) -> Self:
        """A chance to learn from the validation rows, once the weights are chosen."""
        return self

    def shown(self, cells: pd.Series) -> pd.Series:
        """Labels, for people to read."""
        return cells

    def said(self, predictions: pd.DataFrame) -> pd.Series:
        """The answers among the predictions, in the form of `shown`."""
        return predictions[self.name]

    def vote(self, predictions: list[pd.DataFrame]) -> pd.DataFrame:
        """Merge what several models decoded: fractions by their mean, the rest by majority. This
        task was fitted on all training rows, and a fold that lacks a column of it says 0."""
        merged: dict[object, object] = {}
        for name, like in self.decode(np.zeros((1, self.outputs))).items():
            if pd.api.types.is_float_dtype(like):
                known = [own[name].to_numpy(np.float64) for own in predictions if name in own]
                merged[name] = sum(known, np.zeros(len(predictions[0]))) / len(predictions)
            else:
                answers = zip(*(own[name] for own in predictions), strict=True)
                merged[name] = pd.Series([mode(own) for own in answers], dtype=like.dtype)
        return pd.DataFrame(merged)

    def finish(self, outputs: Tensor) -> Tensor:
        """What an ONNX model puts out: the numeric columns of `decode`, from (B, K) outputs."""
        raise UserError(
            f"A {self.kind} task cannot be exported to ONNX: it has no `finish` method."
        )

    @property
    def meaning(self) -> tuple[str, ...]:
        """What the head's outputs stand for. A head can serve any task that agrees on this."""
        return (self.kind, *getattr(self, "labels", ()))

    def labels_in(self, cells: pd.Series) -> set[str]:
        """The labels that these cells name; none, where the target is no label."""
        return set()

    @classmethod
    def respell(cls, cells: pd.Series, decimal: str | None) -> pd.Series:
        """Bring a whole file's cells, blank ones too, into the form that the rest expects."""
        return cells

    @classmethod
    def normalize_file_labels(
        cls, params: TargetParams, cells: pd.Series, decimal: str | None, training_cells: pd.Series
    ) -> pd.Series:
        """As `respell`, before the task is fitted. `training_cells` are those of the training file,
        already normalized; for that file itself there are none."""
        return cls.respell(cells, decimal)

    def normalize_labels(self, cells: pd.Series, decimal: str | None) -> pd.Series:
        """As `respell`, for the rows that a fitted task is evaluated on."""
        return self.respell(cells, decimal)

    def probability_columns(self, labels: list[str]) -> list[str]:
        return [f"{self.name}_prob_{label}" for label in labels]


def require_variety(params: TargetParams, values: list[str], noun: str) -> None:
    if len(values) < 2:
        found = f"only one {noun} ({listing(values)})" if values else f"no {noun}"
        raise UserError(
            f"The training rows have {found} in the column {params.target!r}, so there is nothing "
            "to learn. Add rows with other values, or choose another target."
        )

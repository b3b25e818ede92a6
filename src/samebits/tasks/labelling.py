"""What the tasks that predict labels share: probabilities, their losses, and the soft vote.

Shapes: N rows, K labels.
"""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from samebits.config.schema import LossParams, TargetParams
from samebits.data.limits import MOST_CLASSES
from samebits.errors import UserError
from samebits.tasks.base import Task

if TYPE_CHECKING:
    from torch import Tensor

SMALLEST_DOUBT = 1e-12  # At 0, the focal factor has no gradient.


@dataclass(frozen=True)
class Labelling(Task):
    labels: list[str]
    _: KW_ONLY
    class_weights: list[float] = field(default_factory=list)  # empty if all are alike
    focal: float = 0.0
    smoothing: float = 0.0

    @abstractmethod
    def choose(self, chances: np.ndarray) -> pd.Index:
        """The cells that (N, K) probabilities predict."""

    @abstractmethod
    def flags(self, cells: pd.Series, labels: list[str]) -> np.ndarray:
        """Whether each cell has each of these labels."""

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def choice_losses(self, logits: Tensor, answers: Tensor) -> Tensor:
        """The last axis of `logits` holds the options."""
        logs = logits.log_softmax(dim=-1)
        right = logs.gather(-1, answers[..., None])[..., 0]
        losses = -right
        if self.smoothing:
            losses = (1 - self.smoothing) * losses - self.smoothing * logs.mean(dim=-1)
        if self.focal:  # Unlike a power, these round alike on any number of threads.
            doubt = (1 - right.exp()).clamp(min=SMALLEST_DOUBT)
            losses = losses * (self.focal * doubt.log()).exp()
        return losses

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.probability_columns(self.labels))

    def frame(self, chances: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(chances, columns=self._columns, copy=False)
        frame.insert(0, self.name, self.choose(chances))
        return frame

    def chances(self, predictions: pd.DataFrame, labels: list[str] | None = None) -> np.ndarray:
        """By default of its own labels. One that the model never learnt has probability 0."""
        columns = self.probability_columns(self.labels if labels is None else labels)
        return predictions.reindex(columns=columns, fill_value=0.0).to_numpy()

    def vote(self, predictions: list[pd.DataFrame]) -> pd.DataFrame:
        chances = np.sum([self.chances(own) for own in predictions], axis=0)
        return self.frame(chances / len(predictions))


def loss_settings(loss: LossParams, odds: np.ndarray) -> dict[str, Any]:
    """`odds` are the weights that would balance the classes in full."""
    weights = (odds**loss.balance).tolist() if loss.balance else []
    return {"class_weights": weights, "focal": loss.focal, "smoothing": loss.smoothing}


def require_few(params: TargetParams, labels: list[str]) -> None:
    if len(labels) > MOST_CLASSES:
        raise UserError(
            f"The column {params.target!r} holds {len(labels):,} different labels, and the limit "
            f"is {MOST_CLASSES:,}. If they are quantities, set the task's kind to regress."
        )

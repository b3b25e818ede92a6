"""One label per row, from two classes or many."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams
from samebits.data.labels import normalize_class_labels
from samebits.metrics import Scorer
from samebits.metrics.classification import single_label_scorer
from samebits.tasks.base import require_variety
from samebits.tasks.labelling import Labelling, loss_settings, require_few

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Classify(Labelling):
    kind = "classify"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "macro_f1", "micro_f1", "auroc", "log_loss")

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        counts = cells.value_counts()
        labels = sorted(counts.index)
        require_variety(params, labels, "class")
        require_few(params, labels)
        odds = len(cells) / len(labels) / counts[labels].to_numpy()
        return cls(name, params.target, labels, **loss_settings(params.loss, odds))

    @classmethod
    def strata(cls, params: TargetParams, cells: pd.Series) -> np.ndarray:
        return cells.to_numpy()

    @classmethod
    def normalize_file_labels(
        cls, params: TargetParams, cells: pd.Series, decimal: str | None, training_cells: pd.Series
    ) -> pd.Series:
        known_labels = [label for label in training_cells.unique() if label.strip()]
        return normalize_class_labels(cls.respell(cells, decimal), known_labels)

    def normalize_labels(self, cells: pd.Series, decimal: str | None) -> pd.Series:
        return normalize_class_labels(self.respell(cells, decimal), self.labels)

    def build_head(self, width: int, generator: np.random.Generator) -> nn.Module:
        from samebits.models.heads import CosineHead

        return CosineHead(width, self.outputs, generator)

    def encode(self, cells: pd.Series) -> np.ndarray:
        """Number the labels. Any that training never saw come after the model's own."""
        unseen = sorted(set(cells.unique()) - set(self.labels))
        return pd.Index(self.labels + unseen).get_indexer(pd.Index(cells)).astype(np.int64)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.choice_losses(outputs, targets)

    def weights(self, targets: np.ndarray) -> np.ndarray | None:
        return np.array(self.class_weights)[targets] if self.class_weights else None

    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True), dtype=np.float64)
        return self.frame(odds / odds.sum(axis=1, keepdims=True))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.labels)

    def choose(self, chances: np.ndarray) -> pd.Index:
        return self._index.take(chances.argmax(axis=1))

    def finish(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        chances = self.chances(predictions)
        return single_label_scorer(self.encode(cells), self.encode(predictions[self.name]), chances)

    def flags(self, cells: pd.Series, labels: list[str]) -> np.ndarray:
        return pd.Index(labels).get_indexer(pd.Index(cells))[:, None] == np.arange(len(labels))

    def labels_in(self, cells: pd.Series) -> set[str]:
        return set(cells.unique())

    def errors(self, cells: pd.Series, predictions: pd.DataFrame) -> np.ndarray:
        return (cells.to_numpy() != predictions[self.name].to_numpy()).astype(float)

    def confusion(self, cells: pd.Series, predictions: pd.DataFrame) -> list[tuple[str, str]]:
        return list(zip(cells, predictions[self.name], strict=True))

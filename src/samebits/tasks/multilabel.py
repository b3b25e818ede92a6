"""Any number of labels per row."""

import itertools
import json
from collections import Counter
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams
from samebits.data.cells import as_list
from samebits.data.labels import match_label_separator, normalize_label_sets
from samebits.metrics import Scorer
from samebits.metrics.classification import multi_label_scorer
from samebits.tasks.base import require_variety
from samebits.tasks.labelling import Labelling, loss_settings, require_few

if TYPE_CHECKING:
    from torch import Tensor

NO_LABELS = "[]"  # An empty cell would mean that the row's labels are unknown.


def label_set(cell: str, separator: str) -> set[str]:
    listed = as_list(cell)
    labels = map(str.strip, cell.split(separator)) if listed is None else map(str, listed)
    return set(labels) - {""}


@dataclass(frozen=True)
class MultiLabel(Labelling):
    separator: str
    _: KW_ONLY
    label_names: list[str] = field(default_factory=list)  # of numbered labels

    kind = "multilabel"
    metrics = ("micro_f1", "macro_f1", "accuracy", "auroc", "log_loss")

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        require_variety(params, list(cells.unique()), "set of labels")
        labels = sorted(cls(name, params.target, [], params.separator).labels_in(cells))
        require_few(params, labels)
        having = cls(name, params.target, labels, params.separator).encode(cells).sum(axis=0)
        odds = np.maximum(len(cells) - having, 1) / having
        settings = loss_settings(params.loss, odds)
        settings["label_names"] = params.label_names
        return cls(name, params.target, labels, params.separator, **settings)

    @classmethod
    def normalize_file_labels(
        cls, params: TargetParams, cells: pd.Series, decimal: str | None, training_cells: pd.Series
    ) -> pd.Series:
        cells = normalize_label_sets(cls.respell(cells, decimal), params.label_names)
        known_labels = cls("", params.target, [], params.separator).labels_in(training_cells)
        return match_label_separator(cells, params.separator, known_labels)

    def normalize_labels(self, cells: pd.Series, decimal: str | None) -> pd.Series:
        cells = normalize_label_sets(self.respell(cells, decimal), self.label_names)
        return match_label_separator(cells, self.separator, set(self.labels))

    def labels_in(self, cells: pd.Series) -> set[str]:
        return set().union(*(label_set(cell, self.separator) for cell in cells.unique()))

    @classmethod
    def strata(cls, params: TargetParams, cells: pd.Series) -> np.ndarray:
        """A row goes by its rarest label."""
        sets = [sorted(label_set(cell, params.separator)) for cell in cells]
        counts = Counter(itertools.chain.from_iterable(sets))
        return np.array([min(s, key=counts.__getitem__, default="") for s in sets], dtype=object)

    def encode(self, cells: pd.Series) -> np.ndarray:
        """Flag the labels. Any that training never saw get columns after the model's own."""
        return self.flags(cells, self.labels + sorted(self.labels_in(cells) - set(self.labels)))

    def flags(self, cells: pd.Series, labels: list[str]) -> np.ndarray:
        column = {label: k for k, label in enumerate(labels)}
        flags = np.zeros((len(cells), len(labels)), dtype=bool)
        for row, cell in zip(flags, cells, strict=True):
            row[[column[label] for label in column.keys() & label_set(cell, self.separator)]] = True
        return flags

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        # Each label is a choice between two, with logits 0 and the output. A sigmoid would say
        # the same, but it rounds differently at the ends of each thread's stretch of a tensor.
        logits = outputs[..., None] * outputs.new_tensor([0.0, 1.0])  # (B, K, 2)
        losses = self.choice_losses(logits, targets.long())  # (B, K)
        if self.class_weights:
            losses = losses * outputs.new_tensor(self.class_weights).where(targets.bool(), 1.0)
        return losses.sum(dim=1)

    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        return self.frame(np.exp(-np.logaddexp(0.0, -outputs.astype(np.float64))))

    def choose(self, chances: np.ndarray) -> pd.Index:
        chosen = (list(itertools.compress(self.labels, row)) for row in chances > 0.5)
        return pd.Index([self._cell(labels) for labels in chosen], dtype="str")

    def finish(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def _cell(self, labels: list[str]) -> str:
        """Join the labels where that reads back the same, and write a JSON list where not."""
        joined = self.separator.join(labels)
        reads_back = labels and label_set(joined, self.separator) == set(labels)
        return joined if reads_back else json.dumps(labels, ensure_ascii=False)

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        truth = self.encode(cells)
        unseen = ((0, 0), (0, truth.shape[1] - self.outputs))
        predicted = np.pad(self.encode(predictions[self.name]), unseen)
        chances = np.pad(self.chances(predictions), unseen)
        return multi_label_scorer(truth, predicted, chances)

    def errors(self, cells: pd.Series, predictions: pd.DataFrame) -> np.ndarray:
        pairs = zip(cells, predictions[self.name], strict=True)
        wrong = [label_set(a, self.separator) != label_set(p, self.separator) for a, p in pairs]
        return np.array(wrong, dtype=float)

    def confusion(self, cells: pd.Series, predictions: pd.DataFrame) -> list[tuple[str, str]]:
        """A label that was found meets itself; one that was missed meets each wrong one."""
        pairs: list[tuple[str, str]] = []
        for row in zip(cells, predictions[self.name], strict=True):
            actual, predicted = (label_set(cell, self.separator) for cell in row)
            pairs += [(label, label) for label in sorted(actual & predicted)]
            if actual != predicted:
                missed, wrong = sorted(actual - predicted), sorted(predicted - actual)
                pairs += itertools.product(missed or [NO_LABELS], wrong or [NO_LABELS])
        return pairs

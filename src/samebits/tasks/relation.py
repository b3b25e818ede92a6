"""The relation between two entities: one label per row, of which one may say that there is none."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams
from samebits.data.examples import Examples
from samebits.data.markers import NO_TYPE, type_pairs
from samebits.errors import UserError, choices
from samebits.metrics import Scorer
from samebits.metrics.relations import relation_scorer
from samebits.tasks.classify import Classify


@dataclass(frozen=True)
class Relation(Classify):
    _: KW_ONLY
    null_label: str | None = None
    restrict: bool = False
    # The numbers of a subject's type, an object's type and a label that training saw together.
    seen: list[list[int]] = field(default_factory=list)

    kind = "relation"
    metrics = ("micro_f1", "macro_f1", "auprc", "accuracy", "auroc", "log_loss")

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        task, null = super().fit(name, params, cells), params.null_label
        if null is not None and null not in task.labels:
            raise UserError(
                f"The null_label of {name!r} is {null!r}, which no training row has. "
                f"{choices(null, task.labels)}"
            )
        return replace(task, null_label=null, restrict=params.restrict)

    def knowing(self, cells: pd.Series, examples: Examples) -> Self:
        rows = zip(type_pairs(examples), self.encode(cells).tolist(), strict=True)
        seen = {(*pair, label) for pair, label in rows if self.restrict and NO_TYPE not in pair}
        return replace(self, seen=sorted(map(list, seen)))

    def constrain(self, outputs: np.ndarray, examples: Examples) -> np.ndarray:
        """A pair of types that training never saw may have any label."""
        if not (self.seen and len(examples)):
            return outputs
        allowed: dict[tuple[int, int], np.ndarray] = {}
        for subject, other, label in self.seen:
            allowed.setdefault((subject, other), np.zeros(self.outputs, dtype=bool))[label] = True
        every = np.ones(self.outputs, dtype=bool)
        flags = np.array([allowed.get(pair, every) for pair in type_pairs(examples)])
        return np.where(flags, outputs, -np.inf)

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        labels = self.labels + sorted(self.labels_in(cells) - set(self.labels))
        numbers = self.encode(cells), self.encode(predictions[self.name])
        return relation_scorer(*numbers, self.chances(predictions), labels, self.null_label)

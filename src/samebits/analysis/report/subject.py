"""What one part of the report is about."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from samebits.tasks.base import Task, is_labelled


@dataclass(frozen=True)
class Subject:
    """One task on one split. A model with no task has only its vectors to show."""

    split: str
    task: Task | None
    rows: pd.DataFrame  # own_id, label, group, and the place that `read` knows the row by
    predictions: pd.DataFrame | None
    read: Callable[[np.ndarray], list[str]]
    mapped: np.ndarray  # which of the rows have a vector
    vectors: np.ndarray

    def judged(self) -> Judged | None:
        """The rows that have a label, if there are any."""
        known = is_labelled(self.rows["label"])
        if self.task is None or self.predictions is None or not known.any():
            return None
        return Judged(self.task, self.rows[known], self.predictions[known], self.read)


@dataclass(frozen=True)
class Judged:
    task: Task
    rows: pd.DataFrame
    predictions: pd.DataFrame
    read: Callable[[np.ndarray], list[str]]

    @property
    def cells(self) -> pd.Series:
        return self.rows["label"]

    @property
    def predicted(self) -> pd.Series:
        return self.task.said(self.predictions)

    def errors(self) -> np.ndarray:
        return self.task.errors(self.cells, self.predictions)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows.iloc[rows], predictions=self.predictions.iloc[rows])

"""Predictions as competitions take them: labels as id, pred_label, probs, and numbers as id and the
target's own name."""

import json

import pandas as pd

from samebits.config.schema import SubmissionParams
from samebits.errors import UserError, choices, listing
from samebits.tasks.base import Task
from samebits.tasks.labelling import Labelling
from samebits.tasks.regress import Regress


class Submission:
    def __init__(self, tasks: list[Task], settings: SubmissionParams) -> None:
        fit = {task.name: task for task in tasks if isinstance(task, Labelling | Regress)}
        if (name := settings.task or next((task.name for task in tasks), "")) not in fit:
            remedy = choices(name, fit) if fit else "Set submission.write to false."
            raise UserError(f"submission.task must predict labels or a number. {remedy}")
        self.task, known = fit[name], getattr(fit[name], "labels", [])
        self.labels = settings.labels or known
        order = pd.Index(self.labels)
        if order.has_duplicates:
            raise UserError(f"submission.labels repeats {listing(order[order.duplicated()])}.")
        if absent := [label for label in known if label not in order]:
            raise UserError(f"submission.labels lacks {listing(absent)}. List every label.")

    def of(self, predictions: pd.DataFrame) -> pd.DataFrame:
        if self.task.name not in predictions:
            raise UserError(f"The table lacks the inputs of {self.task.name!r}. Add them.")
        chosen = predictions[["id", self.task.name]]
        if not isinstance(self.task, Labelling):
            return chosen.set_axis(["id", self.task.target], axis=1)
        chances = self.task.chances(predictions, self.labels).tolist()
        chosen = chosen.set_axis(["id", "pred_label"], axis=1)
        return chosen.assign(probs=pd.array([*map(json.dumps, chances)], dtype="str"))

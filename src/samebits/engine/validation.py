"""Score a network on the validation rows, task by task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from samebits.config.schema import TaskParams
from samebits.data.draws import generator
from samebits.engine import forward
from samebits.engine.batch import make_batch
from samebits.engine.history import TRAINED
from samebits.engine.machine import Machine
from samebits.engine.objective import Objective, Split
from samebits.engine.passes import run
from samebits.metrics import Scores
from samebits.models.network import Network
from samebits.tasks import monitored_metric
from samebits.tasks.base import Task
from samebits.tasks.pretext import Pretext
from samebits.tasks.scoring import score

PRETEXT_METRICS = ("loss", "accuracy")


class NotFinite(Exception):
    def __init__(self, ids: pd.Index) -> None:
        self.ids = ids


class Validation:
    """A score is named TASK/METRIC, or after its metric alone where there is nothing else."""

    def __init__(
        self,
        network: Network,
        tasks: Sequence[Task],
        settings: dict[str, TaskParams],
        pretexts: Sequence[Pretext],
        split: Split,
        trained: Split | None = None,
    ) -> None:
        """`trained` holds training rows to score too."""
        self.network, self.tasks, self.split = network, tasks, split
        self.splits = {"": split} | ({TRAINED: trained} if trained else {})
        self.alone = len(tasks) == 1 and not pretexts
        monitors = {task.name: monitored_metric(settings[task.name]) for task in tasks}
        self.monitored = [self._name(*pair) for pair in monitors.items()]
        # The user's other metrics are left to `evaluate`, so that editing one retrains nothing.
        self.added = {t.name: [*{monitors[t.name]} - {*t.metrics}] for t in tasks}

        # Masks and swaps are drawn once, and for every seed alike, so that scores can be compared.
        self.pretexts = pretexts
        self.posed = make_batch(split.examples, [], pretexts, generator(0, "validation"))
        self.parts = [  # for each pretext, the names of the parts that there are questions for
            {
                part: "_".join(filter(None, [own.name, own.parts[part]]))
                for part in np.unique(q.parts)
            }
            for own, q in zip(pretexts, self.posed.questions, strict=True)
        ]
        metrics = {name: PRETEXT_METRICS for parts in self.parts[::-1] for name in parts.values()}
        self.names = [f"{name}/{metric}" for name, own in metrics.items() for metric in own]
        self.names += [
            self._name(task.name, prefix + metric)
            for prefix in self.splits
            for task in tasks
            for metric in (*task.score_names, *self.added[task.name])
        ]

    def _name(self, task: str, metric: str) -> str:
        return metric if self.alone else f"{task}/{metric}"

    def scores(self, machine: Machine) -> Scores:
        """Empty if there are no rows. A task that has no label among them has no scores."""
        if not len(self.split.examples):
            return {}
        found = self._of_pretexts(machine) if self.pretexts else {}
        for prefix, split in self.splits.items():
            predicted = forward.predict(
                self.network, self.tasks, split.examples, split.beside, machine
            )
            for task, predictions in zip(self.tasks, predicted, strict=True):
                _require_finite(predictions.select_dtypes("number").to_numpy(), split)
                rows, labels = split.labels(task)
                own = score(task, labels, predictions.iloc[rows], self.added[task.name])
                found |= {self._name(task.name, prefix + name): x for name, x in own.items()}
        return {name: found[name] for name in self.names if name in found}

    def _of_pretexts(self, machine: Machine) -> Scores:
        tensor, posed = self.network.encoder.tensor, self.posed
        objective = Objective(self.network, [], self.pretexts, self.split, seed=0)
        most = max(len(pretext.parts) for pretext in self.pretexts)
        shape = (len(self.pretexts), most, len(PRETEXT_METRICS))

        def totals(rows: np.ndarray) -> Tensor:
            batch = posed.take(rows)
            sums = np.zeros((len(rows), *shape), np.float32)
            for number, results in objective.answer(batch):
                own = batch.questions[number]
                np.add.at(sums[:, number], (own.rows, own.parts), results.T.cpu().numpy())
            return tensor(sums)

        by_row = run(self.network, totals, shape, posed.examples, machine)
        _require_finite(by_row.reshape(len(by_row), -1), self.split)
        sums = by_row.sum(axis=0, dtype=np.float64)
        return {
            f"{name}/{metric}": float(total / (posed.questions[number].parts == part).sum())
            for number, parts in enumerate(self.parts)
            for part, name in parts.items()
            for metric, total in zip(PRETEXT_METRICS, sums[number, part], strict=True)
        }


def _require_finite(values: np.ndarray, split: Split) -> None:
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise NotFinite(split.cells.index[~finite])

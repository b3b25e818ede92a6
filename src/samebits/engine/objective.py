"""What training minimises: each task's mean loss over the rows that have its label, weighted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from samebits.data.draws import generator
from samebits.data.examples import Examples
from samebits.engine.batch import Batch, make_batch
from samebits.engine.words import pose
from samebits.models.heads import in_float32
from samebits.models.network import Network
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.pretext import Pretext, Questions
from samebits.tasks.words import WordTask


@dataclass(frozen=True)
class Split:
    examples: Examples
    cells: pd.DataFrame  # a column of labels for each task, blank where unknown; indexed by id
    tables: np.ndarray  # A step's rows all come from one table.
    beside: pd.DataFrame  # the tasks' companions

    def labels(self, task: Task) -> tuple[np.ndarray, pd.Series]:
        """The rows that have the task's label, and those labels."""
        rows = np.flatnonzero(is_labelled(self.cells[task.name]))
        return rows, self.cells[task.name].iloc[rows].rename(task.target)

    def targets(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """As `labels`, in the form that the task's loss takes."""
        rows, labels = self.labels(task)
        return rows, task.targets(labels, self.beside[task.companions].iloc[rows])

    def take(self, rows: np.ndarray) -> Split:
        cells, beside = self.cells.iloc[rows], self.beside.iloc[rows]
        return Split(self.examples.take(rows), cells, self.tables[rows], beside)

    @classmethod
    def join(cls, parts: Sequence[Split]) -> Split:
        cells = pd.concat([part.cells for part in parts]).fillna("")
        beside = pd.concat([part.beside for part in parts]).fillna("")
        tables = np.concatenate([part.tables for part in parts])
        return cls(Examples.join([part.examples for part in parts]), cells, tables, beside)


class Objective:
    def __init__(
        self,
        network: Network,
        tasks: Sequence[tuple[Task, float]],
        pretexts: Sequence[Pretext],
        split: Split,
        seed: int,
    ) -> None:
        """Each task comes with its weight."""
        self.network, self.tasks, self.pretexts = network, tasks, pretexts
        self.split, self.seed = split, seed
        self.targets = [split.targets(task) for task, _ in tasks]

    def batch(self, step: int, rows: np.ndarray) -> Batch:
        examples, draws = self.split.examples.take(rows), generator(self.seed, "pretexts", step)
        labelled, posed = [], dict[str, Questions]()
        if of_words := [task for task, _ in self.tasks if isinstance(task, WordTask)]:
            labels = self.split.cells.iloc[rows]
            examples, posed = pose(self.network, of_words, examples, labels, draws)
        for (task, weight), (known, answers) in zip(self.tasks, self.targets, strict=True):
            if task.name not in posed:
                places = known.searchsorted(rows)
                own = np.flatnonzero(known.searchsorted(rows, "right") > places)
                right, parts = answers[places[own]], np.zeros_like(own)
                posed[task.name] = Questions(own, right, parts, weights=task.weights(right))
            labelled.append((posed[task.name], weight))
        return make_batch(examples, labelled, self.pretexts, draws)

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's share of its step's loss. All tasks read the same forward pass."""
        tensor = self.network.encoder.tensor
        total = tensor(np.zeros(len(batch.examples), np.float32))
        for number, (losses, *_) in self.answer(batch):
            shares = losses * tensor(batch.shares[number])
            total = total.index_add(0, tensor(batch.questions[number].rows), shares)
        return total

    def answer(self, batch: Batch) -> Iterator[tuple[int, Tensor]]:
        """Yield each head's number with its questions' losses and, for a pretext, their hits."""
        network, tensor = self.network, self.network.encoder.tensor
        places = {
            number: batch.examples.starts[own.rows] + own.places
            for number, own in enumerate(batch.questions)
            if own.places is not None
        }
        if places:
            pooled = len(places) < len(batch.questions)
            rows, read = network.encoder.read(batch.examples, np.hstack([*places.values()]), pooled)
            elements = dict(zip(places, read.split([*map(len, places.values())]), strict=True))
        else:
            rows, elements = network.encoder(batch.examples), {}
        for number, own in enumerate(batch.questions):
            if not len(own.rows):
                continue
            features = elements.get(number)
            if features is None:
                features = rows.index_select(0, tensor(own.rows))
            if features.ndim == 2:
                yield number, self._judge(number, features, own)
            else:  # Each member of an ensemble answers each question.
                count, members, _ = features.shape
                each = own.take(np.arange(count).repeat(members))
                results = self._judge(number, features.flatten(0, 1), each)
                yield number, results.unflatten(1, (count, members)).mean(dim=2)

    def _judge(self, number: int, features: Tensor, questions: Questions) -> Tensor:
        network = self.network
        if number < len(self.tasks):
            (task, _), head = self.tasks[number], network.heads[number]
            with in_float32(features) as head_inputs:
                if isinstance(task, WordTask):
                    outputs = task.judge(head, head_inputs, questions.given, network.encoder)
                else:
                    outputs = head(head_inputs).float()
                return task.loss(outputs, network.encoder.tensor(questions.answers))[None]
        head = network.pretexts[self.pretexts[number - len(self.tasks)].name]
        return head(features, questions.answers, questions.parts)

"""Predict with a network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from samebits.data.examples import Examples
from samebits.engine.machine import Machine
from samebits.engine.passes import run
from samebits.engine.words import predict_words
from samebits.models.network import Network
from samebits.tasks.base import Task
from samebits.tasks.words import WordTask


def predict(
    network: Network,
    tasks: Sequence[Task],
    examples: Examples,
    beside: pd.DataFrame,
    machine: Machine,
    wanted: Sequence[Task] | None = None,
) -> list[pd.DataFrame]:
    """Return the predictions of the `wanted` tasks, or of all. There is one for each of the
    network's heads. `beside` has the columns that they read, or else those count as blank."""
    asked = dict(enumerate(tasks)) if wanted is None else {tasks.index(x): x for x in wanted}
    of_words = {number: task for number, task in asked.items() if isinstance(task, WordTask)}
    of_rows = {number: task for number, task in asked.items() if number not in of_words}
    frames = _predict_rows(network, of_rows, examples, beside, machine) if of_rows else []
    frames += predict_words(network, of_words, examples, machine) if of_words else []
    found = dict(zip([*of_rows, *of_words], frames, strict=True))
    return [found[number] for number in asked]


def _predict_rows(
    network: Network,
    tasks: dict[int, Task],
    examples: Examples,
    beside: pd.DataFrame,
    machine: Machine,
) -> list[pd.DataFrame]:
    def outputs(rows: np.ndarray) -> Tensor:
        return network.outputs(network.encoder(examples.take(rows)), [*tasks])

    *ends, width = np.cumsum([task.outputs for task in tasks.values()])
    parts = np.split(run(network, outputs, (width,), examples, machine), ends, axis=1)
    return [
        task.answer(
            part,
            examples,
            beside.reindex(columns=task.reads, fill_value="") if task.reads else beside,
        )
        for task, part in zip(tasks.values(), parts, strict=True)
    ]

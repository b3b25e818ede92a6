"""Ask about each word of some texts: in a step of training, and to predict."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from samebits.data.examples import Examples
from samebits.data.words.columns import WordColumns, word_counts, word_places
from samebits.data.words.marks import Mark, marks_in
from samebits.data.words.passages import passage, texts_of
from samebits.engine.machine import Machine
from samebits.engine.passes import run
from samebits.models.heads import in_float32
from samebits.models.network import Network
from samebits.tasks.pretext import Questions
from samebits.tasks.words import WordTask

PASSAGES_AT_ONCE = 1024


def _columns(network: Network) -> WordColumns:
    return cast(WordColumns, network.encoder.columns)


def pose(
    network: Network,
    tasks: Sequence[WordTask],
    examples: Examples,
    labels: pd.DataFrame,
    draws: np.random.Generator,
) -> tuple[Examples, dict[str, Questions]]:
    """Return the step's examples, and each task's questions. `labels` has a column for each."""
    columns, cells = _columns(network), {task.target: labels[task.name].tolist() for task in tasks}
    for task in tasks:
        if any(cells[task.target]) and (
            varied := task.vary(examples, cells[task.target], columns, draws)
        ):
            examples, cells[task.target] = varied
    texts, questions = texts_of(examples), {}
    places = word_places(examples)
    owners = examples.owners()[places]
    for task in tasks:
        rows = [row for row, cell in enumerate(cells[task.target]) if cell]
        asked, answers, given = np.isin(owners, rows), np.zeros(0, np.int64), None
        if rows:
            marks = [marks_in(cells[task.target][row]) for row in rows]
            answers, given = task.lessons([texts[row] for row in rows], marks, columns)
        own, within = owners[asked], (places - examples.starts[owners])[asked]
        questions[task.name] = Questions(own, answers, np.zeros_like(own), within, given=given)
    return examples, questions


def predict_words(
    network: Network, tasks: dict[int, WordTask], examples: Examples, machine: Machine
) -> list[pd.DataFrame]:
    """`tasks` are by the numbers of their heads."""
    columns = _columns(network)
    every, rows = columns.passages(examples)
    offsets = (every.starts - examples.starts[rows]).tolist()
    marks: list[list[list[Mark]]] = [[[] for _ in range(len(examples))] for _ in tasks]
    for first in range(0, len(every), PASSAGES_AT_ONCE):
        numbers = np.arange(first, min(first + PASSAGES_AT_ONCE, len(every)))
        found = _marks(network, tasks, every.take(numbers), machine)
        for by_row, by_passage in zip(marks, found, strict=True):
            for number, own in zip(numbers.tolist(), by_passage, strict=True):
                shift = offsets[number]
                moved = (m._replace(start=m.start + shift, end=m.end + shift) for m in own)
                by_row[rows[number]] += moved
    texts = texts_of(examples)
    return [task.frame(texts, own) for task, own in zip(tasks.values(), marks, strict=True)]


def _marks(
    network: Network, tasks: dict[int, WordTask], examples: Examples, machine: Machine
) -> list[list[list[Mark]]]:
    """By task and passage."""
    columns, encoder, counts = _columns(network), network.encoder, word_counts(examples)
    passages = [*map(passage, texts_of(examples))]
    # Worked out first: beside the passes, this Python would keep them waiting for the interpreter.
    given = {number: task.given(passages, columns) for number, task in tasks.items()}
    layout = Examples(counts, {})
    *ends, width = np.cumsum([task.outputs for task in tasks.values()])

    def outputs(rows: np.ndarray) -> Tensor:
        if not len(places := word_places(some := examples.take(rows))):
            return torch.zeros(0, width)
        _, features = encoder.read(some, places, pooled=False)
        own = {n: None if x is None else x[layout.positions(rows)] for n, x in given.items()}
        with in_float32(features) as head_inputs:
            each = [
                task.judge(network.heads[number], head_inputs, own[number], encoder)
                for number, task in tasks.items()
            ]
        return torch.cat(each, dim=1)

    parts = np.split(run(network, outputs, (width,), examples, machine, counts), ends, axis=1)
    return [
        [
            task.read_off(own, text, columns)
            for own, text in zip(np.split(part, counts.cumsum()[:-1]), passages, strict=True)
        ]
        for task, part in zip(tasks.values(), parts, strict=True)
    ]

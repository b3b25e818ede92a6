"""A step's examples and all that is asked about them, settled before the step is cut in shards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from samebits.data.examples import Examples, ranges
from samebits.tasks.pretext import Pretext, Questions


@dataclass(frozen=True)
class Batch:
    examples: Examples
    questions: list[Questions]  # for each task, then for each pretext
    shares: list[np.ndarray]  # each question's, of the whole step's loss

    def take(self, rows: np.ndarray) -> Batch:
        questions, shares = [], []
        for whole, share in zip(self.questions, self.shares, strict=True):
            firsts = whole.rows.searchsorted(rows)
            counts = whole.rows.searchsorted(rows, "right") - firsts
            index = ranges(firsts, counts)
            renumbered = np.repeat(np.arange(len(rows)), counts)
            questions.append(replace(whole.take(index), rows=renumbered))
            shares.append(share[index])
        return Batch(self.examples.take(rows), questions, shares)


def make_batch(
    examples: Examples,
    labelled: Sequence[tuple[Questions, float]],
    pretexts: Sequence[Pretext],
    draws: np.random.Generator,
) -> Batch:
    """`labelled` holds each task's questions and weight. Pretexts alter the examples in turn."""
    posed = []
    for pretext in pretexts:
        examples, questions = pretext.pose(examples, draws)
        posed.append((questions, pretext.weight))
        mixed_up = pretext.mixed_up(questions)
        labelled = [(own.take(~np.isin(own.rows, mixed_up)), weight) for own, weight in labelled]
    every = [*labelled, *posed]
    return Batch(examples, [own for own, _ in every], [_shares(*pair) for pair in every])


def _shares(questions: Questions, total: float) -> np.ndarray:
    """Each part's loss is a weighted mean."""
    parts, weights = questions.parts, questions.weights
    shares = total / np.bincount(parts, weights)[parts] * (1 if weights is None else weights)
    return shares.astype(np.float32)

"""What a self-supervised task is: it alters a step's examples, and knows the answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from samebits.data.examples import Examples

if TYPE_CHECKING:
    from torch import nn

    from samebits.models.base import Encoder


@dataclass(frozen=True)
class Questions:
    """Any number for each example of a step. Every array has one entry per question."""

    rows: np.ndarray  # the example that it is about
    answers: np.ndarray
    parts: np.ndarray  # each part of a task has a mean loss of its own
    places: np.ndarray | None = None  # the element within the example; None asks the row's vector
    weights: np.ndarray | None = None  # None counts them alike
    given: np.ndarray | None = None  # what the head needs besides the vector

    def take(self, index: np.ndarray) -> Questions:
        return Questions(**{name: x[index] for name, x in vars(self).items() if x is not None})


class Pretext(ABC):
    name: ClassVar[str]
    weight: float
    parts: list[str]  # their names

    @abstractmethod
    def pose(self, examples: Examples, draws: np.random.Generator) -> tuple[Examples, Questions]:
        """Alter the examples, and say what is to be found out about them."""

    @abstractmethod
    def build_head(self, encoder: Encoder) -> nn.Module:
        """Return a layer from features, answers and parts to each question's loss and hit."""

    def mixed_up(self, questions: Questions) -> np.ndarray:
        """The rows whose own labels no longer hold."""
        return np.zeros(0, np.int64)


def field_numbers(names: list[str], chosen: list[str]) -> list[int]:
    return [number for number, name in enumerate(names) if name in (chosen or names)]

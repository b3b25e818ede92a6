"""What happened at each step of a run. Curves, schedules and the best step all follow from it.

Nothing here needs torch, so that two runs can be compared without it.
"""

import heapq
import json
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from samebits.metrics import Scores, merit

TRAINED = "train_"  # before the name of a metric, for its score on training rows


@dataclass(frozen=True)
class StepRecord:
    loss: float
    lr: float
    gradient_norm: float


@dataclass
class History:
    monitored: list[str]  # the names of the scores that pick checkpoints, one for each task
    steps_per_epoch: int
    tensors: list[str]  # the names of those that are trained
    # One number per tensor: before the first step, then after each. Any changed bit changes it.
    fingerprints: list[np.ndarray]
    steps: list[StepRecord] = field(default_factory=list)
    scores: dict[int, Scores] = field(default_factory=dict)  # of the validation rows, by step

    @property
    def step(self) -> int:
        """The last step taken. They count from 1."""
        return len(self.steps)

    def merits(self) -> dict[int, list[float]]:
        """Each task's monitored score, by step, turned so that more is better."""
        return {
            step: [merit(name.rpartition("/")[2], scores.get(name)) for name in self.monitored]
            for step, scores in self.scores.items()
        }

    def best(self, count: int = 1) -> list[list[int]]:
        """For each task, the steps with its best scores, best first. A tie goes to the later."""
        by_task = zip(*self.merits().values(), strict=True)
        ranked = (heapq.nlargest(count, zip(own, self.scores, strict=True)) for own in by_task)
        return [[step for _, step in pairs] for pairs in ranked]

    @property
    def misses(self) -> int:
        """How many scores have come since any task's best."""
        latest = max((steps[0] for steps in self.best()), default=self.step)
        return sum(step > latest for step in self.scores)

    def changed_tensors(self, other: Self, step: int) -> list[str]:
        """Those that differ after `step`, between two runs that train the same ones."""
        differs = self.fingerprints[step] != other.fingerprints[step]
        return [self.tensors[i] for i in np.flatnonzero(differs)]

    def to_bytes(self) -> bytes:
        about = [self.monitored, self.steps_per_epoch, self.tensors, list(self.scores.items())]
        steps = [(step.loss, step.lr, step.gradient_norm) for step in self.steps]
        arrays: dict[str, np.ndarray] = {
            "about": np.frombuffer(json.dumps(about).encode(), dtype=np.uint8),
            "steps": np.array(steps, dtype=np.float64).reshape(-1, 3),
            "fingerprints": np.array(self.fingerprints),
        }
        return save(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = load(content)
        monitored, per_epoch, tensors, scores = json.loads(arrays["about"].tobytes())
        steps = [StepRecord(*row) for row in arrays["steps"].tolist()]
        names = [monitored] if isinstance(monitored, str) else monitored  # one, in format 2
        return cls(names, per_epoch, tensors, list(arrays["fingerprints"]), steps, dict(scores))

"""The learning rate and momentum of each step. Steps count from 1, and none is wasted at rate 0."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from samebits.config.schema import SnapshotParams, TrainParams
from samebits.engine.history import History

ONE_CYCLE_START = 1 / 25  # of the peak rate


@dataclass(frozen=True)
class Pace:
    factor: float  # of the peak rates
    momentum: float


def pace(step: int, steps: int, train: TrainParams, history: History) -> Pace:
    """A schedule has no state: even `plateau` reads only the scores before `step`. The restarts of
    train.snapshots come after its `steps`."""
    if step > steps:
        length = train.snapshots.epochs * history.steps_per_epoch
        height = train.snapshots.height * _cosine((step - steps - 1) % length / length)
        return Pace(height, train.momentum)
    peak = max(math.ceil(train.warmup * steps), 1)
    fall = steps - peak + 1
    if train.schedule == "one_cycle":
        rising = step < peak
        height = _cosine((peak - step) / (peak - 1) if rising else (step - peak) / fall)
        floor = ONE_CYCLE_START if rising else 0.0
        # Momentum mirrors the rate: around 0.9, it goes from 0.95 to 0.85 and back.
        swing = min(train.momentum, 1 - train.momentum) * (0.5 - height)
        return Pace(floor + (1 - floor) * height, train.momentum + swing)

    if step < peak:
        factor = step / peak
    elif train.schedule == "linear":
        factor = (steps - step + 1) / fall
    elif train.schedule == "plateau":
        # A score that stalls during the warm-up says nothing about the peak rate.
        merits = [merit for at, merit in history.merits().items() if peak <= at < step]
        factor = train.plateau.factor ** _stalls(merits, train.plateau.patience)
    else:
        cycles = train.cycles if train.schedule == "restart" else 1
        length = math.ceil(fall / cycles)
        start = (step - peak) // length * length
        factor = _cosine((step - peak - start) / min(length, fall - start))
    return Pace(factor, train.momentum)


def snapshot_steps(settings: SnapshotParams, epochs: int, steps_per_epoch: int) -> list[int]:
    """The end of the schedule, and of each restart."""
    ends = epochs + settings.epochs * np.arange(settings.cycles + 1)
    return (ends * steps_per_epoch).tolist() if settings.cycles and epochs * steps_per_epoch else []


def _cosine(progress: float) -> float:
    """From 1 down to 0."""
    return (1 + math.cos(math.pi * progress)) / 2


def _stalls(merits: Iterable[list[float]], patience: int) -> int:
    """A gain for any task ends the wait."""
    best, waited, stalls = np.array(-math.inf), 0, 0
    for merit in merits:
        best, waited = np.maximum(best, merit), 0 if (merit > best).any() else waited + 1
        if waited == patience:
            waited, stalls = 0, stalls + 1
    return stalls

"""What the validation rows settle once a run is over: which snapshots vote, and thresholds."""

import copy
import logging
from collections.abc import Callable

import pandas as pd

from samebits.engine import forward
from samebits.engine.history import History
from samebits.engine.machine import Machine
from samebits.engine.team import Team
from samebits.engine.trainer import Job
from samebits.metrics import describe, merit
from samebits.models.network import Network
from samebits.tasks import monitored_metric
from samebits.tasks.base import Task
from samebits.tasks.scoring import score

log = logging.getLogger(__name__)


def choose_voters(
    job: Job, history: History, network_at: Callable[[int], Network], machine: Machine
) -> list[list[int]]:
    """For each task, the steps whose weights answer it, the best first."""
    best, settings = history.best(), job.params.train.snapshots
    length = settings.epochs * history.steps_per_epoch
    ends = [history.step - length * cycle for cycle in range(settings.cycles + 1)]
    if not (settings.cycles and history.step):
        return best
    # A best step within a cycle is much like that cycle's end, and stands only against them all.
    valid, alone = job.valid, _alone(machine)
    predicted = {
        step: forward.predict(network_at(step), job.tasks, valid.examples, valid.beside, alone)
        for step in dict.fromkeys([*ends, *(own[0] for own in best)])
    }
    return [
        choose(job, task, {step: x[number] for step, x in predicted.items()}, ends, best[number])
        for number, task in enumerate(job.tasks)
    ]


def choose(
    job: Job, task: Task, predicted: dict[int, pd.DataFrame], steps: list[int], best: list[int]
) -> list[int]:
    """All vote at first, and one is dropped for as long as that helps. Trying every subset would
    fit the validation rows."""
    rows, labels = job.valid.labels(task)
    if not len(rows):
        return steps
    metric = monitored_metric(job.params.tasks[task.name])

    def value(voters: list[int]) -> float | None:
        vote = task.vote([predicted[step].iloc[rows].reset_index(drop=True) for step in voters])
        return score(task, labels, vote, [*{metric} - {*task.metrics}])[metric]

    def worth(voters: list[int]) -> float:
        return merit(metric, value(voters))

    steps = sorted(steps, key=lambda step: -worth([step]))
    while len(steps) > 1:
        fewer = max(([own for own in steps if own != step] for step in steps), key=worth)
        if worth(fewer) <= worth(steps):
            break
        steps = fewer
    steps = max(steps, best, key=worth)
    together, single = (describe({metric: value(own)}) for own in (steps, best))
    log.info(f"For {task.name}, steps {steps} vote: valid {together}; the best alone, {single}.")
    return steps


def tune(job: Job, network: Network, served: list[Task], machine: Machine) -> list[Task]:
    """Return all the tasks, with those that this network serves tuned to it."""
    tasks = list(job.tasks)
    for number, task in enumerate(job.tasks):
        rows, labels = job.valid.labels(task)
        if task in served and len(rows) and (probe := task.for_tuning()):
            tasks[number], valid = probe, job.valid.take(rows)
            (predictions,) = forward.predict(
                network, tasks, valid.examples, valid.beside, _alone(machine), [probe]
            )
            tasks[number] = task.tuned(labels, predictions)
    return tasks


def _alone(machine: Machine) -> Machine:
    """Only the leading process saves."""
    alone = copy.copy(machine)
    alone.team = Team()
    return alone

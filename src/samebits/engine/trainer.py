"""A run's whole state, and how one step changes it. The loop and the replay both drive this."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from samebits.config.schema import Params
from samebits.engine.bundles import Bundles
from samebits.engine.checkpoints import OPTIMISER, WEIGHTS, Checkpoint, Tensors
from samebits.engine.history import History, StepRecord
from samebits.engine.input_schema import InputSchema
from samebits.engine.machine import Machine
from samebits.engine.objective import Objective, Split
from samebits.engine.optimiser import Optimiser
from samebits.engine.sampling import Mix, Sampler, some_rows
from samebits.engine.schedule import pace, snapshot_steps
from samebits.engine.shards import Shards
from samebits.engine.sizing import sizes
from samebits.engine.sums import Gradient
from samebits.engine.validation import NotFinite, Validation
from samebits.engine.warm_start import Earlier, take_optimiser, take_weights
from samebits.errors import UserError, listing
from samebits.metrics import Scores
from samebits.models.network import Network
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.pretext import Pretext


class Pretexts(NamedTuple):
    """Each split has its own, as they draw on its rows."""

    train: list[Pretext]
    valid: list[Pretext]


@dataclass(frozen=True)
class Job:
    """What there is to train, and on which rows."""

    network: Network
    tasks: list[Task]
    train: Split
    valid: Split
    params: Params
    earlier: Earlier | None = None
    pretexts: Pretexts | None = None  # With these it is pre-training, which picks no best step.
    fold: int | None = None  # None where there is only one
    schema: InputSchema | None = None


@dataclass(frozen=True)
class Step:
    """A step that is computed, and not yet applied."""

    number: int
    rows: np.ndarray
    losses: np.ndarray  # each row's share of the step's loss
    gradient: Gradient
    norm: float


class Diverged(UserError):
    def __init__(self, step: int, what: str, ids: pd.Index, job: Job) -> None:
        rates = "pretrain.lr" if job.pretexts else "lr and train.head_lr"
        option = " --stage pretrain" * bool(job.pretexts) + f" --fold {job.fold}" * bool(job.fold)
        super().__init__(
            f"Training stopped at step {step}: the {what} is not finite for the rows with ids "
            f"{listing(ids, most=32)}. Look at those rows, or lower {rates}. "
            f"`samebits debug --step failed{option}` shows where it begins."
        )
        self.step = step


class Trainer:
    def __init__(self, job: Job, machine: Machine) -> None:
        self.network, self.tasks, self.params = job.network.train(), job.tasks, job.params
        params, self.machine, self.job = job.params, machine, job
        if params.train.schedule == "plateau" and job.tasks and not len(job.valid.examples):
            raise UserError(
                "The plateau schedule follows the validation score, but there are no labelled "
                "validation rows. Raise data.split.valid, or choose another train.schedule."
            )
        pretexts = job.pretexts or Pretexts([], [])
        weighted = [(task, params.tasks[task.name].weight) for task in job.tasks]
        self.objective = Objective(job.network, weighted, pretexts.train, job.train, params.seed)
        encoder, trained = job.network.encoder, None
        if params.train.score_training and len(job.valid.cells):
            trained = _share(job, min(len(job.valid.cells) / len(job.train.cells), 1), seed=0)
        self.validation = Validation(
            job.network, job.tasks, params.tasks, pretexts.valid, job.valid, trained
        )
        self.bundles = Bundles(encoder, job.train.examples, job.train.tables)
        self.batch_size, self.epochs = sizes(params, len(self.bundles), encoder.appetite)
        self.mix = _mix(job, self.bundles, self.batch_size)
        self.scheduled = self.mix.steps_per_epoch * self.epochs  # the steps before any restart
        self.snapshots = snapshot_steps(
            params.train.snapshots, self.epochs, self.mix.steps_per_epoch
        )
        self.steps = max(self.snapshots, default=self.scheduled)
        self.optimiser = Optimiser(self.network, params, machine)
        parameters = self.optimiser.parameters
        self.shards = Shards(self.objective, parameters, params.shards, params.seed, machine)
        self.history = History(
            [] if job.pretexts else self.validation.monitored,
            max(self.mix.steps_per_epoch, 1),
            tensors=[slot.name for slot in self.optimiser.slots],
            fingerprints=[self.optimiser.fingerprint()],
        )

    def compute(self) -> Step:
        number = self.history.step + 1
        rows = self.bundles.rows(self.mix.rows(number))
        losses, gradients = self.shards.run(number, rows)
        return Step(number, rows, losses, *self.optimiser.total(gradients))

    def apply(self, step: Step) -> None:
        ids = self.objective.split.cells.index
        if not (finite := np.isfinite(step.losses)).all():
            raise Diverged(step.number, "loss", ids[step.rows[~finite]], self.job)
        if not math.isfinite(step.norm):
            raise Diverged(step.number, "gradient", ids[step.rows], self.job)
        now = pace(step.number, self.scheduled, self.params.train, self.history)
        self.optimiser.update(step.number, step.gradient, step.norm, now)
        lr = self.params.lr * now.factor
        self.history.steps.append(StepRecord(float(step.losses.sum()), lr, step.norm))
        self.history.fingerprints.append(self.optimiser.fingerprint())

    def score(self) -> Scores:
        """Of the validation rows; empty if there are none."""
        try:
            return self.validation.scores(self.machine)
        except NotFinite as error:
            raise Diverged(self.history.step, "prediction", error.ids, self.job) from None
        finally:
            self.network.train()

    def tensors(self) -> dict[str, Tensors]:
        """With the history, this is all the state: every random draw is addressed by its step."""
        return {WEIGHTS: self.network.state_dict(), OPTIMISER: self.optimiser.state()}

    def restore(self, checkpoint: Checkpoint) -> None:
        for name, own in self.tensors().items():
            saved = checkpoint.tensors(name)
            for key, tensor in own.items():
                tensor.copy_(saved[key])
        self.history = checkpoint.history()


@contextmanager
def training(job: Job, machine: Machine) -> Iterator[Trainer]:
    """Set a job up as it stands before its first step."""
    network, train = job.network.to(machine.device), job.params.train
    if train.fraction < 1 and job.tasks:
        job = replace(job, train=_share(job, train.fraction, job.params.seed))
    if job.earlier:
        earlier = job.earlier.align_to(network, job.tasks, job.schema)
        take_weights(network, job.tasks, earlier, train.start.strict)
        job = replace(job, earlier=earlier)
    if train.frozen_layers and job.tasks:
        network.encoder.freeze(train.frozen_layers)
    # Pretexts alter tokens, and may score the whole vocabulary.
    moves_unread = (
        job.pretexts or train.start.optimiser or (train.decay.embeddings and train.weight_decay)
    )
    with nullcontext() if moves_unread else network.encoder.training_on(job.train.examples):
        trainer = Trainer(job, machine)
        if job.earlier and train.start.optimiser:
            take_optimiser(trainer.optimiser, job.tasks, job.earlier, train.start.strict)
        yield trainer


def _share(job: Job, fraction: float, seed: int) -> Split:
    """Of each table's training rows."""
    bundles = Bundles(job.network.encoder, job.train.examples, job.train.tables)
    shares = [
        own[some_rows(len(own), fraction, seed)] for own in bundles.by_table(job.train.tables)
    ]
    return job.train.take(bundles.rows(np.concatenate(shares)))


def _mix(job: Job, bundles: Bundles, batch_size: int) -> Mix:
    params, members, samplers = job.params, bundles.by_table(job.train.tables), []
    for number, own in enumerate(members):
        classes = np.zeros(len(own))
        if params.train.sampler == "balanced":  # by the table's first task
            cells = job.train.cells.iloc[bundles.firsts[own]]
            task = next(task for task in job.tasks if is_labelled(cells[task.name]).any())
            classes = task.strata(params.tasks[task.name], cells[task.name])
        samplers.append(Sampler(params.train.sampler, classes, batch_size, params.seed, number))
    return Mix(params.train.mix, members, samplers, params.seed)

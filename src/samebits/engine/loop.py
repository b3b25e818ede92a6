"""The training loop."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from samebits.engine.history import TRAINED, History
from samebits.engine.journal import Journal
from samebits.engine.machine import Machine
from samebits.engine.progress import Progress
from samebits.engine.stopping import stop_requests
from samebits.engine.trainer import Job, Trainer, training
from samebits.errors import UserError
from samebits.metrics import describe

log = logging.getLogger(__name__)


def fit(
    job: Job, machine: Machine, *, work: Path | None, checkpoints: Path, curves: Path
) -> History:
    """Train, going on from what `work` holds. Only the leading process has such a folder."""
    if machine.team.size > job.params.shards:
        log.info(f"Only {job.params.shards} processes will train. To use them all, raise shards.")
    with training(job, machine) as trainer, stop_requests() as asked_to_stop:
        if work is None:
            _train(trainer, asked_to_stop, record=lambda stopping: None)
        else:
            with Journal(trainer, work, checkpoints, curves) as journal:
                _train(trainer, asked_to_stop, journal.record)
    return trainer.history


def _train(
    trainer: Trainer, asked_to_stop: Callable[[], bool], record: Callable[[bool], None]
) -> None:
    _follow_leader(trainer)
    history, steps, train = trainer.history, trainer.steps, trainer.params.train
    if None in (trainer.params.epochs, trainer.params.batch_size):
        log.info(f"Training for {trainer.epochs} epochs, in batches of {trainer.batch_size}.")
    if history.step:
        log.info(f"Resuming from the checkpoint of step {history.step} of {steps}.")
    if not steps:
        history.scores[0] = trainer.score()
        record(False)

    team = trainer.machine.team
    with closing(Progress(steps, history.step, shown=team.leads)) as progress:
        # A restart is worse before it is better.
        patience = None if trainer.snapshots else train.patience
        while history.step < steps and history.misses != patience:
            step = trainer.compute()
            trainer.apply(step)
            progress.advance(step.number, len(step.rows), history.steps[-1].loss)
            del step  # or its gradient would stay in memory through the next
            if _is_due(history.step, history.steps_per_epoch, train.evals_per_epoch):
                _validate(trainer, progress)
            stopping = team.anyone(asked_to_stop())
            record(stopping)
            if stopping:
                team.anyone(True)  # Nobody leaves until the leader's checkpoint is written.
                raise UserError(f"Stopped after step {history.step}. Run again to go on from it.")
    if history.step < steps:
        pairs = zip(history.monitored, history.best(), strict=True)
        bests = ", ".join(f"{name} was best at step {best[0]}" for name, best in pairs)
        log.info(f"Stopping early: {bests}.")


def _follow_leader(trainer: Trainer) -> None:
    """The other processes may be on machines that cannot see the leader's checkpoints."""
    team = trainer.machine.team
    if team.size > 1:
        trainer.history = History.from_bytes(team.leaders(trainer.history.to_bytes()))
        for tensors in trainer.tensors().values() if trainer.history.step else ():
            team.follow(tensors.values())


def _is_due(step: int, epoch: int, times: int) -> bool:
    """True at `times` evenly spaced steps of each epoch, its last among them."""
    return step * times // epoch > (step - 1) * times // epoch


def _validate(trainer: Trainer, progress: Progress) -> None:
    history = trainer.history
    if scores := trainer.score():
        epoch = history.step / history.steps_per_epoch
        trained = {name: x for name, x in scores.items() if name.split("/")[-1].startswith(TRAINED)}
        valid = {name: x for name, x in scores.items() if name not in trained}
        for own in filter(None, (valid, trained)):
            progress.say(f"epoch {epoch:.3g}, {'valid: ' * (own is valid)}{describe(own)}")
    # With nothing to score, the last step is the best.
    if scores or history.step == trainer.steps:
        history.scores[history.step] = scores

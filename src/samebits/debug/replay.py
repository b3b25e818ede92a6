"""Take a recorded run's steps again, and check each against the record."""

import logging
from contextlib import closing

from samebits.debug.record import Record
from samebits.engine.progress import Progress
from samebits.engine.trainer import Trainer
from samebits.errors import UserError

log = logging.getLogger(__name__)


class Replay:
    def __init__(self, trainer: Trainer, record: Record) -> None:
        self.trainer, self.record = trainer, record
        self.mismatch: int | None = None  # the first step that is not as recorded
        own, recorded = trainer.history, record.history
        if (own.tensors, own.steps_per_epoch) != (recorded.tensors, recorded.steps_per_epoch):
            raise UserError("The recorded run had another model or other rows. Run `dvc repro`.")

    def reach(self, step: int) -> None:
        """Bring the trainer to where it stood just before `step`."""
        trainer = self.trainer
        if checkpoint := self.record.checkpoint_before(step):
            trainer.restore(checkpoint)
        start = trainer.history.step
        cost = f"{step - 1 - start:,} steps to replay before step {step}"
        if checkpoint:
            log.info(f"Restored the checkpoint of step {start}, which leaves {cost}.")
        else:
            share = (step - 1) / max(self.record.history.step, 1)
            log.info(
                f"No checkpoint is kept before it, so starting from step 0: {cost}, about "
                f"{share:.0%} of the run's own time. train.keep_every would keep nearer ones."
            )
        self.check()
        with closing(Progress(step - 1, start)) as progress:
            while trainer.history.step < step - 1:
                taken = trainer.compute()
                trainer.apply(taken)
                self.check()
                progress.advance(taken.number, len(taken.rows), trainer.history.steps[-1].loss)

    def check(self) -> None:
        """Call this after each step. Recorded scores stand in for scoring, as schedules need."""
        own, recorded = self.trainer.history, self.record.history
        step = own.step
        if step in recorded.scores:
            own.scores[step] = recorded.scores[step]
        if self.mismatch is None and (
            step > recorded.step
            or own.steps[-1:] != recorded.steps[max(step - 1, 0) : step]
            or own.changed_tensors(recorded, step)
        ):
            self.mismatch = step

"""Decide when a run takes a checkpoint, which it holds on to, and which it goes on from.

Some are kept as outputs; the history alone chooses those. Others are taken by the clock, only to
resume from.
"""

import logging
import os
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from safetensors import SafetensorError

from samebits.config.environment import whole_number
from samebits.engine.checkpoints import UNFINISHED, Damaged, checkpoint_at, checkpoints_in
from samebits.engine.history import History
from samebits.engine.trainer import Trainer
from samebits.errors import UserError
from samebits.tasks import task_state

log = logging.getLogger(__name__)

GUESSED_BYTES_PER_SECOND = 1e9  # until a checkpoint has been timed


def seconds_between(cost: float) -> float:
    """Spend 0.5% of the time on checkpoints, or up to 2.5% to have one a minute."""
    return max(min(200 * cost, 60), 40 * cost)


class Keeper:
    def __init__(self, folder: Path, trainer: Trainer) -> None:
        self.folder, self.trainer = folder, trainer
        self.asked_seconds = whole_number("SAMEBITS_CHECKPOINT_SECONDS", least=0)
        size = sum(x.nbytes for tensors in trainer.tensors().values() for x in tensors.values())
        self.cost, self.saved_at = size / GUESSED_BYTES_PER_SECOND, time.monotonic()
        self.newest: int | None = None
        self.newest_needs: set[int] = set()
        self.background = ThreadPoolExecutor(1)
        self.clearing: Future[None] | None = None

    def kept(self, history: History) -> set[int]:
        train = self.trainer.params.train
        regular = range(n, history.step + 1, n) if (n := train.keep_every) else ()
        snapshots = (step for step in self.trainer.snapshots if step <= history.step)
        return {*regular, *snapshots}.union(*history.best(train.keep_best))

    def resume(self) -> None:
        """Restore the newest checkpoint that is whole, as are the kept ones that it counts on."""
        for unfinished in self.folder.glob(f"*{UNFINISHED}"):
            shutil.rmtree(unfinished)
        found = checkpoints_in(self.folder)
        for step, checkpoint in list(found.items()):
            try:
                checkpoint.check()
            except Damaged as error:
                log.warning(f"{error} Going back to an earlier one.")
                found.pop(step).remove()
        for step in sorted(found, reverse=True):
            if (kept := self.kept(found[step].history())) <= found.keys():
                self.trainer.restore(found[step])
                self.newest, self.newest_needs = step, {step, *kept}
                break
            found.pop(step).remove()
        self.saved_at = time.monotonic()

    def is_due(self) -> bool:
        history = self.trainer.history
        pause = seconds_between(self.cost) if self.asked_seconds is None else self.asked_seconds
        return history.step in self.kept(history) or time.monotonic() - self.saved_at >= pause

    def save(self) -> None:
        trainer, started = self.trainer, time.monotonic()
        step, tasks = trainer.history.step, list(map(task_state, trainer.tasks))
        if step == self.newest:
            return
        try:
            self.wait()
            checkpoint = checkpoint_at(self.folder, step)
            checkpoint.write(
                trainer.tensors(), trainer.history, tasks, trainer.machine, trainer.job.schema
            )
        except (OSError, SafetensorError) as error:
            raise UserError(
                f"The checkpoint of step {step} could not be written to {self.folder} ({error}). "
                f"Free some disk space and run again, to go on from step {self.newest or 0}."
            ) from None
        # The one before stays, with all that it counts on, in case this one is damaged.
        needs = {step, *self.kept(trainer.history)}
        self.clearing = self.background.submit(self._clear, self.newest, needs | self.newest_needs)
        self.newest, self.newest_needs, self.saved_at = step, needs, time.monotonic()
        self.cost = self.saved_at - started

    def _clear(self, fallback: int | None, needed: set[int]) -> None:
        """This mostly waits for the disk, so training goes on meanwhile."""
        if fallback is not None:
            checkpoint_at(self.folder, fallback).flush()
        for step, checkpoint in checkpoints_in(self.folder).items():
            if step not in needed:
                checkpoint.remove()

    def wait(self) -> None:
        if clearing := self.clearing:
            self.clearing = None
            clearing.result()

    def publish(self, out: Path) -> None:
        """Put the kept checkpoints in `out`. They stay here too, until the run is safely over."""
        out.mkdir(parents=True, exist_ok=True)
        for step in self.kept(self.trainer.history) & checkpoints_in(self.folder).keys():
            source, target = (checkpoint_at(folder, step).folder for folder in (self.folder, out))
            shutil.copytree(source, target, copy_function=_link, dirs_exist_ok=True)


def _link(source: str, target: str) -> None:
    """A link takes no time or space, but not every disk can make one."""
    try:
        os.link(source, target)
    except FileExistsError:
        pass  # An identical run got there first.
    except OSError:
        shutil.copyfile(source, target)

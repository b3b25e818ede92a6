"""Find the run that there is to replay, and the steps that were asked for."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from samebits.config.layout import HISTORY, of_fold
from samebits.data.files import read_json
from samebits.engine.checkpoints import Checkpoint, Damaged, checkpoints_in
from samebits.engine.history import History
from samebits.engine.journal import FAILURE, RESUME
from samebits.engine.work import folders_of
from samebits.errors import UserError
from samebits.project.lock import Lock
from samebits.stages.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    history: History
    checkpoints: Path
    failed_at: int | None = None

    def steps(self, step: str | None, epoch: int | None) -> range:
        history, last_taken = self.history, self.failed_at or self.history.step
        if epoch is not None:
            first = (epoch - 1) * history.steps_per_epoch + 1
            last = max(min(epoch * history.steps_per_epoch, last_taken), first)
        elif step == "failed":
            first = last = last_taken
        elif step == "best":
            if not (best := history.best()):
                raise UserError("The run has no best step: it picks none, or was never scored.")
            first = last = best[0][0]
        elif match := re.fullmatch(r"(\d+)(?:(?:-|:|\.\.)(\d+))?", step or ""):
            first, last = int(match[1]), int(match[2] or match[1])
        else:
            raise UserError(f"--step is {step!r}. Give a step, a range like 10-20, best or failed.")
        if not 1 <= first <= last <= last_taken:
            raise UserError(
                f"The run took steps 1 to {last_taken}, at {history.steps_per_epoch} an epoch. "
                "Ask for steps among those, the earlier first."
            )
        return range(first, last + 1)

    def checkpoint_before(self, step: int) -> Checkpoint | None:
        return _newest_whole(self.checkpoints, before=step)


def find_record(plan: Plan, fold: int, failed: bool) -> Record:
    """The finished run in out/, or else an unfinished one with the present inputs."""
    if not failed and (finished := of_fold(plan.curves, fold) / HISTORY).is_file():
        lock = Lock(path.read_bytes() if (path := Path("dvc.lock")).is_file() else b"")
        changed = lock.changed_params(plan.stage, plan.params)
        # These are in stamps, which `check` writes.
        stamped = ("folds", "pretrain.") if plan.stage == "pretrain" else ("folds",)
        changed += [n for n in lock.changed_params("check", plan.params) if n.startswith(stamped)]
        if changed:
            raise UserError(
                f"params.yaml has changed since training ({', '.join(changed)}), so the run "
                "cannot be replayed. Undo that, or run `dvc repro`."
            )
        return Record(History.from_bytes(finished.read_bytes()), of_fold(plan.checkpoints, fold))
    for work in (of_fold(folder, fold) for folder in folders_of(plan.key)):
        if (work / FAILURE).is_file():
            history = History.from_bytes((work / HISTORY).read_bytes())
            return Record(history, work / RESUME, read_json(work / FAILURE)["step"])
        if not failed and (checkpoint := _newest_whole(work / RESUME)):
            return Record(checkpoint.history(), work / RESUME)
    what = "has failed" if failed else "is recorded"
    raise UserError(
        f"No run with these parameters, rows and code {what} here. Run `dvc repro`"
        + ("." if failed else ", or `dvc pull`.")
    )


def _newest_whole(folder: Path, before: float = float("inf")) -> Checkpoint | None:
    for step, checkpoint in reversed(checkpoints_in(folder).items()):
        try:
            if step < before and checkpoint.check():
                return checkpoint
        except Damaged as error:
            log.warning(f"{error} Going back to an earlier one.")
    return None

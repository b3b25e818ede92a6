"""All that a run writes down, as it goes and when it ends."""

from pathlib import Path
from types import TracebackType
from typing import Self

from samebits.config.environment import whole_number
from samebits.config.layout import HISTORY
from samebits.data.files import write_json
from samebits.engine.curves import CsvFiles, Curves
from samebits.engine.keeper import Keeper
from samebits.engine.trackers import open_tracker
from samebits.engine.trainer import Diverged, Trainer

# Inside a run's work folder.
RESUME = "checkpoints"
FAILURE = "failure.json"


class Journal:
    """Entering it resumes the run. Leaving it in good order puts the kept checkpoints out."""

    def __init__(self, trainer: Trainer, work: Path, checkpoints: Path, curves: Path) -> None:
        self.trainer, self.work = trainer, work
        self.checkpoints_out, self.curves_out = checkpoints, curves
        self.keeper, self.curves = Keeper(work / RESUME, trainer), Curves()

    def __enter__(self) -> Self:
        trainer = self.trainer
        self.work.mkdir(exist_ok=True)
        (self.work / FAILURE).unlink(missing_ok=True)
        self.keeper.resume()
        self.curves.attach(CsvFiles(self.curves_out, trainer.validation.names))
        muted = whole_number("SAMEBITS_REPORT", least=0) == 0
        for kind in () if muted else dict.fromkeys(trainer.params.train.report_to):
            self.curves.attach(open_tracker(kind, self.work, trainer.params, trainer.job.fold))
        return self

    def record(self, stopping: bool) -> None:
        """Call this once a step is over, scoring and all."""
        if stopping or self.keeper.is_due():
            self.keeper.save()
        self.curves.catch_up(self.trainer.history)

    def __exit__(
        self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None
    ) -> None:
        history = self.trainer.history
        with self.curves:
            if error is None and self.trainer.job.fold:  # A kill in a later fold must not cost it.
                self.keeper.save()
            self.keeper.wait()
            if error is not None and not isinstance(error, Diverged):
                return
            self.curves.catch_up(history)
        self.keeper.publish(self.checkpoints_out)
        ((self.work if error else self.curves_out) / HISTORY).write_bytes(history.to_bytes())
        if error:
            write_json(self.work / FAILURE, {"step": error.step})

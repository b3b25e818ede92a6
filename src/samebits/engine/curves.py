"""Learning curves, written as the history grows so that they can be watched during training."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

import pandas as pd

from samebits.data.writing import write_csv
from samebits.engine.history import History

Point = dict[str, float | None]


class Outlet(Protocol):
    def add(self, step: int, points: dict[str, Point]) -> None:
        """Take a step's point on the `train` curve and, if it was scored, on the `valid` one."""

    def close(self) -> None: ...


class CsvFiles:
    def __init__(self, folder: Path, metrics: Sequence[str]) -> None:
        self.columns = {
            "train": ["step", "epoch", "loss", "lr", "gradient_norm"],
            "valid": ["step", "epoch", "score", *metrics],
        }
        folder.mkdir(parents=True, exist_ok=True)
        # Not opened to append: an identical run beside this one then writes the same bytes to the
        # same places.
        self.files = {name: (folder / f"{name}.csv").open("wb") for name in self.columns}
        for name, file in self.files.items():
            write_csv([pd.DataFrame(columns=self.columns[name])], file)
            file.flush()

    def add(self, step: int, points: dict[str, Point]) -> None:
        for name, point in points.items():
            values = (({"step": step} | point).get(column) for column in self.columns[name])
            cells = ("" if value is None else f"{value:.9g}" for value in values)
            self.files[name].write(",".join(cells).encode() + b"\n")
            self.files[name].flush()

    def close(self) -> None:
        for file in self.files.values():
            file.close()


class Curves(ExitStack):
    """A resumed run draws its whole history again, so its curves are those of an unbroken one."""

    def __init__(self) -> None:
        super().__init__()
        self.outlets: list[Outlet] = []
        self.next_step = 0

    def attach(self, outlet: Outlet) -> None:
        self.outlets.append(outlet)
        self.callback(outlet.close)

    def catch_up(self, history: History) -> None:
        for step in range(self.next_step, history.step + 1):
            epoch: Point = {"epoch": step / history.steps_per_epoch}
            points = {"train": epoch | asdict(history.steps[step - 1])} if step else {}
            if scores := history.scores.get(step):
                leading = next(name for name in [*history.monitored, *scores] if name in scores)
                points["valid"] = epoch | {"score": scores[leading]} | scores
            for outlet in self.outlets if points else ():
                outlet.add(step, points)
        self.next_step = history.step + 1

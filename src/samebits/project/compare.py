"""`samebits compare`: say whether the difference between two results is real."""

import io
import json
import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from samebits.analysis.comparison import Run, compare_runs
from samebits.analysis.documents import Markdown, Plain
from samebits.analysis.wording import as_json, as_text
from samebits.config.extensions import use_code
from samebits.config.layout import (
    FITTED,
    HELD_OUT_INPUTS,
    PREDICTIONS,
    ROWS,
    STAMPS,
    TARGETS,
    TRAINING_INPUTS,
    of_table,
)
from samebits.config.params import read_params
from samebits.config.schema import HELD_OUT, OUT_OF_FOLD
from samebits.config.tables import MAIN, tables_of
from samebits.errors import UserError, listing
from samebits.project.revisions import Revision
from samebits.tasks import restore_task
from samebits.tasks.base import Task

log = logging.getLogger(__name__)


def compare(a: str, b: str, split: str, rows: int, form: str | None) -> None:
    use_code(read_params().code)
    sides = [[Result(Revision(name)) for name in side.split(",")] for side in (a, b)]
    for side in sides:
        if len({repr(run.params) for run in side}) < len(side):
            raise UserError(
                f"Some of {listing(run.name for run in side)} have the same parameters, so they "
                "would hide how much seeds vary. Give each run of a side its own seed."
            )
    if all(result.stand_in(split) == OUT_OF_FOLD for side in sides for result in side):
        split = OUT_OF_FOLD
    by_task = []
    for task in _shared_tasks([*sides[0], *sides[1]], split):
        of_a, of_b = ([result.run(task, split) for result in side] for side in sides)
        by_task.append(compare_runs(of_a, of_b, split))
    comparison = replace(by_task[0], tasks={k: v for own in by_task for k, v in own.tasks.items()})
    style = Markdown() if form == "md" else Plain()
    print(as_json(comparison) if form == "json" else as_text(comparison, style, rows))


class Result:
    def __init__(self, revision: Revision) -> None:
        self.revision, self.name, lock = revision, revision.name, revision.lock
        if lock.is_behind("predict"):
            raise UserError(
                f"The predictions in {self.name} are older than its parameters or its model. "
                "Finish its `dvc repro`."
            )
        if not revision.commit and (edited := lock.changed_params("check", read_params())):
            log.warning(
                f"The workspace's result is from before your change to {', '.join(edited)}."
            )
        self.params = lock.params()
        self.tasks = [restore_task(state) for state in json.loads(revision.read(FITTED))["tasks"]]

    def counterpart(self, task: Task) -> Task | None:
        """The task of the same kind and target; of several, the one of the same name."""
        alike = [own for own in self.tasks if (own.kind, own.target) == (task.kind, task.target)]
        return min(alike, key=lambda own: own.name != task.name, default=None)

    def stand_in(self, split: str, table: str = MAIN) -> str:
        """Where each fold draws its own validation rows, the out-of-fold rows take their place."""
        if split != "valid" or self.params.folds == 1:
            return split
        is_given = self.revision.has(of_table(PREDICTIONS / "valid.parquet", table))
        return split if is_given else OUT_OF_FOLD

    def run(self, like: Task, split: str) -> Run:
        revision, task = self.revision, self.counterpart(like)
        assert task is not None
        home = next(
            t for t in tables_of(self.params.data, self.params.tasks) if task.name in t.tasks
        )

        def table(path: Path) -> pd.DataFrame:
            return pd.read_parquet(io.BytesIO(revision.read(of_table(path, home.name))))

        every = table(ROWS)
        split, in_folds = self.stand_in(split, home.name), every.get("fold", 0) > 0
        own = (every["split"] == split) | in_folds & (split == OUT_OF_FOLD)
        rows = every[own].set_index("id")
        if not len(rows):
            other = " Pass `--split test` to compare on test rows." * (split == "valid")
            raise UserError(f"There are no {split} rows in {self.name}.{other}")
        inputs = pd.DataFrame(index=rows.index)
        stored = TRAINING_INPUTS if split == OUT_OF_FOLD else HELD_OUT_INPUTS
        if revision.has(of_table(stored, home.name)):
            ids = every["id"][every["split"].isin(HELD_OUT) == (split in HELD_OUT)]
            inputs = table(stored).set_axis(ids).loc[rows.index]
        preprocess, train = (
            json.loads(revision.read(STAMPS / f"{stage}.json")) for stage in ("preprocess", "train")
        )
        return Run(
            self.name,
            self.params,
            home.data,
            data=preprocess["data"],
            code={key: preprocess[key] | train[key] for key in ("code", "libraries")},
            task=task,
            labels=table(TARGETS)[task.target].set_axis(every["id"]).loc[rows.index],
            predictions=table(PREDICTIONS / f"{split}.parquet").set_axis(rows.index),
            inputs=inputs,
            groups=rows.get("group"),
        )


def _shared_tasks(results: list[Result], split: str) -> list[Task]:
    """Those of the last result that can be compared."""
    last, obstacles = results[-1], {}
    for task in last.tasks:
        if lacking := [result.name for result in results if not result.counterpart(task)]:
            obstacles[task.name] = (
                f"{lacking[0]} has no {task.kind} task on the column {task.target!r}, so its "
                "scores cannot be set against the other's."
            )
        elif split == "test" and not last.params.tasks[task.name].score_test:
            obstacles[task.name] = f"tasks.{task.name}.score_test is false in {last.name}."
    if len(obstacles) == len(last.tasks):
        raise UserError(" ".join(obstacles.values()) or f"{last.name} has no task to compare.")
    for obstacle in obstacles.values():
        log.warning(obstacle)
    return [task for task in last.tasks if task.name not in obstacles]

"""Split a project's rows with its tasks in mind, and fit the tasks on the training rows."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from samebits.config.layout import locate
from samebits.config.schema import DataParams, TargetParams, TaskParams
from samebits.config.tables import Table, input_columns, tables_of
from samebits.data.joining import with_numbers
from samebits.data.molecules.formats import read_atoms
from samebits.data.molecules.structures import Structures
from samebits.data.rows import Rows, Targets, gather_rows
from samebits.data.tabular.database import Database
from samebits.data.tabular.gathering import gather_database
from samebits.data.tidying import Tidying
from samebits.data.words.source import WordSource
from samebits.errors import UserError
from samebits.tasks import monitored_metric, reported_metrics, task_kind
from samebits.tasks.base import Task, is_labelled

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fold:
    """What is fitted for one model."""

    readable: dict[str, np.ndarray]  # by table: the rows that vocabularies and pre-training may see
    tasks: list[Task]
    side: list[Task]  # those of pre-training


@dataclass(frozen=True)
class Gathered:
    tables: list[Rows]  # the main one first
    columns: dict[str, str]
    tidying: Tidying
    tasks: list[Task]  # They know every fold's labels, and score the predictions.
    folds: list[Fold]
    database: Database | None
    structures: Structures | None
    words: WordSource | None

    def side(self, fold: int) -> Database | Structures | WordSource | None:
        """What that fold's columns are fitted with, besides its rows."""
        if self.words:
            return self.words.knowing(self.tables, [rows.roles[fold - 1] for rows in self.tables])
        return self.structures or self.database


def gather(
    data: DataParams, tasks: dict[str, TaskParams], side: dict[str, TargetParams], folds: int = 1
) -> Gathered:
    """Every mistake in the files or the targets comes to light here."""
    for params in tasks.values():
        monitored_metric(params)
        reported_metrics(params)
    columns = input_columns(data, tasks)
    tidying = Tidying.of(data, columns)
    words = WordSource.of(data, tasks)
    tables: list[Rows] = []
    for table in tables_of(data, tasks):
        rows = gather_rows(table, _targets(table, side, words), tidying, folds, tables)
        for name, task in table.tasks.items():
            if task.parts_file:
                asker = f"tasks.{name}.parts_file"
                rows = with_numbers(rows, task.parts_file, task.parts, asker, tidying)
        tables.append(rows)
    homes = {name: rows for rows in tables for name in rows.table.tasks}
    tasks = {name: words.retarget(task) if words else task for name, task in tasks.items()}

    def fit_tasks(trains: Callable[[Rows], np.ndarray]) -> list[Task]:
        return [_fit(n, own, homes[n].targets, trains(homes[n])) for n, own in tasks.items()]

    def fit_fold(index: int) -> Fold:
        readable = {rows.table.name: _readable(rows, tables, columns, index) for rows in tables}
        every, read = pd.concat([rows.targets for rows in tables]), np.hstack([*readable.values()])
        try:
            own = fit_tasks(lambda rows: rows.roles[index] == "train")
            return Fold(readable, own, [_fit(n, params, every, read) for n, params in side.items()])
        except UserError as error:
            raise UserError(f"In fold {index + 1}: " * (folds > 1) + str(error)) from None

    whole = fit_tasks(lambda rows: rows.trained)
    fitted = [*map(fit_fold, range(folds))]
    database, structures = gather_database(tables[0], tidying), _structures(data, tables)
    return Gathered(tables, columns, tidying, whole, fitted, database, structures, words)


def _structures(data: DataParams, tables: list[Rows]) -> Structures | None:
    if not data.structures:
        return None
    structures = Structures.of(
        read_atoms(locate(data.structures), data.for_related()), data.structures
    )
    for rows in tables:
        try:
            structures.find(pd.concat(rows.blocks_by_id()), rows.table.data.columns)
        except UserError as error:
            raise UserError(
                f"In {rows.table.data.train}: " * bool(rows.table.name) + str(error)
            ) from None
    return structures


def _targets(table: Table, side: dict[str, TargetParams], words: WordSource | None) -> Targets:
    every = [*table.tasks.values(), *side.values()]

    def strata(cells: pd.DataFrame) -> np.ndarray:
        for first in table.tasks.values():
            return task_kind(first).strata(first, cells[first.target])
        return np.zeros(len(cells))

    def respell(cells: pd.DataFrame, training_cells: pd.DataFrame) -> pd.DataFrame:
        # Each is read from the file's own spelling, even where tasks share a column.
        respelt = {}
        for params in every:
            for name in cells.columns.intersection([params.target, *getattr(params, "parts", ())]):
                known_cells = training_cells.get(name, cells[name].iloc[:0])
                own = task_kind(params).normalize_file_labels(
                    params, cells[name], table.data.decimal, known_cells
                )
                if not own.equals(cells[name]):
                    respelt[name] = own
        return cells.assign(**respelt)

    tasks = table.tasks.items()
    asked = Targets(
        respell,
        strata,
        scored={params.target: f"tasks.{name}.target" for name, params in tasks},
        side={params.target: f"pretrain.side.{name}.target" for name, params in side.items()},
        beside={params.group: f"tasks.{name}.group" for name, params in tasks if params.group},
        optional={part: f"tasks.{name}.parts" for name, params in tasks for part in params.parts},
    )
    if not words:
        return asked
    made = {words.retarget(params).target: f"tasks.{name}.target" for name, params in tasks}
    return replace(asked, scored=asked.scored | made, complete=words.complete)


def _fit(name: str, params: TargetParams, targets: pd.DataFrame, trains: np.ndarray) -> Task:
    cells = targets[params.target]
    labelled = is_labelled(cells)
    learnt = targets[labelled & trains]
    task = task_kind(params).fit_beside(name, params, learnt[params.target], learnt)
    task.targets(cells[labelled], targets.loc[labelled, task.companions])
    return task


def _readable(rows: Rows, tables: list[Rows], types: dict[str, str], index: int) -> np.ndarray:
    """Mask a fold's training rows that no other table holds out. A corpus often has all items."""
    trains, found = rows.roles[index] == "train", np.zeros(len(rows.splits), dtype=bool)
    for other in (other for other in tables if other is not rows):
        names = rows.contents.columns.intersection(other.contents.columns).intersection([*types])
        if any(types[name] != "category" for name in names):  # A category alone names no row.
            held_out = other.roles[index] != "train"
            own, theirs = (
                pd.util.hash_pandas_object(x.contents[names], index=False) for x in (rows, other)
            )
            found |= own.isin(theirs[held_out]).to_numpy()
    if (found & trains).any() and not index:
        log.info(
            f"{(found & trains).sum():,} rows of {rows.table.data.train} repeat another file's "
            "validation or test rows, and are left out of vocabularies and pre-training."
        )
    return trains & ~found

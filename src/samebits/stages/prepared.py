"""What `preprocess` hands to the later stages."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.dataset import dataset

from samebits.config.extensions import ADDED, CLEANING, COLUMN_TYPE, TASK
from samebits.config.layout import (
    EXAMPLES,
    FITTED,
    HELD_OUT_INPUTS,
    PREDICTIONS,
    PREPARED,
    ROLES,
    ROWS,
    TARGETS,
    TRAINING_INPUTS,
    of_fold,
    of_table,
)
from samebits.config.schema import HELD_OUT, OUT_OF_FOLD, ReportParams
from samebits.config.tables import inputs_of, span_column
from samebits.data.columns import Columns, load_columns, save_columns
from samebits.data.examples import Examples, read_examples, write_examples
from samebits.data.fields import Tally
from samebits.data.files import read_json, require_file, write_json
from samebits.data.rows import Rows
from samebits.data.spans import as_tags
from samebits.data.writing import write_blocks, write_table
from samebits.errors import UserError
from samebits.tasks import restore_task, task_state
from samebits.tasks.base import Task
from samebits.tasks.fitting import Gathered

MOST_UNNAMED = 3  # columns whose cells are shown without their names


def save_rows(rows: Rows) -> None:
    """What all folds have in common."""
    name, marked = rows.table.name, span_column(rows.table.data.columns)
    write_table(rows.about.reset_index(names="id"), of_table(ROWS, name))
    write_table(rows.targets, of_table(TARGETS, name))
    held_out = np.isin(rows.splits, HELD_OUT)
    trained = ~held_out & bool(rows.table.tasks)
    for path, wanted in ((HELD_OUT_INPUTS, held_out), (TRAINING_INPUTS, trained)):
        blocks = rows.inputs.blocks(wanted)
        shown = (x.assign(**{marked: x[marked].map(as_tags)}) if marked else x for x in blocks)
        write_blocks(shown, of_table(path, name))


def save_fold(gathered: Gathered, number: int, columns: Columns, tally: Tally) -> dict[str, Any]:
    """Return its entry for `save_fitted`."""
    home, fold = of_fold(PREPARED, number), gathered.folds[number - 1]
    for rows in gathered.tables:
        name = rows.table.name
        roles = pd.DataFrame({"role": rows.roles[number - 1], "readable": fold.readable[name]})
        write_table(roles, of_table(home / ROLES, name))
        blocks = rows.inputs.blocks(np.ones(len(roles), dtype=bool))
        write_examples(of_table(home / EXAMPLES, name), (columns.encode(x, tally) for x in blocks))
    return {
        "columns": save_columns(columns, home, with_vectors=True),
        "tasks": list(map(task_state, fold.tasks)),
        "side": list(map(task_state, fold.side)),
    }


def save_fitted(gathered: Gathered, folds: list[dict[str, Any]]) -> None:
    tables = [rows.table for rows in gathered.tables]
    fitted = {
        "tasks": list(map(task_state, gathered.tasks)),
        "tables": [
            {"name": table.name, "inputs": list(inputs_of(table.data)), "tasks": list(table.tasks)}
            for table in tables
        ],
        "grouped": [table.name for table in tables if table.data.split.group],
        "tidying": asdict(gathered.tidying),
        "needs": _needs(gathered),
        "folds": folds,
    }
    write_json(FITTED, fitted)


def _needs(gathered: Gathered) -> list[dict[str, str]]:
    """What a model of these rows will need from the user's module."""
    tidying, kinds = gathered.tidying, [task.kind for task in gathered.tasks]
    used = {CLEANING: tidying.steps, COLUMN_TYPE: list(tidying.types.values()), TASK: kinds}
    return [
        {"what": what, "name": name, "module": added.module, "sha256": added.sha256}
        for what, names in used.items()
        for name, added in ADDED[what].items()
        if name in names
    ]


class PreparedTable:
    """Its rows are chosen by masks."""

    def __init__(self, name: str, inputs: list[str], tasks: list[Task]) -> None:
        self.name, self.inputs, self.tasks = name, inputs, tasks
        self.about = pd.read_parquet(of_table(ROWS, name))
        self.splits, self.folds = self.about["split"], self.about["fold"].to_numpy()
        # A file of no columns has no rows either.
        targets = pd.read_parquet(of_table(TARGETS, name))
        self.targets = targets.reindex(self.about.index).set_axis(self.about["id"])

    def rows_of(self, *splits: str) -> np.ndarray:
        return self.splits.isin(splits).to_numpy() | (self.folds > 0) & (OUT_OF_FOLD in splits)

    def held_out(self) -> list[str]:
        return [split for split in (OUT_OF_FOLD, *HELD_OUT) if self.rows_of(split).any()]

    def examined(self, report: ReportParams) -> list[str]:
        """The splits that the report looks into. It is for finding what to mend, so it shows the
        test rows only if it must."""
        held_out = self.held_out()
        asked = ["test"] * (report.test and "test" in held_out)
        asked += ["train"] * (report.train and OUT_OF_FOLD not in held_out)
        return list(dict.fromkeys(held_out[:1] + asked))

    def predictions(self, split: str) -> pd.DataFrame:
        """Once `predict` has run."""
        return pd.read_parquet(of_table(PREDICTIONS / f"{split}.parquet", self.name))

    def texts(self, places: np.ndarray) -> list[str]:
        """These rows' inputs, for people to read."""
        texts, held_out = np.full(len(places), "", dtype=object), self.rows_of(*HELD_OUT)
        for path, stored in ((HELD_OUT_INPUTS, held_out), (TRAINING_INPUTS, ~held_out)):
            if (own := stored[places]).any():
                file = dataset(of_table(path, self.name))
                cells = file.take((stored.cumsum() - 1)[places[own]]).to_pylist()
                texts[own] = [*map(_as_line, cells)]
        return texts.tolist()


def _as_line(row: dict[str, str]) -> str:
    if len(row) <= MOST_UNNAMED:
        return " / ".join(filter(None, row.values()))
    return ", ".join(f"{name}: {cell}" for name, cell in row.items() if cell)


class PreparedFold:
    def __init__(self, number: int, entry: dict[str, Any]) -> None:
        self.number, self.entry, self.home = number, entry, of_fold(PREPARED, number)
        self.tasks, self.side = ([*map(restore_task, entry[key])] for key in ("tasks", "side"))

    @cached_property
    def columns(self) -> Columns:
        return load_columns(self.home, self.entry["columns"])

    def rows_of(self, table: PreparedTable, role: str) -> np.ndarray:
        return (self.roles(table) == role).to_numpy()

    def roles(self, table: PreparedTable) -> pd.Series:
        return self._roles(table)["role"]

    def readable(self, table: PreparedTable) -> np.ndarray:
        """The training rows that no other table holds out."""
        return self._roles(table)["readable"].to_numpy()

    def blocks(self, table: PreparedTable, rows: np.ndarray) -> Iterator[Examples]:
        return read_examples(of_table(self.home / EXAMPLES, table.name), rows)

    def examples(self, table: PreparedTable, rows: np.ndarray) -> Examples:
        return Examples.join([*self.blocks(table, rows)])

    def _roles(self, table: PreparedTable) -> pd.DataFrame:
        return pd.read_parquet(of_table(self.home / ROLES, table.name))


class Prepared:
    def __init__(self) -> None:
        self.fitted = read_json(require_file(FITTED))
        if "folds" not in self.fitted:
            raise UserError(f"An older samebits wrote {PREPARED}. Run `dvc repro`.")
        self.tasks = [*map(restore_task, self.fitted["tasks"])]
        self.tables = [
            PreparedTable(
                own["name"], own["inputs"], [t for t in self.tasks if t.name in own["tasks"]]
            )
            for own in self.fitted["tables"]
        ]
        self.main = self.tables[0]
        self.folds = [PreparedFold(*pair) for pair in enumerate(self.fitted["folds"], start=1)]

    def fold(self, number: int) -> PreparedFold:
        if not 1 <= number <= len(self.folds):
            raise UserError(f"The run has no fold {number}. Its last is {len(self.folds)}.")
        return self.folds[number - 1]

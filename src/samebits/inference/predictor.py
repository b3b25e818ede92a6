"""The one predictor, behind `samebits.load`, the commands and the stages."""

import logging
import os
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from samebits.config.layout import MANIFEST, MODEL
from samebits.config.schema import FileParams, VectorParams
from samebits.config.sections import validate_section
from samebits.data.blocks import ROWS_AT_ONCE
from samebits.data.cells import as_text, folded, require, require_readable_cells, respell
from samebits.data.examples import Examples
from samebits.data.fields import Tally
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.molecules.formats import atoms_in, read_atoms
from samebits.data.molecules.structures import Structures
from samebits.data.numbers import NumberReaders
from samebits.data.reading import read_blocks
from samebits.data.rows import row_ids
from samebits.data.tabular.columns import TableColumns
from samebits.data.words.columns import WordColumns
from samebits.engine import forward
from samebits.engine.machine import Machine
from samebits.errors import UserError, listing
from samebits.inference.embedding import Embedder
from samebits.inference.saved import Fold, SavedModel, load_model
from samebits.inference.shift import (
    Baseline,
    DataShiftWarning,
    count_blanks,
    describe_shift,
    format_findings,
    get_used_columns,
    load_baselines,
)
from samebits.metrics import Scores
from samebits.models.network import Network
from samebits.tasks.base import Task
from samebits.tasks.correct import Correct
from samebits.tasks.scoring import score

log = logging.getLogger(__name__)

PACKAGE_DIRECTORY = str(Path(__file__).parents[1]) + os.sep

Warn = Callable[[str], None]


def _warn_caller(message: str) -> None:
    warnings.warn(message, DataShiftWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))


class Predictor:
    """Results come in the order of the frame's rows. Columns that it does not need are ignored."""

    def __init__(
        self, model: SavedModel, machine: Machine, baselines: dict[str, Baseline] | None = None
    ) -> None:
        self.model, self.machine, self.baselines = model, machine, baselines or {}
        self._settled = cache(Network.settled)
        self._embedders: dict[str, Embedder] = {}
        for member in (member for fold in model.folds for member in fold.members):
            member.network.to(machine.device)

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], machine: Machine | None = None, fold: int | None = None
    ) -> Self:
        for candidate in (Path(folder), Path(folder) / MODEL):
            if (candidate / MANIFEST).is_file():
                model = load_model(candidate, fold)
                return cls(model, machine or Machine(), load_baselines(candidate))
        raise UserError(
            f"There is no trained model in {Path(folder).resolve()}. Run `dvc repro` or "
            "`dvc pull` in the project, or name the folder of another model."
        )

    @property
    def columns(self) -> list[str]:
        """Those that it knows: inputs, targets and the id."""
        model = self.model
        inputs = [*model.folds[0].columns.names, *model.tidying.entity_columns]
        of_tasks = (name for task in model.tasks for name in (task.target, *task.reads))
        named = [*inputs, *of_tasks, model.id_column, self.words and self.words.labeller.clean]
        return [name for name in named if name]

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `id`, a column named after each task, and probabilities, with the same index."""
        (predictions,) = self.predict_blocks([frame], _warn_caller)
        return predictions.set_axis(frame.index)

    def predict_blocks(
        self, blocks: Iterable[pd.DataFrame], warn: Warn = log.warning
    ) -> Iterator[pd.DataFrame]:
        """As `predict`, for the parts of one table. `warn` gets any message about data shift."""
        folds, id_column, tasks = self.model.folds, self.model.id_column, list[Task]()
        tallies = [Tally() for _ in folds]
        for frame, cells in self._tidied(blocks):
            tasks = tasks or self._possible(frame, cells)
            first, *others = self._predict(cells, tasks, tallies)
            predictions = pd.concat([first, *others], axis=1) if others else first
            # The caller's own ids keep their type. A cleaning step may have made them instead.
            ids = row_ids(frame if id_column in frame else cells, id_column)
            predictions.insert(0, "id", ids)
            yield predictions
        self._report(folds[0], tallies[0], warn)

    def embed(self, frame: pd.DataFrame, **options: Any) -> np.ndarray:
        """Return a float32 array with one vector per row. The options are those of `export` in
        params.yaml: pooling, layers, normalize, int8, task and fold."""
        settings = validate_section(options, VectorParams, "export") if options else VectorParams()
        return np.concatenate([*self.embed_blocks([frame], settings, _warn_caller)])

    def evaluate(self, frame: pd.DataFrame, decimal: str | None = None) -> dict[str, Scores]:
        """Return each task's metrics, on the rows that have its label."""
        return self.evaluate_blocks([frame], decimal, _warn_caller)

    def evaluate_blocks(
        self, blocks: Iterable[pd.DataFrame], decimal: str | None, warn: Warn = log.warning
    ) -> dict[str, Scores]:
        """As `evaluate`, for the parts of one table. `warn` gets any message about data shift."""
        frame = pd.concat(blocks)
        frame.attrs["decimal"] = decimal
        ((frame, cells),) = self._tidied([frame], with_targets=True)
        if words := self.words:
            if clean := words.labeller.clean:
                self._require(frame, cells, [*words.names, clean])
            dictionary = words.lexicon.dictionary if words.lexicon else None
            cells = words.labeller.labels(cells, "the table", dictionary)
        tasks = self._possible(frame, cells, with_targets=True)
        tallies = [Tally() for _ in self.model.folds]
        predicted = self._predict(cells, tasks, tallies)
        self._report(self.model.folds[0], tallies[0], warn)
        cells = cells.set_axis(row_ids(cells, self.model.id_column))
        return {
            task.name: score(task, task.normalize_labels(cells[task.target], decimal), predictions)
            for task, predictions in zip(tasks, predicted, strict=True)
        }

    def use_table(
        self,
        name: str,
        rows: pd.DataFrame | str | os.PathLike[str],
        reading: FileParams | None = None,
        warn: Warn = _warn_caller,
    ) -> None:
        """From now on, find neighbours among these rows of a related table, in place of those that
        were saved with the model. Give a frame or a file."""
        every = [fold.columns for fold in self.model.folds]
        related = [own.related for own in every if isinstance(own, TableColumns) and own.related]
        if not related:
            raise UserError("This model has no related tables.")
        required = related[0].get_required_columns(name)
        if isinstance(rows, pd.DataFrame):
            frame = respell(_drop_duplicate_columns(rows, required), required)
            blocks, source = [as_text(frame.reset_index(drop=True))], name
        else:
            blocks, source = (
                [*read_blocks(Path(rows), required, reading or FileParams())],
                str(rows),
            )
        tallies = [
            tables.replace_table(name, blocks, source, self.model.tidying) for tables in related
        ]
        coder = related[0].coders.get(name)
        findings = coder.describe_shifts(tallies[0]) if coder else {}
        if self.machine.team.leads and (message := format_findings(findings, f"The table {name}")):
            warn(message)

    def use_structures(
        self, atoms: pd.DataFrame | str | os.PathLike[str], reading: FileParams | None = None
    ) -> None:
        """From now on, find molecules here, in place of those that were saved with the model. Give
        a frame of atoms, or whatever data.structures may name."""
        if not self._molecular:
            raise UserError("This model is not for molecules, so it takes no structures.")
        if isinstance(atoms, pd.DataFrame):
            source = "the structures"
            table = atoms_in([as_text(atoms.reset_index(drop=True))], source)
        else:
            source, table = str(atoms), read_atoms(Path(atoms), reading or FileParams())
        molecules = Structures.of(table, source).perceived
        for columns in self._molecular:
            columns.molecules = molecules

    def correct(self, texts: list[str]) -> pd.DataFrame:
        """Return the predictions of the task that corrects spelling, for texts as they are."""
        if not (tasks := [task for task in self.model.tasks if isinstance(task, Correct)]):
            raise UserError("This model does not correct spelling, so it can only write a table.")
        cells = pd.DataFrame({self.model.inputs[0]: pd.array(texts, dtype="str")})
        return self._predict(cells, [*tasks], [Tally() for _ in self.model.folds])[0]

    @property
    def words(self) -> WordColumns | None:
        return own if isinstance(own := self.model.folds[0].columns, WordColumns) else None

    @property
    def _molecular(self) -> list[MoleculeColumns]:
        every = (fold.columns for fold in self.model.folds)
        return [columns for columns in every if isinstance(columns, MoleculeColumns)]

    def vote(
        self, encoded: Iterable[tuple[Fold, Examples]], tasks: list[Task], beside: pd.DataFrame
    ) -> list[pd.DataFrame]:
        """Predict the same rows with each of these folds, which has encoded them in its own way.
        `beside` has the columns that the tasks read."""
        by_fold = [self._in_fold(fold, examples, tasks, beside) for fold, examples in encoded]
        if not self.model.is_folded:
            return by_fold[0]
        return [task.vote(own) for task, *own in zip(tasks, *by_fold, strict=True)]

    def _in_fold(
        self, fold: Fold, examples: Examples, tasks: list[Task], beside: pd.DataFrame
    ) -> list[pd.DataFrame]:
        """A task is answered by the member with its best weights, or by a vote of snapshots."""
        found: dict[str, list[pd.DataFrame]] = {task.name: [] for task in tasks}
        for member in fold.members:
            if served := [task for task in member.served if task.name in found]:
                every = forward.predict(
                    self._settled(member.network),
                    member.tasks,
                    examples,
                    beside,
                    self.machine,
                    served,
                )
                for task, predictions in zip(served, every, strict=True):
                    found[task.name].append(predictions)
        own = {task.name: task for task in fold.members[0].tasks}
        return [own[name].vote(votes) if votes[1:] else votes[0] for name, votes in found.items()]

    def embedder(self, settings: VectorParams) -> Embedder:
        if (key := repr(settings)) not in self._embedders:
            trained = self.model.fold(settings.fold).member_for(settings.task).network
            network = trained.settled() if settings.int8 else self._settled(trained)
            self._embedders[key] = Embedder(network, settings, self.machine)
        return self._embedders[key]

    def embed_blocks(
        self, blocks: Iterable[pd.DataFrame], settings: VectorParams, warn: Warn = log.warning
    ) -> Iterator[np.ndarray]:
        tally, embedder = Tally(), self.embedder(settings)
        fold = self.model.fold(settings.fold)
        for frame, cells in self._tidied(blocks):
            self._require(frame, cells, self.model.inputs)
            self._require_molecules(cells, self.model.inputs)
            _count_blanks(fold, cells, self.model.inputs, tally)
            yield from map(embedder, _encode(fold, cells, self.model.inputs, tally))
        self._report(fold, tally, warn)

    def _report(self, fold: Fold, tally: Tally, warn: Warn) -> None:
        fold.columns.report(tally)
        message = describe_shift(fold.columns, self.baselines, tally)
        if message and self.machine.team.leads:
            warn(message)

    def _tidied(
        self, blocks: Iterable[pd.DataFrame], with_targets: bool = False
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield each block with the model's names and the rows' numbers, and its cells."""
        tidying, names, done = self.model.tidying, self.columns, 0
        numbers = NumberReaders(tidying.numbers, "the table", tidying.units)
        known = set(names)
        targets = {task.target for task in self.model.tasks}.difference(self.model.inputs)
        required = known if with_targets else known - targets
        blocks = (_drop_duplicate_columns(block, required) for block in blocks)
        for block in [pd.concat(blocks)] if tidying.needs_whole_table else blocks:
            frame = respell(block, names).set_axis(pd.RangeIndex(done, done := done + len(block)))
            is_known = [name in known for name in frame.columns.tolist()]
            # A cleaning step may read or make any column.
            used = frame if tidying.steps or all(is_known) else frame.loc[:, is_known]
            cells = as_text(used)
            if (used.dtypes == object).any():  # noqa: E721
                require_readable_cells(cells, required, "the table")
            cells = tidying.mark(numbers.respell(tidying.apply(cells)), "the table")
            yield frame, self.words.labeller.inputs(cells) if self.words else cells

    def _require(self, frame: pd.DataFrame, cells: pd.DataFrame, names: list[str]) -> None:
        whole = cells if self.model.tidying.steps else frame  # for the message to choose from
        require(whole, dict.fromkeys(names, "The model"), "the table")

    def _require_molecules(self, cells: pd.DataFrame, names: list[str]) -> None:
        """Encoding would refuse the same rows, but does not know their ids."""
        for columns in self._molecular[:1]:
            ids = row_ids(cells, self.model.id_column)
            columns.molecules.structures.find(cells[names].set_axis(ids), columns.types)

    def _possible(
        self, frame: pd.DataFrame, cells: pd.DataFrame, with_targets: bool = False
    ) -> list[Task]:
        """The tasks that the table has the columns for."""
        model = self.model
        if not model.tasks:
            raise UserError("This model has no tasks, and only gives vectors. Use `embed`.")
        needs = {
            task.name: model.task_inputs[task.name] + task.reads + [task.target] * with_targets
            for task in model.tasks
        }
        possible = [task for task in model.tasks if set(needs[task.name]) <= set(cells.columns)]
        if not possible:
            self._require(frame, cells, needs[model.tasks[0].name])
        if left_out := [task.name for task in model.tasks if task not in possible]:
            log.warning(f"The table lacks columns for {listing(left_out)}, so that is left out.")
        return possible

    def _predict(
        self, cells: pd.DataFrame, tasks: list[Task], tallies: list[Tally]
    ) -> list[pd.DataFrame]:
        """A task sees only the columns that it was trained on."""
        inputs, folds = self.model.task_inputs, self.model.folds
        found: dict[str, pd.DataFrame] = {}
        block_tallies = [Tally() for _ in folds]
        for names in dict.fromkeys(tuple(inputs[task.name]) for task in tasks):
            own = [task for task in tasks if tuple(inputs[task.name]) == names]
            self._require_molecules(cells, list(names))
            group_tallies = [Tally() for _ in folds]
            _count_blanks(folds[0], cells, names, group_tallies[0])
            encoded = (
                (fold, Examples.join([*_encode(fold, cells, list(names), tally)]))
                for fold, tally in zip(folds, group_tallies, strict=True)
            )
            voted = self.vote(encoded, own, cells)
            found |= dict(zip((task.name for task in own), voted, strict=True))
            for block_tally, group_tally in zip(block_tallies, group_tallies, strict=True):
                block_tally |= group_tally  # A column that several tasks read counts once.
        for tally, block_tally in zip(tallies, block_tallies, strict=True):
            tally.update(block_tally)
        return [found[task.name] for task in tasks]


def _count_blanks(fold: Fold, cells: pd.DataFrame, names: Collection[str], tally: Tally) -> None:
    """A blank or a new category is ordinary in a single row, which therefore costs nothing."""
    if len(cells) > 1:
        count_blanks(
            cells, [*filter(set(names).__contains__, get_used_columns(fold.columns))], tally
        )


def _drop_duplicate_columns(frame: pd.DataFrame, required: Collection[str]) -> pd.DataFrame:
    """Drop every column whose name repeats, or raise if that name is among `required`."""
    names = [str(name).strip() for name in frame.columns.tolist()]
    if len(set(names)) == len(names):
        return frame
    counts, needed = Counter(names), {folded(name) for name in required if name not in names}
    repeated = [name for name, count in counts.items() if count > 1]
    if ambiguous := [name for name in repeated if name in required or folded(name) in needed]:
        raise UserError(
            f"The table has more than one column named {listing(ambiguous)}, which the model "
            "needs. Keep one column of each name."
        )
    return frame.loc[:, [counts[name] == 1 for name in names]]


def _encode(fold: Fold, cells: pd.DataFrame, names: list[str], tally: Tally) -> Iterator[Examples]:
    """Columns take all that they know of, so others of theirs must be left out."""
    cells = cells if names == fold.columns.names else cells[names]
    for start in range(0, len(cells) or 1, ROWS_AT_ONCE):
        yield fold.columns.encode(cells.iloc[start : start + ROWS_AT_ONCE], tally)

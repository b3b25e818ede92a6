"""The job of the `train` stage, and the model that comes of it."""

import copy
import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.parquet import ParquetFile
from safetensors.torch import load_file

from samebits.config.layout import (
    CHECKPOINTS,
    CURVES,
    MANIFEST,
    MODEL,
    PRETRAIN,
    PRETRAIN_WEIGHTS,
    TRAINING_INPUTS,
    locate,
    of_fold,
    of_table,
)
from samebits.config.schema import StartParams
from samebits.data.files import mark_if_empty, sha256
from samebits.data.pretrained import WEIGHTS
from samebits.data.tidying import Tidying
from samebits.engine.checkpoints import INDEX, checkpoint_at
from samebits.engine.history import History
from samebits.engine.input_schema import InputSchema
from samebits.engine.objective import Split
from samebits.engine.snapshots import choose_voters, tune
from samebits.engine.trainer import Job
from samebits.engine.warm_start import Earlier
from samebits.errors import UserError
from samebits.inference.saved import Fold, Interface, Member, load_model, save_fold, save_manifest
from samebits.inference.shift import fit_baselines, save_baselines
from samebits.models.network import Network
from samebits.stages.model_contents import describe_stored_data
from samebits.stages.plan import Plan
from samebits.stages.prepared import PreparedFold
from samebits.stages.stamps import starting_point
from samebits.tasks.base import is_labelled

log = logging.getLogger(__name__)

# Earlier stages' outputs speak for these, or only later stages read them.
NOT_TRAININGS = ("code", "data", "folds", "pretrain", "export", "report", "submission")


class FineTuning(Plan):
    stage, checkpoints, curves = "train", CHECKPOINTS, CURVES
    outputs = (MODEL, CHECKPOINTS, CURVES)

    def build(self, fold: PreparedFold) -> Job:
        params = self.params
        train, valid = (self._labelled(fold, role) for role in ("train", "valid"))
        tasks = []
        for task in fold.tasks:
            rows, labels = train.labels(task)
            tasks.append(task.knowing(labels, train.examples.take(rows)))
        encoder = self.encoder(params.model, fold.columns, params.seed)
        if (pretrained := _pretrained_weights(fold)).is_file():
            encoder.load_state_dict(load_file(pretrained))
        network = Network(encoder, tasks, params.seed)
        return Job(network, tasks, train, valid, params, _earlier(params.train.start, fold.number))

    def _labelled(self, fold: PreparedFold, role: str) -> Split:
        """The rows that have a label for some task."""
        parts = []
        for number, table in enumerate(self.prepared.tables):
            if table.tasks or table is self.prepared.main:
                labels = {task.name: table.targets[task.target] for task in table.tasks}
                rows = fold.rows_of(table, role) & np.any([*map(is_labelled, labels.values())], 0)
                cells = pd.DataFrame(labels, table.targets.index)[rows]
                names = [x for x in table.targets if any(x in t.companions for t in fold.tasks)]
                examples, beside = fold.examples(table, rows), table.targets.loc[rows, names]
                parts.append(Split(examples, cells, np.full(len(cells), number), beside))
        return Split.join(parts)

    def own_inputs(self) -> dict[str, Any]:
        settings = {k: repr(v) for k, v in vars(self.params).items() if k not in NOT_TRAININGS}
        pretrained = map(_pretrained_weights, self.prepared.folds)
        return {
            "parameters": settings,
            **starting_point(self.source, self.params.train.start),
            "pre-trained weights": [sha256(path) for path in pretrained if path.is_file()],
        }

    def save(self, fold: PreparedFold, job: Job, history: History) -> list[dict[str, Any]]:
        """The tasks that are answered by the same step share a member."""

        @cache
        def network_at(step: int) -> Network:
            if step == history.step:
                return job.network
            network = copy.deepcopy(job.network)
            checkpoint = checkpoint_at(of_fold(CHECKPOINTS, fold.number), step)
            network.load_state_dict(Earlier.from_checkpoint(checkpoint.folder).weights)
            return network

        voters, members = choose_voters(job, history, network_at, self.machine), []
        pairs = list(zip(job.tasks, voters, strict=True))
        for step in dict.fromkeys([step for own in voters for step in own] or [history.step]):
            network = network_at(step)
            tasks = tune(job, network, [task for task, own in pairs if step in own], self.machine)
            served = [task for task, own in zip(tasks, voters, strict=True) if step in own]
            led = [task for task, own in zip(tasks, voters, strict=True) if step == own[0]]
            members.append(Member(network, tasks, served, led, step))
        return save_fold(MODEL, Fold(fold.number, fold.columns, members))

    def finish(self, saved: list[list[dict[str, Any]]]) -> None:
        prepared = self.prepared
        interface = Interface(
            prepared.tasks,
            self.params.data.id,
            prepared.main.inputs,
            {task.name: table.inputs for table in prepared.tables for task in table.tasks},
            Tidying(**prepared.fitted["tidying"]),
            prepared.fitted["needs"],
        )
        columns = prepared.folds[0].columns
        save_baselines(MODEL, fit_baselines(self._read_inputs(), columns))
        origin = {"pretrained": self._pretrained(), "platform": self.platform}
        save_manifest(MODEL, interface, [entry for fold in saved for entry in fold], origin)
        mark_if_empty(CHECKPOINTS)
        if stored_data := describe_stored_data(columns):
            log.info(stored_data)

    def _read_inputs(self) -> Iterator[pd.DataFrame]:
        """Yield the input cells of the training rows, a block at a time."""
        for table in self.prepared.tables:
            with ParquetFile(of_table(TRAINING_INPUTS, table.name)) as file:
                yield from (batch.to_pandas() for batch in file.iter_batches())

    def _pretrained(self) -> dict[str, Any] | None:
        if not (source := self.source):
            return None
        name = self.params.model.name if source.revision else None  # never a path
        return {"name": name, "revision": source.revision, "sha256": source.checksums(WEIGHTS)}


def _pretrained_weights(fold: PreparedFold) -> Path:
    return of_fold(PRETRAIN, fold.number) / PRETRAIN_WEIGHTS


def _earlier(start: StartParams, fold: int) -> Earlier | None:
    """A fold starts from its own, if there is one: any other has learnt the rows that score it."""
    if not start.path:
        return None
    if ((folder := locate(start.path)) / INDEX).is_file():
        return Earlier.from_checkpoint(folder, start.optimiser)
    if start.optimiser or not (folder / MANIFEST).is_file():
        wanted = "" if start.optimiser else "out/model or "
        raise UserError(
            f"train.start.path is {start.path}, which has no {INDEX}. Name a copy of "
            f"{wanted}one of the folders in out/checkpoints."
        )
    saved_fold = load_model(folder, fold if of_fold(folder, fold).is_dir() else 1).folds[0]
    first, schema = saved_fold.members[0], InputSchema.from_columns(saved_fold.columns)
    return Earlier(first.network.state_dict(), {}, first.tasks, schema)

"""The job of the `pretrain` stage, and what comes of it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from samebits.config.layout import (
    PRETRAIN,
    PRETRAIN_CURVES,
    PRETRAIN_SCORES,
    PRETRAIN_WEIGHTS,
    of_fold,
)
from samebits.config.schema import ModelParams, Params, StartParams, TaskParams, TrainParams
from samebits.data.columns import Columns
from samebits.data.examples import Examples
from samebits.data.fields import Fields
from samebits.data.files import write_json
from samebits.data.tabular.columns import TableColumns
from samebits.engine.history import History
from samebits.engine.objective import Split
from samebits.engine.trainer import Job, Pretexts
from samebits.errors import UserError
from samebits.metrics import Scores, across
from samebits.models.network import Network
from samebits.models.tensor_files import save_file
from samebits.stages.plan import Plan
from samebits.stages.prepared import PreparedFold, PreparedTable
from samebits.stages.stamps import starting_point
from samebits.tasks.align import Align
from samebits.tasks.mask import Mask
from samebits.tasks.mask_cells import MaskCells
from samebits.tasks.pretext import Pretext, field_numbers

log = logging.getLogger(__name__)


SHAPING = ("name", "revision", "max_length", "pooling", "layers", "scratch", "encoder", "table")


class Pretraining(Plan):
    stage, checkpoints, curves = "pretrain", PRETRAIN, PRETRAIN_CURVES
    outputs = (PRETRAIN,)

    def build(self, fold: PreparedFold) -> Job:
        pretrain, columns, settings = self.params.pretrain, fold.columns, self._settings()
        also = ["test"] * pretrain.test_text
        train = self._rows(fold, lambda table: fold.readable(table) | table.rows_of(*also))
        valid = self._rows(fold, lambda table: fold.rows_of(table, "valid"))
        if pretrain.align.weight and (isinstance(columns, TableColumns) or len(columns.names) < 2):
            log.info("Alignment needs two input columns and a model for text, and is left out.")
        pretexts = Pretexts(
            *(self._pretexts(columns, own.examples, train.examples) for own in (train, valid))
        )
        if not (pretexts.train or fold.side):
            raise UserError("There is no column to mask. Set pretrain.epochs to 0.")
        encoder = self.encoder(settings.model, columns, settings.seed)
        network = Network(encoder, fold.side, settings.seed, pretexts.train)
        return Job(network, fold.side, train, valid, settings, pretexts=pretexts)

    def _settings(self) -> Params:
        """The engine's, made so that nothing that fine-tuning sweeps is among them."""
        params, pretrain, model = self.params, self.params.pretrain, self.params.model
        return Params(
            lr=pretrain.lr,
            epochs=pretrain.epochs,
            batch_size=pretrain.batch_size,
            seed=pretrain.seed,
            shards=params.shards,
            model=ModelParams(
                **{key: getattr(model, key) for key in SHAPING}, dropout=pretrain.dropout
            ),
            tasks={name: TaskParams(**vars(side)) for name, side in pretrain.side.items()},
            pretrain=pretrain,
            train=TrainParams(warmup=pretrain.warmup, clip=1.0, report_to=params.train.report_to),
        )

    def _rows(self, fold: PreparedFold, chosen: Callable[[PreparedTable], np.ndarray]) -> Split:
        parts = []
        for table in self.prepared.tables:
            rows, is_test = chosen(table), table.rows_of("test")
            labels = {t.name: table.targets[t.target].mask(is_test, "") for t in fold.side}
            cells = pd.DataFrame(labels, table.targets.index)[rows]
            tables = np.zeros(len(cells), np.int64)
            parts.append(Split(fold.examples(table, rows), cells, tables, cells[[]]))
        return Split.join(parts)

    def _pretexts(self, columns: Columns, examples: Examples, training: Examples) -> list[Pretext]:
        """A field is swapped before it is masked."""
        align, mask = self.params.pretrain.align, self.params.pretrain.mask
        pretexts: list[Pretext] = []
        if not len(examples):
            return pretexts
        if isinstance(columns, TableColumns):
            fields = columns.fields
            if mask.weight and (cells := MaskCells(mask, columns.coder, training)).allowed.any():
                pretexts.append(cells)
        else:
            assert isinstance(columns, Fields)
            if len((fields := columns).names) > 1 and align.weight:
                pretexts.append(Align(align, fields, examples))
        if mask.weight and fields and field_numbers(fields.names, mask.columns):
            pretexts.append(Mask(mask, fields, examples))
        return pretexts

    def own_inputs(self) -> dict[str, Any]:
        settings = repr(replace(self._settings(), train=TrainParams()))  # without the dashboards
        return {"parameters": settings, **starting_point(self.source, StartParams())}

    def save(self, fold: PreparedFold, job: Job, history: History) -> dict[str, Scores]:
        """The last step is kept: a best one would take comparing one task's loss with another's."""
        save_file(
            job.network.encoder.state_dict(), of_fold(PRETRAIN, fold.number) / PRETRAIN_WEIGHTS
        )
        scores: dict[str, Scores] = {}
        for name, value in history.scores.get(history.step, {}).items():
            task, _, metric = name.rpartition("/")
            scores.setdefault(task or job.tasks[0].name, {})[metric] = value
        return scores

    def finish(self, saved: list[dict[str, Scores]]) -> None:
        means = {name: across([fold.get(name, {}) for fold in saved], fmean) for name in saved[0]}
        write_json(PRETRAIN_SCORES, means)

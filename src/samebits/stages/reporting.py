"""Gather what the report shows from the earlier stages' outputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from samebits.analysis.report.page import page
from samebits.analysis.report.subject import Subject
from samebits.config.layout import (
    CURVES,
    HISTORY,
    MAP_VECTORS,
    PRETRAIN_CURVES,
    REPORT,
    of_fold,
    of_table,
)
from samebits.config.schema import Params
from samebits.config.tables import tables_of
from samebits.data.table_files import read_column
from samebits.data.tidying import Tidying
from samebits.engine.history import History
from samebits.metrics import Scores
from samebits.stages.prepared import Prepared, PreparedTable


def write_report(
    params: Params,
    prepared: Prepared,
    metrics: dict[str, dict[str, Scores]],
    by_fold: dict[str, list[Scores]],
) -> None:
    def histories(curves: Path) -> list[History]:
        paths = (of_fold(curves, fold.number) / HISTORY for fold in prepared.folds)
        return [History.from_bytes(path.read_bytes()) for path in paths if path.is_file()]

    runs = {"Pre-training": histories(PRETRAIN_CURVES), "Training": histories(CURVES)}
    tables = [table for table in prepared.tables if table.tasks or table is prepared.main]
    subjects = [own for table in tables for own in _subjects(params, prepared, table)]
    html = page(metrics, by_fold, runs, subjects, params.report.mistakes)
    REPORT.write_bytes(html.encode(errors="replace"))


def _subjects(params: Params, prepared: Prepared, table: PreparedTable) -> Iterator[Subject]:
    mapped = load(of_table(MAP_VECTORS, table.name).read_bytes())
    groups = _groups(params, prepared, table)
    for split in table.examined(params.report):
        places = np.flatnonzero(table.rows_of(split))
        for task in [*table.tasks] if table.tasks else (None,):
            is_scored = task and (split != "test" or params.tasks[task.name].score_test)
            cells = table.targets[task.target] if task and is_scored else ""
            rows = table.about[["own_id"]].set_axis(table.targets.index)
            yield Subject(
                split,
                task,
                rows.assign(label=cells, group=groups, place=range(len(rows))).iloc[places],
                table.predictions(split) if task else None,
                table.texts,
                places.searchsorted(mapped[f"{split} rows"]),
                mapped[split],
            )


def _groups(params: Params, prepared: Prepared, table: PreparedTable) -> np.ndarray | str:
    if not (column := params.report.group):
        is_grouped = table.name in prepared.fitted["grouped"]
        return table.about["group"].to_numpy() if is_grouped else ""
    (own,) = (x for x in tables_of(params.data, params.tasks) if x.name == table.name)
    return read_column(own, Tidying(**prepared.fitted["tidying"]), column, "report.group")

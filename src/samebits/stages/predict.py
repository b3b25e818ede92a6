"""Predict the held-out rows with the saved model.

dvc repro predict
"""

import numpy as np
import pandas as pd
from safetensors.numpy import save

from samebits.config.layout import MAP_VECTORS, MODEL, PREDICTIONS, SUBMISSION, of_table
from samebits.config.schema import OUT_OF_FOLD, Params, VectorParams
from samebits.data.draws import generator
from samebits.data.writing import write_table
from samebits.engine.machine import whole_machine
from samebits.errors import UserError
from samebits.inference.predictor import Predictor
from samebits.stages.prepared import Prepared, PreparedFold, PreparedTable
from samebits.tasks.submission import Submission

MAPPED_ROWS = 1000  # of each split, in the report


def run(params: Params) -> None:
    prepared = Prepared()
    submission = Submission(prepared.tasks, params.submission) if params.submission.write else None
    with whole_machine() as machine:
        predictor = Predictor.load(MODEL, machine)
        for table in (table for table in prepared.tables if table.tasks or table is prepared.main):
            examined = table.examined(params.report)
            splits = dict.fromkeys(table.held_out() + examined) if table.tasks else ()
            found = {split: _predict(predictor, prepared, table, split) for split in splits}
            vectors = _vectors(predictor, prepared.folds[0], table, examined)
            if machine.team.leads:
                _write(table, found, vectors, submission)


def _predict(
    predictor: Predictor, prepared: Prepared, table: PreparedTable, split: str
) -> pd.DataFrame:
    def vote(folds: list[PreparedFold], rows: np.ndarray) -> pd.DataFrame:
        encoded = ((predictor.model.fold(f.number), f.examples(table, rows)) for f in folds)
        ids = table.about.loc[rows, ["own_id"]].rename(columns={"own_id": "id"})
        frames = [ids, *predictor.vote(encoded, table.tasks, table.targets[rows])]
        return pd.concat([frame.set_axis(np.flatnonzero(rows)) for frame in frames], axis=1)

    if split != OUT_OF_FOLD:
        return vote(prepared.folds, table.rows_of(split))
    parts = [vote([f], table.folds == f.number).assign(fold=f.number) for f in prepared.folds]
    return pd.concat(parts).sort_index()


def _vectors(
    predictor: Predictor, fold: PreparedFold, table: PreparedTable, splits: list[str]
) -> dict[str, np.ndarray]:
    """Of some rows of each split, all from one model."""
    found: dict[str, np.ndarray] = {}
    for split in splits:
        every = np.flatnonzero(table.rows_of(split) & fold.rows_of(table, split))
        rows = np.sort(generator(0, "map").permutation(every)[:MAPPED_ROWS])
        embedder = predictor.embedder(
            VectorParams(task=table.tasks[0].name if table.tasks else None)
        )
        vectors = embedder(fold.examples(table, np.isin(table.about.index, rows)))
        found |= {split: vectors, f"{split} rows": rows}
    return found


def _write(
    table: PreparedTable,
    predictions: dict[str, pd.DataFrame],
    vectors: dict[str, np.ndarray],
    submission: Submission | None,
) -> None:
    (path := of_table(MAP_VECTORS, table.name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save(vectors))
    for split, frame in predictions.items():
        for suffix in ("parquet", "csv"):
            write_table(frame, of_table(PREDICTIONS / f"{split}.{suffix}", table.name))
    if submission and submission.task in table.tasks:
        if "test" not in predictions:
            raise UserError("There are no test rows for the submission. Name a file in data.test.")
        write_table(submission.of(predictions["test"]), SUBMISSION)

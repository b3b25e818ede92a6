"""Write one vector per row, for other models to build on; and the model as ONNX, if asked.

dvc repro export
"""

import logging
from collections import deque
from dataclasses import replace

import numpy as np
import pandas as pd

from samebits.config.layout import FEATURES, IDS, MANIFEST, MODEL, ONNX, STAMPS, VECTORS, locate
from samebits.config.schema import ExportParams, Params
from samebits.data.features import read_ids, write_vectors
from samebits.data.files import folder_checksums, read_json, write_json
from samebits.data.writing import write_exact_csv
from samebits.engine.machine import Machine, whole_machine
from samebits.errors import UserError, listing
from samebits.inference.predictor import Predictor
from samebits.stages.prepared import Prepared, PreparedFold, PreparedTable

log = logging.getLogger(__name__)

CAUTION = (
    "The model learnt the labels of the train rows, so their vectors carry them. It was chosen by "
    "the valid rows. Judge anything built on these vectors on the test rows."
)
ROWS_CHECKED = 128  # against the ONNX model


def run(params: Params) -> None:
    prepared, settings = Prepared(), params.export
    table, fold = prepared.main, prepared.fold(settings.fold)
    with whole_machine() as machine:
        predictor = Predictor.load(MODEL, machine, fold.number)
        order = _order(table, settings, predictor.model.id_column)
        embedder = predictor.embedder(settings)
        blocks = map(embedder, fold.blocks(table, np.isin(np.arange(len(table.splits)), order)))
        if not machine.team.leads:
            deque(blocks, maxlen=0)
            return
        FEATURES.mkdir(parents=True, exist_ok=True)
        shape = write_vectors(FEATURES / VECTORS, blocks, order.argsort() if settings.ids else None)
    write_exact_csv(table.targets.index[order].to_frame(), FEATURES / IDS)
    manifest = {
        "format": 1,
        "shape": shape,
        "pooling": embedder.pooling,
        **{key: getattr(settings, key) for key in ("layers", "normalize", "int8", "fold")},
        "step": predictor.model.folds[0].member_for(settings.task).step,
        "model_sha256": folder_checksums(MODEL),
        "pretrained": read_json(MODEL / MANIFEST)["origin"]["pretrained"],
        "data_sha256": read_json(STAMPS / "export.json")["data"],
        "caution": CAUTION if predictor.model.tasks else None,
        "splits": fold.roles(table).iloc[order].tolist(),
    }
    write_json(FEATURES / MANIFEST, manifest)
    if settings.onnx:
        _onnx(table, fold, replace(settings, int8=False))


def _order(table: PreparedTable, settings: ExportParams, id_column: str | None) -> np.ndarray:
    """The rows that get a vector, in the order in which they are written."""
    allowed = np.flatnonzero(table.rows_of(*settings.splits))
    if not settings.ids:
        return allowed
    ids = pd.Index(read_ids(locate(settings.ids), id_column))
    places = table.targets.index[allowed].get_indexer(ids)
    if len(missing := ids[places < 0]):
        raise UserError(
            f"{settings.ids} lists ids that no row in export.splits has: {listing(missing)}. "
            "Remove them, or add their rows."
        )
    return allowed[places]


def _onnx(table: PreparedTable, fold: PreparedFold, settings: ExportParams) -> None:
    from samebits.inference.onnx import Graph, write_onnx  # It loads transformers.

    predictor = Predictor.load(MODEL, Machine("cpu"), fold.number)  # in float32, as ONNX is
    (saved,) = predictor.model.folds
    member, rows = saved.member_for(settings.task), len(table.splits)
    examples = fold.examples(table, picked := np.arange(rows) % -(-rows // ROWS_CHECKED) == 0)
    alone = replace(saved, members=[member])
    predicted = predictor.vote([(alone, examples)], member.served, table.targets[picked])
    expected = [predictor.embedder(settings)(examples)]
    expected += [frame.select_dtypes("number").to_numpy() for frame in predicted]
    graph = Graph(member, MODEL / saved.folder_of(member), settings)
    difference = write_onnx(ONNX, graph, examples, expected)
    log.info(f"{ONNX} gives the model's answers to {difference:.0e}, on {len(examples)} rows.")

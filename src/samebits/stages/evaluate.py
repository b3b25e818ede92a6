"""Score the predictions, and write the report.

dvc repro evaluate
"""

import logging
from statistics import fmean, stdev

import pandas as pd

from samebits.config.layout import CONFUSION, METRICS, PRETRAIN_SCORES
from samebits.config.schema import HELD_OUT, OUT_OF_FOLD, Params
from samebits.data.files import read_json, write_json
from samebits.metrics import Scores, across, describe
from samebits.stages.prepared import Prepared
from samebits.stages.reporting import write_report
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.scoring import score

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    prepared = Prepared()
    metrics: dict[str, dict[str, Scores]] = {}
    by_fold: dict[str, list[Scores]] = {}
    pairs: list[tuple[str, str]] = []
    homes = {task.name: table for table in prepared.tables for task in table.tasks}
    for split in (OUT_OF_FOLD, *HELD_OUT):
        for task in prepared.tasks:
            table, settings = homes[task.name], params.tasks[task.name]
            if split not in table.held_out() or (split == "test" and not settings.score_test):
                continue
            rows, predictions = table.rows_of(split), table.predictions(split)
            cells = table.targets[task.target][rows]
            if not (scores := _score(task, cells, predictions, settings.metrics)):
                continue
            found = {split: scores}
            if split == OUT_OF_FOLD:
                masks = (table.folds[rows] == fold.number for fold in prepared.folds)
                folds = [_score(task, cells[x], predictions[x], settings.metrics) for x in masks]
                found |= {"oof_mean": across(folds, fmean), "oof_std": across(folds, stdev)}
                by_fold[task.name] = folds
            for name, own in found.items():
                metrics.setdefault(name, {})[task.name] = own
                log.info(f"{name} {task.name}: {describe(own)}")
            # The matrix is for finding what to mend, so it shows test rows only if it must.
            known = is_labelled(cells)
            pairs = pairs or task.confusion(cells[known], predictions[known])
    # An older project's dvc.yaml has no `pretrain` stage.
    for name, scores in (read_json(PRETRAIN_SCORES) if PRETRAIN_SCORES.is_file() else {}).items():
        metrics.setdefault("valid", {})[f"pretrain_{name}"] = scores
    write_json(METRICS, metrics)
    write_json(CONFUSION, [{"actual": _inert(a), "predicted": _inert(p)} for a, p in pairs])
    write_report(params, prepared, metrics, by_fold)


def _score(task: Task, cells: pd.Series, predictions: pd.DataFrame, wanted: list[str]) -> Scores:
    scores = score(task, cells, predictions)
    return scores and {name: scores[name] for name in wanted or [*task.metrics, *scores]}


def _inert(label: str) -> str:
    """DVC pastes labels into a page's script. A word joiner keeps `</script>` mere text."""
    return label.replace("</", "<\u2060/").replace("<!", "<\u2060!")

"""Compare two sides, each of one run or several, on the rows that all of them held out."""

from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from samebits.analysis.bootstrap import Difference, paired_differences
from samebits.config.params import flatten
from samebits.config.schema import DataParams, Params
from samebits.errors import UserError
from samebits.metrics import merit
from samebits.tasks import monitored_metric
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.scoring import scorer


@dataclass(frozen=True)
class Run:
    """One task and split of a finished run. Its frames have the same rows, indexed by id."""

    name: str
    params: Params
    table: DataParams  # of the task
    data: dict[str, str]  # the checksum of each data file
    code: dict[str, Any]  # and of each module, with the libraries' versions
    task: Task
    labels: pd.Series
    predictions: pd.DataFrame
    inputs: pd.DataFrame  # with no columns if the run did not store them
    groups: pd.Series | None


@dataclass(frozen=True)
class ChangedRow:
    id: str
    actual: str
    a: str
    b: str
    text: str


@dataclass(frozen=True)
class TaskComparison:
    rows: int
    groups: int | None
    relabelled: int  # rows whose label differs between the runs; B's counts
    monitored: str
    metrics: dict[str, Difference]
    fixed: list[ChangedRow]  # the largest change first
    broken: list[ChangedRow]


@dataclass(frozen=True)
class Comparison:
    a: list[str]
    b: list[str]
    split: str
    held_out: dict[str, int]  # rows of the split: in a, in b, and in both
    parameters: dict[str, dict[str, list[Any]]]  # of those that changed, each side's values
    also_changed: list[str]
    tasks: dict[str, TaskComparison]


def verdict(metric: str, found: Difference) -> str:
    """How B stands to A."""
    if found.low is None or found.high is None:
        return "undefined"
    if found.low <= 0 <= found.high:
        return "the same" if found.low == found.high else "no clear difference"
    return "better" if merit(metric, found.difference) > 0 else "worse"


def compare_runs(a: list[Run], b: list[Run], split: str) -> Comparison:
    runs = a + b
    keys = _row_keys(runs)
    shared = reduce(pd.Index.intersection, keys[::-1])
    places = [own.get_indexer(shared) for own in keys]
    groups = _groups(runs, places)
    tasks = {runs[-1].task.name: _compare_task(runs, places, len(a), groups)}
    sizes = {"a": len(a[0].labels), "b": len(b[0].labels), "both": len(shared)}
    unlike = {"data": any(run.data != a[0].data for run in runs)}
    unlike["code or libraries"] = any(run.code != a[0].code for run in runs)
    names = [[run.name for run in side] for side in (a, b)]
    also = [what for what, differs in unlike.items() if differs]
    return Comparison(names[0], names[1], split, sizes, _changed_parameters(a, b), also, tasks)


def _changed_parameters(a: list[Run], b: list[Run]) -> dict[str, dict[str, list[Any]]]:
    flat = [[flatten(asdict(run.params)) for run in side] for side in (a, b)]
    changed = {}
    for name in dict.fromkeys(name for side in flat for params in side for name in params):
        of_a, of_b = ([params.get(name) for params in side] for side in flat)
        if any(value != of_a[0] for value in of_a + of_b):
            changed[name] = {"a": of_a, "b": of_b}
    return changed


def _row_keys(runs: list[Run]) -> list[pd.Index]:
    """Rows go by id. Mere row numbers shift when a file changes, and then rows go by content."""
    first = runs[0]
    same_ids = all(run.table.id == first.table.id for run in runs)
    if same_ids and (first.table.id or all(run.data == first.data for run in runs)):
        return [run.labels.index for run in runs]
    columns = sorted(set.intersection(*(set(run.inputs.columns) for run in runs)))
    if not columns:
        raise UserError(
            "The runs' rows cannot be paired: they have different data, and neither an id column "
            "nor stored inputs in common. Set data.id, and run both again."
        )
    contents = [run.inputs[columns].reset_index(drop=True) for run in runs]
    repeats = [cells.groupby(columns).cumcount() for cells in contents]
    return [
        pd.MultiIndex.from_frame(pd.concat(pair, axis=1))
        for pair in zip(contents, repeats, strict=True)
    ]


def _groups(runs: list[Run], places: list[np.ndarray]) -> np.ndarray | None:
    for run, place in zip(runs[::-1], places[::-1], strict=True):
        if run.groups is not None:
            cells = run.groups.iloc[place]
            # A row of no group is a group of its own.
            return np.where(cells == "", -1 - np.arange(len(cells)), pd.factorize(cells)[0])
    if grouped := [run.name for run in runs if run.table.split.group]:
        raise UserError(f"{grouped[0]} did not store its rows' groups. Run it again.")
    return None


def _compare_task(
    runs: list[Run], places: list[np.ndarray], runs_of_a: int, groups: np.ndarray | None
) -> TaskComparison:
    task, known = runs[-1].task, is_labelled(runs[-1].labels.iloc[places[-1]])
    if not known.any():
        raise UserError(
            "No labelled row of this split is held out in all of these runs, so there is nothing "
            "to pair. Give them the same data.split and data.split_seed."
        )
    labels, judged = [], []
    for run, place in zip(runs, places, strict=True):
        labels.append(run.labels.iloc[place[known]])
        judged.append((run.task, run.predictions.iloc[place[known]]))
    truth = labels[-1]

    units = np.arange(len(truth)) if groups is None else pd.factorize(groups[known])[0]
    scorers = [scorer(own, truth, predicted) for own, predicted in judged]
    differences = paired_differences(scorers[:runs_of_a], scorers[runs_of_a:], units)

    # Each side speaks through its median run for that row: for labels, the majority.
    errors = np.array([own.errors(truth, predicted) for own, predicted in judged])
    answers = np.array([own.said(predicted).to_numpy(dtype=object) for own, predicted in judged])
    by_error = [side.argsort(axis=0, kind="stable") for side in np.split(errors, [runs_of_a])]
    of_a, of_b = (order[len(order) // 2] for order in by_error)
    rows, of_b = np.arange(len(truth)), of_b + runs_of_a
    gains = errors[of_a, rows] - errors[of_b, rows]
    inputs = runs[-1].inputs.iloc[places[-1][known]].to_numpy()

    shown = task.shown(truth)

    def changed(gains: np.ndarray) -> list[ChangedRow]:
        ranked = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]
        return [
            ChangedRow(
                truth.index[row],
                shown.iloc[row],
                a=_spell(answers[of_a[row], row]),
                b=_spell(answers[of_b[row], row]),
                text=" / ".join(inputs[row]),
            )
            for row in ranked
        ]

    return TaskComparison(
        rows=len(truth),
        groups=None if groups is None else int(units.max()) + 1,
        relabelled=int(np.any([own.to_numpy() != truth.to_numpy() for own in labels], 0).sum()),
        monitored=monitored_metric(runs[-1].params.tasks[task.name]),
        metrics={
            metric: differences[metric]
            for metric in (*task.metrics, *differences)
            if metric in differences
        },
        fixed=changed(gains),
        broken=changed(-gains),
    )


def _spell(answer: str | float) -> str:
    return answer if isinstance(answer, str) else f"{answer:.6g}"

"""Tasks give features their meaning. A new kind is one module and one entry in KINDS."""

from dataclasses import asdict
from typing import Any

from samebits.config.extensions import ADDED, METRIC, TASK, look_up
from samebits.config.schema import TargetParams, TaskParams
from samebits.errors import UserError, choices
from samebits.tasks.base import Task
from samebits.tasks.classify import Classify
from samebits.tasks.correct import Correct
from samebits.tasks.grouped import GroupedRegress
from samebits.tasks.multilabel import MultiLabel
from samebits.tasks.regress import Regress
from samebits.tasks.relation import Relation
from samebits.tasks.tag import Tag

__all__ = ["Classify", "MultiLabel", "Regress", "Relation", "Task"]

KINDS: dict[str, type[Task]] = {
    own.kind: own for own in (Classify, Relation, MultiLabel, Regress, Tag, Correct)
}


def task_kind(params: TargetParams) -> type[Task]:
    if isinstance(params, TaskParams) and (params.group or params.parts):
        return GroupedRegress
    return look_up(TASK, params.kind, KINDS)


def monitored_metric(params: TaskParams) -> str:
    return _metrics(params, [params.monitor] if params.monitor else [], "monitor")[0]


def reported_metrics(params: TaskParams) -> list[str]:
    return _metrics(params, params.metrics, "report")


def _metrics(params: TaskParams, asked: list[str], purpose: str) -> list[str]:
    """Those that are asked for, or else all."""
    metrics = [*task_kind(params).metrics, *ADDED[METRIC]]
    for name in asked:
        if name not in metrics:
            raise UserError(
                f"A {params.kind} task has no metric {name!r} to {purpose}. "
                f"{choices(name, metrics)}"
            )
    return asked or metrics


def task_state(task: Task) -> dict[str, Any]:
    return {"kind": task.kind, **asdict(task)}


def restore_task(state: dict[str, Any]) -> Task:
    kind = look_up(TASK, state["kind"], KINDS | {GroupedRegress.kind: GroupedRegress})
    return kind(**{key: state[key] for key in state if key != "kind"})

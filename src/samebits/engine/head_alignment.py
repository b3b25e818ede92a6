"""Match an earlier model's heads to this run's tasks: by name, by label, and in the target's unit.

Shapes: G groups, P parts of the target, D features.
"""

import numpy as np
import torch

from samebits.engine.tensor_mapping import NO_MATCH, TensorMapping, match_values
from samebits.tasks.base import Task
from samebits.tasks.grouped import GroupedRegress
from samebits.tasks.regress import Regress


def align_heads(mapping: TensorMapping, old_tasks: list[Task], new_tasks: list[Task]) -> list[Task]:
    """Return the task that each head stands for after the alignment."""
    old_names, new_names = ([task.name for task in tasks] for tasks in (old_tasks, new_tasks))
    # A task is paired with the one of its name. Renamed tasks are paired in order.
    renamed = [name for name in old_names if name not in new_names]
    sources = [
        name if name in old_names else renamed.pop(0) if renamed else "" for name in new_names
    ]
    mapping.reorder_children("heads.", old_names, sources)
    return [
        _align_head(mapping, f"heads.{index}.", old_tasks[old_names.index(source)], task)
        if source
        else task
        for index, (source, task) in enumerate(zip(sources, new_tasks, strict=True))
    ]


def _align_head(mapping: TensorMapping, prefix: str, old: Task, new: Task) -> Task:
    if old.kind != new.kind or len(old.meaning) != len(new.meaning):
        return old
    indices = match_values(old.meaning[1:], new.meaning[1:])
    if NO_MATCH in indices:
        return old
    if indices != sorted(indices):
        has_row_per_label = hasattr(new, "labels") and new.outputs == len(indices)
        # A user's own head may have any layout.
        if not has_row_per_label or not type(new).__module__.startswith("samebits."):
            return old
        mapping.reindex(f"{prefix}weight", indices)
        mapping.reindex(f"{prefix}bias", indices)
    if type(new) in (Regress, GroupedRegress) and old.target == new.target:
        assert isinstance(old, Regress) and isinstance(new, Regress)
        _rescale_regression_head(mapping, prefix, old, new)
    return new


def _get_standardization(task: Regress) -> tuple[np.ndarray, np.ndarray]:
    """Return the (G + 1, P) means and the (G + 1,) scales. The last are of all rows."""
    if isinstance(task, GroupedRegress):
        return np.array(task.means), np.array(task.scales)
    return np.array([[task.mean]]), np.array([task.scale])


def _rescale_regression_head(
    mapping: TensorMapping, prefix: str, old: Regress, new: Regress
) -> None:
    """Keep the predictions as they were, although the target is standardized differently."""
    (old_means, old_scales), (new_means, new_scales) = map(_get_standardization, (old, new))
    if np.array_equal(old_means, new_means) and np.array_equal(old_scales, new_scales):
        return
    ratios = old_scales / new_scales
    offsets = (old_means - new_means) / new_scales[:, None]
    for name, offset in ((f"{prefix}weight", 0.0), (f"{prefix}bias", offsets[..., None])):
        tensor = mapping.weights[name]
        values = tensor.numpy().astype(np.float64).reshape(*old_means.shape, -1)  # (G + 1, P, D)
        values[:-1] += values[-1]  # A group's output is added to the shared one.
        values = values * ratios[:, None, None] + offset
        values[:-1] -= values[-1]
        mapping.weights[name] = torch.from_numpy(values).float().reshape(tensor.shape)
    if (name := f"{prefix}spreads") in mapping.weights:
        log_ratios = torch.from_numpy(np.log(ratios[:-1])).float()
        mapping.weights[name] = mapping.weights[name] + log_ratios

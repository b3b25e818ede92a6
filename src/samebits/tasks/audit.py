"""Point out what is legal in the rows, but probably not meant."""

import logging
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from samebits.config.schema import HELD_OUT, SPLITS
from samebits.data.cells import among, folded
from samebits.data.rows import Rows
from samebits.data.tabular.gathering import keys_and_times
from samebits.errors import listing
from samebits.tasks.base import Task, is_labelled
from samebits.tasks.fitting import Gathered
from samebits.tasks.grouped import GroupedRegress

log = logging.getLogger(__name__)


def audit(gathered: Gathered) -> dict[str, Any]:
    """Log each finding, and return them all in full."""
    main, *others = (_table(rows, gathered.tasks) for rows in gathered.tables)
    names = [rows.table.name for rows in gathered.tables[1:]]
    if database := gathered.database:
        main["related"] = database.audit(keys_and_times(gathered.tables[0]))
    return main | {"other_tables": dict(zip(names, others, strict=True))}


def _table(rows: Rows, tasks: list[Task]) -> dict[str, Any]:
    return {
        "repeated_from_training": _repeats(rows),
        "sharing_a_group": _shared_groups(rows),
        "tasks": {
            task.name: _labels(rows, task) for task in tasks if task.name in rows.table.tasks
        },
    }


def _repeats(rows: Rows) -> dict[str, list[str]]:
    """The ids of the held-out rows whose inputs a training row has too."""
    contents = pd.util.hash_pandas_object(rows.contents, index=False).set_axis(rows.targets.index)
    repeated, found = contents.isin(contents[rows.trained]), {}
    for split in HELD_OUT:
        own = rows.splits == split
        found[split] = ids = contents.index[repeated & own].tolist()
        if ids:
            log.warning(
                f"{len(ids):,} of the {own.sum():,} {split} rows repeat the inputs of a training "
                f"row, which flatters their score: ids {listing(ids, most=3)}."
            )
    return found


def _shared_groups(rows: Rows) -> dict[str, list[str]]:
    """Files that were split elsewhere may part a group, or a sentence's pairs of entities."""
    groups, found = rows.about.get("group", pd.Series("", rows.about.index)), {}
    shared = among(groups, groups[rows.trained]) & (groups != "")
    for split in HELD_OUT:
        found[split] = ids = groups.index[shared & (rows.splits == split)].tolist()
        if ids:
            data = rows.table.data
            what = "group" if data.split.group else "molecule" if data.structures else "sentence"
            log.warning(
                f"{len(ids):,} {split} rows share their {what} with a training row: ids "
                f"{listing(ids, most=3)}."
            )
    return found


def _labels(rows: Rows, task: Task) -> dict[str, Any]:
    cells = rows.targets[task.target]
    known = is_labelled(cells)
    if blank := int((~known).sum()):
        log.info(f"{blank:,} rows have no {task.target!r}, and are neither learnt nor scored.")
    spellings = defaultdict(list)
    for label in sorted(task.labels_in(cells[known])):
        spellings[folded(label)].append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    if alike:
        log.warning(
            f"These labels in {task.target!r} differ only by case or spaces, and count as "
            f"different: {'; '.join(map(listing, alike[:5]))}. data.replace can merge them."
        )
    trained, unseen = task.labels_in(cells[known & rows.trained]), {}
    for split in HELD_OUT:
        unseen[split] = sorted(task.labels_in(cells[known & (rows.splits == split)]) - trained)
        if unseen[split]:
            log.warning(
                f"The {split} rows have labels in {task.target!r} that no training row has, and "
                f"that can only be missed: {listing(unseen[split])}."
            )
    found = {"unlabelled": blank, "alike_labels": alike, "unseen_labels": unseen}
    if isinstance(task, GroupedRegress):
        return found | {"absent_groups": _absent_groups(rows, task, known)}
    return found


def _absent_groups(rows: Rows, task: GroupedRegress, known: np.ndarray) -> dict[str, list[str]]:
    every, found = task.groups_beside(rows.targets), {}
    for split in SPLITS:
        if (own := known & (rows.splits == split)).any():
            found[split] = sorted(every - task.groups_beside(rows.targets.loc[own, task.reads]))
        if found.get(split):
            fate = "can only be guessed" if split == "train" else "is left out of their score"
            log.warning(
                f"The {split} rows have no {task.group!r} {listing(found[split], most=20)}, so "
                f"that {fate}."
            )
    return found

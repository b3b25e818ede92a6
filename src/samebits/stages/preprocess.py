"""Read and split the rows, fit columns and tasks on the training rows, and encode every row.

dvc repro preprocess
"""

import logging

from samebits.config.layout import AUDIT
from samebits.config.schema import SPLITS, Params
from samebits.data.columns import Columns
from samebits.data.fields import Fields, Tally
from samebits.data.files import write_json
from samebits.data.rows import Rows
from samebits.data.table_files import EXTRA
from samebits.data.tabular.coder import log_dropped
from samebits.data.variants import UNUSED
from samebits.stages.prepared import save_fitted, save_fold, save_rows
from samebits.tasks.audit import audit
from samebits.tasks.column_fitting import (
    fit_fold_columns,
    sample_training_texts,
    validate_tokenizer,
)
from samebits.tasks.fitting import gather

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    gathered = gather(params.data, params.tasks, params.pretrain.side, params.folds)
    validate_tokenizer(sample_training_texts(gathered), params.model)
    for rows in gathered.tables:
        log.info(f"Rows{f' of {rows.table.data.train}' * bool(rows.table.name)}: {_counts(rows)}.")
        save_rows(rows)
    findings = audit(gathered)

    entries = []
    for number in range(1, len(gathered.folds) + 1):
        columns = fit_fold_columns(gathered, number, params.data, params.model)
        entries.append(save_fold(gathered, number, columns, tally := Tally()))
        if number == 1:
            write_json(AUDIT, findings | columns.report(tally) | {"dropped": _dropped(columns)})
    save_fitted(gathered, entries)


def _dropped(columns: Columns) -> dict[str, str]:
    dropped = {} if isinstance(columns, Fields) else columns.dropped
    log_dropped(dropped, " for the training rows")
    return dropped


def _counts(rows: Rows) -> str:
    parts = [f"{(rows.splits == split).sum():,} {split}" for split in SPLITS]
    if rows.about["fold"].any():
        parts[0] += f" in {len(rows.roles)} folds"
    if extra := (rows.splits == EXTRA).sum():
        unused = (rows.roles[0] == UNUSED).sum()
        whose = " in the first fold" * (len(rows.roles) > 1)
        parts.append(f"{extra:,} extra ({unused:,} left out{whose} as variants of held-out rows)")
    return ", ".join(parts)

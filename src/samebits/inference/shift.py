"""Detect input columns that differ so much from the training rows that predictions are void."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from samebits.config.schema import TARGET_TABLE
from samebits.data.columns import Columns
from samebits.data.fields import Fields, Tally
from samebits.data.files import read_json, write_json
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.scalars import MISSING_MARKER_PATTERN
from samebits.data.tabular.coder import UNSEEN, RowCoder
from samebits.data.tabular.columns import TableColumns
from samebits.data.tabular.related import DANGLING, FILLED, Related, format_link

BASELINES = "baselines.json"
BLANK, CHECKED = "shift_blank", "shift_checked"  # keys of a Tally, beside the column's name
MAX_FALSE_ALARM_RATE = 1e-5  # per column and table, for independent rows
MIN_EXCESS = 0.5  # the share of the rows that would be ordinary in training, and no longer are
MAX_LISTED_COLUMNS = 10
DEFAULT_DANGLING_SHARE = 0.5  # for formats 5 and 6
BLANK_PATTERN = rf"(?i)\s*({MISSING_MARKER_PATTERN.removeprefix('(?i)')})?\s*"


class DataShiftWarning(UserWarning):
    """An input column is blank, unseen, dangling or in other units, compared with training."""


@dataclass(frozen=True)
class Baseline:
    """The shares that are expected of ordinary rows. The defaults serve formats 1 to 6."""

    blank: float = 0.5
    unseen: float = 0.5


def fit_baselines(blocks: Iterable[pd.DataFrame], columns: Columns) -> dict[str, Baseline]:
    """`blocks` are the training rows."""
    # A new row is like a training row that was left out, so its value has been seen once less.
    max_unseen_counts = dict.fromkeys(_get_text_categories(columns), 1)
    if coder := _get_coder(columns):
        max_unseen_counts |= dict.fromkeys(coder.categories, coder.rare_count + 1)
    value_counts = {name: Counter[str]() for name in max_unseen_counts}
    tally, names = Tally(), get_used_columns(columns)
    for block in blocks:
        count_blanks(block, names, tally)
        for name in filter(block.columns.__contains__, value_counts):
            value_counts[name].update(block[name].tolist())
    baselines = {}
    for name in names:
        counts = value_counts.get(name, Counter()).items()
        unseen = sum(count for value, count in counts if value and count <= max_unseen_counts[name])
        # Laplace's rule keeps a share that was 0 in training from being impossible.
        shares = (
            (count + 1) / (tally[CHECKED, name] + 2) for count in (tally[BLANK, name], unseen)
        )
        baselines[name] = Baseline(*shares)
    return baselines


def save_baselines(directory: Path, baselines: dict[str, Baseline]) -> None:
    write_json(directory / BASELINES, {name: asdict(value) for name, value in baselines.items()})


def load_baselines(directory: Path) -> dict[str, Baseline]:
    stored = read_json(path) if (path := directory / BASELINES).is_file() else {}
    return {name: Baseline(**shares) for name, shares in stored.items()}


def get_used_columns(columns: Columns) -> list[str]:
    coder = _get_coder(columns)
    return [name for name in columns.names if not (coder and name in coder.dropped)]


def count_blanks(cells: pd.DataFrame, names: list[str], tally: Tally) -> None:
    """Count the blank cells and missing markers of the columns `names` that `cells` has."""
    for name in filter(cells.columns.__contains__, names):
        is_blank = cells[name].str.fullmatch(BLANK_PATTERN)
        tally[BLANK, name] += int(is_blank.sum())
        tally[CHECKED, name] += len(cells)


def describe_shift(columns: Columns, baselines: dict[str, Baseline], tally: Tally) -> str | None:
    """Return a message about what `count_blanks` and encoding have counted, if it is abnormal."""
    coder, findings = _get_coder(columns), {}
    text_categories = _get_text_categories(columns)
    for name in columns.names:
        if not (row_count := tally[CHECKED, name]):
            continue
        baseline, blank = baselines.get(name, Baseline()), tally[BLANK, name]
        unseen = tally["unknown" if name in text_categories else UNSEEN, name]
        if _is_excessive(blank, row_count, baseline.blank):
            findings[name] = f"{blank:,} of {row_count:,} cells are blank"
        elif _is_excessive(unseen, row_count, baseline.unseen):
            findings[name] = f"{unseen:,} of {row_count:,} values are unknown categories"
    if isinstance(columns, TableColumns) and columns.related:
        findings |= _describe_dangling_keys(columns.related, tally)
    return format_findings(findings | (coder.describe_shifts(tally) if coder else {}), "The input")


def _describe_dangling_keys(related: Related, input_tally: Tally) -> dict[str, str]:
    """By column. Replaced tables are judged here, since a later replacement may add their keys."""
    findings = {}
    for link in related.checked_links:
        is_input, link_name = link.source == TARGET_TABLE, format_link(link)
        tally = input_tally if is_input else related.table_tally
        dangling, filled = tally[DANGLING, link_name], tally[FILLED, link_name]
        expected_share = related.dangling_shares.get(link_name, DEFAULT_DANGLING_SHARE)
        if filled and _is_excessive(dangling, filled, expected_share):
            column = link.source_column if is_input else f"{link.source}.{link.source_column}"
            findings[column] = f"{dangling:,} of {filled:,} keys match no row of {link.table}"
    return findings


def format_findings(findings: dict[str, str], subject: str) -> str | None:
    """`findings` has a description for each column's name."""
    if not findings:
        return None
    parts = [f"In column {name!r}, {finding}." for name, finding in findings.items()]
    if (omitted := len(parts) - MAX_LISTED_COLUMNS) > 0:
        parts[MAX_LISTED_COLUMNS:] = [f"{omitted:,} more columns differ."]
    return (
        f"{subject} differs from the training rows, so the results may be wrong. "
        f"{' '.join(parts)} Check the units and the contents, or train on such rows."
    )


def _is_excessive(count: int, row_count: int, expected_share: float) -> bool:
    share = count / row_count
    if share < expected_share + MIN_EXCESS * (1 - expected_share):
        return False
    # The Chernoff bound on the binomial tail is exp(-row_count * divergence).
    pairs = ((share, expected_share), (1 - share, 1 - expected_share))
    divergence = sum(actual * math.log(actual / expected) for actual, expected in pairs if actual)
    return row_count * divergence > -math.log(MAX_FALSE_ALARM_RATE)


def _get_coder(columns: Columns) -> RowCoder | None:
    return columns.coder if isinstance(columns, TableColumns | MoleculeColumns) else None


def _get_text_categories(columns: Columns) -> set[str]:
    """The category columns that a model for text embeds."""
    fields = columns.fields if isinstance(columns, TableColumns) else columns
    vocabularies = fields.vocabularies if isinstance(fields, Fields) else {}
    return {name for name, vocabulary in vocabularies.items() if vocabulary.kind == "category"}

"""Detect an input column that is the target under another name, code or unit."""

import numpy as np
import pandas as pd

from samebits.data.scalars import is_missing_marker, normalize_scalar
from samebits.project.guess_types import rough_numbers

MIN_AGREEMENT = 0.95  # A few cells of a copy may be stale or mistyped.
MIN_PARTIAL_ROWS = 40  # to judge a column by its filled cells alone
MIN_AFFINE_VALUES, MIN_MONOTONIC_VALUES = 10, 100  # distinct ones, to rule out chance
AFFINE_TOLERANCE = 1e-3  # of the column's interquartile range, for rounding
ROUNDING_TOLERANCE = 0.75  # of the rounding step: half of it, and the error of the fitted line
MIN_STEPS_PER_RANGE = 5  # in the interquartile range; a coarser column is a binning
MAX_RECODED_VALUES = 20  # that may map many-to-one onto the classes
MIN_SENTINEL_ROWS = 5
MISSING = -1  # the code of a blank cell or a missing marker


def determines_target(column: pd.Series, target: pd.Series, *, many_to_one: bool = False) -> bool:
    """Whether `column` is a copy of `target`. Both hold text, and are aligned by position.

    A copy has one value for each class, has a blank or a sentinel value for exactly one class, or
    is a strictly monotonic or (rounded) affine function of a numeric target. With `many_to_one`, up
    to MAX_RECODED_VALUES values may share the classes. Rows with a blank target are ignored.
    """
    column_codes, column_values = _factorize(column)
    target_codes, target_values = _factorize(target)
    if min(len(column_values), len(target_values)) >= MIN_AFFINE_VALUES:
        numbers = _parse_numbers(target_values)[target_codes]
        if np.isfinite(numbers).any() and _is_numeric_copy(
            _parse_numbers(column_values)[column_codes], numbers
        ):
            return True
    if 2 * len(target_values) >= len(target):  # It has no classes to recode.
        return False
    is_labelled = np.array([bool(value.strip()) for value in target_values])[target_codes]
    inputs = _normalize_codes(column_values)[column_codes[is_labelled]]
    labels = _normalize_codes(target_values)[target_codes[is_labelled]]
    if _is_recoding(inputs, labels, many_to_one) or _has_class_sentinel(inputs, labels):
        return True
    is_compared = (inputs != MISSING) & (labels != MISSING)
    return MIN_PARTIAL_ROWS <= int(is_compared.sum()) < len(inputs) and _is_recoding(
        inputs[is_compared], labels[is_compared], many_to_one
    )


def restates_target(column: pd.Series, target: pd.Series, many_to_one: bool = False) -> bool:
    """The stricter test for the target's own table, where a strong predictor is plausible: `column`
    equals `target`, or recodes its classes without exception."""
    column_codes, column_values = _factorize(column)
    target_codes, target_values = _factorize(target)
    if len(column_values) != len(target_values) and not many_to_one:
        return False
    pair_count = len(np.unique(column_codes * len(target_values) + target_codes))
    is_function = pair_count == len(column_values)
    return is_function and (2 * pair_count < len(column) or column_values == target_values)


def _factorize(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(cells.array)
    return codes, values.tolist()


def _normalize_codes(values: list[str]) -> np.ndarray:
    """Return a code for each of `values`, equal for the spellings of one scalar."""
    codes: dict[str, int] = {}
    return np.array(
        [
            MISSING
            if is_missing_marker(value)
            else codes.setdefault(normalize_scalar(value.strip()), len(codes))
            for value in values
        ],
        dtype=np.int64,
    )


def _is_recoding(inputs: np.ndarray, labels: np.ndarray, many_to_one: bool) -> bool:
    # Where most values are unique, any column maps to the labels.
    _, codes, counts = np.unique(inputs, return_inverse=True, return_counts=True)
    if 2 * len(counts) >= len(inputs) or not _is_predictable(labels, inputs):
        return False
    if _is_predictable(inputs, labels):
        return True
    # The few rows of a rare class may each have a unique value by chance.
    is_repeated = counts[codes] > 1
    return (
        many_to_one
        and len(counts) <= MAX_RECODED_VALUES
        and _is_predictable(labels[is_repeated], inputs[is_repeated])
    )


def _has_class_sentinel(inputs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the blank, or the mode (such as 0 or 9999-12-31), occurs in exactly one class."""
    if not len(inputs):
        return False
    for is_sentinel in (inputs == MISSING, inputs == _find_mode(inputs)):
        if is_sentinel.sum() >= MIN_SENTINEL_ROWS:
            is_in_class = labels == _find_mode(labels[is_sentinel])
            if _is_recoding(is_sentinel, is_in_class, many_to_one=False):
                return True
    return False


def _find_mode(codes: np.ndarray) -> int:
    values, counts = np.unique(codes, return_counts=True)
    return int(values[counts.argmax()])


def _is_predictable(outcomes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether `groups` remove MIN_AGREEMENT of the errors of always guessing the mode.

    This is Goodman and Kruskal's lambda, which class imbalance does not inflate. A group's first
    row is no evidence, because it agrees with itself.
    """
    outcomes, groups = (np.unique(codes, return_inverse=True)[1] for codes in (outcomes, groups))
    outcome_count = outcomes.max() + 1
    pairs, pair_counts = np.unique(groups * outcome_count + outcomes, return_counts=True)
    mode_counts = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(mode_counts, pairs // outcome_count, pair_counts)
    error_rate = (len(outcomes) - mode_counts.sum()) / max(len(outcomes) - len(mode_counts), 1)
    baseline_rate = 1 - np.bincount(outcomes).max() / len(outcomes)
    return bool(baseline_rate > 0 and error_rate <= (1 - MIN_AGREEMENT) * baseline_rate)


def _parse_numbers(values: list[str]) -> np.ndarray:
    """NaN where a value is no number."""
    try:  # Most columns are this plain, and it is many times faster.
        return np.array([value or "nan" for value in values], dtype=np.float64)
    except ValueError:
        return rough_numbers(pd.Series(values, dtype="str")).to_numpy(np.float64)


def _is_numeric_copy(inputs: np.ndarray, labels: np.ndarray) -> bool:
    is_finite = np.isfinite(inputs) & np.isfinite(labels)
    inputs, labels = inputs[is_finite], labels[is_finite]
    # One row for each distinct label, in order, so that a frequent label such as 0 counts once.
    distinct_labels, first_rows = np.unique(labels, return_index=True)
    if len(distinct_labels) < MIN_AFFINE_VALUES:
        return False
    ordered = inputs[first_rows]
    if len(ordered) >= MIN_MONOTONIC_VALUES:
        steps = np.diff(ordered)
        if max((steps > 0).mean(), (steps < 0).mean()) >= MIN_AGREEMENT:
            return True
    # Medians fit the line, so that the few differing cells do not tilt it.
    half = len(ordered) // 2
    rises, runs = (values[half:] - values[:-half] for values in (ordered, distinct_labels))
    slope = np.median(rises / runs)
    residuals = ordered - slope * distinct_labels
    lower, upper = np.quantile(ordered, [0.25, 0.75])
    tolerance = AFFINE_TOLERANCE * (upper - lower)
    rounding_step = np.diff(np.unique(ordered)).min(initial=np.inf)
    if MIN_STEPS_PER_RANGE * rounding_step <= upper - lower:
        tolerance = max(tolerance, ROUNDING_TOLERANCE * rounding_step)
    is_on_line = abs(residuals - np.median(residuals)) < tolerance
    return bool(slope and is_on_line.mean() >= MIN_AGREEMENT)

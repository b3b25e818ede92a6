"""Count the values that do not fit a column's training distribution, as other units would not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from samebits.data.fields import Tally
from samebits.data.tabular.scales import FEWEST_KNOTS

# The keys of a Tally, beside the column's name.
FILLED, NONZERO, EXTREME, OUTSIDE, SMALL, LARGE = (
    f"range_{name}" for name in ("filled", "nonzero", "extreme", "outside", "small", "large")
)
DISTINCT = "_distinct"  # appended to a key, for the number of distinct values that it counted

MAGNITUDE_FACTOR = 5.0  # between a value and the typical training value, to suggest other units
TAIL_SHARE = 0.15  # of the training magnitudes, at either end
DATE_MARGIN_DAYS = 5 * 366  # Later dates are what a model is normally used on.
MIN_DISTINCT = 10  # Fewer values, such as one new year, are no evidence of other units.
MIN_EXTREME_SHARE, MIN_OUTSIDE_SHARE, MIN_MAGNITUDE_SHARE = 0.25, 0.25, 0.9


@dataclass(frozen=True)
class TrainingRange:
    """Derived from the knots of a `Scale`, so a model of any format has it."""

    minimum: float
    maximum: float
    extreme_below: float  # Beyond these, a single value is evidence enough.
    extreme_above: float
    small_below: float  # These two bound the absolute values.
    large_above: float
    is_date: bool

    @classmethod
    def from_knots(cls, knots: list[float], is_date: bool) -> Self:
        minimum, maximum = knots[0], knots[-1]
        span = maximum - minimum
        margin = max(2 * span, DATE_MARGIN_DAYS if is_date else 0.0)
        if not margin:
            return cls(minimum, maximum, -np.inf, np.inf, 0.0, np.inf, is_date)
        lower, upper = minimum - margin, maximum + margin
        if is_date:
            return cls(minimum, maximum, lower, upper, 0.0, np.inf, is_date)
        magnitudes = sorted(abs(knot) for knot in knots if knot)
        # Values that keep their distance from 0 come close to it only in larger units.
        if minimum > (knots[1] - minimum) / 4 and len(knots) >= FEWEST_KNOTS:
            lower = max(lower, minimum / MAGNITUDE_FACTOR)
        tail, typical = int(TAIL_SHARE * len(magnitudes)), magnitudes[len(magnitudes) // 2]
        small = min(typical / MAGNITUDE_FACTOR, magnitudes[tail + 1 if tail else 0])
        large = max(typical * MAGNITUDE_FACTOR, magnitudes[-1 - tail])
        return cls(minimum, maximum, lower, upper, small, large, is_date)

    def count(self, column: str, values: np.ndarray, tally: Tally) -> None:
        """Add `values`, which are NaN where blank, to `tally`."""
        values = values[~np.isnan(values)]
        tally[FILLED, column] += len(values)
        is_extreme = (values < self.extreme_below) | (values > self.extreme_above)
        tally[EXTREME, column] += int(np.count_nonzero(is_extreme))
        if self.is_date or len(values) < MIN_DISTINCT:
            return
        magnitudes = abs(values[values != 0])
        tally[NONZERO, column] += len(magnitudes)
        for key, selected in (
            (OUTSIDE, values[(values < self.minimum) | (values > self.maximum)]),
            (SMALL, magnitudes[magnitudes < self.small_below]),
            (LARGE, magnitudes[magnitudes > self.large_above]),
        ):
            tally[key, column] += len(selected)
            tally[key + DISTINCT, column] += len(np.unique(selected))

    def describe_shift(self, column: str, tally: Tally) -> str | None:
        """Return what is wrong with the values that `count` saw, or None if they are ordinary."""
        filled, nonzero = tally[FILLED, column], tally[NONZERO, column]
        extent = f"{self._format(self.minimum)} to {self._format(self.maximum)}"

        def exceeds(key: str, count: float) -> bool:
            return tally[key + DISTINCT, column] >= MIN_DISTINCT and tally[key, column] >= count

        if exceeds(OUTSIDE, MIN_OUTSIDE_SHARE * nonzero):
            return (
                f"{tally[OUTSIDE, column]:,} of {filled:,} values are outside the training "
                f"range, {extent}"
            )
        if tally[EXTREME, column] > MIN_EXTREME_SHARE * filled:
            return (
                f"{tally[EXTREME, column]:,} of {filled:,} values are far outside the training "
                f"range, {extent}"
            )
        for key, comparison in ((SMALL, "smaller"), (LARGE, "larger")):
            if exceeds(key, MIN_MAGNITUDE_SHARE * nonzero):
                return (
                    f"{tally[key, column]:,} of {nonzero:,} nonzero values are over "
                    f"{MAGNITUDE_FACTOR:g} times {comparison} than is typical of the training "
                    f"range, {extent}"
                )
        return None

    def _format(self, value: float) -> str:
        return str(np.datetime64(int(value // 1), "D")) if self.is_date else f"{value:.6g}"

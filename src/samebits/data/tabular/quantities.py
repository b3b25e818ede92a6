"""Numbers, dates and places. Each gives the model one or more scaled numbers, called parts."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from samebits.config.schema import DATE, LATITUDE, LONGITUDE, NUMBER, DataParams
from samebits.data.fields import Tally
from samebits.data.numbers import floats
from samebits.data.tabular.ranges import TrainingRange
from samebits.data.tabular.scales import Scale
from samebits.data.times import DAY, Clock
from samebits.errors import UserError

GOLDEN = (1 + 5**0.5) / 2
# The axes of an icosahedron. Wherever the places are, these cut them in several directions, and
# have no seam at the date line.
AXES = [np.roll([0, 1, sign * GOLDEN], turn) for sign, turn in itertools.product((1, -1), range(3))]
LARGEST_DEGREES = (90, 360)
VALUE_PARTS = {NUMBER: ["value"], DATE: ["time"], LATITUDE: ["latitude", "longitude"]}

Parts = dict[str, np.ndarray]  # NaN where a cell is blank


@dataclass(frozen=True)
class Quantity:
    """Its fields are saved as JSON."""

    kind: str  # number, date or latitude
    columns: list[str]  # a latitude's longitude too
    clock: Clock | None
    scales: dict[str, Scale]  # of the parts that vary

    @classmethod
    def fit(cls, kind: str, columns: list[str], cells: pd.DataFrame, data: DataParams) -> Self:
        clock = Clock.of_dates(cells[columns[0]], data.date_format) if kind == DATE else None
        blank = cls(kind, columns, clock, {})
        scales: dict[str, Scale] = {}
        for name, values in blank.parts(cells).items():
            known = values[~np.isnan(values)]
            # That a cell is blank says something too, but once is enough.
            if known.size and (np.ptp(known) or (known.size < values.size and not scales)):
                scales[name] = Scale.fit(known, data.scaling)
        return replace(blank, scales=scales)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        scales = {name: Scale(**scale) for name, scale in state["scales"].items()}
        clock = state["clock"] and Clock(**state["clock"])
        return cls(state["kind"], state["columns"], clock, scales)

    @cached_property
    def ranges(self) -> dict[str, tuple[str, TrainingRange]]:
        """By column: the part that is its value, and the training range of that part."""
        parts = VALUE_PARTS[self.kind]
        return {
            column: (part, TrainingRange.from_knots(self.scales[part].knots, self.kind == DATE))
            for column, part in zip(self.columns, parts, strict=True)
            if part in self.scales
        }

    def encode(self, cells: pd.DataFrame, tally: Tally) -> list[np.ndarray]:
        """Values that do not fit the training range are counted in `tally`."""
        parts = self.parts(cells)
        for column, (part, training_range) in self.ranges.items():
            training_range.count(column, parts[part], tally)
        return [scale(parts[name]) for name, scale in self.scales.items()]

    def parts(self, cells: pd.DataFrame) -> Parts:
        if self.clock:
            return _calendar(self.clock.read(cells[self.columns[0]], blanks=True))
        if self.kind == NUMBER:
            return {"value": floats(cells[self.columns[0]])}
        return _place(cells[self.columns])


def quantities_in(types: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Each one's kind and columns. The n-th latitude goes with the n-th longitude."""
    longitudes = (name for name, kind in types.items() if kind == LONGITUDE)
    for name, kind in types.items():
        if kind in (NUMBER, DATE, LATITUDE):
            yield kind, [name, next(longitudes)] if kind == LATITUDE else [name]


def _calendar(times: np.ndarray) -> Parts:
    def since(unit: str) -> np.ndarray:
        return (times - times.astype(f"M8[{unit}]")) / np.timedelta64(1, "D")

    days = (times - np.datetime64(0, "s")) / np.timedelta64(DAY, "s")
    weekday = (days + 3) % 7  # 1970 began on a Thursday.
    month = (times.astype("M8[M]") - times.astype("M8[Y]")) / np.timedelta64(1, "M")
    parts = {"time": days, "month": month, "day": since("M") // 1, "weekday": weekday // 1}
    parts["hour"] = since("D") * 24
    for name, turns in {
        "year": since("Y") / 365.25,
        "week": weekday / 7,
        "day": since("D"),
    }.items():
        parts |= {f"{name}_{f.__name__}": f(2 * np.pi * turns).round(9) for f in (np.sin, np.cos)}
    return parts


def _place(cells: pd.DataFrame) -> Parts:
    latitude, longitude = degrees = [floats(own) for _, own in cells.items()]
    for name, values, most in zip(cells, degrees, LARGEST_DEGREES, strict=True):
        if (wrong := values[abs(values) > most]).size:
            raise UserError(
                f"The column {name!r} holds {wrong[0]:g}, beyond {most} degrees. Mend it, list it "
                "in data.missing, or make the latitude and the longitude numbers."
            )
    north, east = np.radians(latitude), np.radians(longitude)
    x, y, z = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    along = {f"axis_{n}": (a * x + b * y + c * z).round(12) for n, (a, b, c) in enumerate(AXES)}
    return {"latitude": latitude, "longitude": longitude} | along

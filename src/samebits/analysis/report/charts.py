"""Draw charts as SVG."""

import math
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from markupsafe import Markup

from samebits.analysis.report.markup import tag

WIDTH, HEIGHT = 540, 280
LEFT, RIGHT, TOP, BOTTOM = 64, 16, 10, 40
TICKS = 5


def svg(width: float, height: float, label: str, *marks: Markup) -> Markup:
    box = f"0 0 {width:.0f} {height:.0f}"
    return tag("svg", *marks, viewBox=box, width=width, height=height, role="img", aria_label=label)


def text(words: object, x: float, y: float, anchor: str = "middle", **attributes: object) -> Markup:
    return tag("text", words, x=x, y=y, text_anchor=anchor, **attributes)


def text_width(words: str) -> float:
    """A generous guess, in pixels."""
    return sum(11.5 if east_asian_width(letter) in "WF" else 6.6 for letter in words)


class Scale:
    """From values to pixels, between round ends."""

    def __init__(self, values: np.ndarray, first: float, last: float) -> None:
        low, high = float(values.min()), float(values.max())
        if high - low <= 1e-9 * abs(high):
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        unit = 10 ** math.floor(math.log10((high - low) / TICKS))
        step = next(n * unit for n in (1, 2, 5, 10, 20) if n * unit * (TICKS + 1) >= high - low)
        self.ticks = step * np.arange(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)
        self.pixels = first, last

    def __call__(self, values: np.ndarray | float) -> Any:
        return np.interp(values, self.ticks[[0, -1]], self.pixels)


class Chart:
    """`x` and `y` hold values that the axes must cover."""

    def __init__(self, x: np.ndarray, y: np.ndarray, x_name: str, y_name: str) -> None:
        self.x, self.y = Scale(x, LEFT, WIDTH - RIGHT), Scale(y, HEIGHT - BOTTOM, TOP)
        self.label, middle = f"{y_name} by {x_name}", (TOP + HEIGHT - BOTTOM) / 2
        self.marks = [
            text(x_name, (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 5),
            text(y_name, 0, 0, transform=f"translate(11 {middle}) rotate(-90)"),
        ]
        for tick in self.x.ticks:
            self.marks.append(text(f"{tick + 0:.6g}", float(self.x(tick)), HEIGHT - BOTTOM + 16))
        for tick in self.y.ticks:
            self.line(self.x.ticks[[0, -1]], np.array([tick, tick]), "#e6e8ec", stroke_width=1)
            self.marks.append(text(f"{tick + 0:.6g}", LEFT - 6, float(self.y(tick)) + 4, "end"))

    def line(self, x: np.ndarray, y: np.ndarray, colour: str, **attributes: object) -> None:
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(self.x(x), self.y(y), strict=True))
        look = {"fill": "none", "stroke": colour, "stroke_width": 1.6} | attributes
        self.marks.append(tag("polyline", points=points, **look))

    def dot(self, x: float, y: float, hint: str, radius: float, **attributes: object) -> None:
        place = {"cx": float(self.x(x)), "cy": float(self.y(y)), "r": radius}
        self.marks.append(tag("circle", tag("title", hint), **place, **attributes))

    def bar(self, left: float, right: float, height: float, hint: str, colour: str) -> None:
        x, y = float(self.x(left)), float(self.y(height))
        size = {"width": max(float(self.x(right)) - x - 1, 1), "height": float(self.y(0)) - y}
        self.marks.append(tag("rect", tag("title", hint), x=x, y=y, fill=colour, **size))

    def key(self, names: dict[str, str]) -> None:
        """Name each colour, along the top."""
        for place, (name, colour) in enumerate(reversed(names.items())):
            x = WIDTH - RIGHT - 46 * place
            self.marks.append(text(name, x, TOP + 12, "end", class_="name", style=f"fill:{colour}"))

    def drawn(self) -> Markup:
        return svg(WIDTH, HEIGHT, self.label, *self.marks)

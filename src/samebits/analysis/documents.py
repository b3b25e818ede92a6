"""Write tables for a terminal or as Markdown. In both, users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

LONGEST_CELL = 60


@dataclass(frozen=True)
class Plain:
    def quote(self, text: object, longest: int = LONGEST_CELL) -> str:
        """One short line, with no character that a terminal would obey."""
        line = " ".join(str(text).split())
        line = line if len(line) <= longest else line[: longest - 3] + "..."
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)

    def heading(self, text: str) -> str:
        return f"{text}\n{'=' * len(text)}"

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
        return tabulate(rows, header, disable_numparse=True)


@dataclass(frozen=True)
class Markdown(Plain):
    def quote(self, text: object, longest: int = LONGEST_CELL) -> str:
        """A code span holds no link, image, mention or HTML."""
        line = super().quote(text, longest)
        fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
        padding = " " * ("`" in line)
        return f"{fence}{padding}{line}{padding}{fence}" if line else ""

    def heading(self, text: str) -> str:
        return f"### {text}"

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
        def line(cells: Sequence[object]) -> str:
            # A bar ends a cell even inside a code span, unless an odd run of backslashes leads it.
            escaped = (re.sub(r"(\\*)\|", r"\1\1\\|", str(cell)) for cell in cells)
            return f"| {' | '.join(escaped)} |"

        return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def number(value: float | None, spec: str = ".4g") -> str:
    return "undefined" if value is None else format(value, spec)

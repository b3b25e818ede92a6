"""Build HTML. Any text that is not `Markup` already is escaped."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

LONGEST_TEXT = 400


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An underscore in an attribute's name stands for a dash, or at its end for nothing."""
    pairs = (
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), _spelt(value))
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, join(pairs), join(children))


def join(parts: Iterable[object]) -> Markup:
    return Markup().join(parts)  # type: ignore[arg-type]


def figure(title: str, note: str, *content: object, wide: bool = False) -> Markup:
    caption = tag("figcaption", tag("h3", title), tag("p", note))
    return tag("figure", caption, *content, class_="wide" if wide else "half") + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """A number is set to the right, and None is undefined."""
    body = [list(row) for row in rows]
    kinds = [_kind(cell) for cell in body[0]] if body else ["text"] * len(header)
    head = tag("tr", *(tag("th", name, class_=k) for name, k in zip(header, kinds, strict=True)))
    lines = (tag("tr", *(tag("td", shown(x), class_=_kind(x)) for x in row)) + "\n" for row in body)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *lines)), class_="scroll")


def shown(value: object) -> object:
    if value is None:
        return tag("i", "undefined")
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 10 or not value else f"{value:.5g}"
    return f"{value:,}" if isinstance(value, int) else value


def short(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _kind(cell: object) -> str:
    return "text" if isinstance(cell, str) else "number"


def _spelt(value: object) -> object:
    return f"{round(value, 2):g}" if isinstance(value, float) else value

"""The confusion matrix, with each row divided by its total."""

from collections import Counter
from collections.abc import Iterator

from markupsafe import Markup

from samebits.analysis.report.charts import svg, text, text_width
from samebits.analysis.report.markup import figure, short, table, tag
from samebits.analysis.report.style import BLUE, RED

MOST_CLASSES = 100
MOST_PAIRS = 30
LONGEST_NAME = 36
SIDE, SMALLEST_CELL, LARGEST_CELL = 900, 12, 34
NUMBERED_CELL = 22  # From this size on, a cell has room for its figure.


def confusion(pairs: list[tuple[str, str]]) -> Iterator[Markup]:
    counts, totals = Counter(pairs), Counter(actual for actual, _ in pairs)
    if not counts:
        return
    wrong = sorted((pair for pair in counts if pair[0] != pair[1]), key=lambda p: (-counts[p], p))
    labels = sorted({label for pair in counts for label in pair})
    note = "Each row's percentages: blue is right, red is wrong. Point at a cell for its count."
    if len(labels) > MOST_CLASSES:
        note += f" Of {len(labels):,} labels, these are the {MOST_CLASSES} most confused."
        ranked = dict.fromkeys([*(label for pair in wrong for label in pair), *labels])
        labels = sorted(list(ranked)[:MOST_CLASSES])
    yield figure("Confusion matrix", note, _grid(labels, counts, totals), wide=len(labels) > 10)
    if wrong:
        rows = (
            (short(a, 60), short(p, 60), counts[a, p], counts[a, p] / totals[a])
            for a, p in wrong[:MOST_PAIRS]
        )
        header = ["Actual", "Predicted", "Rows", "Share"]
        yield figure(
            "Commonest confusions", "The share is of the actual label.", table(header, rows)
        )


def _grid(labels: list[str], counts: Counter[tuple[str, str]], totals: Counter[str]) -> Markup:
    cell = min(max(SIDE // len(labels), SMALLEST_CELL), LARGEST_CELL)
    names = [short(label, LONGEST_NAME) for label in labels]
    margin, side = 24 + max(map(text_width, names)), cell * len(labels)
    starts = {label: margin + cell * place for place, label in enumerate(labels)}
    middle = margin + side / 2
    marks = [
        text("predicted", middle, 10, class_="name"),
        text("actual", 0, 0, class_="name", transform=f"translate(10 {middle:.0f}) rotate(-90)"),
    ]
    for place, (name, start) in enumerate(zip(names, starts.values(), strict=True)):
        at = start + cell / 2 + 4
        marks.append(text(name, margin - 5, at, "end"))
        marks.append(text(name, 5 - margin, at, "start", transform="rotate(-90)"))
        if place % 2 == 0:  # Stripes lead the eye from a cell to its names.
            look = {"fill": "#5b6470", "fill_opacity": 0.05}
            marks.append(tag("rect", x=margin, y=start, width=side, height=cell, **look))
            marks.append(tag("rect", x=start, y=margin, width=cell, height=side, **look))
    for (actual, predicted), count in sorted(counts.items()):
        if actual in starts and predicted in starts:
            x, y, share = starts[predicted], starts[actual], count / totals[actual]
            hint = f"{short(actual, 80)} → {short(predicted, 80)}: {count:,} ({share:.1%})"
            strength = 0.1 + 0.9 * share**0.6  # so that a few percent still show
            look = {"fill": BLUE if actual == predicted else RED, "fill_opacity": strength}
            marks.append(tag("rect", tag("title", hint), x=x, y=y, width=cell, height=cell, **look))
            if cell >= NUMBERED_CELL:
                shade, percent = "light" if strength > 0.6 else "", round(100 * share) or "<1"
                look = {"class_": shade, "pointer_events": "none"}
                marks.append(text(percent, x + cell / 2, y + cell / 2 + 4, "middle", **look))
    return svg(margin + side + 2, margin + side + 2, "Confusion matrix", *marks)

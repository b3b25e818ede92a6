"""A map of some rows' vectors."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from samebits.analysis.report.charts import svg, text, text_width
from samebits.analysis.report.markup import figure, short, tag
from samebits.analysis.report.style import BLUE, colour
from samebits.analysis.report.subject import Subject
from samebits.tasks.base import is_labelled
from samebits.tasks.regress import Regress
from samebits.tasks.words import WordTask

WIDTH, HEIGHT, MARGIN = 1160, 620, 24


def vector_map(subject: Subject, places: np.ndarray) -> Markup:
    """`places` holds a point for each of the subject's mapped rows."""
    rows, task = subject.rows.iloc[subject.mapped], subject.task
    shares = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(min=1e-9)
    points = MARGIN + shares.astype(float) * (WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN)
    note = f"{len(rows):,} rows by t-SNE{', from the first fold' * (subject.split == 'oof')}."
    hints = [f"{short(name, 40)}\n" for name in rows["own_id"]]
    colours, wrong, names = [BLUE] * len(rows), np.zeros(len(rows), dtype=bool), []

    if task and subject.predictions is not None and not isinstance(task, WordTask):
        predictions, known = subject.predictions.iloc[subject.mapped], is_labelled(rows["label"])
        predicted = predictions[task.name].map(lambda x: x if isinstance(x, str) else f"{x:.5g}")
        labels = pd.Series(np.where(known, rows["label"], predicted))
        for row, pair in enumerate(zip(rows["label"], predicted, strict=True)):
            hints[row] += f"{short(pair[0], 60) or 'no label'}, predicted {short(pair[1], 60)}\n"
        if isinstance(task, Regress):
            ranks = pd.to_numeric(labels).rank(pct=True)
            colours = [f"hsl({250 - 215 * rank:.0f} 70% 45%)" for rank in ranks]
            note += " Low values are blue, and high ones orange."
        else:
            commonest = sorted((sizes := labels.value_counts()).index, key=lambda x: (-sizes[x], x))
            colours = [colour(number) for number in pd.Index(commonest).get_indexer(labels)]
            names = _names(points, labels.to_numpy(), commonest)
            if known.any():
                wrong[known] = task.errors(rows["label"][known], predictions[known]) > 0
            note += " The colour is the label, or else the prediction. Mistakes are hollow."

    dots = []
    for row, words in enumerate(subject.read(rows["place"].to_numpy())):
        look = {"fill": "white", "stroke": colours[row]} if wrong[row] else {"fill": colours[row]}
        (x, y), hint = points[row].tolist(), tag("title", hints[row], short(words, 160))
        dots.append(tag("circle", hint, cx=x, cy=y, r=3.6, **look) + "\n")
    drawn = svg(WIDTH, HEIGHT, "Map", tag("g", *dots, opacity=0.85, stroke_width=1.6), *names)
    return figure("Map of the vectors", f"{note} Point at a row to read it.", drawn, wide=True)


def _names(points: np.ndarray, labels: np.ndarray, commonest: list[str]) -> list[Markup]:
    """Each stands above its most central row, unless a commoner one is in the way."""
    marks: list[Markup] = []
    taken: list[tuple[float, float, float]] = []
    for label in commonest:
        own, name = points[labels == label], short(label, 30)
        x, y = own[np.abs(own[:, None] - own).sum(axis=(1, 2)).argmin()].tolist()
        half = text_width(name) / 2
        x = min(max(x, half), WIDTH - half)
        if all(abs(x - a) > half + other or abs(y - b) > 13 for a, b, other in taken):
            taken.append((x, y, half))
            marks.append(text(name, x, y - 7, class_="name"))
    return marks

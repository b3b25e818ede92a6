"""The figures for a task with labels."""

from collections import Counter

import numpy as np
from markupsafe import Markup

from samebits.analysis.report.charts import Chart
from samebits.analysis.report.markup import figure, short, table
from samebits.analysis.report.style import BLUE, GREY
from samebits.analysis.report.subject import Judged
from samebits.data.words.marks import marks_in
from samebits.tasks.labelling import Labelling
from samebits.tasks.multilabel import MultiLabel
from samebits.tasks.scoring import score
from samebits.tasks.words import OF_SPANS, WordTask

BINS = 10
MOST_CLASSES = 500


def per_class(task: Labelling, judged: Judged) -> Markup:
    labels = sorted({*task.labels, *task.labels_in(judged.cells)})
    actual, claimed = (task.flags(cells, labels) for cells in (judged.cells, judged.predicted))
    tallies = (flags.sum(axis=0).tolist() for flags in (actual & claimed, actual, claimed))
    rows = [
        (short(label, 60), n, _share(hits, said), _share(hits, n), _share(2 * hits, n + said))
        for label, hits, n, said in zip(labels, *tallies, strict=True)
    ]
    rows.sort(key=lambda row: (not row[1], row[-1] or 0))
    some = f" Only {MOST_CLASSES} of {len(rows):,} are listed." * (len(rows) > MOST_CLASSES)
    header = ["Label", "Rows", "Precision", "Recall", "F1"]
    return figure("Classes", f"The lowest F1 first.{some}", table(header, rows[:MOST_CLASSES]))


def per_label(task: WordTask, judged: Judged) -> Markup:
    scores = score(task, judged.cells, judged.predictions, added=())
    counts = Counter(mark.label for cell in judged.cells for mark in marks_in(cell))
    rows = (
        [short(label, 60), counts[label], *(scores[f"{name}_{label}"] for name in OF_SPANS)]
        for label in sorted({*task.labels, *counts})[:MOST_CLASSES]
    )
    return figure("Labels", "", table(["Label", "Spans", "F1", "Precision", "Recall"], rows))


def calibration(task: Labelling, judged: Judged) -> Markup:
    chances, right = task.chances(judged.predictions), task.flags(judged.cells, task.labels)
    what = "each label's probability"
    if not isinstance(task, MultiLabel):
        what, chosen = (
            "the predicted label's probability",
            task.flags(judged.predicted, task.labels),
        )
        chances, right = chances[chosen], right[chosen]
    chances, right = chances.ravel(), right.ravel()
    bins = (chances * BINS).astype(int).clip(max=BINS - 1)
    sizes = np.bincount(bins)
    said, true = (np.bincount(bins, x)[sizes > 0] / sizes[sizes > 0] for x in (chances, right))
    sizes, ends = sizes[sizes > 0], np.array([0.0, 1.0])

    chart = Chart(ends, ends, "probability", "share that is right")
    chart.line(ends, ends, GREY, stroke_dasharray="4 4")
    chart.line(said, true, BLUE)
    for x, y, size in zip(said, true, sizes, strict=True):
        hint = f"{size:,} predictions of about {x:.2f}, and {y:.0%} are right"
        chart.dot(x, y, hint, 2.5 + 7 * float(size / sizes.sum()) ** 0.5, fill=BLUE)
    error = np.average(np.abs(said - true), weights=sizes)
    note = (
        f"By {what}, in {BINS} bins; a dot's size is its share. Below the diagonal the model is "
        f"too sure. The expected calibration error is {error:.4f}."
    )
    return figure("Calibration", note, chart.drawn())


def confidence(task: Labelling, judged: Judged) -> np.ndarray:
    """How sure the model was of each row's worst mistake."""
    chances = task.chances(judged.predictions)
    if isinstance(task, MultiLabel):
        return np.abs(chances - task.flags(judged.cells, task.labels)).max(axis=1)
    return chances.max(axis=1)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

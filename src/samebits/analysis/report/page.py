"""Put the report's figures in order."""

from collections.abc import Iterable, Iterator

import numpy as np
from markupsafe import Markup

from samebits.analysis.report.confusion import confusion
from samebits.analysis.report.curves import curves
from samebits.analysis.report.labels import calibration, confidence, per_class, per_label
from samebits.analysis.report.markup import figure, join, short, table, tag
from samebits.analysis.report.residuals import residuals
from samebits.analysis.report.style import CSS
from samebits.analysis.report.subject import Judged, Subject
from samebits.analysis.report.tsne import tsne
from samebits.analysis.report.vector_map import vector_map
from samebits.engine.history import History
from samebits.metrics import OF_LABEL, Scores
from samebits.tasks.labelling import Labelling
from samebits.tasks.regress import Regress
from samebits.tasks.words import WordTask

SPLIT_NAMES = {
    "oof": "out-of-fold",
    "oof_mean": "mean of the folds",
    "oof_std": "their standard deviation",
    "valid": "validation",
    "train": "training",
}
HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\"><title>samebits report</title>"
)


def page(
    metrics: dict[str, dict[str, Scores]],
    by_fold: dict[str, list[Scores]],
    runs: dict[str, list[History]],
    subjects: list[Subject],
    most_mistakes: int,
) -> str:
    sections = [
        ("Metrics", join(_metrics(metrics, by_fold))),
        ("Learning curves", join(own for pair in runs.items() for own in curves(*pair))),
    ]
    # The tasks of one table share their vectors.
    places = {key: tsne(x) for key, x in {id(s.vectors): s.vectors for s in subjects}.items()}
    for subject in subjects:
        rows = f"{len(subject.rows):,} {SPLIT_NAMES.get(subject.split, subject.split)} rows"
        figures = [*_figures(judged, most_mistakes)] if (judged := subject.judged()) else []
        figures.append(vector_map(subject, places[id(subject.vectors)]))
        sections.append((f"{subject.task.name}: {rows}" if subject.task else rows, join(figures)))

    filled = [*enumerate(section for section in sections if section[1])]
    links = (tag("a", title, href=f"#part-{number}") for number, (title, _) in filled)
    parts = (tag("section", tag("h2", t), tag("div", x), id=f"part-{n}") for n, (t, x) in filled)
    body = tag("body", tag("h1", "samebits report"), tag("nav", *links), *parts)
    head = tag("head", HEAD, tag("style", Markup(CSS)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _metrics(
    metrics: dict[str, dict[str, Scores]], by_fold: dict[str, list[Scores]]
) -> Iterator[Markup]:
    for task in dict.fromkeys(task for tasks in metrics.values() for task in tasks):
        rows = {f"fold {n}": scores for n, scores in enumerate(by_fold.get(task, []), start=1)}
        rows |= {
            SPLIT_NAMES.get(split, split): x[task] for split, x in metrics.items() if task in x
        }
        every = dict.fromkeys(name for scores in rows.values() for name in scores)
        names = [name for name in every if not OF_LABEL.fullmatch(name)]
        listed = table(["Rows", *names], ([row, *map(x.get, names)] for row, x in rows.items()))
        note = "Other rows than the out-of-fold ones get the vote of all folds." * (task in by_fold)
        yield figure(task, note, listed, wide=len(names) > 3)


def _figures(judged: Judged, most_mistakes: int) -> Iterable[Markup]:
    task, errors = judged.task, judged.errors()
    title, measure, sizes = "Largest errors", "Error", errors
    if isinstance(task, Labelling):
        yield per_class(task, judged)
        yield calibration(task, judged)
        title, measure, sizes = "Most confident mistakes", "Probability", confidence(task, judged)
    if isinstance(task, WordTask):
        yield per_label(task, judged)
        title, measure = "Rows with the most mistakes", "Mistakes"
    if isinstance(task, Regress):
        yield from residuals(judged)
    else:
        yield from confusion(task.confusion(judged.cells, judged.predictions))

    wrong = np.flatnonzero(errors > 0)
    if len(worst := wrong[np.argsort(-sizes[wrong], kind="stable")][:most_mistakes]):
        own = judged.take(worst)
        texts = map(short, own.read(own.rows["place"].to_numpy()))
        cells = (own.rows["own_id"], task.shown(own.cells), own.predicted.tolist())
        columns = ([short(x, 60) if isinstance(x, str) else x for x in column] for column in cells)
        rows = zip(*columns, sizes[worst].tolist(), texts, strict=True)
        note = f"{len(worst):,} of {len(wrong):,}. Check their labels: some may be wrong."
        listed = table(["Id", "Actual", "Predicted", measure, "Text"], rows)
        yield figure(title, note, listed, wide=True)

"""Learning curves, with a line for each fold."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from samebits.analysis.report.charts import Chart
from samebits.analysis.report.markup import figure
from samebits.analysis.report.style import colour
from samebits.engine.history import TRAINED, History

POINTS = 80  # of a loss curve
MOST_NAMED = 10  # folds


def curves(stage: str, folds: list[History]) -> Iterator[Markup]:
    if not folds or not all(history.step for history in folds):
        return
    losses = [_smoothed(history) for history in folds]
    chart = _lines(losses, "loss")
    yield figure(f"{stage} loss", "Each point is the mean of a stretch of steps.", chart.drawn())

    names = dict.fromkeys(
        name for own in folds for scores in own.scores.values() for name in scores
    )
    monitored = folds[0].monitored
    for name in monitored or [name for name in names if name.endswith("loss")]:
        scored = [
            {step: x for step, own in history.scores.items() if (x := own.get(name)) is not None}
            for history in folds
        ]
        if not all(scored):
            continue
        lines = [_points(history, name) for history in folds]
        task, slash, metric = name.rpartition("/")
        trained = [_points(history, task + slash + TRAINED + metric) for history in folds]
        chart = _lines(lines, name, dashed=trained if all(map(len, trained)) else [])
        for number, (history, own) in enumerate(zip(folds, scored, strict=True)):
            best = history.best()[monitored.index(name)][0] if monitored else None
            for step, value in own.items():
                hint, radius = f"step {step}: {value:.4g}", 5 if step == best else 2.5
                chart.dot(step / history.steps_per_epoch, value, hint, radius, fill=colour(number))
        note = "The large dot is the best step." if monitored else f"{stage}."
        note += " Dashes are for training rows." * all(map(len, trained))
        yield figure(f"Validation {name}", note, chart.drawn())


def _points(history: History, name: str) -> np.ndarray:
    found = ((step, scores.get(name)) for step, scores in history.scores.items())
    return np.array([(step / history.steps_per_epoch, x) for step, x in found if x is not None])


def _smoothed(history: History) -> np.ndarray:
    epochs = np.arange(1, history.step + 1) / history.steps_per_epoch
    points = np.stack([epochs, [step.loss for step in history.steps]], axis=1)
    return np.array(
        [part.mean(axis=0) for part in np.array_split(points, min(POINTS, len(points)))]
    )


def _lines(lines: list[np.ndarray], name: str, dashed: Sequence[np.ndarray] = ()) -> Chart:
    """Each has (epoch, value) rows."""
    epochs, values = np.concatenate([*lines, *dashed]).T
    chart = Chart(np.append(epochs, 0), values, "epoch", name)
    for number, line in enumerate(lines):
        chart.line(line[:, 0], line[:, 1], colour(number))
    for number, line in enumerate(dashed):
        chart.line(line[:, 0], line[:, 1], colour(number), stroke_dasharray="4 4")
    if 1 < len(lines) <= MOST_NAMED:
        chart.key({f"fold {number + 1}": colour(number) for number in range(len(lines))})
    return chart

"""The figures for a task that predicts a number. A residual is the prediction less the actual."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup

from samebits.analysis.report.charts import Chart
from samebits.analysis.report.markup import figure, short, table
from samebits.analysis.report.style import BLUE, GREY
from samebits.analysis.report.subject import Judged
from samebits.tasks.grouped import GroupedRegress
from samebits.tasks.regress import numbers

MOST_DOTS = 1500
MOST_GROUPS = 200
BARS = 30


def residuals(judged: Judged) -> Iterator[Markup]:
    predicted = judged.predicted.to_numpy()
    misses = predicted - numbers(judged.cells)

    chart = Chart(predicted, np.append(misses, 0), "predicted", "residual")
    chart.line(chart.x.ticks[[0, -1]], np.zeros(2), GREY, stroke_dasharray="4 4")
    # Evenly through the sorted residuals, so that the extremes are among them.
    ranks = np.linspace(0, len(misses) - 1, min(len(misses), MOST_DOTS)).round().astype(int)
    for row in np.argsort(misses, kind="stable")[ranks]:
        hint = f"{short(judged.rows['own_id'].iloc[row], 40)}: {misses[row]:+.4g}"
        chart.dot(predicted[row], misses[row], hint, 2.5, fill=BLUE, fill_opacity=0.45)
    yield figure("Residuals", "The prediction less the actual value.", chart.drawn())

    counts, edges = np.histogram(misses, BARS if np.ptp(misses) > 1e-9 * abs(misses[0]) else 1)
    chart = Chart(edges, np.append(counts, 0), "residual", "rows")
    for count, left, right in zip(counts.tolist(), edges, edges[1:], strict=False):
        chart.bar(left, right, count, f"{count:,} from {left:.4g} to {right:.4g}", BLUE)
    note = f"Their mean is {misses.mean():+.4g}, and their standard deviation {misses.std():.4g}."
    yield figure("Spread of residuals", note, chart.drawn())

    groups, task = judged.rows["group"].to_numpy(), judged.task
    if isinstance(task, GroupedRegress) and not groups.any():
        groups = task.groups_in(judged.predictions).to_numpy()
    if groups.any():
        by_group = pd.Series(misses).groupby(groups, sort=True)
        rows = [
            _summary(short(str(name), 60) or "(blank)", own.to_numpy()) for name, own in by_group
        ]
        rows.sort(key=lambda row: -row[-1])
        some = f" Only {MOST_GROUPS} of {len(rows):,} are listed." * (len(rows) > MOST_GROUPS)
        listed = table(
            ["Group", "Rows", "Mean residual", "MAE", "RMSE"],
            [_summary("(all rows)", misses), *rows[:MOST_GROUPS]],
        )
        yield figure("Residuals by group", f"The largest RMSE first.{some}", listed)


def _summary(name: str, misses: np.ndarray) -> tuple[str, int, float, float, float]:
    means = (float(x.mean()) for x in (misses, np.abs(misses), np.square(misses)))
    bias, absolute, squared = means
    return name, len(misses), bias, absolute, squared**0.5

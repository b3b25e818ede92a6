"""Put a comparison into words and tables, or into JSON.

Only the terminal is shown the rows' inputs. The other forms are made to be posted, and the data may
be more private than the code.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from samebits.analysis.bootstrap import LEVEL, Difference
from samebits.analysis.comparison import Comparison, TaskComparison, verdict
from samebits.analysis.documents import Markdown, Plain, number

SPLIT_WORDS = {"valid": "validation", "oof": "out-of-fold", "test": "test"}
SENTENCES = {
    "better": "B is better than A in {}",
    "worse": "B is worse than A in {}",
    "no clear difference": "There is no clear difference in {}",
    "the same": "A and B score the same in {}",
    "undefined": "There are too few rows or groups to compare {}",
}


def as_json(comparison: Comparison) -> str:
    document = asdict(comparison)
    document.update(level=LEVEL, note=_coverage(comparison))
    for name, task in comparison.tasks.items():
        entry = document["tasks"][name]
        entry["verdict"] = _verdict(task)
        for metric, found in task.metrics.items():
            entry["metrics"][metric]["verdict"] = verdict(metric, found)
        for row in entry["fixed"] + entry["broken"]:
            del row["text"]
    return json.dumps(document, indent=2, ensure_ascii=False)


def as_text(comparison: Comparison, style: Plain, most_rows: int) -> str:
    return "\n\n".join(_paragraphs(comparison, style, most_rows))


def _paragraphs(comparison: Comparison, style: Plain, most_rows: int) -> Iterator[str]:
    a, b = (", ".join(map(style.quote, side)) for side in (comparison.a, comparison.b))
    yield f"A is {a}. B is {b}."
    changes = [
        [style.quote(name), *(_values(values, style) for values in sides.values())]
        for name, sides in comparison.parameters.items()
    ]
    yield style.table(["Parameter", "A", "B"], changes) if changes else "No parameter changed."
    if comparison.also_changed:
        yield f"Also changed: {'; '.join(comparison.also_changed)}."
    rows, held_out = f"{SPLIT_WORDS[comparison.split]} rows", comparison.held_out
    if len(set(held_out.values())) > 1:
        yield (
            f"The {rows} differ: A has {held_out['a']:,} and B {held_out['b']:,}. Only the "
            f"{held_out['both']:,} that are held out in both count here."
        )
    for name, task in comparison.tasks.items():
        groups = f" in {task.groups:,} groups" if task.groups else ""
        yield style.heading(f"{style.quote(name)}, on {task.rows:,} {rows}{groups}")
        yield from _task(task, style, most_rows)
    yield _coverage(comparison)


def _task(task: TaskComparison, style: Plain, most_rows: int) -> Iterator[str]:
    yield _verdict(task)
    if task.relabelled:
        yield f"{task.relabelled:,} rows changed their label. Both sides are scored on B's labels."
    yield style.table(
        ["Metric", "A", "B", "B - A", f"{LEVEL:.0%} interval", "B is"],
        (
            [
                m if m.isidentifier() else style.quote(m),
                number(d.a),
                number(d.b),
                number(d.difference, "+.3g"),
                _span(d),
                verdict(m, d),
            ]
            for m, d in task.metrics.items()
        ),
    )
    columns = {"id": "Id", "actual": "Actual", "a": "A", "b": "B"}
    columns |= {} if isinstance(style, Markdown) else {"text": "Text"}
    for word, rows in (("fixed", task.fixed), ("broke", task.broken)):
        shown = rows[: max(most_rows, 0)]
        some = f" The first {len(shown)}:" if 0 < len(shown) < len(rows) else ""
        yield f"B {word} {len(rows):,} row{'s' * (len(rows) != 1)}.{some}"
        if shown:
            cells = ([style.quote(getattr(row, key)) for key in columns] for row in shown)
            yield style.table(list(columns.values()), cells)


def _verdict(task: TaskComparison) -> str:
    found = task.metrics[task.monitored]
    word = verdict(task.monitored, found)
    sentence = SENTENCES[word].format(task.monitored)
    if word in ("the same", "undefined"):
        return f"{sentence}."
    return f"{sentence}: {found.difference:+.3g} ({LEVEL:.0%} interval {_span(found)})."


def _coverage(comparison: Comparison) -> str:
    runs = sorted((len(comparison.a), len(comparison.b)))
    if runs[1] == 1:
        return (
            "The intervals cover the choice of rows. They do not cover seed variation: another "
            "seed may move a score further. For that, give several a side: A1,A2,A3 B1,B2,B3."
        )
    lone = " The side with one run is taken to vary as the other does." * (runs[0] == 1)
    return f"Scores are means over runs. The intervals cover rows and seed variation.{lone}"


def _span(found: Difference) -> str:
    return "" if found.low is None else f"{found.low:+.3g} to {found.high:+.3g}"


def _values(values: list[Any], style: Plain) -> str:
    spelt = (v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)
    return ", ".join(map(style.quote, dict.fromkeys(spelt)))

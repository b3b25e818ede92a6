"""Explain where a rebuild parts from the recorded result, and what may have caused it."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from samebits.analysis.documents import Plain, number
from samebits.config.layout import (
    CURVES,
    HISTORY,
    MANIFEST,
    METRICS,
    MODEL,
    PRETRAIN_CURVES,
    STAMPS,
    of_fold,
)
from samebits.config.params import flatten
from samebits.engine.history import History
from samebits.errors import listing
from samebits.project.lock import Lock
from samebits.project.revisions import Revision, Unavailable


def explain(revision: Revision, folder: Path, rebuilt: Lock, unlike: list[str]) -> Iterator[str]:
    """`unlike` lists the stages whose outputs differ, in the order in which they ran."""
    # `check` only describes the others' inputs, so it is a cause, not a result.
    if results := [stage for stage in unlike if stage != "check"]:
        files = _changed_files(revision, folder, rebuilt, results[0])
        yield f"The first stage that differs is {results[0]}, in {listing(files, most=12)}."
        if results[1:]:
            yield f"After it: {', '.join(results[1:])}."
    elif rebuilt.stages.keys() >= revision.lock.stages.keys():
        yield "The only stage that differs is check, which stamps the inputs. The results match."
    if "check" in rebuilt.stages:
        stale = (revision.lock.changed_params(stage, rebuilt.params()) for stage in rebuilt.stages)
        if names := dict.fromkeys(name for names in stale for name in names):
            yield f"params.yaml was changed after the result was made: {', '.join(names)}."

    parts = {"training": _training, "inputs": _inputs, "platform": _platform, "metrics": _metrics}
    for name, part in parts.items():
        try:
            yield from part(revision, folder)
        except Unavailable as error:
            yield f"The {name} cannot be compared: {error}"
        except FileNotFoundError:
            pass  # The rebuild did not get that far.


def _divergence(then: History, now: History) -> Iterator[str]:
    """The first line is worded to follow the name of what was trained."""
    if then.tensors != now.tensors:
        names = sorted(set(then.tensors) ^ set(now.tensors))
        yield f"differs from step 0: only one of the runs trains {listing(names, most=3)}."
        return
    for step in range(min(then.step, now.step) + 1):
        tensors = then.changed_tensors(now, step)
        changes = {}
        if step:
            changes = _changes(vars(then.steps[step - 1]), vars(now.steps[step - 1]))
        if not tensors and step in then.scores.keys() & now.scores.keys():
            changes |= _changes(then.scores[step], now.scores[step])
        if tensors or changes:
            yield f"first differs at step {step}{' (the starting weights)' * (not step)}:"
            yield from _lines(changes)
            if tensors:
                count = f"{len(tensors)} of {len(then.tensors)}"
                yield f"  {count} tensors differ after it; the first is {tensors[0]}"
            return
    if then.step != now.step:
        yield f"agrees step by step, but took {then.step} steps then and {now.step} now."


def _changed_files(revision: Revision, folder: Path, rebuilt: Lock, stage: str) -> list[str]:
    then, now = revision.lock.hashes(stage), rebuilt.hashes(stage)
    changed = []
    for output in _changes(then, now) or [METRICS.as_posix()]:
        recorded = revision.file_hashes(output)
        files = [path for path in (folder / output).rglob("*") if recorded and path.is_file()]
        made = {path.relative_to(folder).as_posix(): _md5(path) for path in files}
        changed += list(_changes(recorded, made)) or [output]
    return changed


def _training(revision: Revision, folder: Path) -> Iterator[str]:
    """Fine-tuning cannot agree where pre-training does not."""
    for top, word in ((PRETRAIN_CURVES, "Pre-training"), (CURVES, "Training")):
        for fold in itertools.count(1):
            curves = of_fold(top, fold)
            # Results from before histories were kept have curves, and nothing more to compare.
            if not ((folder / curves / HISTORY).is_file() and HISTORY in revision.names_in(curves)):
                break
            contents = revision.read(curves / HISTORY), (folder / curves / HISTORY).read_bytes()
            if lines := list(_divergence(*map(History.from_bytes, contents))):
                yield from [f"{word}{f' of fold {fold}' * (fold > 1)} {lines[0]}", *lines[1:]]
                return


def _inputs(revision: Revision, folder: Path) -> Iterator[str]:
    recorded: dict[str, Any] = {}
    rebuilt: dict[str, Any] = {}
    for stamp in sorted((folder / STAMPS).iterdir()):
        then, now = map(flatten, _documents(revision, folder, STAMPS / stamp.name))
        recorded, rebuilt = recorded | then, rebuilt | now
    if changes := _changes(recorded, rebuilt):
        yield "These inputs are not the ones that the result was made from:"
        for name, (then, now) in changes.items():
            versions = f": {then} then, {now} now" if "libraries." in name else ""
            yield f"  {name.replace('.', ' ', 1)}{versions}"


def _platform(revision: Revision, folder: Path) -> Iterator[str]:
    then, now = _documents(revision, folder, MODEL / MANIFEST)
    changes = _changes(then["origin"]["platform"], now["origin"]["platform"])
    yield "The platform differs:" if changes else "The platform is the same."
    yield from _lines(changes)


def _metrics(revision: Revision, folder: Path) -> Iterator[str]:
    rows = [
        [Plain().quote(name), number(then, ".6g"), number(now, ".6g"), _moved(then, now)]
        for name, (then, now) in _changes(*_documents(revision, folder, METRICS)).items()
    ]
    header = ["Metric", "Recorded", "Rebuilt", "Moved by"]
    yield "\n" + Plain().table(header, rows) if rows else "The metrics did not move."


def _moved(then: float | None, now: float | None) -> str:
    return "" if then is None or now is None else f"{now - then:+.3g}"


def _documents(revision: Revision, folder: Path, path: Path) -> tuple[Any, Any]:
    now = json.loads((folder / path).read_bytes())
    return json.loads(revision.read(path)), now


def _changes(then: dict[str, Any], now: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    then, now = flatten(then), flatten(now)
    pairs = {name: (then.get(name), now.get(name)) for name in then | now}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _lines(changes: dict[str, tuple[Any, Any]]) -> Iterator[str]:
    return (f"  {name}: {then} then, {now} now" for name, (then, now) in changes.items())


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

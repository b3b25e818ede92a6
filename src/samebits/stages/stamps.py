"""Fingerprint the code that a stage runs: the modules it can import, and libraries' versions.

The imports are read from the source, so a stamp is as narrow as the stage, with no list to keep up.
Nothing about the machine goes in: a result pulled onto another one still counts as up to date.
"""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache, reduce
from hashlib import sha256
from importlib.metadata import packages_distributions
from operator import getitem
from pathlib import Path
from typing import Any

from samebits.config.extensions import ADDED, CLEANING, COLUMN_TYPE, METRIC, TASK
from samebits.config.layout import locate
from samebits.config.schema import Params, StartParams
from samebits.config.tables import input_columns
from samebits.data.files import folder_checksums, release
from samebits.data.pretrained import MODEL_FILES, Pretrained
from samebits.errors import UserError

SOURCES = Path(__file__).parents[2]
PACKAGE = "samebits"
# Those that decide an output's bytes.
LIBRARIES = {
    "chardet",
    "jellyfish",
    "numpy",
    "pandas",
    "pyarrow",
    "python_calamine",
    "rapidfuzz",
    "regex",
    "rtdl_num_embeddings",
    "safetensors",
    "scipy",
    "symspellpy",
    "tabm",
    "tokenizers",
    "torch",
    "transformers",
}


# Parameters that go into a stage's stamp. Were they listed in dvc.yaml, DVC would refuse a
# params.yaml that leaves them out, and an older dvc.yaml would miss their changes.
SETTINGS = {
    "preprocess": ("folds", "model.encoder", "model.scratch.vocabulary", "pretrain.side"),
    "pretrain": (
        "pretrain",
        "model.pooling",
        "model.layers",
        "model.scratch",
        "model.encoder",
        "model.table",
    ),
    "predict": ("report.train", "report.test", "submission"),
    "evaluate": ("tasks", "report"),
}


def settings_stamp(stage: str, params: Params) -> dict[str, Any]:
    tree = asdict(params)
    return {name: reduce(getitem, name.split("."), tree) for name in SETTINGS.get(stage, ())}


def starting_point(model: Pretrained | None, start: StartParams) -> dict[str, Any]:
    """The weights that training starts from."""
    stamp = {"model": model and (model.revision or model.checksums(*MODEL_FILES))}
    if not start.path:
        return stamp
    if not (folder := locate(start.path)).is_dir():
        raise UserError(f"train.start.path is {start.path}, but there is no such folder.")
    return stamp | {"start": folder_checksums(folder)}


def code_stamp(stage: str) -> dict[str, Any]:
    files, outside = _reach([f"{PACKAGE}.stages.{stage}"], SOURCES, only=PACKAGE)
    return {
        "libraries": {name: release(name) for name in sorted(outside & LIBRARIES)},
        "code": files,
    }


def own_code_stamp(stage: str, params: Params) -> dict[str, Any]:
    """The user's module, what it imports from beside it, and the libraries that those import."""
    if not any(ADDED.values()) or not _runs_own_code(stage, params) or not params.code:
        return {}
    path = locate(params.code)
    files, outside = _reach([path.stem], path.parent)
    names = {name for top in outside - {PACKAGE} for name in _distributions().get(top, [])}
    return {"own code": files, "own libraries": {name: release(name) for name in sorted(names)}}


def _runs_own_code(stage: str, params: Params) -> bool:
    tasks, side = params.tasks.values(), params.pretrain.side.values()
    kinds = {"preprocess": [*tasks, *side], "pretrain": [*side]}.get(stage, tasks)
    types = input_columns(params.data, params.tasks).values()
    other_uses = {
        "preprocess": ADDED[CLEANING] or ADDED[COLUMN_TYPE].keys() & types,
        "train": any(task.monitor in ADDED[METRIC] for task in tasks),
        "evaluate": ADDED[METRIC] or (params.report.group and ADDED[CLEANING]),
    }
    return any(task.kind in ADDED[TASK] for task in kinds) or bool(other_uses.get(stage))


def _reach(start: Iterable[str], root: Path, only: str = "") -> tuple[dict[str, str], set[str]]:
    """Follow imports among the modules under `root`. Return their checksums, and other names."""
    sources: dict[str, bytes | None] = {}
    waiting = set(start)
    while waiting:
        module = waiting.pop()
        stem = root.joinpath(*module.split("."))
        inside = only in ("", module.partition(".")[0])
        candidates = (stem.with_suffix(".py"), stem / "__init__.py") if inside else ()
        path = next((p for p in candidates if p.is_file()), None)
        # git may change a file's line ends on its way to a teammate.
        sources[module] = source = path.read_bytes().replace(b"\r\n", b"\n") if path else None
        found = {module.rpartition(".")[0] or module}  # Python imports a module's package with it.
        if path and source and module != only:  # The top package's own imports serve only `load`.
            found |= _imports(module, path, source)
        waiting |= found - sources.keys()
    files = {
        name: sha256(text).hexdigest() for name, text in sorted(sources.items()) if text is not None
    }
    return files, sources.keys() - files.keys()


@cache
def _imports(module: str, path: Path, source: bytes) -> set[str]:
    found: set[str] = set()
    package = module.split(".")[: None if path.name == "__init__.py" else -1]
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            origin = [*base, *filter(None, [node.module])]
            found.update(".".join([*origin, alias.name]) for alias in node.names)
    return found


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. It is several times faster than walking through the expressions too."""
    for key in ("body", "orelse", "handlers", "finalbody", "cases"):
        for inner in getattr(node, key, ()):
            yield inner
            yield from _statements(inner)


_distributions = cache(packages_distributions)

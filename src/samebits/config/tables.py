"""The tables that a run reads: the main one, those of tasks with their own files, and unlabelled
ones."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from samebits.config.schema import (
    MOLECULE,
    QUANTITIES,
    SPAN,
    SPLITS,
    TARGET_TABLE,
    WORDS,
    DataParams,
    ExtraParams,
    Params,
    SplitParams,
    TaskParams,
)
from samebits.config.sections import validate_section
from samebits.errors import UserError, listing

MAIN = ""
# They belong to the model, which tidies and encodes all rows alike.
SHARED_KEYS = (
    "fields",
    "missing",
    "rare",
    "related",
    "replace",
    "scaling",
    "spans",
    "spelling",
    "structures",
    "unlabelled",
)

Key = tuple[str | int, ...]  # the way to a value in params.yaml


@dataclass(frozen=True)
class Table:
    name: str  # MAIN, its first task's, or one that no task can have
    data: DataParams
    tasks: dict[str, TaskParams]

    @property
    def is_unlabelled(self) -> bool:
        return self.name != MAIN and not self.tasks


def inputs_of(data: DataParams) -> dict[str, str]:
    """The columns that a model needs of a table, each with the key under `data` that names it."""
    related, named = data.related, dict.fromkeys(data.columns, "columns")
    named |= dict.fromkeys(related.links, "related.links")
    if data.split.time and related.tables:
        named[data.split.time] = "split.time"
    if data.id and any(TARGET_TABLE in table.links.values() for table in related.tables.values()):
        named[data.id] = "id"
    return named


def tables_of(data: DataParams, tasks: dict[str, TaskParams]) -> list[Table]:
    """The main table comes first. Tasks that name the same rows share a table."""
    tables = [Table(MAIN, data, {})]
    for name, task in tasks.items():
        own = _own_data(data, name, task.data) if task.data else data
        if all(own != table.data for table in tables):
            tables.append(Table(name, own, {}))
        next(table for table in tables if table.data == own).tasks[name] = task
    whole = SplitParams(valid=0, test=0)
    for number, file in enumerate(data.unlabelled, start=1):
        own = replace(data, train=file, valid=None, test=None, id=None, split=whole)
        tables.append(Table(f"unlabelled.{number}", replace(own, extra=ExtraParams()), {}))
    return tables


def input_columns(data: DataParams, tasks: dict[str, TaskParams]) -> dict[str, str]:
    """Every column that some table feeds to the model, with its type."""
    columns: dict[str, str] = {}
    for table in tables_of(data, tasks):
        for name, kind in table.data.columns.items():
            if columns.setdefault(name, kind) != kind:
                raise UserError(
                    f"The column {name!r} is {kind} in tasks.{table.name}.data, and "
                    f"{columns[name]} elsewhere. Give it one type, or rename it in one file."
                )
    return columns


def reads_cells(columns: dict[str, str], data: DataParams, encoder: str | None) -> bool:
    """Whether the model is one for tables. Otherwise all columns form one sequence of tokens."""
    return bool(encoder or data.related.tables or {*QUANTITIES} & {*columns.values()})


def span_column(columns: dict[str, str]) -> str | None:
    return next((name for name, kind in columns.items() if kind == SPAN), None)


def molecule_column(columns: dict[str, str]) -> str | None:
    return next((name for name, kind in columns.items() if kind == MOLECULE), None)


def words_column(columns: dict[str, str]) -> str | None:
    return next((name for name, kind in columns.items() if kind == WORDS), None)


def input_files(params: Params) -> dict[Key, str]:
    """The files and folders that `preprocess` reads, by the keys that name them."""
    data = params.data
    named = _labelled_files(asdict(data), ("data",))
    named["data", "structures"] = data.structures
    named |= {("data", "unlabelled", place): name for place, name in enumerate(data.unlabelled)}
    for key in ("words", "misspellings"):
        own = enumerate(getattr(data.spelling, key))
        named |= {("data", "spelling", key, place): name for place, name in own}
    named |= {("data", "fields", name, "vectors"): f.vectors for name, f in data.fields.items()}
    named |= {
        ("data", "related", "tables", n, "file"): t.file for n, t in data.related.tables.items()
    }
    for name, task in params.tasks.items():
        named |= _labelled_files(task.data, ("tasks", name, "data"))
        named["tasks", name, "parts_file"] = task.parts_file
    return {key: name for key, name in named.items() if name}


def _labelled_files(data: dict[str, Any], section: Key) -> dict[Key, str | None]:
    extra = enumerate(data.get("extra", {}).get("files", []))
    named: dict[Key, str | None] = {(*section, split): data.get(split) for split in SPLITS}
    return named | {(*section, "extra", "files", place): name for place, name in extra}


def _own_data(data: DataParams, task: str, changes: dict[str, Any]) -> DataParams:
    section = f"tasks.{task}.data"
    if "train" not in changes:
        raise UserError(f"{section} needs a file of its own. Set {section}.train.")
    if shared := [key for key in SHARED_KEYS if key in changes]:
        raise UserError(f"{listing(shared)} holds for all files. Move it from {section} to data.")
    if not re.fullmatch(r"[\w-]+", task):
        raise UserError(
            f"The task {task!r} has files of its own, so it names a folder. Rename it, with "
            "letters, digits, - and _."
        )
    tree: dict[str, Any] = asdict(data) | {"valid": None, "test": None, "extra": {}} | changes
    if isinstance(tree["split"], dict):
        tree["split"] = asdict(data.split) | tree["split"]
    return validate_section(tree, DataParams, section)

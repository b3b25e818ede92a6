"""Which keys of params.yaml apply under which conditions. Elsewhere they would be ignored."""

from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, NamedTuple

from samebits.config.schema import (
    CELL_TYPES,
    CORRECT,
    DATE,
    QUANTITIES,
    SPAN,
    TAG,
    WORDS,
    FieldParams,
    Params,
)
from samebits.config.tables import input_columns, input_files, reads_cells, tables_of

BUILT_IN_KINDS = {"classify", "relation", "multilabel", "regress", TAG, CORRECT}
WORKBOOK_SUFFIXES = (".xls", ".ods")  # and those that begin so, such as .xlsx

KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Context:
    """What the conditions are stated in."""

    params: Params

    @cached_property
    def columns(self) -> dict[str, str]:
        return input_columns(self.params.data, self.params.tasks)

    @cached_property
    def is_table_model(self) -> bool:
        data = self.params.data
        return not data.structures and reads_cells(self.columns, data, self.params.model.encoder)

    @cached_property
    def sequence_columns(self) -> list[str]:
        """Those that a text model reads."""
        data = self.params.data
        return [
            name
            for name, kind in self.columns.items()
            if not data.structures
            and (
                not self.is_table_model
                or kind not in CELL_TYPES
                or data.fields.get(name, FieldParams()).vectors
            )
        ]

    def has_cells(self, *kinds: str) -> bool:
        """Return whether a model for tables or molecules reads a column of one of these types."""
        tables = self.params.data.related.tables.values()
        found = {kind for name, kind in self.columns.items() if name not in self.sequence_columns}
        return not found.union(*(table.columns.values() for table in tables)).isdisjoint(kinds)

    def has_kind(self, kind: str) -> bool:
        """A user's own kind may be a subclass of any."""
        return any(is_kind(task.kind, kind) for task in self.params.tasks.values())

    def any_table(self, condition: Callable[[Any], object]) -> bool:
        """Return whether the `data` section of some labelled file meets `condition`."""
        tables = tables_of(self.params.data, self.params.tasks)
        return any(condition(table.data) for table in tables if not table.is_unlabelled)


class Condition(NamedTuple):
    """`keys` are relative to `section`, in which * stands for any name. A key that is itself a
    section stands for all of its keys. `holds` takes the context, the section and its name."""

    section: str
    keys: str
    requirement: str
    holds: Callable[[Context, Any, str], object]


class InapplicableKey(NamedTuple):
    path: KeyPath
    default: Any
    requirement: str

    @property
    def name(self) -> str:
        return ".".join(self.path)


def is_kind(kind: str, *kinds: str) -> bool:
    return kind in kinds or kind not in BUILT_IN_KINDS


def _for_kinds(keys: str, *kinds: str) -> list[Condition]:
    requirement = f"to a task of the kind {' or '.join(kinds)}"
    return [
        Condition(section, keys, requirement, lambda _, task, __: is_kind(task.kind, *kinds))
        for section in ("tasks.*", "pretrain.side.*")
    ]


def _in_section(
    section: str, keys: str, requirement: str, holds: Callable[[Any], object]
) -> Condition:
    return Condition(section, keys, requirement, lambda _, node, __: holds(node))


def _in_project(
    section: str, keys: str, requirement: str, holds: Callable[[Context], object]
) -> Condition:
    return Condition(section, keys, requirement, lambda context, *_: holds(context))


def _has_workbook(context: Context) -> bool:
    names = (name.lower() for name in input_files(context.params).values())
    return any(suffix in name for name in names for suffix in WORKBOOK_SUFFIXES)


def _has_several_tables(context: Context) -> bool:
    return (
        sum(bool(table.tasks) for table in tables_of(context.params.data, context.params.tasks)) > 1
    )


# fmt: off
CONDITIONS = [
    *_for_kinds("separator", "multilabel"),
    *_for_kinds("loss", "classify", "relation", "multilabel"),
    *_for_kinds("null_label restrict", "relation"),
    *_for_kinds("threshold", CORRECT),
    *_for_kinds("label_names", TAG, "multilabel"),

    _in_project("data", "spans", "with a column of the type span",
        lambda context: SPAN in context.columns.values()),
    _in_section("data.spans", "inclusive", "to entities that have start and end columns",
        lambda spans: spans.subject.start or spans.object.start),
    _in_project("data", "spelling", f"with a task of the kind {CORRECT}",
        lambda context: context.has_kind(CORRECT)),
    _in_project("data", "scaling", "with a column of numbers, dates or coordinates",
        lambda context: context.has_cells(*QUANTITIES)),
    _in_project("data", "rare", "to the category columns of a model for tables or molecules",
        lambda context: context.has_cells("category")),
    _in_project("data", "date_format", "with a date column, or data.split.time",
        lambda context: context.has_cells(DATE) or context.any_table(lambda data: data.split.time)),
    _in_project("data", "sheet", "to a workbook", _has_workbook),
    _in_section("data.extra", "origin variants", "with data.extra.files",
        lambda extra: extra.files),
    _in_section("data.related", "depth nodes until", "with data.related.tables",
        lambda related: related.tables),
    _in_project("data.related.tables.*", "lag", "with data.split.time",
        lambda context: context.params.data.split.time),
    Condition("data.fields.*", "separator", "to a column of the type list",
        lambda context, _, name: context.columns[name] == "list"),
    Condition("data.fields.*", "max_length", "to a text, span or list column",
        lambda context, _, name: name in context.sequence_columns
            and context.columns[name] != WORDS),
    # A share of 0 says what happens, as no rows are drawn.
    _in_project("data.split", "test", "without data.test and data.split.column",
        lambda context: context.any_table(
            lambda data: not (data.split.test and (data.test or data.split.column)))),
    _in_project("data.split", "valid", "where data.valid gives no validation rows",
        lambda context: context.any_table(lambda data: not (data.split.valid and data.valid))),

    _in_project("model", "max_length pooling dropout layers scratch",
        "to a model that reads text or lists", lambda context: context.sequence_columns),
    _in_section("model", "scratch", "where model.name is null",
        lambda model: model.name is None),
    _in_section("model", "layers", "to a pretrained model; a new one has model.scratch.layers",
        lambda model: model.name is not None),
    _in_project("model", "encoder", "without data.structures",
        lambda context: not context.params.data.structures),
    _in_project("model", "molecule", "with data.structures",
        lambda context: context.params.data.structures),
    _in_project("model", "table", "to a model for tables (model.encoder)",
        lambda context: context.is_table_model),
    _in_section("model", "table.members", "where model.encoder is mlp",
        lambda model: model.encoder != "transformer"),
    _in_section("model", "table.heads", "where model.encoder is transformer",
        lambda model: model.encoder == "transformer"),
    _in_project("model.table", "numbers bins", "with a column of numbers, dates or coordinates",
        lambda context: context.has_cells(*QUANTITIES)),
    _in_project("model.table", "node_width", "with data.related.tables",
        lambda context: context.params.data.related.tables),

    _in_section("pretrain", "lr batch_size seed warmup dropout test_text mask align side",
        "where pretrain.epochs is above 0", lambda pretrain: pretrain.epochs),
    _in_section("pretrain.mask", "rate columns", "where pretrain.mask.weight is above 0",
        lambda mask: mask.weight),
    _in_project("pretrain", "align", "to a model for text with two or more input columns",
        lambda context: len(context.columns) > 1 and not context.is_table_model),
    _in_section("pretrain.align", "columns", "where pretrain.align.weight is above 0",
        lambda align: align.weight),

    _in_section("train", "momentum", "where train.optimiser is not rmsprop",
        lambda train: train.optimiser != "rmsprop"),
    _in_section("train", "cycles", "where train.schedule is restart",
        lambda train: train.schedule == "restart"),
    _in_section("train", "plateau", "where train.schedule is plateau",
        lambda train: train.schedule == "plateau"),
    _in_section("train.snapshots", "epochs height", "where train.snapshots.cycles is above 0",
        lambda snapshots: snapshots.cycles),
    _in_section("train", "patience", "where train.snapshots.cycles is 0",
        lambda train: not train.snapshots.cycles or train.patience is None),
    _in_section("train", "decay", "where train.weight_decay is above 0",
        lambda train: train.weight_decay),
    _in_section("train", "clip_after", "where train.clip is set",
        lambda train: train.clip),
    _in_project("train", "mix", "to tasks that have different files", _has_several_tables),
    _in_section("train.start", "strict", "with train.start.path",
        lambda start: start.path),

    _in_project("export", "pooling", "to a model for text",
        lambda context: not (context.is_table_model or context.params.data.structures)),
    _in_project("report", "group", "with a task of the kind regress",
        lambda context: context.has_kind("regress")),
    _in_section("submission", "labels task", "where submission.write is true",
        lambda submission: submission.write),
]
# fmt: on


def find_inapplicable_keys(params: Params) -> list[InapplicableKey]:
    """Return the keys that differ from the schema's default, and whose condition does not hold."""
    context, found = Context(params), dict[KeyPath, InapplicableKey]()
    for condition in CONDITIONS:
        for section_path, section in _expand_section(params, condition.section.split("."), ()):
            prefixes = [(*section_path, *key.split(".")) for key in condition.keys.split()]
            changed_keys = [
                InapplicableKey(path, default, condition.requirement)
                for path, default in _iterate_changed_keys(section, section_path)
                if any(path[: len(prefix)] == prefix for prefix in prefixes)
            ]
            if changed_keys and not condition.holds(context, section, section_path[-1]):
                for key in changed_keys:
                    found.setdefault(key.path, key)
    return list(found.values())


def _iterate_changed_keys(section: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the path and default of each key that differs from the schema's default."""
    for key in fields(section):
        value = getattr(section, key.name)
        if is_dataclass(value):
            yield from _iterate_changed_keys(value, (*path, key.name))
            continue
        default = key.default if key.default_factory is MISSING else key.default_factory()
        if value != default:
            yield (*path, key.name), default


def _expand_section(node: Any, pattern: list[str], path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if not pattern:
        yield path, node
        return
    children = node if pattern[0] == "*" else {pattern[0]: getattr(node, pattern[0])}
    for name, child in children.items():
        yield from _expand_section(child, pattern[1:], (*path, name))

"""Refuse parameters that are sound one by one, and not together."""

from collections.abc import Iterable

from samebits.config.layout import fold_name
from samebits.config.links import refuse_bad_links
from samebits.config.schema import (
    ATOM,
    CELL_TYPES,
    CORRECT,
    ID_TYPES,
    LATITUDE,
    LONGITUDE,
    MOLECULE,
    SPAN,
    TAG,
    WORD_KINDS,
    WORDS,
    DataParams,
    Params,
    SpanParams,
    TaskParams,
)
from samebits.config.tables import input_columns, reads_cells, tables_of
from samebits.errors import UserError, choices, listing


def refuse_conflicts(params: Params) -> None:
    columns = input_columns(params.data, params.tasks)
    for table in tables_of(params.data, params.tasks):
        _split(table.data, section := f"tasks.{table.name}.data" if table.name else "data")
        _inputs(table.data, section)
        for name, task in table.tasks.items():
            for target in (task.target, *task.parts):
                _hidden(target, f"tasks.{name}", table.data.columns)
            _regression(task, f"tasks.{name}")
        _molecules(table.data, section)
    if "id" in params.tasks:
        raise UserError("A task cannot be named id, as predictions have that column. Rename it.")
    if params.train.start.optimiser and not params.train.start.path:
        raise UserError("train.start.optimiser needs a checkpoint. Name one in train.start.path.")
    if params.model.name is None and params.model.scratch.width % params.model.scratch.heads:
        raise UserError("model.scratch.heads must divide model.scratch.width. Change one.")
    if params.export.task is not None:
        _among([params.export.task], "export.task", params.tasks, "task")
    if params.submission.task is not None:
        _among([params.submission.task], "submission.task", params.tasks, "task")
    is_table = reads_cells(columns, params.data, params.model.encoder)
    if params.export.onnx and (
        is_table or len(columns) > 2 or {SPAN, MOLECULE, WORDS, *ID_TYPES} & {*columns.values()}
    ):
        raise UserError(
            "export.onnx is for a model of one or two text columns, which a plain tokenizer can "
            "feed. Set it to false."
        )
    _folds(params)
    _words(params, columns)
    refuse_bad_links(params.data, params.tasks)
    _fields(params.data, columns)
    _spans(params.data.spans, columns)
    _pretrain(params, columns)


def _split(data: DataParams, section: str) -> None:
    split, name = data.split, f"{section}.split"
    if split.group and split.time:
        raise UserError(f"{name}.group and {name}.time are both set. Set one to null.")
    if split.test_from and (data.test or split.column or not split.time):
        raise UserError(
            f"{name}.test_from needs {name}.time, and no other source of test rows. Set it to null."
        )
    if split.valid + split.test >= 1:
        raise UserError(f"{name}.valid and {name}.test leave no training rows. Lower them.")


def _inputs(data: DataParams, section: str) -> None:
    if not (data.columns or data.related.tables):
        raise UserError(f"{section}.columns is set to {{}}, but it must be filled in.")
    related = {f"data.related.tables.{name}": t.columns for name, t in data.related.tables.items()}
    for owner, columns in ({section: data.columns} | related).items():
        if (kinds := [*columns.values()]).count(LATITUDE) != kinds.count(LONGITUDE):
            raise UserError(
                f"{owner}.columns needs a longitude for each latitude. Make a lone one a number."
            )


def _regression(task: TaskParams, section: str) -> None:
    if (task.group or task.parts) and task.kind != "regress":
        raise UserError(
            f"{section}.group and {section}.parts are for the kind regress. Clear them."
        )
    if task.parts_file and not task.parts:
        raise UserError(f"{section}.parts_file needs the names of its columns in {section}.parts.")
    if len({task.target, task.group, *task.parts}) < 2 + len(task.parts):
        raise UserError(f"The target, group and parts of {section} must be different columns.")


def _molecules(data: DataParams, section: str) -> None:
    kinds = [*data.columns.values()]
    if not (data.structures or {MOLECULE, ATOM} & {*kinds}):
        return
    if not data.structures:
        raise UserError("A molecule column needs data.structures: a table of atoms, XYZ or SDF.")
    if kinds.count(MOLECULE) != 1 or kinds.count(ATOM) > 2:
        raise UserError(
            f"With data.structures, {section}.columns needs one molecule, and up to two atoms."
        )
    if {*kinds} - {MOLECULE, ATOM, *CELL_TYPES} or data.related.tables:
        raise UserError(
            f"Beside a molecule there can be no related tables, and {section}.columns can hold "
            f"only {listing([ATOM, *CELL_TYPES])}."
        )


def _words(params: Params, columns: dict[str, str]) -> None:
    tasks = {name: task for name, task in params.tasks.items() if task.kind in WORD_KINDS}
    if any(task.kind in WORD_KINDS for task in params.pretrain.side.values()):
        raise UserError(f"The kinds {listing(WORD_KINDS)} are no side tasks. List them in tasks.")
    if not (tasks or WORDS in columns.values()):
        return
    if [*columns.values()] != [WORDS] or params.data.related.tables or params.model.encoder:
        raise UserError(
            f"Tasks of the kinds {listing(WORD_KINDS)} read one column of the type {WORDS}, and no "
            "other input. Make data.columns say so."
        )
    if params.pretrain.epochs:
        raise UserError(f"A column of {WORDS} has no pre-training. Set pretrain.epochs to 0.")
    if len(cleans := [task.target for task in tasks.values() if task.kind == CORRECT]) > 1:
        raise UserError(f"Only one task can be of the kind {CORRECT}. Remove the others.")
    for table in tables_of(params.data, params.tasks):
        targets = {task.target for task in table.tasks.values() if task.kind in WORD_KINDS}
        if cleans and cleans[0] in targets and len(targets) > 1:
            raise UserError(
                f"Noise moves the words of a corrector's rows, so a {TAG} task on those rows can "
                f"only have the target {cleans[0]!r}. Give the others files of their own."
            )


def _folds(params: Params) -> None:
    if params.export.fold > params.folds:
        raise UserError(f"export.fold is {params.export.fold}, and folds {params.folds}. Lower it.")
    if params.folds > 1 and not params.tasks:
        raise UserError("There is no task to cross-validate. Set folds to 1.")
    for name in ["fold", *map(fold_name, range(2, params.folds + 1))] if params.folds > 1 else ():
        if name in params.tasks:
            raise UserError(f"With folds, outputs use the name {name}. Rename that task.")


def _spans(spans: SpanParams, columns: dict[str, str]) -> None:
    if len(marked := [name for name, kind in columns.items() if kind == SPAN]) > 1:
        raise UserError(f"Only one of {listing(marked)} can be a span. Make the others text.")
    for name, entity in (("subject", spans.subject), ("object", spans.object)):
        if bool(entity.start) != bool(entity.end):
            raise UserError(f"data.spans.{name} needs both a start and an end, or neither.")
    if len({bool(entity.column or entity.start) for entity in (spans.subject, spans.object)}) > 1:
        raise UserError("data.spans says where only one entity lies. Name the other's columns too.")


def _fields(data: DataParams, columns: dict[str, str]) -> None:
    _among(data.fields, "data.fields", columns, "input column")
    for name, field in data.fields.items():
        if field.vectors and columns[name] not in ID_TYPES:
            raise UserError(f"data.fields.{name}.vectors needs a column of type category or list.")
        if field.frozen and not field.vectors:
            raise UserError(f"data.fields.{name}.frozen needs data.fields.{name}.vectors.")


def _pretrain(params: Params, columns: dict[str, str]) -> None:
    pretrain = params.pretrain
    _among(pretrain.mask.columns, "pretrain.mask.columns", columns, "input column")
    _among(pretrain.align.columns, "pretrain.align.columns", columns, "input column")
    for name, side in pretrain.side.items():
        _hidden(side.target, f"pretrain.side.{name}", columns)
    if pretrain.epochs and params.data.structures:
        raise UserError("Molecules have no pre-training. Set pretrain.epochs to 0.")
    is_table = reads_cells(columns, params.data, params.model.encoder)
    aligns = pretrain.align.weight and len(columns) > 1 and not is_table
    if pretrain.epochs and not (pretrain.mask.weight or aligns or pretrain.side):
        raise UserError(
            "Pre-training has nothing to learn. Raise pretrain.mask.weight, or set pretrain.epochs "
            "to 0. (Alignment needs two input columns, and a model for text.)"
        )
    if not (params.tasks or pretrain.epochs or params.model.name or params.train.start.path):
        raise UserError(
            "A new model with no tasks would stay random. Raise pretrain.epochs, or add a task."
        )


def _hidden(target: str, section: str, inputs: Iterable[str]) -> None:
    if target in inputs:
        raise UserError(
            f"{target!r} is the target of {section} and also an input, so the model would read "
            "its answer. Remove it from data.columns."
        )


def _among(names: Iterable[str], key: str, known: Iterable[str], noun: str) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{key} names {name!r}, which is no {noun}. {choices(name, known)}")

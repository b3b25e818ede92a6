"""Every key of params.yaml, with its type, default, allowed values and comment."""

import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

MISSING = "???"  # the default of a key that must be given
SPLITS = ("train", "valid", "test")
HELD_OUT = SPLITS[1:]
OUT_OF_FOLD = "oof"  # the training rows, each as the model that never saw it predicts it
POOLINGS = ("mean", "cls")
TRUNKS = ("mlp", "transformer")
SPAN = "span"
ID_TYPES = ("category", "list")  # the column types that have a vocabulary of their own
QUANTITIES = NUMBER, DATE, LATITUDE, LONGITUDE = ("number", "date", "latitude", "longitude")
CELL_TYPES = ("category", *QUANTITIES)  # those that the encoders of tables read
MOLECULE, ATOM = "molecule", "atom"  # the column types that point into data.structures
WORDS = "words"  # the column type that is read word by word, by these kinds of task:
WORD_KINDS = TAG, CORRECT = ("tag", "correct")
TARGET_TABLE = "target"  # what links call the table of the rows that are predicted


class Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


POSITIVE = Rule("a number above 0", lambda x: 0 < x < math.inf)
NOT_NEGATIVE = Rule("a number, 0 or more", lambda x: 0 <= x < math.inf)
FRACTION = Rule("at least 0 and below 1", lambda x: 0 <= x < 1)
SHARE = Rule("above 0 and at most 1", lambda x: 0 < x <= 1)
FINITE = Rule("a number", math.isfinite)
NOT_EMPTY = Rule("filled in", bool)


def _is_encoding(name: str) -> bool:
    with suppress(LookupError):
        return bool("a".encode(name))
    return False


ENCODING = Rule("the name of an encoding, such as utf-8, cp1252 or utf-16", _is_encoding)


def between(least: int, most: int) -> Rule:
    return Rule(f"from {least} to {most}", lambda x: least <= x <= most)


def multiple_of(unit: int) -> Rule:
    return Rule(f"a multiple of {unit}", lambda x: x > 0 and not x % unit)


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(names), lambda x: x in names)


def some_of(*names: str, fewest: int = 1) -> Rule:
    wanted = f"a list of some of {', '.join(names)}"
    return Rule(wanted, lambda x: len(x) >= fewest and all(name in names for name in x))


def key(default: Any, comment: str, rule: Rule | None = None) -> Any:
    metadata = {"comment": comment, "rule": rule}
    if isinstance(default, list | dict) or is_dataclass(default):
        return field(default_factory=lambda: deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


def choice(what: str, *names: str) -> Any:
    """A key that holds one of `names`, by default the first."""
    return key(names[0], f"{what}{', '.join(names[:-1])} or {names[-1]}", one_of(*names))


@dataclass
class SplitParams:
    column: str | None = key(None, "a column that says train, valid or test")
    group: str | None = key(None, "rows that share a value in this column stay together")
    time: str | None = key(None, "hold out the latest rows by this column")
    test_from: str | None = key(None, "the time at which test rows begin; null goes by share")
    valid: float = key(0.1, "share of rows drawn for validation, if none are given", FRACTION)
    test: float = key(0.1, "share of rows drawn for testing, if none are given", FRACTION)


@dataclass
class SourceParams:
    train: str = key(MISSING, "CSV, TSV, JSON, Parquet, a workbook or CoNLL", NOT_EMPTY)
    valid: str | None = key(None, "a file of validation rows; null takes them from train")
    test: str | None = key(None, "a file of test rows; null takes them from train")
    id: str | None = key(None, "a column of unique ids; null numbers the rows")
    columns: dict[str, str] = key({}, "the inputs, as name: text, category, number, date, ...")


@dataclass
class FieldParams:
    max_length: int | None = key(None, "tokens or ids of this column per row", POSITIVE)
    separator: str | None = key(None, "list: null parts ids at | , ; and spaces", NOT_EMPTY)
    vectors: str | None = key(None, "a copy of an out/features, for the ids to start from")
    frozen: bool = key(False, "leave those vectors as they are")


@dataclass
class EntityParams:
    column: str | None = key(None, "the column of its words, or of dicts as in KLUE")
    start: str | None = key(None, "the column of its first character's place, from 0")
    end: str | None = key(None, "the column of its end's")
    type: str | None = key(None, "the column of its type")

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.start, self.end, self.type) if name]


@dataclass
class SpanParams:
    markers: str = choice("around the entities: ", "plain", "typed", "punctuation")
    inclusive: bool = key(False, "whether an `end` is the last character, not the one after it")
    subject: EntityParams = key(EntityParams(), "with no column or start, <e1> tags give it")
    object: EntityParams = key(EntityParams(), "and <e2> tags this one")


@dataclass
class ExtraParams:
    files: list[str] = key([], "more labelled rows, only to train on")
    origin: str | None = key(None, "their column that names the original row; null takes data.id")
    variants: bool = key(True, "false if they are new rows, made from none of the others")


@dataclass
class RelatedTableParams:
    file: str = key(MISSING, "in any format that data.train may have", NOT_EMPTY)
    time: str | None = key(None, "when a row became known; null takes that of the rows it links to")
    lag: float = key(0.0, "added to that time: in days, or in the unit of numeric times", FINITE)
    links: dict[str, str] = key({}, "foreign keys, as column: table")
    columns: dict[str, str] = key({}, "its inputs, as name: category, number, date, ...")
    key: str | None = key(None, "the column whose values the links to this table hold")


@dataclass
class RelatedParams:
    links: dict[str, str] = key({}, "the foreign keys of data.train, as column: table")
    depth: int = key(3, "how many links away a neighbour may lie", POSITIVE)
    nodes: int = key(64, "the most neighbours of a row; the latest are kept", between(1, 4096))
    until: str | None = key(None, "hide the rows after this time from every row")
    tables: dict[str, RelatedTableParams] = key({}, "by name: file, key, time, links, columns")


@dataclass
class SpellingParams:
    english: bool = key(True, "start from the counts of English words and their pairs")
    words: list[str] = key([], "text files of more words that are right")
    misspellings: list[str] = key([], "tables of real ones, with the columns wrong and right")
    noise: float = key(0.1, "about the share of clean words that get an error", FRACTION)


@dataclass
class FileParams:
    encoding: str | None = key(None, "of files that are not Unicode; null detects it", ENCODING)
    sheet: str | None = key(None, "of a workbook; null takes the one that has the columns")
    header: list[str] = key([], "the columns' names, for files that have no header row")
    lines: str | None = key(None, "read each line of a .txt file as a row, in this column")
    sentence_column: str | None = key(None, "merge a row per token or entity by this column")
    decimal: str | None = key(None, '"." or ","; null tells from the numbers', one_of(".", ","))

    def for_related(self) -> FileParams:
        """The sheet and the header are those of the rows that are predicted."""
        return FileParams(encoding=self.encoding, decimal=self.decimal)


@dataclass
class DataParams(FileParams, SourceParams):
    fields: dict[str, FieldParams] = key({}, "by column: max_length, separator, vectors, frozen")
    spans: SpanParams = key(SpanParams(), "the two entities of a span column")
    scaling: str = choice("of numbers: ", "quantile", "robust", "power")
    rare: int = key(4, "in a table, a category seen this often or less is unknown", NOT_NEGATIVE)
    related: RelatedParams = key(RelatedParams(), "other tables, and the keys that lead to them")
    structures: str | None = key(None, "molecules: a table of atoms, XYZ or SDF; or their folder")
    spelling: SpellingParams = key(SpellingParams(), "for a task of the kind correct")
    source: str | None = key(None, "where to get the files; it is shown if one is missing")
    extra: ExtraParams = field(default_factory=ExtraParams)
    unlabelled: list[str] = key([], "more files to pre-train on")
    date_format: str | None = key(None, 'such as "%d/%m/%y"; null tells from the dates')
    missing: list[str] = key([], 'cells that count as empty, such as "?"')
    replace: dict[str, dict[str, str]] = key({}, "whole cells, as column: {old: new}")
    split_seed: int = key(0, "decides which rows are held out", NOT_NEGATIVE)
    split: SplitParams = field(default_factory=SplitParams)


@dataclass
class ScratchParams:
    layers: int = key(4, "of the BERT that is made when name is null", POSITIVE)
    width: int = key(256, "of its vectors", POSITIVE)
    heads: int = key(4, "of its attention; they must divide the width", POSITIVE)
    vocabulary: int = key(
        8000, "the most tokens that its tokenizer learns", Rule("300 or more", lambda x: x >= 300)
    )


@dataclass
class TableParams:
    layers: int = key(2, "of the mlp or the transformer", POSITIVE)
    width: int | None = key(
        None, "of their vectors; null: 256 for mlp, 64 for transformer", POSITIVE
    )
    dropout: float = key(0.1, "in those layers", FRACTION)
    members: int = key(8, "mlp: the models that share its weights, and vote", POSITIVE)
    heads: int = key(4, "transformer: of its attention; they must divide the width", POSITIVE)
    numbers: str = choice("how a number becomes a vector: ", "piecewise", "periodic")
    bins: int = key(128, "the most pieces of a number, or its frequencies", between(1, 256))
    node_width: int = key(64, "of the vectors of related rows", multiple_of(4))


@dataclass
class MoleculeParams:
    layers: int = key(2, "blocks of message passing and attention", POSITIVE)
    width: int = key(64, "of their vectors", multiple_of(32))
    dropout: float = key(0.0, "in those blocks", FRACTION)


@dataclass
class ModelParams:
    name: str | None = key(
        MISSING, "for text: a Hugging Face id, a folder, or null for a new BERT", NOT_EMPTY
    )
    revision: str | None = key(None, "the model's commit on the hub; a folder needs none")
    max_length: int = key(256, "tokens per row; the longest fields are cut first", POSITIVE)
    pooling: str = key("cls", "a row's vector: cls (its first token) or mean", one_of(*POOLINGS))
    dropout: float | None = key(None, "null keeps the model's own rates", FRACTION)
    layers: int | None = key(None, "use only this many of a pretrained model's lowest", POSITIVE)
    scratch: ScratchParams = field(default_factory=ScratchParams)
    encoder: str | None = key(
        None, "for a table: mlp or transformer; null goes by the columns", one_of(*TRUNKS)
    )
    table: TableParams = field(default_factory=TableParams)
    molecule: MoleculeParams = field(default_factory=MoleculeParams)


@dataclass
class LossParams:
    balance: float = key(0.0, "1 gives every class the same total weight", NOT_NEGATIVE)
    focal: float = key(
        0.0, "gamma, such as 2: rows that are already right count less", NOT_NEGATIVE
    )
    smoothing: float = key(0.0, "share of a label that is spread over all classes", FRACTION)


@dataclass
class TargetParams:
    kind: str = key("classify", "classify, relation, multilabel, regress, tag or correct")
    target: str = key(MISSING, "the column to predict", NOT_EMPTY)
    separator: str = key("|", "multilabel: what stands between the labels of a cell", NOT_EMPTY)
    label_names: list[str] = key([], "tag, multilabel: the names of labels 0, 1, 2, ...")
    weight: float = key(1.0, "of its loss, beside the other tasks'", NOT_NEGATIVE)
    loss: LossParams = key(LossParams(), "for labels; with all at 0 it is cross-entropy")
    null_label: str | None = key(None, "relation: the label that F1 leaves out, such as Other")
    restrict: bool = key(True, "relation: allow only the labels seen for that pair of types")


@dataclass
class TaskParams(TargetParams):
    group: str | None = key(None, "regress: a column whose values are scaled and scored apart")
    parts: list[str] = key([], "regress: columns that add up to the target, learnt where given")
    parts_file: str | None = key(None, "a table of those columns, with the rows' id or inputs")
    threshold: float | None = key(None, "correct: how sure an edit must be; null tunes it", SHARE)
    monitor: str | None = key(None, "picks the best checkpoint; null: accuracy, an F1 or rmse")
    metrics: list[str] = key([], "those to report; [] reports all")
    score_test: bool = key(True, "false leaves its test rows unscored")
    data: dict[str, Any] = key({}, "files of its own, as {train: FILE}, with other keys of `data`")


@dataclass
class PlateauParams:
    factor: float = key(0.5, "multiplies the rates when the score stalls", SHARE)
    patience: int = key(1, "scores in a row without a gain that count as a stall", POSITIVE)


@dataclass
class DecayParams:
    biases: bool = key(False, "whether weight_decay applies to biases")
    embeddings: bool = key(False, "to embedding tables")
    norms: bool = key(False, "to normalisation layers")


@dataclass
class StartParams:
    path: str | None = key(None, "a copy of an earlier out/model, or of one checkpoint's folder")
    strict: bool = key(True, "false skips, and lists, the tensors that do not fit")
    optimiser: bool = key(False, "take the optimiser's state too; only checkpoints hold it")


@dataclass
class SnapshotParams:
    cycles: int = key(
        0, "cosine restarts after `epochs`; the models at their ends vote", NOT_NEGATIVE
    )
    epochs: int = key(1, "of each restart", POSITIVE)
    height: float = key(0.5, "where a restart begins, as a share of the peak rates", SHARE)


@dataclass
class TrainParams:
    head_lr: float = key(1e-2, "peak learning rate of the task's head", NOT_NEGATIVE)
    optimiser: str = choice("", "adamw", "adam", "sgd", "rmsprop", "muon")
    momentum: float = key(0.9, "SGD's momentum, or Adam's first beta", FRACTION)
    warmup: float = key(0.1, "share of steps over which the rates rise", FRACTION)
    schedule: str = choice("then: ", "linear", "cosine", "one_cycle", "restart", "plateau")
    cycles: int = key(3, "restart: how many cosine falls", POSITIVE)
    plateau: PlateauParams = field(default_factory=PlateauParams)
    snapshots: SnapshotParams = field(default_factory=SnapshotParams)
    weight_decay: float = key(0.01, "on weight matrices, and on what `decay` adds", NOT_NEGATIVE)
    decay: DecayParams = field(default_factory=DecayParams)
    clip: float | None = key(
        10.0, "largest gradient norm, to tame spikes; null never clips", POSITIVE
    )
    clip_after: int = key(0, "clipping starts after this step", NOT_NEGATIVE)
    frozen_layers: int = key(0, "leave the lowest layers, and the embeddings, alone", NOT_NEGATIVE)
    sampler: str = choice("the rows of an epoch: ", "random", "sequential", "balanced")
    mix: str = choice("how tasks with their own files take turns: ", "size", "uniform", "epoch")
    fraction: float = key(1.0, "share of the training rows to learn from", SHARE)
    evals_per_epoch: int = key(1, "how often the validation rows are scored", POSITIVE)
    score_training: bool = key(False, "then also score about as many training rows, for the curves")
    patience: int | None = key(3, "stop after this many scores without a new best", POSITIVE)
    keep_best: int = key(1, "how many of the best checkpoints are kept", POSITIVE)
    keep_every: int | None = key(None, "also keep the checkpoint of every n-th step", POSITIVE)
    start: StartParams = field(default_factory=StartParams)
    report_to: list[str] = key(
        [], "also send the curves to: tensorboard, wandb", some_of("tensorboard", "wandb", fewest=0)
    )


@dataclass
class MaskParams:
    weight: float = key(1.0, "of guessing hidden tokens and ids; 0 leaves it out", NOT_NEGATIVE)
    rate: float = key(0.15, "share that is hidden", SHARE)
    columns: list[str] = key([], "[] masks all")


@dataclass
class AlignParams:
    weight: float = key(0.0, "of telling a row's own field from another row's", NOT_NEGATIVE)
    columns: list[str] = key([], "those that may be swapped; [] allows all")


@dataclass
class PretrainParams:
    epochs: int = key(0, "passes before fine-tuning; 0 skips the stage", NOT_NEGATIVE)
    lr: float = key(1e-4, "peak learning rate", NOT_NEGATIVE)
    batch_size: int = key(32, "rows per step", POSITIVE)
    seed: int = key(0, "decides new weights, row order, masks and dropout", NOT_NEGATIVE)
    warmup: float = key(0.1, "share of steps over which the rate rises", FRACTION)
    dropout: float | None = key(None, "null keeps the model's own rates", FRACTION)
    test_text: bool = key(False, "also read the test rows' inputs, never their labels")
    mask: MaskParams = field(default_factory=MaskParams)
    align: AlignParams = field(default_factory=AlignParams)
    side: dict[str, TargetParams] = key({}, "columns to predict, as name: {kind, target, weight}")


@dataclass
class VectorParams:
    pooling: str | None = key(None, "cls or mean; null takes model.pooling", one_of(*POOLINGS))
    layers: str = choice("how the layers' vectors are combined: ", "last", "mean", "raw")
    normalize: bool = key(False, "scale each vector to length 1")
    int8: bool = key(False, "multiply in 8 bits on the CPU: faster, and a little less exact")
    task: str | None = key(None, "whose best weights to use; null takes the first task's")
    fold: int = key(1, "whose model to use, as folds' vectors share no space", POSITIVE)


@dataclass
class ExportParams(VectorParams):
    splits: list[str] = key(list(SPLITS), "the rows that get a vector", some_of(*SPLITS))
    ids: str | None = key(None, "a file of ids: those rows, in that order")
    onnx: bool = key(False, "also write the model as ONNX")


@dataclass
class SubmissionParams:
    write: bool = key(False, "write the test rows as id,pred_label,probs, or id,TARGET")
    labels: list[str] = key([], "the order of probs; [] sorts the labels")
    task: str | None = key(None, "null takes the first")


@dataclass
class ReportParams:
    train: bool = key(False, "also look into the training rows, to find wrong labels")
    test: bool = key(False, "and into the test rows, even if there are others")
    mistakes: int = key(30, "how many are listed", NOT_NEGATIVE)
    group: str | None = key(None, "the column that parts residuals; null takes data.split.group")


@dataclass
class Params:
    lr: float = key(2e-4, "peak learning rate of the encoder", NOT_NEGATIVE)
    epochs: int | None = key(
        2, "passes over the training rows; null suits their number", NOT_NEGATIVE
    )
    batch_size: int | None = key(
        32, "rows or molecules per step; null suits their number", POSITIVE
    )
    seed: int = key(0, "decides head, row order and dropout; never the held-out rows", NOT_NEGATIVE)
    folds: int = key(1, "above 1: cross-validate, and predict with all the models", POSITIVE)
    shards: int = key(2, "parts of a step, run side by side or in turn to save memory", POSITIVE)
    code: str | None = key(None, "a Python file with your own cleaning, types, tasks or metrics")
    data: DataParams = field(default_factory=DataParams)
    model: ModelParams = field(default_factory=ModelParams)
    tasks: dict[str, TaskParams] = key({}, "what to predict, by name")
    pretrain: PretrainParams = field(default_factory=PretrainParams)
    train: TrainParams = field(default_factory=TrainParams)
    export: ExportParams = field(default_factory=ExportParams)
    report: ReportParams = field(default_factory=ReportParams)
    submission: SubmissionParams = field(default_factory=SubmissionParams)

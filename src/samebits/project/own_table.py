"""The settings for a user's own table: what the command line says, and guesses for the rest."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from samebits.config.compose import is_for_tables, recipe_tree, suit_any_text
from samebits.config.extensions import use_code
from samebits.config.params import Tree, apply_overrides, validate
from samebits.config.schema import ATOM, CORRECT, MOLECULE, TAG, WORDS, DataParams, Params
from samebits.config.sections import validate_section
from samebits.config.tables import span_column, words_column
from samebits.data.cells import UNREADABLE_PREFIX, require
from samebits.data.delimited import SEPARATORS
from samebits.data.parquet_files import read_label_names
from samebits.data.reading import get_file_encoding, read_blocks, read_table
from samebits.data.splitting import first_test_time
from samebits.data.tabular.coder import log_dropped
from samebits.data.tidying import Tidying
from samebits.data.token_rows import TAG_COLUMN
from samebits.errors import UserError
from samebits.project.guess import (
    guess_cells,
    guess_data,
    guess_texts,
    require_inputs,
    suits_tables,
)
from samebits.project.guess_links import guess_related, require_times, table_name
from samebits.project.guess_molecules import guess_molecules
from samebits.project.guess_spans import adopt_spans, guess_spans, require_spans
from samebits.project.guess_tags import (
    infer_sentence_column,
    infer_tagged_column,
    reject_unaccepted_rows,
    resolve_conll_target,
)
from samebits.project.guess_task import guess_task, reject_label_per_row
from samebits.project.guess_words import adopt_spelling, clean_column, noisy_column
from samebits.project.restore import with_sample_paths
from samebits.project.supplied import find_parts


class Guessing(NamedTuple):
    table: pd.DataFrame
    reading: DataParams  # what the command line says of `data`
    data: Tree  # the section, without its columns
    left: list[str]  # the columns that may be inputs
    targets: dict[str, str]  # each task's column
    stated_kinds: dict[str, str]  # by task, where the command line gives one


@dataclass(frozen=True)
class OwnTable:
    train: Path
    test: Path | None
    targets: list[str]
    drop: list[str]
    group: str | None
    time: str | None
    related: list[Path]

    def settings(self, recipe: str | None, overrides: list[str]) -> tuple[Params, list[str]]:
        """Return the parameters, and the table's header. With no recipe, one is guessed."""
        # The overrides say how the files are to be read, and then have the last word on the rest.
        named = {"group": self.group, "time": self.time}
        overrides = [
            *overrides,
            *(f"data.split.{k}={json.dumps(v, ensure_ascii=False)}" for k, v in named.items() if v),
        ]
        asked: Tree = {"data": {}, "tasks": {}}
        apply_overrides(asked, [o for o in overrides if o.startswith(("data.", "code=", "tasks"))])
        use_code(asked.get("code"))
        stand_ins = {"train": str(self.train), "related": {}}
        reading = validate_section(asked["data"] | stand_ins, DataParams, "data")
        split = reading.split
        taken = dict.fromkeys(self.drop, "--drop")
        taken |= {name: "The split" for name in (split.group, split.time) if name}
        for target in filter(self.drop.__contains__, self.targets):
            raise UserError(f"{target!r} is the target, so --drop cannot leave it out.")

        recipe_data = recipe_tree(recipe or "text")["data"]
        if "lines" in recipe_data:
            text_column = self.targets[0] if self.targets else recipe_data["lines"]
            if not _has_column(self.train, text_column, reading):
                reading.lines = reading.lines or text_column
        stated_tasks = _get_stated_tasks(asked["tasks"])
        stated_kinds = {name: task["kind"] for name, task in stated_tasks.items() if "kind" in task}
        table, targets = self._read_training_table(recipe, [*taken], reading, stated_kinds)
        require(table, dict.fromkeys(targets.values(), "--target") | taken, self.train)
        # A task that only the overrides define has a target too, and that is no input either.
        other_targets = [str(task.get("target")) for task in stated_tasks.values()]
        excluded = [*targets.values(), *table.columns.intersection(other_targets)]
        test = self._read(self.test, _get_readable_columns(table), reading) if self.test else None
        data, left = self._guess_rows(table, test, excluded, list(taken), reading)
        rows = Guessing(table, reading, data, left, targets, stated_kinds)
        if reading.structures or "structures" in recipe_data:
            tree = self._for_molecules(recipe, rows, overrides)
        else:
            tree = self._for_words(recipe, rows, overrides) or self._for_rows(
                recipe, rows, overrides
            )
        params = validate(tree)
        require_times(params.data, overrides)
        split = params.data.split
        if split.time and not (split.test_from or split.column or params.data.test):
            # With a share alone, appending later rows would move test rows into training.
            split.test_from = first_test_time(table[split.time], params.data)
        return params, list(table.columns)

    def _read_training_table(
        self, recipe: str | None, named: list[str], reading: DataParams, kinds: dict[str, str]
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Return the table and each task's column. Sets `reading.sentence_column` if it has a row
        per token or entity."""
        requested_columns = [*self.targets, *named] or _lone_column(self.train, reading)
        table = self._read(self.train, requested_columns, reading)
        names = self.targets or [TAG_COLUMN] * bool(table.attrs.get("is_conll") and not recipe)
        if not (names or recipe in ("pretrain", "spelling")):
            raise UserError(
                "Give --data and --target together. Only a CoNLL file, and the recipes pretrain "
                "and spelling, do without a target."
            )
        targets = {name: resolve_conll_target(table, name) for name in names}
        may_have_tags = recipe in (None, "text") and not (self.related or reading.structures)
        for name, target in targets.items():
            is_candidate = may_have_tags and target in table and kinds.get(name, TAG) == TAG
            if is_candidate and not reading.sentence_column:
                reading.sentence_column = infer_sentence_column(table, target)
                table = (
                    self._read(self.train, requested_columns, reading)
                    if reading.sentence_column
                    else table
                )
        return table, targets

    def _for_rows(self, recipe: str | None, rows: Guessing, overrides: list[str]) -> Tree:
        table, reading, data, left, targets, stated_kinds = rows
        expects_spans = recipe is not None or "relation" in stated_kinds.values()
        spans = guess_spans(table.drop(columns=[*self.drop]), expected=expects_spans)
        # Where neighbours' ages tell the time, the row's own would only help to learn it by heart.
        time = {reading.split.time} - {None, *self.drop} if not self.related else set()
        cells, useless = guess_cells(
            table, [*left, *map(str, time)], [*targets.values()], reading.date_format
        )
        plain = "tabular" if suits_tables({n: cells[n] for n in left if n in cells}) else "text"
        guessed = "relational" if self.related else "relations" if spans else plain
        tree = recipe_tree(recipe or guessed)
        has_spans, has_related = span_column(tree["data"]["columns"]), "related" in tree["data"]
        is_table = is_for_tables(tree)

        tree["tasks"] = _guess_tasks(rows)
        tree["data"] = data | {
            "columns": cells if is_table else guess_texts(table, left, [*targets.values()])
        }
        if is_table:
            suit_any_text(tree)
        elif tree["data"]["columns"] and not has_spans:
            for name, task in tree["tasks"].items():
                if task["kind"] == "classify" and name not in stated_kinds:
                    reject_label_per_row(table[[*tree["data"]["columns"]]], table[task["target"]])
        if has_spans:
            adopt_spans(tree, table, spans)
        apply_overrides(tree, overrides)
        if is_table:
            _suit_table(tree, useless)
        if has_spans:
            require_spans(tree)
        if has_related and "related" not in tree["data"]:
            raise UserError("The relational recipe needs more tables. Name each with --related.")
        require_inputs(tree["data"], table)
        return tree

    def _for_words(self, recipe: str | None, rows: Guessing, overrides: list[str]) -> Tree | None:
        """For spelling or tags, if that is what was asked for or what the table looks like."""
        table, reading, data, left, targets, stated_kinds = rows
        if recipe not in (None, "text", "spelling") or self.related:
            return None
        tree = self._for_tags(rows) if recipe != "spelling" else None
        is_expected = recipe == "spelling" or CORRECT in stated_kinds.values()
        if not tree and (is_expected or not (recipe or stated_kinds or len(targets) > 1)):
            if len(targets) > 1:
                raise UserError("Spelling has one --target, the column of clean text.")
            target = next(iter(targets.values()), None) or clean_column(table, left)
            noisy = noisy_column(table[[*dict.fromkeys([target, *left])]], target, is_expected)
            if is_expected or noisy:
                with_sample_paths(tree := recipe_tree("spelling"))
                adopt_spelling(tree, data | {"lines": reading.lines}, target, noisy)
                for name in (name for name, kind in stated_kinds.items() if kind == CORRECT):
                    tree["tasks"] = {name: tree["tasks"].pop("corrected"), **tree["tasks"]}
        if tree:
            apply_overrides(tree, overrides)
        return tree

    def _for_tags(self, rows: Guessing) -> Tree | None:
        """Any target that holds no tags is a task on whole rows of the same words."""
        table, reading, data, left, targets, stated_kinds = rows
        stated_column = words_column(reading.columns)
        text_columns = {
            name: infer_tagged_column(
                table[[target, *([stated_column] if stated_column in table else left)]],
                target,
                is_stated=name in stated_kinds,
            )
            for name, target in targets.items()
            if stated_kinds.get(name, TAG) == TAG
        }
        tag_tasks = [name for name, column in text_columns.items() if column]
        if not tag_tasks:
            return None
        reject_unaccepted_rows(table[left])
        tasks = _guess_tasks(
            rows._replace(stated_kinds=stated_kinds | dict.fromkeys(tag_tasks, TAG))
        )
        for name in tag_tasks:
            tasks[name]["label_names"] = read_label_names(self.train, targets[name])
        columns = {text_columns[tag_tasks[0]]: WORDS}
        return recipe_tree("text") | {
            "data": data | {"columns": columns},
            "epochs": None,
            "tasks": tasks,
        }

    def _for_molecules(self, recipe: str | None, rows: Guessing, overrides: list[str]) -> Tree:
        table, reading, data, left, targets, _ = rows
        if not (reading.structures and targets):
            raise UserError(
                "Molecules need --structures: a table of atoms, XYZ, SDF or their folder."
            )
        is_stated = MOLECULE in reading.columns.values()
        columns = (
            {}
            if is_stated
            else guess_molecules(table[[*filter(None, [data["id"]]), *left]], reading)
        )
        of_pairs = [*(columns | reading.columns).values()].count(ATOM) == 2
        tree = recipe_tree(recipe or ("couplings" if of_pairs else "molecules"))
        if "structures" not in tree["data"]:
            raise UserError(
                f"The {recipe} recipe is not for molecules. Use molecules or couplings."
            )
        tasks = _guess_tasks(rows)
        for task_name, task in tasks.items():
            if task["kind"] == "regress" and of_pairs:
                task["group"] = next((x for x in columns if columns[x] == "category"), None)
                task |= tree["tasks"].get(task_name, {}) if task["group"] == "type" else {}
        tree |= {"data": data | {"columns": columns}, "tasks": tasks}
        tree["submission"] = {"write": bool(self.test and "submission" in tree)}
        find_parts(tree, self.train.parent)
        apply_overrides(tree, overrides)
        return tree

    def _guess_rows(
        self,
        table: pd.DataFrame,
        test: pd.DataFrame | None,
        targets: list[str],
        taken: list[str],
        reading: DataParams,
    ) -> tuple[Tree, list[str]]:
        """Return the section `data` without its columns, and those that may be inputs."""
        data, left = guess_data(table, test, list(dict.fromkeys(targets)), taken)
        data |= {"train": str(self.train), "test": str(self.test) if self.test else None}
        data |= {
            "encoding": self._infer_encoding(reading),
            "sentence_column": reading.sentence_column,
        }
        if self.related:
            data["related"] = self._guess_related(table, data["id"], left, targets, reading)
            return data, [name for name in left if name not in data["related"]["links"]]
        if reading.split.group or reading.split.time:  # What was asked for outranks a guess.
            data["split"]["column"] = None
        return data, left

    def _infer_encoding(self, reading: DataParams) -> str | None:
        """Return the encoding of the files that are not UTF-8. The training file has most text to
        judge by, so its encoding serves the others too."""
        paths = filter(None, [self.train, self.test, *self.related])
        encodings = [get_file_encoding(path, reading) for path in paths]
        other_encodings = [name for name in encodings if name not in (None, "utf-8")]
        return min(other_encodings, key=lambda name: str(name).startswith("utf"), default=None)

    def _guess_related(
        self,
        table: pd.DataFrame,
        id_column: str | None,
        left: list[str],
        targets: list[str],
        reading: DataParams,
    ) -> Tree:
        files = {table_name(file): file for file in self.related}
        if len(files) < len(self.related):
            raise UserError("Each related table is named after its file. Rename those that agree.")
        own, marks = reading.for_related(), Tidying(missing=reading.missing)
        tables = {name: marks.apply(read_table(file, [], own)) for name, file in files.items()}
        keys = table[[*filter(None, [id_column]), *left]]
        labels, times = table[[*dict.fromkeys(targets)]], table.get(reading.split.time)
        related = guess_related(
            keys, id_column, tables, reading.date_format, labels, table_name(self.train), times
        )
        for name, file in files.items():
            related["tables"][name]["file"] = str(file)
        return related

    def _read(self, path: Path, wanted: list[str], reading: DataParams) -> pd.DataFrame:
        table = read_table(path, wanted, reading)
        return Tidying.of(reading, {}).apply(table, training=path == self.train)


def _get_stated_tasks(tasks: object) -> dict[str, Tree]:
    """Any that are malformed are left for validation to name."""
    if not isinstance(tasks, dict):
        return {}
    return {name: task for name, task in tasks.items() if isinstance(task, dict)}


def _guess_tasks(rows: Guessing) -> dict[str, Tree]:
    return {
        name: {**guess_task(rows.table[target], rows.stated_kinds.get(name))}
        for name, target in rows.targets.items()
    }


def _get_readable_columns(table: pd.DataFrame) -> list[str]:
    return [
        name for name in table.columns if not table[name].str.startswith(UNREADABLE_PREFIX).any()
    ]


def _suit_table(tree: Tree, useless: dict[str, str]) -> None:
    """Once the overrides have had their say."""
    for task in tree["tasks"].values():
        # Accuracy moves too little to choose a checkpoint by.
        if isinstance(task, dict) and task.get("kind") in ("classify", "multilabel"):
            task.setdefault("monitor", "log_loss")
    log_dropped({name: why for name, why in useless.items() if name not in tree["data"]["columns"]})


def _has_column(path: Path, name: str, reading: DataParams) -> bool:
    """Whether it is a table with this column. A .txt file may be that, or plain text."""
    with suppress(UserError):
        return name in next(read_blocks(path, [name], reading)).columns
    return False


def _lone_column(path: Path, reading: DataParams) -> list[str]:
    """The header of a file of one column, if it takes that to read it. With no name to go by, a
    row of text that holds a semicolon looks more like a header."""
    try:
        next(read_blocks(path, [], reading))
    except UserError:
        with suppress(UserError):
            first = str(next(read_blocks(path, [], replace(reading, header=["any"]))).iloc[0, 0])
            return [first] if set(SEPARATORS).isdisjoint(first) else []
    return []

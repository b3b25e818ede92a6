"""`samebits predict`, `embed` and `evaluate`: a trained model on a file of new rows."""

import json
import logging
import re
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from samebits.config.extensions import run_module
from samebits.config.layout import CHECKPOINTS, MODEL, of_fold
from samebits.config.params import Tree, apply_overrides
from samebits.config.schema import FileParams, SubmissionParams, VectorParams
from samebits.config.sections import validate_section
from samebits.data.features import write_vectors
from samebits.data.files import own_name
from samebits.data.reading import PLAIN_TEXT, read_blocks
from samebits.data.tidying import Tidying
from samebits.data.writing import WRITERS, write_blocks
from samebits.engine.checkpoints import INDEX, checkpoint_at
from samebits.engine.input_schema import InputSchema
from samebits.engine.machine import Machine, whole_machine
from samebits.engine.warm_start import Earlier, weight_misfits
from samebits.errors import UserError, listing
from samebits.inference.correcting import correct_file
from samebits.inference.predictor import Predictor
from samebits.inference.protected_files import refuse_overwrite
from samebits.tasks.submission import Submission

log = logging.getLogger(__name__)

SIDE_FILE = re.compile(r"data\.(?:related\.tables\.([\w-]+)\.file|structures)=(.+)")


def predict_file(
    file: Path, out: Path, edits: Path | None, overrides: list[str], **choice: Any
) -> None:
    if is_text := out.suffix in PLAIN_TEXT and own_name(file).suffix.lower() in PLAIN_TEXT:
        suffixes = [out.suffix]
    else:
        suffixes = list(WRITERS)
    settings, others = _section("submission", SubmissionParams, overrides)
    chosen = Choice(overrides=others, **choice)
    chosen.prepare_output("--out", out, suffixes, file)
    if edits:
        if not is_text:
            raise UserError("--edits goes with text, as in: notes.txt --out fixed.txt.")
        chosen.prepare_output("--edits", edits, [".json"], file)
    with chosen.opened(file) as (predictor, blocks):
        if is_text:
            return correct_file(
                predictor, file, chosen.file_settings(predictor.model.tidying), out, edits
            )
        submission = Submission(predictor.model.tasks, settings) if settings.write else None
        parts = predictor.predict_blocks(blocks)
        if predictor.machine.team.leads:
            write_blocks(map(submission.of, parts) if submission else parts, out)
        deque(parts, maxlen=0)  # The other processes compute their share.
    return None


def embed_file(
    file: Path, out: Path, overrides: list[str], fold: int | None, **choice: Any
) -> None:
    settings, others = _section("export", VectorParams, overrides)
    settings.fold = settings.fold if fold is None else fold
    chosen = Choice(overrides=others, fold=settings.fold, **choice)
    chosen.prepare_output("--out", out, [".npy"], file)
    with chosen.opened(file) as (predictor, blocks):
        vectors = predictor.embed_blocks(blocks, settings)
        if predictor.machine.team.leads:
            write_vectors(out, vectors)
        deque(vectors, maxlen=0)  # The other processes compute their share.


def evaluate_file(file: Path, **choice: Any) -> None:
    chosen = Choice(**choice)
    with chosen.opened(file) as (predictor, blocks):
        decimal = chosen.file_settings(predictor.model.tidying).decimal
        scores = predictor.evaluate_blocks(blocks, decimal)
    if not any(scores.values()):
        raise UserError(f"{file} has no labelled rows. Fill in its target, or `samebits predict`.")
    if predictor.machine.team.leads:
        print(json.dumps(scores, indent=2, ensure_ascii=False))


@dataclass(frozen=True)
class Choice:
    """Which model the command line asks for, and how its file is to be read."""

    model: Path
    rev: str | None
    checkpoint: str | None
    fold: int | None
    code: Path | None
    overrides: list[str]

    def prepare_output(self, option: str, output: Path, suffixes: list[str], file: Path) -> None:
        """Validate the path that `option` names, and create its directory. `file` is the input."""
        if output.suffix not in suffixes:
            raise UserError(
                f"{option} is {output}, but its name must end in {' or '.join(suffixes)}."
            )
        side_files = [match[2] for match in map(SIDE_FILE.fullmatch, self.overrides) if match]
        names = filter(None, [*side_files, self.code, self.checkpoint])
        inputs = [file, *(Path(name).expanduser() for name in names)]
        refuse_overwrite(option, output, inputs, self.model)
        output.parent.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def opened(self, file: Path) -> Iterator[tuple[Predictor, Iterator[pd.DataFrame]]]:
        if self.code:
            run_module(self.code)
        with whole_machine() as machine, tempfile.TemporaryDirectory() as temporary:
            predictor = self._load(Path(temporary), machine)
            settings = self.file_settings(predictor.model.tidying)
            if predictor.words:
                settings.lines = settings.lines or predictor.words.names[0]
            for side in filter(None, map(SIDE_FILE.fullmatch, self.overrides)):
                if side[1]:
                    predictor.use_table(side[1], side[2], settings.for_related(), warn=log.warning)
                else:
                    predictor.use_structures(side[2], settings.for_related())
            yield predictor, read_blocks(file, predictor.columns, settings)

    def file_settings(self, tidying: Tidying) -> FileParams:
        """An encoding or decimal mark is not inherited: the wrong one can misread in silence."""
        tree = {"data": {"header": tidying.header, "sentence_column": tidying.sentence_column}}
        apply_overrides(tree, [word for word in self.overrides if not SIDE_FILE.fullmatch(word)])
        if others := [name for name in tree if name != "data"]:
            raise UserError(f"Only settings under data apply to a file, not {listing(others)}.")
        return validate_section(tree["data"], FileParams, "data")

    def _load(self, temporary: Path, machine: Machine) -> Predictor:
        step = re.fullmatch(r"(?:step-)?(\d+)", self.checkpoint or "")
        home = of_fold(CHECKPOINTS, self.fold or 1)
        kept = checkpoint_at(home, int(step[1])).folder if step else None
        project = self.model
        if self.rev:
            from samebits.project.revisions import Revision  # Nothing else here needs DVC.

            revision, project = Revision(self.rev, self.model), temporary
            revision.copy(MODEL, temporary)
            if kept and revision.has(kept):
                revision.copy(kept, temporary)
            steps = revision.names_in(home) if self.checkpoint and revision.has(home) else []
        else:
            steps = sorted(path.name for path in (project / home).glob("step-*"))
        predictor = Predictor.load(project, machine, self.fold)
        if self.checkpoint and self.checkpoint != "best":
            if len(predictor.model.folds) > 1:
                raise UserError("A checkpoint belongs to one fold. Name it with --fold.")
            folder = project / kept if kept else Path(self.checkpoint)
            if not (folder / INDEX).is_file():
                raise UserError(
                    f"There is no checkpoint {self.checkpoint}. Name a checkpoint's folder, or a "
                    f"step that the project kept ({listing(steps) or 'none'})."
                )
            earlier = Earlier.from_checkpoint(folder)
            first = (members := predictor.model.folds[0].members)[0]
            schema = InputSchema.from_columns(predictor.model.folds[0].columns)
            misfits = weight_misfits(first.network, first.tasks, earlier)
            if any(misfits.values()) or earlier.schema not in (None, schema):
                raise UserError(f"The checkpoint {self.checkpoint} belongs to another model.")
            first.network.load_state_dict(earlier.weights)
            members[:] = [replace(first, served=first.tasks, led=first.tasks)]
        return predictor


def _section[T](name: str, kind: type[T], overrides: list[str]) -> tuple[T, list[str]]:
    """Return the settings of one section, and the other overrides."""
    tree: Tree = {name: {}}
    apply_overrides(tree, own := [word for word in overrides if word.startswith(f"{name}.")])
    return validate_section(tree[name], kind, name), [w for w in overrides if w not in own]

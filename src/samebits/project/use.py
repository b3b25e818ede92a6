"""`samebits use`: rewrite params.yaml from a recipe."""

import itertools
import logging
import shutil
from pathlib import Path

from samebits.config.compose import is_for_tables, recipe_tree, suit_any_text
from samebits.config.layout import locate
from samebits.config.params import Tree, apply_overrides, parse_yaml, reset_ignored_keys, validate
from samebits.config.render import render
from samebits.config.schema import CELL_TYPES, CORRECT, WORDS, DataParams
from samebits.config.sections import validate_section
from samebits.config.tables import input_files, span_column
from samebits.data.coverage import get_text_columns
from samebits.data.reading import read_blocks, read_table
from samebits.errors import UserError
from samebits.project.guess_spans import adopt_spans, guess_spans, require_spans
from samebits.project.guess_words import adopt_spelling
from samebits.project.model import pin_model
from samebits.project.pins import Pins
from samebits.project.pipeline import missing_stages, update_pipeline
from samebits.project.restore import copy_sample, sample_of
from samebits.project.supplied import find_supplied, missing_files
from samebits.project.text_model import has_recipe_model, select_text_model
from samebits.project.tools import dvc

log = logging.getLogger(__name__)

SAMPLE_ROWS_PER_BLOCK = 500


def use(recipe: str, overrides: list[str]) -> None:
    path = Path("params.yaml")
    if not path.is_file():
        raise UserError(f"There is no {path} here. Make a project with `samebits init`.")
    tree, old = recipe_tree(recipe), parse_yaml(path)
    sample, has_spans = sample_of(tree["data"]["train"]), span_column(tree["data"]["columns"])
    # The user's data stays. Another recipe's sample gives way to this one's.
    old = old if isinstance(old, dict) else {}
    old_sample = sample_of(str((old.get("data") or {}).get("train")))
    has_related = "related" in tree["data"]
    # Data that has molecules fits only a recipe for them, and the other way round.
    fits = ("structures" in tree["data"]) == bool((old.get("data") or {}).get("structures"))
    kept = ["data", "tasks"] if fits and old_sample in (None, sample) else []
    if not (fits or old_sample):
        log.warning(
            f"The data settings do not suit the {recipe} recipe, so they give way to its own."
        )
    if kept and "spelling" in tree["data"] and "data" in old and not _corrects(old):
        adopt_spelling(tree, old["data"], _text_column(old["data"]), None)
        kept = []
    tree |= {section: old[section] for section in ["code", *kept] if section in old}
    if is_for_tables(tree):
        suit_any_text(tree)
    if has_spans and not span_column(tree["data"].get("columns", {})):
        _find_spans(tree)
    apply_overrides(tree, overrides)
    if "source" in (own := recipe_tree(recipe))["data"] and not kept:
        find_supplied(tree, own, Path())
    if has_spans:
        require_spans(tree)
    params = validate(tree)
    if has_related and not params.data.related.tables:
        raise UserError(f"The {recipe} recipe needs more tables. List them in data.related first.")
    kinds = {*params.data.columns.values()}
    if not is_for_tables(tree) and kinds <= {*CELL_TYPES} and kinds != {"category"}:
        raise UserError(f"The {recipe} recipe needs text, and data.columns has none. Use tabular.")
    reset_ignored_keys(params, overrides)
    if has_recipe_model(params, overrides):
        select_text_model(params, _sample_texts(params.data))
    pin_model(params.model, Path())

    copies = (Path(f"params.old{number}.yaml") for number in itertools.count(1))
    copy = next(candidate for candidate in copies if not candidate.exists())
    shutil.copyfile(path, copy)
    path.write_bytes(render(params).encode())
    if params.pretrain.epochs and missing_stages(Path()) and update_pipeline(Path()):
        log.info("Added what dvc.yaml lacked.")
    lacking = (sample_of(name) for name in input_files(params).values() if not Path(name).exists())
    if samples := sorted({name for name in lacking if name} - {old_sample}):
        for name in samples:
            copy_sample(name, Path())
        dvc(Path(), "add", "data")
        log.info(f"Added the {' and '.join(samples)} sample to data/.")
    if params.data.structures and (pins := Pins(Path())).samebits and "rdkit" not in pins.versions:
        log.info("Molecules need RDKit: pip install rdkit && samebits pin rdkit")
    if note := missing_files(params):
        log.warning(note)
    log.info(f"Wrote {path} from the {recipe} recipe. The old one is {copy}.")


def _sample_texts(data: DataParams) -> dict[str, list[str]]:
    """Return cells of each text column. A training file that has not been pulled yet has none."""
    names, texts = get_text_columns(data.columns), dict[str, list[str]]()
    if names and locate(data.train).exists():
        for block in read_blocks(locate(data.train), names, data):
            sample = block.sample(min(len(block), SAMPLE_ROWS_PER_BLOCK), random_state=0)
            for name in sample.columns.intersection(names):
                texts.setdefault(name, []).extend(sample[name])
    return texts


def _corrects(tree: Tree) -> bool:
    return any(task.get("kind") == CORRECT for task in (tree.get("tasks") or {}).values())


def _text_column(data: Tree) -> str:
    """The last, as a title comes before its body."""
    for name, kind in reversed((data.get("columns") or {}).items()):
        if kind in ("text", WORDS):
            return name
    raise UserError("The spelling recipe needs text, and data.columns has none.")


def _find_spans(tree: Tree) -> None:
    data = validate_section(tree["data"], DataParams, "data")
    table = read_table(locate(data.train), list(data.columns), data)
    adopt_spans(tree, table, guess_spans(table, expected=True))

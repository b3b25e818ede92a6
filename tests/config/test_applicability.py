import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args

import pytest

from samebits import UserError
from samebits.config.applicability import BUILT_IN_KINDS, CONDITIONS
from samebits.config.compose import RECIPES, suit_any_text
from samebits.config.params import (
    apply_overrides,
    parse_yaml,
    read_params,
    reset_ignored_keys,
    validate,
)
from samebits.config.render import render
from samebits.config.schema import Params
from samebits.tasks import KINDS
from tests.tiny import ROOT

RECIPE_NAMES = sorted(path.stem for path in RECIPES.glob("*.yaml"))


def build_params(recipe, *overrides):
    tree = parse_yaml(RECIPES / f"{recipe}.yaml")
    apply_overrides(tree, list(overrides))
    return validate(tree)


def write_and_read(tmp_path, params):
    (tmp_path / "params.yaml").write_text(render(params), "utf-8")
    return read_params(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    ("recipe", "override", "default"),
    [
        ("text", "tasks.category.threshold=0.9", "null"),
        ("text", "tasks.category.separator=;", '"|"'),
        ("text", "tasks.category.null_label=no_relation", "null"),
        ("spelling", "tasks.errors.loss.focal=2", "0.0"),
        ("text", "train.cycles=5", "3"),
        ("text", "train.plateau.factor=0.1", "0.5"),
        ("text", "train.mix=uniform", "size"),
        ("text", "pretrain.lr=2e-3", "0.0001"),
        ("text", "model.scratch.layers=2", "4"),
        ("text", "model.table.layers=3", "2"),
        ("text", "data.rare=1", "4"),
        ("text", "data.spans.markers=typed", "plain"),
        ("text", "data.related.depth=2", "3"),
        ("text", "data.fields.lemmas.separator=;", "null"),
        ("tabular", "model.pooling=mean", "cls"),
        ("tabular", "model.max_length=128", "256"),
        ("tabular", "model.table.heads=8", "4"),
        ("tabular", "export.pooling=mean", "null"),
        ("molecules", "model.encoder=mlp", "null"),
    ],
)
def test_inapplicable_key_is_refused_with_its_default(tmp_path, recipe, override, default):
    key = override.partition("=")[0]
    expected = f"^{key} is set, .* applies only .* default, {re.escape(default)}.$"
    with pytest.raises(UserError, match=expected):
        write_and_read(tmp_path, build_params(recipe, override))


@pytest.mark.parametrize(
    ("recipe", "overrides"),
    [
        *((recipe, "model.name=someone/model") for recipe in RECIPE_NAMES),
        ("pretrain", "pretrain.epochs=0"),
        ("pretrain", "model.encoder=transformer"),
        ("spelling", "model.name=null data.test=test.txt"),
        ("tabular", "model.encoder=transformer model.table.heads=8"),
        ("couplings", "train.snapshots.cycles=0"),
        ("text", "train.schedule=restart train.cycles=5"),
        ("text", "tasks.category.kind=custom tasks.category.threshold=0.9"),
    ],
)
def test_recipe_values_and_applicable_keys_are_accepted(tmp_path, recipe, overrides):
    params = build_params(recipe, *overrides.split())
    assert write_and_read(tmp_path, params) == params


def test_table_with_lists_accepts_another_model(tmp_path):
    tree = parse_yaml(RECIPES / "tabular.yaml")
    tree["data"]["columns"]["hobbies"] = "list"
    suit_any_text(tree)
    apply_overrides(tree, ["model.name=someone/model"])
    assert write_and_read(tmp_path, validate(tree)).model.scratch.width == 64


def test_released_params_are_accepted():
    paths = sorted(Path(ROOT, "tests/released").rglob("params.yaml"))
    assert paths and all(read_params(path).tasks for path in paths)


def test_reset_restores_guessed_keys_and_refuses_overridden_ones():
    params = build_params("text", "tasks.category.separator=;")
    with pytest.raises(UserError, match="separator is set"):
        reset_ignored_keys(params, ["tasks={category: {separator: ;}}"])
    reset_ignored_keys(params, ["tasks.category.kind=classify"])
    assert params == build_params("text")


def test_conditions_name_existing_kinds_and_keys():
    def is_key(path):
        kind = Params
        for name in path.split("."):
            children = {key.name: key.type for key in fields(kind)} if is_dataclass(kind) else {}
            if not (kind := get_args(kind)[1] if name == "*" else children.get(name)):
                return False
        return True

    assert set(KINDS) == BUILT_IN_KINDS
    # Side tasks have only some of a task's keys.
    conditions = [condition for condition in CONDITIONS if condition.section != "pretrain.side.*"]
    paths = {
        f"{condition.section}.{key}" for condition in conditions for key in condition.keys.split()
    }
    assert not {path for path in paths if not is_key(path)}

"""Read params.yaml into the schema, and refuse what does not fit."""

import logging
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from samebits.config.applicability import InapplicableKey, find_inapplicable_keys
from samebits.config.conflicts import refuse_conflicts
from samebits.config.render import scalar
from samebits.config.schema import Params
from samebits.config.sections import validate_section
from samebits.errors import UserError

log = logging.getLogger(__name__)

Tree = dict[str, Any]

# What `suit_any_text` adds to a recipe for a table with lists.
LIST_MODEL_VALUES = {
    "lr": 2e-3,
    "model.pooling": "mean",
    "model.scratch.layers": 1,
    "model.scratch.width": 64,
}
# Recipes share the values of these, or the user's data replaces them. They identify no recipe.
SHARED_RECIPE_KEYS = (
    "tasks.",
    "data.train",
    "data.id",
    "data.columns.",
    "model.name",
    "model.revision",
    "model.encoder",
)
MIN_RECIPE_MATCHES = 3  # Parameters that have this many of a recipe's values were made from it.


def parse_yaml(source: str | Path) -> Any:
    """YAML 1.2, as DVC reads it: `3e-4` is a number and `no` is text."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except YAMLError as error:
        raise UserError(f"{source} is not valid YAML. Mend it here:\n{error}") from None


def read_params(path: Path = Path("params.yaml")) -> Params:
    if not path.is_file():
        raise UserError(f"There is no {path}. Run this in a project, or `samebits init` one.")
    params = validate(parse_yaml(path))
    _refuse_keys(_find_ignored_keys(params))
    return params


def validate(tree: Any) -> Params:
    params = validate_section(tree, Params, "")
    refuse_conflicts(params)
    return params


def reset_ignored_keys(params: Params, overrides: list[str]) -> None:
    """For `init` and `use`: refuse the overrides that do not apply, and restore the default of
    any other such key, which was guessed or is left from another recipe."""
    overridden: Tree = {}
    apply_overrides(overridden, overrides)
    names = [f"{name}." for name in flatten(overridden)]
    keys = _find_ignored_keys(params)
    _refuse_keys([key for key in keys if any(name.startswith(f"{key.name}.") for name in names)])
    for key in keys:
        section: Any = params
        for name in key.path[:-1]:
            section = section[name] if isinstance(section, dict) else getattr(section, name)
        setattr(section, key.path[-1], key.default)
        log.info(f"{key.name} is reset to its default, as it applies only {key.requirement}.")


def _find_ignored_keys(params: Params) -> list[InapplicableKey]:
    """The values of the recipe that `params` come from count as defaults, so that one override,
    such as pretrain.epochs=0, can switch off a part of it."""
    if not (keys := find_inapplicable_keys(params)):
        return []
    values = flatten(asdict(params))
    recipe_names = set()
    for recipe in _read_recipe_values():
        matches = {name for name, value in recipe.items() if values.get(name) == value}
        if len(matches) >= MIN_RECIPE_MATCHES:
            recipe_names |= matches
    return [key for key in keys if key.name not in recipe_names]


@cache
def _read_recipe_values() -> list[Tree]:
    """Return each recipe's settings that differ from the schema's.
    They are read without Hydra, whose import would slow every stage."""
    defaults = flatten(asdict(Params()))
    paths = sorted((Path(__file__).parent / "recipes").glob("*.yaml"))
    return [
        {
            name: value
            for name, value in recipe.items()
            if value != defaults.get(name) and not name.startswith(SHARED_RECIPE_KEYS)
        }
        for recipe in [*(flatten(parse_yaml(path)) for path in paths), LIST_MODEL_VALUES]
    ]


def _refuse_keys(keys: list[InapplicableKey]) -> None:
    lines = [
        f"{key.name} is set, but would be ignored: it applies only {key.requirement}. Restore its "
        f"default, {scalar(key.default)}."
        for key in keys
    ]
    if lines:
        raise UserError("\n".join(lines))


def apply_overrides(tree: Tree, overrides: list[str]) -> None:
    """Change `tree` in place."""
    pairs = [override.partition("=") for override in overrides]
    for key, equals, value in sorted(pairs, key=lambda pair: pair[0] != "model.name"):
        if not equals:
            raise UserError(f"{key!r} is not a setting. Write it as KEY=VALUE, such as lr=1e-4.")
        if (
            key == "model.name"
            and "model" in tree
            and value != (tree["model"].get("name") or "null")
        ):
            _forget_model(tree)
        *sections, last = key.split(".")
        node = tree
        for section in sections:
            if not isinstance(node := node.setdefault(section, {}), dict):
                raise UserError(f"There is no parameter {key}: {section} is not a section.")
        # Alone, YAML takes these for syntax.
        node[last] = value if value in ("|", ",") or value.startswith("%") else parse_yaml(value)


def _forget_model(tree: Tree) -> None:
    """Another model has another revision. The rates that suit a new BERT would wreck it."""
    tree["model"]["revision"] = None
    if tree["model"].get("name") is None:
        tree.pop("lr", None)
        for key in ("lr", "dropout"):
            tree.get("pretrain", {}).pop(key, None)


def flatten(tree: dict[str, Any]) -> dict[str, Any]:
    """Name each value by its dotted path, as `dvc exp run -S` does."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat

"""Build parameters from a recipe."""

from pathlib import Path
from typing import cast

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from samebits.config.params import Tree
from samebits.config.schema import SPAN
from samebits.errors import UserError, choices

RECIPES = Path(__file__).parent / "recipes"


def recipe_tree(name: str) -> Tree:
    known = sorted(path.stem for path in RECIPES.glob("*.yaml"))
    if name not in known:
        raise UserError(f"There is no recipe {name!r}. {choices(name, known)}")
    with initialize_config_dir(str(RECIPES), version_base="1.3"):
        return cast(Tree, OmegaConf.to_container(compose(name)))


def is_for_tables(tree: Tree) -> bool:
    return bool(tree["model"].get("encoder"))


def suit_any_text(tree: Tree) -> None:
    """If it has text to read, a recipe for tables takes the text recipe's model and rate."""
    kinds = {*tree["data"].get("columns", {}).values()}
    if kinds & {"text", SPAN}:
        tree["model"] |= recipe_tree("text")["model"]
        del tree["lr"]
    elif "list" in kinds:  # Ids need no language.
        tree["model"] |= {"pooling": "mean", "scratch": {"layers": 1, "width": 64}}
        tree["lr"] = 2e-3

"""What a user's own module adds. Only params.yaml or the caller ever names the module to run."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from samebits.config.layout import locate
from samebits.errors import UserError, choices

USER_MODULE = "samebits_user_code"
CLEANING, COLUMN_TYPE, TASK, METRIC = "cleaning step", "column type", "kind of task", "metric"


@dataclass(frozen=True)
class Extension:
    value: Any
    module: str
    sha256: str  # of its own source, to notice an edit after a model was trained with it
    options: dict[str, Any]


ADDED: dict[str, dict[str, Extension]] = {
    what: {} for what in (CLEANING, COLUMN_TYPE, TASK, METRIC)
}


def cleaning(step: Any = None, *, training_only: bool = False) -> Any:
    """Mark a function from a table of text cells to a cleaner one.

    It is applied to every file, and to the rows that a saved model is given. With `training_only`
    it is applied to the training file alone, and may drop rows.
    """
    return _mark(CLEANING, step, training_only=training_only)


def column_type(spell: Callable[..., Any]) -> Any:
    """Mark a function from a column's cells to the text that the encoder is to read."""
    return _mark(COLUMN_TYPE, spell)


def task[T](kind: type[T]) -> type[T]:
    """Mark a subclass of `samebits.tasks.Task`, which params.yaml names by its `kind`."""
    return _mark(TASK, kind)


def metric(score: Any = None, *, lower_is_better: bool = False) -> Any:
    """Mark a function from a split's labels and predictions to a number."""
    return _mark(METRIC, score, lower_is_better=lower_is_better)


def _mark(what: str, value: Any, **options: Any) -> Any:
    if value is None:
        return partial(_mark, what, **options)
    try:
        source = inspect.getsource(value)
    except OSError, TypeError:  # typed at a prompt
        source = ""
    name = value.kind if what == TASK else value.__name__
    module = Path(getattr(sys.modules.get(value.__module__), "__file__", "")).name
    ADDED[what][name] = Extension(
        value, module, hashlib.sha256(source.encode()).hexdigest(), options
    )
    return value


def look_up[T](what: str, name: str, built_in: Mapping[str, T]) -> T:
    added = ADDED.get(what, {})
    if name in built_in and name in added:
        raise UserError(f"Your {what} {name!r} has the name of a built-in one. Rename it.")
    if name not in built_in and name not in added:
        raise UserError(f"There is no {what} {name!r}. {choices(name, [*built_in, *added])}")
    return built_in[name] if name in built_in else added[name].value


def use_code(name: str | None) -> None:
    """Make the module that params.yaml names, if any, the only source of extensions."""
    for added in ADDED.values():
        added.clear()
    if name:
        run_module(locate(name))


def run_module(path: Path) -> None:
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"There is no Python file {path}. Name one, such as my_steps.py.")
    # Last on the path and under a name of its own, so that a `code.py` shadows no library.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    module = sys.modules[USER_MODULE] = ModuleType(USER_MODULE)
    module.__file__ = str(path.resolve())
    exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))

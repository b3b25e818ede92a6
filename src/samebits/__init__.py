"""Train models on a table, and get the same bytes back."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from samebits.config.extensions import cleaning, column_type, metric, run_module, task
from samebits.errors import UserError

if TYPE_CHECKING:
    from samebits.inference.predictor import Predictor

__all__ = ["UserError", "cleaning", "column_type", "load", "metric", "task"]

# MKL and cuBLAS read these once, at their first product. Without them a product's rounding
# depends on the number of threads and on the stream.
os.environ["MKL_CBWR"] = "AUTO,STRICT"
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
# A vocabulary's gradient is too large for malloc to reuse. In small pages, faulting it in afresh at
# each step takes longer than computing it.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def load(
    folder: str | os.PathLike[str] = ".", code: str | os.PathLike[str] | None = None
) -> "Predictor":  # noqa: UP037  Unquoted, it would break `inspect.signature(load)`.
    """Open a saved model, given its folder or the project that trained it.

    `code` is a Python file to run first, for a model that needs its project's own.
    """
    from samebits.inference.predictor import Predictor

    if code is not None:
        run_module(Path(code))
    return Predictor.load(folder)

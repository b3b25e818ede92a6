"""Start a run from an earlier model's weights, and perhaps from its optimiser's state."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import torch

from samebits.engine.checkpoints import INPUTS, OPTIMISER, WEIGHTS, Checkpoint, Tensors
from samebits.engine.head_alignment import align_heads
from samebits.engine.input_alignment import align_inputs
from samebits.engine.input_schema import InputSchema
from samebits.engine.optimiser import Optimiser
from samebits.engine.tensor_mapping import TensorMapping
from samebits.errors import UserError
from samebits.models.embedding import widen_tables
from samebits.models.network import Network
from samebits.tasks import restore_task
from samebits.tasks.base import Task

log = logging.getLogger(__name__)

MOST_IN_AN_ERROR = 8
MARKS = ".fields.marks."


@dataclass(frozen=True)
class Earlier:
    weights: Tensors
    optimiser: Tensors
    tasks: list[Task]  # what its heads were trained for, where that is known
    schema: InputSchema | None = None  # Checkpoints before format 5 have none.
    rejections: dict[str, str] = field(default_factory=dict)  # as `TensorMapping` has them

    @classmethod
    def from_checkpoint(cls, folder: Path, with_optimiser: bool = False) -> Self:
        checkpoint = Checkpoint(folder)
        index = checkpoint.check()
        tasks = [restore_task(state) for state in index.get("tasks", [])]
        weights = checkpoint.tensors(WEIGHTS)
        optimiser = checkpoint.tensors(OPTIMISER) if with_optimiser else {}
        widen_tables(weights, optimiser)
        has_schema = INPUTS in index.get("xxh3", {})
        schema = InputSchema.from_json((folder / INPUTS).read_bytes()) if has_schema else None
        return cls(weights, optimiser, tasks, schema)

    def align_to(self, network: Network, tasks: list[Task], schema: InputSchema | None) -> Self:
        """Rearrange the tensors for `network`, whose inputs and tasks were fitted to other rows."""
        mapping = TensorMapping(self.weights, self.optimiser, network.state_dict())
        if self.schema and schema:
            align_inputs(mapping, network, self.schema, schema)
        elif schema and schema.is_fitted:
            log.warning(
                "The checkpoint in train.start.path does not record its columns and categories, so "
                "they are matched by position. Unless the training rows are the same as then, "
                "start from that run's saved model instead."
            )
        aligned_tasks = align_heads(mapping, self.tasks, tasks) if self.tasks else []
        return type(self)(
            mapping.weights, mapping.optimiser, aligned_tasks, schema, mapping.rejections
        )

    def misfit(self, name: str, own: Tensors, theirs: Tensors, tasks: list[Task]) -> str | None:
        """Why the tensor `name` cannot be taken over, if it cannot."""
        if name not in theirs:
            return "the earlier model lacks it"
        if name not in own:
            return "this model lacks it"
        if reason := self.rejections.get(name) or self.rejections.get(name.rpartition(".")[0]):
            return reason
        # Heads of one shape would fit, and point each label at another's weights.
        for number, (old, new) in enumerate(zip(self.tasks, tasks, strict=False)):
            if name.startswith(f"heads.{number}.") and old.meaning != new.meaning:
                return "it was trained for other labels"
        if theirs[name].shape != own[name].shape:
            return f"its shape was {tuple(theirs[name].shape)}, and is {tuple(own[name].shape)}"
        return None


def take_weights(network: Network, tasks: list[Task], earlier: Earlier, strict: bool) -> None:
    # Before format 3, text fields had no marks. At zero they change nothing.
    marks = {name: torch.zeros_like(x) for name, x in network.state_dict().items() if MARKS in name}
    earlier = replace(earlier, weights=marks | earlier.weights)
    misfits = weight_misfits(network, tasks, earlier)
    _settle("weights", misfits, strict)
    fitting = {name: earlier.weights[name] for name, reason in misfits.items() if reason is None}
    network.load_state_dict(fitting, strict=False)


def weight_misfits(network: Network, tasks: list[Task], earlier: Earlier) -> dict[str, str | None]:
    own, theirs = network.state_dict(), earlier.weights
    return {name: earlier.misfit(name, own, theirs, tasks) for name in own | theirs}


def take_optimiser(optimiser: Optimiser, tasks: list[Task], earlier: Earlier, strict: bool) -> None:
    own = optimiser.state()
    theirs = {name: x for name, x in own.items() if MARKS in name} | earlier.optimiser
    then, now = ({key.rpartition(".")[2] for key in state} for state in (earlier.optimiser, own))
    if then != now:
        raise UserError(
            f"The checkpoint in train.start.path holds no state for {optimiser.train.optimiser}. "
            "Set train.optimiser as it was then, or train.start.optimiser to false."
        )
    # A parameter's state is taken whole or not at all.
    misfits = {}
    for slot in optimiser.slots:
        reasons = (earlier.misfit(f"{slot.name}.{key}", own, theirs, tasks) for key in slot.state)
        misfits[slot.name] = next(filter(None, reasons), None)
    _settle("optimiser state", misfits, strict)
    for slot in optimiser.slots:
        for key, tensor in slot.state.items() if misfits[slot.name] is None else ():
            tensor.copy_(theirs[f"{slot.name}.{key}"])


def _settle(what: str, misfits: dict[str, str | None], strict: bool) -> None:
    lines = [f"  {name}: {reason}" for name, reason in misfits.items() if reason]
    nothing_fits = len(lines) == len(misfits)
    if lines and (strict or nothing_fits):
        remedy = "" if nothing_fits else ", or set train.start.strict to false to skip them"
        raise UserError(
            f"{len(lines)} of the {len(misfits)} tensors of {what} in train.start.path do not fit. "
            f"Use the earlier run's model.name, columns and task{remedy}.\n"
            + "\n".join(lines[:MOST_IN_AN_ERROR])
        )
    taken = f"Starting from the earlier {what}: {len(misfits) - len(lines)} tensors"
    log.info("\n".join([f"{taken}. Skipped:", *lines]) if lines else f"{taken}, none skipped.")

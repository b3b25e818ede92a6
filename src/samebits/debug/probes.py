"""Watch one step pass through a network. Watching changes no bit of it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any

from torch import Tensor, nn

from samebits.debug.spread import Spread
from samebits.engine.trainer import Diverged, Trainer

Spreads = dict[str, Spread]


@dataclass(frozen=True)
class RowLoss:
    loss: float
    step: int
    id: str
    label: str


@dataclass
class Observed:
    step: int
    activations: Spreads  # by module, in the order in which they finished
    parameters: Spreads  # before the update
    gradients: Spreads  # before clipping
    rows: list[RowLoss]
    updates: dict[str, float] = field(default_factory=dict)  # the root mean square of each change
    failure: Diverged | None = None


def gather(into: Spreads, name: str, spread: Spread) -> None:
    into[name] = into[name] + spread if name in into else spread


@contextmanager
def watching(network: nn.Module) -> Iterator[Spreads]:
    activations: Spreads = {}
    lock = Lock()  # Shards run side by side.

    def note(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        while isinstance(output, tuple | list | Mapping) and output:
            output = next(iter(output.values() if isinstance(output, Mapping) else output))
        if isinstance(output, Tensor) and output.is_floating_point():
            spread = Spread.of(output)
            with lock:
                gather(activations, name, spread)

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if name:
                hooks.enter_context(module.register_forward_hook(partial(note, name)))
        yield activations


def observe_step(trainer: Trainer) -> Observed:
    """Take the trainer's next step."""
    with watching(trainer.network) as activations:
        step = trainer.compute()

    def spreads(tensors: Mapping[str, Tensor]) -> Spreads:
        return dict(zip(tensors, trainer.machine.map(Spread.of, [*tensors.values()]), strict=True))

    objective, slots = trainer.objective, trainer.optimiser.slots
    losses, cells = (step.losses * len(step.rows)).tolist(), objective.split.cells.iloc[step.rows]
    shown = cells.assign(**{task.name: task.shown(cells[task.name]) for task in trainer.tasks})
    labels = [" / ".join(filter(None, row)) for row in shown.to_numpy()]
    observed = Observed(
        step.number,
        activations,
        spreads(dict(trainer.network.named_parameters())),
        spreads({slot.name: tensor for slot, tensor in zip(slots, step.gradient, strict=True)}),
        [
            RowLoss(x, step.number, *row)
            for x, *row in zip(losses, cells.index, labels, strict=True)
        ],
    )
    before = [slot.parameter.detach().clone() for slot in slots]
    try:
        trainer.apply(step)
    except Diverged as error:
        observed.failure = error
        return observed
    for slot, old in zip(slots, before, strict=True):
        change = (slot.parameter.detach() - old).double()
        observed.updates[slot.name] = float(change.square().mean().sqrt())
    return observed

"""Clip a gradient and apply it, spread over the machine's threads.

Each parameter is handled whole by one single-threaded worker, so the rounding is the same however
the parameters are dealt out.
"""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from samebits.config.schema import DecayParams, Params
from samebits.engine.machine import Machine
from samebits.engine.rules import COUNTER, MATRIX_RULES, RULES, Group, Rule
from samebits.engine.sampling import balance
from samebits.engine.schedule import Pace
from samebits.engine.sums import Gradient
from samebits.models.network import Network

STACK = 8  # matrices


@dataclass(frozen=True)
class Slot:
    """A parameter with its settings, and what the update rule keeps for it."""

    name: str
    parameter: Tensor
    lr: float
    decay: float
    rule: Rule
    state: dict[str, Tensor]


class Optimiser:
    def __init__(self, network: Network, params: Params, machine: Machine) -> None:
        self.machine, self.train = machine, params.train
        trained = (name for name, own in network.named_parameters() if own.requires_grad)
        self.slots = [_slot(network, name, params) for name in trained]
        self.parameters = [slot.parameter for slot in self.slots]
        # A rule for matrices takes a stack of them at once, and always the same stack.
        stacks: dict[Hashable, list[int]] = {}
        seen: Counter[Hashable] = Counter()
        for i, slot in enumerate(self.slots):
            seen[like := (slot.parameter.shape, slot.lr, slot.decay, slot.rule)] += 1
            is_stacked = slot.rule in MATRIX_RULES.values()
            stacks.setdefault((like, (seen[like] - 1) // STACK) if is_stacked else i, []).append(i)
        self.keys = {i: isinstance(key, tuple) and key for key, own in stacks.items() for i in own}
        members = [*stacks.values()]
        sizes = np.array([len(own) * self.parameters[own[0]].numel() for own in members])
        dealt = balance(sizes, machine.threads)
        self.lanes = [[i for place in lane for i in members[place]] for lane in dealt]

    def total(self, gradients: list[Gradient]) -> tuple[Gradient, float]:
        """Add the gradients from the last to the first. Return the sum and its norm."""
        total = list(gradients[-1])
        squares = np.empty(len(total))

        def add(lane: list[int]) -> None:
            lane_squares = []
            for i in lane:
                # The fused update reads memory in order, whatever a tensor's strides say.
                total[i] = total[i].contiguous()
                for earlier in gradients[-2::-1]:
                    total[i].add_(earlier[i])
                flat = total[i].view(-1)
                lane_squares.append(flat.dot(flat))  # while it is still in the cache
            squares[lane] = torch.stack(lane_squares).cpu().numpy()

        list(self.machine.map(add, self.lanes))
        return total, math.sqrt(squares.sum())

    def update(self, step: int, gradient: Gradient, norm: float, pace: Pace) -> None:
        clip = self.train.clip if step > self.train.clip_after else None
        divisor = self.parameters[0].new_tensor(norm / clip) if clip and norm > clip else None

        @torch.no_grad()
        def apply(lane: list[int]) -> None:
            groups: dict[Hashable, list[int]] = {}
            for i in lane:
                slot = self.slots[i]
                groups.setdefault((slot.lr, slot.decay, self.keys[i]), []).append(i)
            for members in groups.values():
                first = self.slots[members[0]]
                group = Group(
                    [self.parameters[i] for i in members],
                    [gradient[i] for i in members],
                    {key: [self.slots[i].state[key] for i in members] for key in first.state},
                    first.lr * pace.factor,
                    pace.momentum,
                    first.decay,
                    divisor,
                )
                first.rule.apply(group)

        list(self.machine.map(apply, self.lanes))

    def fingerprint(self) -> np.ndarray:
        """Add up each parameter's bits as whole numbers, which wrap around and never round."""
        sums = np.empty(len(self.slots), dtype=np.int32)

        def add(lane: list[int]) -> None:
            bits = (self.parameters[i].detach().view(torch.int32) for i in lane)
            sums[lane] = torch.stack([x.sum(dtype=torch.int32) for x in bits]).cpu().numpy()

        list(self.machine.map(add, self.lanes))
        return sums

    def state(self) -> dict[str, Tensor]:
        return {f"{s.name}.{part}": tensor for s in self.slots for part, tensor in s.state.items()}


def _slot(network: Network, name: str, params: Params) -> Slot:
    parameter, train = network.get_parameter(name), params.train
    owner = network.get_submodule(name.rpartition(".")[0])
    rule = RULES.get(train.optimiser, RULES["adamw"])
    if name.startswith("encoder.") and isinstance(owner, nn.Linear) and parameter.ndim == 2:
        rule = MATRIX_RULES.get(train.optimiser, rule)
    return Slot(
        name,
        parameter,
        lr=train.head_lr if network.takes_head_rate(name) else params.lr,
        decay=train.weight_decay * _decays(owner, parameter, train.decay),
        rule=rule,
        state={x: parameter.new_zeros(() if x == COUNTER else parameter.shape) for x in rule.state},
    )


def _decays(owner: nn.Module, parameter: Tensor, decay: DecayParams) -> bool:
    if isinstance(owner, nn.Embedding):
        return decay.embeddings
    if "Norm" in type(owner).__name__:  # Many architectures bring a class of their own.
        return decay.norms
    return decay.biases or parameter.ndim > 1

"""The update rules: mostly torch's own kernels, each with the names of the state that it keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

EPSILON = 1e-8
NEWTON_SCHULZ, ITERATIONS, ADAMS_SIZE = (3.4445, -4.775, 2.0315), 5, 0.2
COUNTER = "step"  # the one part of the state that is a single number


@dataclass(frozen=True)
class Group:
    """Parameters that share their settings for one step."""

    parameters: list[Tensor]
    gradients: list[Tensor]
    state: dict[str, list[Tensor]]
    lr: float
    momentum: float
    decay: float
    divisor: Tensor | None  # of the gradients, when they are clipped


def _adam(group: Group, decoupled: bool) -> None:
    adam(
        group.parameters,
        group.gradients,
        exp_avgs=group.state["mean"],
        exp_avg_sqs=group.state["square"],
        max_exp_avg_sqs=[],
        state_steps=group.state[COUNTER],
        fused=True,
        grad_scale=group.divisor,
        decoupled_weight_decay=decoupled,
        amsgrad=False,
        beta1=group.momentum,
        beta2=0.999,
        lr=group.lr,
        weight_decay=group.decay,
        eps=EPSILON,
        maximize=False,
    )


def _sgd(group: Group) -> None:
    sgd(
        group.parameters,
        group.gradients,
        momentum_buffer_list=list(group.state["velocity"]) if group.momentum else [],
        fused=True,
        grad_scale=group.divisor,
        weight_decay=group.decay,
        momentum=group.momentum,
        lr=group.lr,
        dampening=0.0,
        nesterov=False,
        maximize=False,
    )


def _rmsprop(group: Group) -> None:
    rmsprop(
        group.parameters,
        [g if group.divisor is None else g / group.divisor for g in group.gradients],
        square_avgs=group.state["mean_square"],
        grad_avgs=[],
        momentum_buffer_list=[],
        state_steps=group.state[COUNTER],
        foreach=False,
        lr=group.lr,
        alpha=0.99,
        eps=EPSILON,
        weight_decay=group.decay,
        momentum=0.0,
        centered=False,
    )


def _muon(group: Group) -> None:
    """Jordan et al. (2024), for matrices of one shape, with steps of about Adam's size (Liu et al.
    2025). Torch's own works in bfloat16, which most processors can only emulate."""
    gradients = [g if group.divisor is None else g / group.divisor for g in group.gradients]
    torch._foreach_lerp_(velocities := group.state["velocity"], gradients, 1 - group.momentum)
    x = torch.stack(gradients).lerp_(torch.stack(velocities), group.momentum)
    x = x.mT if (is_tall := x.shape[1] > x.shape[2]) else x
    x = x / (x.norm(dim=(1, 2), keepdim=True) + EPSILON)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):  # Each brings the singular values nearer to 1.
        square = x @ x.mT
        x = x.baddbmm(square.baddbmm(square, square, beta=b, alpha=c), x, beta=a)
    rate = group.lr * ADAMS_SIZE * x.shape[2] ** 0.5
    torch._foreach_mul_(group.parameters, 1 - group.lr * group.decay)
    torch._foreach_add_(group.parameters, list(x.mT if is_tall else x), alpha=-rate)


class Rule(NamedTuple):
    apply: Callable[[Group], None]
    state: tuple[str, ...]


RULES = {
    "adamw": Rule(partial(_adam, decoupled=True), ("mean", "square", COUNTER)),
    "adam": Rule(partial(_adam, decoupled=False), ("mean", "square", COUNTER)),
    "sgd": Rule(_sgd, ("velocity",)),
    "rmsprop": Rule(_rmsprop, ("mean_square", COUNTER)),
}
# These are for the matrices of the encoder's linear layers, and leave all else to AdamW.
MATRIX_RULES = {"muon": Rule(_muon, ("velocity",))}

"""Compute a step's gradient in fixed shards.

Threads and processes only decide who computes a shard and when. They share nothing that changes:
each shard has its own generator, and gets its gradient from `autograd.grad`, not from `.grad`.
"""

import numpy as np
import torch
from torch import Tensor

from samebits.data.draws import generator
from samebits.engine.bundles import Bundles
from samebits.engine.machine import Machine
from samebits.engine.objective import Objective
from samebits.engine.sampling import balance
from samebits.engine.sums import Blocks, Gradient, TeamSum
from samebits.engine.team import Team
from samebits.models.dropout import drawing_from


class Shards:
    def __init__(
        self,
        objective: Objective,
        parameters: list[Tensor],
        count: int,
        seed: int,
        machine: Machine,
    ) -> None:
        self.objective, self.parameters, self.machine = objective, parameters, machine
        self.count, self.seed = count, seed
        # Where one shard leaves its mark on the model for the next, each process must run them all.
        self.team = Team() if objective.network.shares_state else machine.team
        self.team_sum = TeamSum(self.team, parameters)

    def run(self, step: int, rows: np.ndarray) -> tuple[np.ndarray, list[Gradient]]:
        """Return each row's weighted loss, and gradients that are to be added from the last."""
        network = self.objective.network
        batch = self.objective.batch(step, rows)
        bundles = Bundles(network.encoder, batch.examples)
        costs = network.encoder.costs(batch.examples)[bundles.firsts]
        parts = [*map(bundles.rows, balance(costs, self.count))]
        losses = np.zeros(len(rows))

        def compute(shard: int) -> Gradient:
            part = parts[shard]
            draws = generator(self.seed, "dropout", step, shard)
            if network.shares_state:
                torch.manual_seed(int(draws.integers(2**63)))
            with drawing_from(draws), self.machine.precision():
                weighted = self.objective.losses(batch.take(part))
            losses[part] = weighted.detach().cpu().numpy()
            if not weighted.requires_grad:  # Nothing was asked about these rows.
                return [torch.zeros_like(parameter) for parameter in self.parameters]
            return torch.autograd.grad(weighted.sum(), self.parameters, materialize_grads=True)

        shares = self.team.shares(len(parts))
        own = shares[self.team.rank]
        blocks = Blocks(own.start)
        at_once = 1 if network.shares_state else self.machine.threads
        widest = network.safe_threads(min(map(len, parts)))
        for first in range(0, len(own), at_once):
            for gradient in self.machine.map(compute, own[first : first + at_once], widest):
                blocks.push(gradient)
                # A lone process leaves the last carries to the optimiser, which has every thread.
                if blocks.end < len(parts) or self.team.size > 1:
                    blocks.carry()
        if self.team.size == 1:
            return losses, blocks.sums
        self.team.fill_in(losses)
        return losses, [self.team_sum(blocks, shares)]

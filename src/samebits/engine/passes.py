"""Run a network over many examples, without training."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from samebits.data.examples import Examples
from samebits.engine.bundles import Bundles
from samebits.engine.machine import Machine
from samebits.models.network import Network

# Elements times width, per batch. On a CPU, a batch's activations should stay in the cache.
BATCH_SIZE = {"cpu": 768 * 384, "cuda": 2**24}
FEWEST_ELEMENTS = 768  # or the products would wait for their weights
ROUND = 64  # batches that a process computes between exchanges


def run(
    network: Network,
    forward: Callable[[np.ndarray], Tensor],
    shape: tuple[int, ...],
    examples: Examples,
    machine: Machine,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """`forward` gives a result of this shape for each of some rows, or as many as `counts`
    says. Batches hold rows of like length, and depend on nothing but the examples."""
    layout = Examples(np.ones(len(examples), np.int64) if counts is None else counts, {})
    results = np.zeros((layout.lengths.sum(), *shape), dtype=np.float32)
    bundles = Bundles(network.encoder, examples)
    order = np.argsort(-(costs := network.encoder.costs(examples)[bundles.firsts]), kind="stable")
    elements = max(BATCH_SIZE[machine.device.type] // network.encoder.width, FEWEST_ELEMENTS)
    batch_of = (costs[order].cumsum() - 1) // elements
    batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if len(order) else []
    batches = [*map(bundles.rows, batches)]

    def compute(rows: np.ndarray) -> None:
        with torch.inference_mode(), machine.precision():
            results[layout.positions(rows)] = forward(rows).cpu().numpy()

    if network.training:
        network.eval()
    widest = network.safe_threads(min(map(len, batches), default=0))
    team = machine.team
    if team.size == 1:
        list(machine.map(compute, batches, widest))
        return results
    # In rounds, so that no process waits long enough to take another for dead.
    for first in range(0, len(batches), ROUND * team.size):
        batches_now = batches[first : first + ROUND * team.size]
        list(machine.map(compute, batches_now[team.rank :: team.size], widest))
        rows = layout.positions(np.concatenate(batches_now))
        part = results[rows]
        team.fill_in(part)
        results[rows] = part
    return results

"""Turn examples into the vectors that `export` and `embed` write."""

import numpy as np
from torch import Tensor

from samebits.config.schema import VectorParams
from samebits.data.examples import Examples
from samebits.engine.machine import Machine
from samebits.engine.passes import run
from samebits.models.int8 import make_int8
from samebits.models.network import Network


class Embedder:
    def __init__(self, network: Network, settings: VectorParams, machine: Machine) -> None:
        """`network` is settled. With `int8` it is changed, so it must be a copy of its own."""
        self.network = network
        if settings.int8:
            make_int8(self.network.encoder)
        self.settings, self.machine = settings, machine
        self.pooling = settings.pooling or network.encoder.pooling

    def __call__(self, examples: Examples) -> np.ndarray:
        """Return (examples, width) vectors, or for `raw` layers (examples, layers, width)."""
        encoder, settings = self.network.encoder, self.settings

        def vectors(rows: np.ndarray) -> Tensor:
            layers = encoder.vectors(examples.take(rows), self.pooling, settings.layers != "last")
            return combine(layers.float(), settings)

        shape = (encoder.depth, encoder.width) if settings.layers == "raw" else (encoder.width,)
        return run(self.network, vectors, shape, examples, self.machine)


def combine(layers: Tensor, settings: VectorParams) -> Tensor:
    """From (rows, layers, width), where `last` has one layer."""
    first, *others = layers.unbind(dim=1)
    x = layers if settings.layers == "raw" else sum(others, first) / (1 + len(others))
    return x / x.norm(dim=-1, keepdim=True).clamp(min=1e-12) if settings.normalize else x

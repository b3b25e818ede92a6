"""Give torch's own initialisers an addressed seed, and leave its global generator as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from samebits.data.draws import generator


@contextmanager
def seeded(seed: int, purpose: str) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(generator(seed, purpose).integers(2**63)))
        yield

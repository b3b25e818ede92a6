"""Randomness that is addressed, not consumed: a draw depends only on what it is for."""

import hashlib
from collections.abc import Iterable

import numpy as np


def _digest(*address: object) -> int:
    text = "\0".join(map(str, address))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """The generator for one use, such as the dropout of one shard of one step."""
    return np.random.Generator(np.random.SFC64(_digest(seed, purpose, *position)))


def lots(seed: int, purpose: str, keys: Iterable[str]) -> np.ndarray:
    """A number in [0, 1) for each key, whatever other keys there are."""
    return np.array([(_digest(seed, purpose, key) >> 11) / 2**53 for key in keys])

"""Group rows of like length, so that little is spent on padding and little on calls."""

import math

import numpy as np


def bucket_rows(costs: np.ndarray, most_waste: int, most_cost: float = math.inf) -> list[list[int]]:
    """Group row numbers, dearest first. Padded, a row costs what its bucket's first does."""
    buckets: list[list[int]] = []
    padded = waste = 0
    for row in np.argsort(-costs, kind="stable").tolist():
        cost = int(costs[row])
        waste += padded - cost
        if not buckets or waste > most_waste or (len(buckets[-1]) + 1) * padded > most_cost:
            buckets.append([])
            padded, waste = cost, 0
        buckets[-1].append(row)
    return buckets

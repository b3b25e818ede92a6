"""Lay vectors out in the plane by t-SNE (van der Maaten and Hinton, 2008).

It is exact, which suits a thousand rows, and calls no threaded library, whose rounding would vary.
Shapes: N rows, D width.
"""

import numpy as np

from samebits.data.draws import generator

PERPLEXITY = 30
STEPS, EARLY_STEPS, EXAGGERATION = 300, 80, 8
BISECTIONS = 20


def tsne(vectors: np.ndarray) -> np.ndarray:
    """From (N, D) to (N, 2), by the angles between the vectors."""
    count = len(vectors)
    places = 1e-2 * generator(0, "tsne").standard_normal((2, count), dtype=np.float32)
    if count < 3:
        return places.T
    affinities, speed = _affinities(vectors), np.zeros_like(places)
    for step in range(STEPS):
        early = step < EARLY_STEPS
        across, down = (axis[:, None] - axis for axis in places)  # (N, N)
        near = 1 / (1 + across * across + down * down)
        np.fill_diagonal(near, 0)
        forces = (affinities * (EXAGGERATION if early else 1) - near / near.sum()) * near
        gradient = np.stack([np.einsum("ij,ij->i", forces, gaps) for gaps in (across, down)])
        speed = (0.5 if early else 0.85) * speed - count / (EXAGGERATION if early else 1) * gradient
        places += speed
    return places.T


def _affinities(vectors: np.ndarray) -> np.ndarray:
    """Each row's Gaussian is as sharp as it takes to have PERPLEXITY neighbours."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    count = len(units)
    distances = -np.einsum("id,jd->ij", units, units)[~np.eye(count, dtype=bool)]
    distances = distances.reshape(count, count - 1)
    distances -= distances.min(axis=1, keepdims=True)
    wanted = np.log(min(PERPLEXITY, max((count - 1) / 3, 1.5)))
    log_sharpness = np.full((count, 1), 6, np.float32)
    for halving in range(BISECTIONS):
        energies = (distances * np.exp(log_sharpness)).clip(max=50)
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        log_sharpness += np.where(entropies > wanted, 6, -6) / 2**halving
    whole = np.zeros((count, count), np.float32)
    whole[~np.eye(count, dtype=bool)] = (weights / totals).ravel()
    return (whole + whole.T) / (2 * count)

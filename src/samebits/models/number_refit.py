"""Refit the embeddings of numbers to other scales, so that a raw value keeps its vector.

Scales are fitted to each run's training rows, so the same scaled value means different raw values
in two runs. The arithmetic is elementwise NumPy, which does not depend on the thread count.

Shapes: K bins or frequencies, E embedding width, X points.
"""

import numpy as np
import torch
from torch import Tensor

from samebits.data.tabular.scales import Scale

Arrays = dict[str, np.ndarray]  # one feature's slice of each tensor of `Numbers`
BIN_WEIGHT, BIN_BIAS = "known.impl.weight", "known.impl.bias"
SLOPE, INTERCEPT = "known.linear0.weight", "known.linear0.bias"
FREQUENCIES = "known.periodic.weight"
WEIGHT, BIAS, MISSING = "known.linear.weight", "known.linear.bias", "missing"


def refit_number_embeddings(
    weights: dict[str, Tensor], initial: dict[str, Tensor], scale_pairs: list[tuple[Scale, Scale]]
) -> dict[str, Tensor] | None:
    """Return a state dict shaped like `initial`, or None if `weights` has another architecture.

    `scale_pairs` holds each feature's scale in the earlier run and in this one.
    """
    is_periodic = FREQUENCIES in initial
    signature = (FREQUENCIES, MISSING) if is_periodic else (SLOPE, MISSING)
    if any(name not in weights or weights[name].shape != initial[name].shape for name in signature):
        return None
    embed = _embed_periodic if is_periodic else _embed_piecewise
    result = {name: tensor.cpu().clone() for name, tensor in initial.items()}
    for feature, (old_scale, new_scale) in enumerate(scale_pairs):
        old, new = (
            {name: tensor[feature].double().numpy() for name, tensor in tensors.items()}
            for tensors in (weights, result)
        )
        if is_periodic:
            new |= _refit_periodic(old, old_scale, new_scale)
        else:
            new |= _refit_piecewise(old, new, old_scale, new_scale)
        # A missing number is embedded as 0, plus this vector.
        zero = np.zeros(1)
        new[MISSING] = old[MISSING] + embed(old, zero)[0] - embed(new, zero)[0]
        for name, array in new.items():
            result[name][feature] = torch.as_tensor(array)
    return result


def _embed_piecewise(arrays: Arrays, points: np.ndarray) -> np.ndarray:
    """From (X,) points within the bins' range to (X, E)."""
    encoding = (points[:, None] * arrays[BIN_WEIGHT] + arrays[BIN_BIAS]).clip(0, 1)  # (X, K)
    linear = points[:, None] * arrays[SLOPE] + arrays[INTERCEPT]
    return linear + (encoding[..., None] * arrays[WEIGHT]).sum(axis=1)


def _refit_piecewise(old: Arrays, new: Arrays, old_scale: Scale, new_scale: Scale) -> Arrays:
    """Interpolate the earlier embedding at the new bin edges."""
    bins = np.flatnonzero(new[BIN_WEIGHT])  # The others are padding.
    inverse_widths, biases = new[BIN_WEIGHT][bins], new[BIN_BIAS][bins]
    edges = np.append(-biases / inverse_widths, (1 - biases[-1]) / inverse_widths[-1])
    raw_edges = np.interp(edges, new_scale.scaled, new_scale.knots)
    residuals = _embed_piecewise(old, old_scale(raw_edges)) - edges[:, None] * old[SLOPE]
    weight = np.zeros_like(new[WEIGHT])
    weight[bins] = np.diff(residuals, axis=0)
    return {SLOPE: old[SLOPE], INTERCEPT: residuals[0], WEIGHT: weight}


def _embed_periodic(arrays: Arrays, points: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * points[:, None] * arrays[FREQUENCIES]  # (X, K)
    encoding = np.hstack([np.cos(angles), np.sin(angles)])
    return ((encoding[..., None] * arrays[WEIGHT]).sum(axis=1) + arrays[BIAS]).clip(min=0)


def _refit_periodic(old: Arrays, old_scale: Scale, new_scale: Scale) -> Arrays:
    """Approximate the old scaled value as linear in the new one, and fold that into the waves."""
    knots, targets = np.array(new_scale.scaled), old_scale(np.array(new_scale.knots))
    centered = knots - knots.mean()
    slope = (centered * targets).sum() / (np.square(centered).sum() or 1.0)
    intercept = targets.mean() - slope * knots.mean()
    phases = 2 * np.pi * intercept * old[FREQUENCIES][:, None]  # (K, 1)
    cosine_weight, sine_weight = np.split(old[WEIGHT], 2)
    rotated = [
        cosine_weight * np.cos(phases) + sine_weight * np.sin(phases),
        sine_weight * np.cos(phases) - cosine_weight * np.sin(phases),
    ]
    return {FREQUENCIES: old[FREQUENCIES] * slope, WEIGHT: np.vstack(rotated), BIAS: old[BIAS]}

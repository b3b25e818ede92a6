"""A molecule as paths along its bonds, described by what no rotation or renumbering changes.

The paths of level 0 are the atoms. Those of level 1 are bonds and have a length, those of level 2
an angle, and those of level 3 a dihedral. Each is there in both directions.
Shapes: N atoms, P paths of one level.
"""

from typing import NamedTuple

import numpy as np

LEVELS = 4
# Distances are in ångströms.
LENGTHS = np.arange(0.94, 1.9, 0.04)
SPANS = np.arange(1.4, 4.6, 0.2)
DISTANCES = np.arange(1.0, 7.0, 0.4)
SHELLS = np.arange(1.7, 5.0, 0.6)
ANGLES = np.radians([60, 75, 88, 96, *range(102, 128, 3), 132, 142, 165])
TURNS = np.arange(1, 5)  # of a dihedral
STRAIGHT = 0.02  # A dihedral fades out as the squared sine of an angle nears this.
KINDS = np.array([1, 6, 7, 8])  # Around an atom, these elements are told apart from all others.
POWERS = np.arange(3)

AROUND = (len(KINDS) + 1) * len(SHELLS)
WIDTHS = (
    AROUND,
    len(LENGTHS) + AROUND * (len(POWERS) - 1),
    len(ANGLES) + len(SPANS) + 1,
    len(TURNS) + len(SPANS) + 2,
)


class Paths(NamedTuple):
    features: np.ndarray  # (P, the level's width)
    ends: np.ndarray  # (P, 2), its first and last atom
    parts: np.ndarray  # (P, 2), in the level below: itself without its last atom, and its first


class Geometry(NamedTuple):
    properties: np.ndarray  # (N, PROPERTIES)
    levels: list[Paths]
    distances: np.ndarray  # (N, N)
    hops: np.ndarray  # (N, N)


def geometry(properties: np.ndarray, places: np.ndarray, hops: np.ndarray) -> Geometry:
    arrows = places[None] - places[:, None]  # (N, N, 3)
    distances = np.linalg.norm(arrows, axis=2)
    units = arrows / distances.clip(min=1e-9)[..., None]
    atoms, parts = zip(*_walk(hops == 1), strict=True)

    # Who is near an atom without being bonded to it, and for a bond, in which direction.
    kinds = properties[:, :1] == KINDS
    kinds = np.hstack([kinds, ~kinds.any(axis=1, keepdims=True)])
    shells = bumps(distances, SHELLS) * ((hops > 1) * 4 / distances.clip(min=1) ** 2)[..., None]
    around = (shells[..., None] * kinds[:, None]).reshape(len(places), len(places), -1)
    i, j = atoms[1].T
    cosines = np.einsum("pkx,px->pk", units[i], units[i, j])
    facing = np.einsum("npk,pkc->pnc", [cosines, 1.5 * cosines**2 - 0.5], around[i])

    features = [
        [around.sum(axis=1)],
        [_steps(distances[i, j], LENGTHS), facing.reshape(len(i), WIDTHS[1] - len(LENGTHS))],
        [_steps(_angles(units, atoms[2]), ANGLES), *_closure(distances, hops, atoms[2])],
        [_dihedrals(units, atoms[3]), *_closure(distances, hops, atoms[3])],
    ]
    levels = [
        Paths(np.hstack(own, dtype=np.float32), path[:, [0, -1]], part)
        for own, path, part in zip(features, atoms, parts, strict=True)
    ]
    return Geometry(properties, levels, distances.astype(np.float32), hops)


def bumps(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A last axis of Gaussians, as wide as their centres are apart."""
    return np.exp(-np.square((values[..., None] - centres) / (centres[1] - centres[0])).clip(0, 30))


def _steps(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Unlike bumps, these keep the order of values that lie far apart."""
    return np.tanh((values[:, None] - centres) / np.gradient(centres))


def _walk(bonded: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each level, its paths' atoms in sorted order, and their parts."""
    atoms = np.arange(len(bonded))[:, None]
    found = [(atoms, np.zeros((len(atoms), 2), np.int64))]
    for level in range(1, LEVELS):
        free = bonded[atoms[:, -1]]
        np.put_along_axis(free, atoms, False, axis=1)
        heads, lasts = np.nonzero(free)
        digits = len(bonded) ** np.arange(level)[::-1]
        keys, atoms = atoms @ digits, np.column_stack([atoms[heads], lasts])
        found.append((atoms, np.column_stack([heads, keys.searchsorted(atoms[:, 1:] @ digits)])))
    return found


def _angles(units: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    i, j, k = atoms.T
    return np.arccos((units[j, i] * units[j, k]).sum(axis=1).clip(-1, 1))


def _dihedrals(units: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Cosines of its multiples. A mirror image has the same."""
    first, axis, last = (units[atoms[:, n], atoms[:, n + 1]] for n in range(3))
    near, far = np.cross(first, axis), np.cross(axis, last)
    turn = (near * far).sum(axis=1) + 1j * (first * far).sum(axis=1)
    for normal in (near, far):
        turn /= np.sqrt(np.square(normal).sum(axis=1) + STRAIGHT)
    return 2 * (turn[:, None] ** TURNS).real


def _closure(distances: np.ndarray, hops: np.ndarray, atoms: np.ndarray) -> list[np.ndarray]:
    """How far apart a path's ends are, and whether a ring gives them a shorter way."""
    ends, shorter = (atoms[:, 0], atoms[:, -1]), np.arange(1, atoms.shape[1] - 1)
    return [_steps(distances[ends], SPANS) / 2, hops[ends][:, None] == shorter]

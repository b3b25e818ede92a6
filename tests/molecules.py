"""Small molecules, and made-up couplings that their geometry settles."""

import numpy as np
import pandas as pd

from samebits.data.molecules.perception import atomic_numbers, perceive
from samebits.samples import SAMPLES

AXES = ["x", "y", "z"]
SMALL = ("model={name: null, molecule: {layers: 1, width: 32}}", "data.structures=atoms.csv")
COUPLINGS = (
    *SMALL,
    "lr=1e-2",
    "batch_size=4",
    "data.columns={molecule: molecule, first: atom, second: atom, type: category}",
    "tasks={j: {kind: regress, target: j, group: type, parts: [near, far]}}",
    "train={optimiser: muon, schedule: one_cycle, head_lr: 5.0e-3}",
)


def atoms(count=30):
    every = pd.read_csv(SAMPLES / "qm9/atoms.csv")
    return every[every["molecule"].isin(every["molecule"].unique()[:count])].copy()


def couplings(structures):
    """Between each hydrogen and the atoms within three bonds of it."""
    rows = []
    for name, own in structures.groupby("molecule"):
        elements, places = np.array(atomic_numbers(own["element"]), np.uint8), own[AXES].to_numpy()
        hops = perceive(elements, places).hops
        for i, j in np.argwhere((hops > 0) & (hops < 4) & (elements == 1)[:, None]):
            near = 300 / np.linalg.norm(places[i] - places[j]) ** 4
            far = elements[j] / hops[i, j]
            rows.append((name, i, j, f"{hops[i, j]}J", near, far, near + far))
    names = ["molecule", "first", "second", "type", "near", "far", "j"]
    return pd.DataFrame(rows, columns=names).rename_axis("id").reset_index()


def written(count=30):
    """Write atoms.csv, and return it with the table of pairs."""
    (structures := atoms(count)).to_csv("atoms.csv", index=False)
    return structures, couplings(structures)


def as_xyz(name, own):
    lines = (f"{e} {x} {y} {z}\n" for e, x, y, z in own[["element", *AXES]].to_numpy())
    return f"{len(own)}\n{name}\n{''.join(lines)}"


def as_sdf(name, own):
    lines = (
        f"{x:10.4f}{y:10.4f}{z:10.4f} {e:<3} 0  0\n"
        for e, x, y, z in own[["element", *AXES]].to_numpy()
    )
    counts = f"{len(own):3}  0  0  0  0  0  0  0  0  0999 V2000"
    return f"{name}\n     RDKit          3D\n\n{counts}\n{''.join(lines)}M  END\n$$$$\n"

"""Add up the observed steps, and say in words and tables what stands out."""

import heapq
import math
from collections.abc import Iterator

import numpy as np
from torch import nn

from samebits.analysis.documents import Plain
from samebits.debug.probes import Observed, RowLoss, Spreads, gather
from samebits.errors import listing

WORST_ROWS = 10
MOST_UNITS = 0.5  # A few idle units are normal; this share of a module's is a finding.
LARGE_UPDATE = 0.1  # of a matrix's own size in one step; about 0.001 is usual
SATURATED = 0.99
STYLE = Plain()


class Summary:
    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.activations: Spreads = {}
        self.parameters: Spreads = {}
        self.gradients: Spreads = {}
        self.ratios: dict[str, float] = {}  # each parameter's largest, of update to weight
        self.rows: list[RowLoss] = []
        self.first_not_finite: str | None = None

    def add(self, observed: Observed) -> None:
        for kind in ("activations", "parameters", "gradients"):
            for name, spread in getattr(observed, kind).items():
                gather(getattr(self, kind), name, spread)
        for name, update in observed.updates.items():
            if size := observed.parameters[name].rms:
                self.ratios[name] = max(self.ratios.get(name, 0.0), update / size)
        self.rows = heapq.nlargest(
            WORST_ROWS,
            self.rows + observed.rows,
            key=lambda row: math.inf if math.isnan(row.loss) else row.loss,
        )
        self.trace(observed.activations, f"at step {observed.step}")
        if observed.failure and not self.first_not_finite:
            # A gradient flows from the last parameter to the first.
            bad = [name for name, spread in observed.gradients.items() if spread.not_finite]
            where = "the gradient's norm" if not bad else f"the gradient of {bad[-1]}"
            where = where if all(math.isfinite(row.loss) for row in observed.rows) else "the loss"
            self.first_not_finite = (
                f"Every module's output is finite at step {observed.step}. The first non-finite "
                f"value is in {where}."
            )

    def trace(self, activations: Spreads, when: str) -> None:
        bad = [name for name, spread in activations.items() if spread.not_finite]
        if bad and not self.first_not_finite:
            self.first_not_finite = (
                f"The first module to produce a non-finite value is {bad[0]}, {when}."
            )

    def findings(self) -> list[str]:
        found = [self.first_not_finite or "Every value is finite."]
        large = {
            name: ratio
            for name, ratio in self.ratios.items()
            if ratio > LARGE_UPDATE and self._is_encoder_matrix(name)
        }
        if large:
            worst = max(large, key=large.__getitem__)
            found.append(
                f"Updates are too large in {len(large)} of the encoder's matrices: one step moved "
                f"{worst} by {large[worst]:.3g} times its own size. Lower lr."
            )
        for word, share_of in (("dead", self._dead), ("saturated", self._saturated)):
            if names := [name for name in self.activations if share_of(name) >= MOST_UNITS]:
                found.append(f"Most units are {word} in {listing(names, most=4)}.")
        idle = [n for n, g in self.gradients.items() if not g.squares and not g.not_finite]
        if idle := list(filter(self._is_encoder_matrix, idle)):
            found.append(f"No gradient reaches {listing(idle, most=4)}.")
        return found

    def worst_rows(self) -> str:
        rows = (
            [STYLE.quote(r.id), r.step, f"{r.loss:.4g}", STYLE.quote(r.label)] for r in self.rows
        )
        table = STYLE.table(["Id", "Step", "Loss", "Label"], rows)
        return f"{STYLE.heading('Rows with the highest loss')}\n{table}"

    def tables(self) -> Iterator[str]:
        yield STYLE.heading("Activations") + "\n" + STYLE.table(
            ["Module", "Mean", "Std", "Min", "Max", "Dead", "Saturated", "Not finite"],
            (
                [
                    name,
                    *(f"{x:.3g}" for x in (s.mean, s.std, s.low, s.high)),
                    *(f"{x:.1%}" if x else "" for x in (self._dead(name), self._saturated(name))),
                    s.not_finite or "",
                ]
                for name, s in self.activations.items()
            ),
        )  # fmt: skip
        rows = []
        for name, weights in self.parameters.items():
            row: list[object] = [name, f"{weights.mean:.3g}", f"{weights.std:.3g}"]
            if gradient := self.gradients.get(name):
                ratio = f"{self.ratios[name]:.3g}" if name in self.ratios else ""
                row += [
                    f"{gradient.rms:.3g}",
                    ratio,
                    weights.not_finite + gradient.not_finite or "",
                ]
            rows.append(row if gradient else [*row, "frozen", "", weights.not_finite or ""])
        header = ["Parameter", "Mean", "Std", "Gradient RMS", "Update/weight", "Not finite"]
        yield f"{STYLE.heading('Parameters')}\n{STYLE.table(header, rows)}"

    def _is_encoder_matrix(self, name: str) -> bool:
        """Heads and biases start near 0, and are meant to move by more than their size."""
        return name.startswith("encoder.") and self.network.get_parameter(name).ndim > 1

    def _dead(self, name: str) -> float:
        """A table is no layer of units: RoBERTa's one segment vector, for instance, is all zero."""
        is_table = isinstance(self.network.get_submodule(name), nn.Embedding)
        return 0.0 if is_table else self.activations[name].dead

    def _saturated(self, name: str) -> float:
        """The share of a squashing function's units that never leave its flat ends."""
        module, spread = self.network.get_submodule(name), self.activations[name]
        if not isinstance(module, nn.Tanh | nn.Sigmoid) or not len(spread.nearest):
            return 0.0
        at_zero = isinstance(module, nn.Sigmoid) & (spread.furthest < 1 - SATURATED)
        return float(np.mean((spread.nearest > SATURATED) | at_zero))

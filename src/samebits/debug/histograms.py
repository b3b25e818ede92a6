"""Write what was observed for TensorBoard."""

from pathlib import Path

from tensorboardX import SummaryWriter

from samebits.debug.probes import Observed


class Histograms:
    def __init__(self, folder: Path) -> None:
        self.writer = SummaryWriter(str(folder))

    def add(self, observed: Observed) -> None:
        for kind in ("activations", "parameters", "gradients"):
            for name, spread in getattr(observed, kind).items():
                self.writer.add_histogram_raw(
                    f"{kind}/{name}",
                    min=spread.low,
                    max=spread.high,
                    num=spread.count,
                    sum=spread.total,
                    sum_squares=spread.squares,
                    bucket_limits=spread.edges.tolist(),
                    bucket_counts=spread.histogram.tolist(),
                    global_step=observed.step,
                )

    def close(self) -> None:
        self.writer.close()

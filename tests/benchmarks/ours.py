"""The stages up to one that trains, timing what `Trainer.train` covers: ours.py STAGE."""

import json
import sys
import time

from samebits.stages import STAGES, plan, run_stage


def flops(encoder, rows, tokens):
    """Of the linear layers, forward and back. With cls pooling, the last works on a token a row."""
    layer = sum(x.numel() for x in encoder.model.encoder.layer[0].parameters() if x.ndim == 2)
    return (
        6 * layer * (tokens * (encoder.depth - 1) + (rows if encoder.pooling == "cls" else tokens))
    )


def timed_fit(job, *arguments, fit=plan.fit, **options):
    started = time.perf_counter()
    history = fit(job, *arguments, **options)
    seconds = time.perf_counter() - started
    rows, tokens = len(job.train.examples), int(job.train.examples.lengths.sum())
    work = flops(job.network.encoder, rows, tokens) / seconds / 1e9
    print(json.dumps({"rows_per_second": rows / seconds, "gflops": work}))
    return history


if __name__ == "__main__":
    plan.fit = timed_fit
    for stage in STAGES[: STAGES.index(sys.argv[1]) + 1]:
        run_stage(stage)

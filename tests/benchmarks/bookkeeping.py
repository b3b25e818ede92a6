"""The stages up to `train`, timing what makes a run resumable. Run as a process, in a project."""

import json
import time
from collections import defaultdict
from itertools import pairwise

from samebits.engine.keeper import Keeper
from samebits.engine.optimiser import Optimiser
from samebits.stages import plan, run_stage

spans = defaultdict(list)


def time_calls(owner, name):
    original = getattr(owner, name)

    def timed(*arguments, **options):
        started = time.perf_counter()
        result = original(*arguments, **options)
        spans[name].append((started, time.perf_counter()))
        return result

    setattr(owner, name, timed)


if __name__ == "__main__":
    for owner, name in ((plan, "fit"), (Keeper, "save"), (Optimiser, "fingerprint")):
        time_calls(owner, name)
    for stage in ("check", "preprocess", "train"):
        run_stage(stage)
    seconds = {name: sum(end - start for start, end in calls) for name, calls in spans.items()}
    ends = [spans["fit"][0][0], *(end for _, end in spans["save"])]
    gaps = [later - earlier for earlier, later in pairwise(ends)]
    print(json.dumps(seconds | {"checkpoints": len(gaps), "longest_gap": max(gaps)}))

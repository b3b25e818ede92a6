"""Fine-tune the encoder and its heads, and save each task's weights at its best validation score.

dvc repro train
"""

from samebits.config.schema import Params
from samebits.engine.machine import whole_machine
from samebits.stages.fine_tuning import FineTuning


def run(params: Params) -> None:
    with whole_machine() as machine:
        FineTuning(params, machine).carry_out()

"""Train the encoder without labels, if pretrain.epochs asks for it.

dvc repro pretrain
"""

import shutil

from samebits.config.layout import PRETRAIN, PRETRAIN_SCORES, PRETRAIN_WEIGHTS
from samebits.config.schema import Params
from samebits.data.files import write_json


def run(params: Params) -> None:
    if not params.pretrain.epochs:
        # DVC would have removed it, but may not be what runs this.
        if (PRETRAIN / PRETRAIN_WEIGHTS).exists():
            shutil.rmtree(PRETRAIN, ignore_errors=True)
        write_json(PRETRAIN_SCORES, {})
        return
    # Imported here, so that a stage with nothing to do does not wait for torch.
    from samebits.engine.machine import whole_machine
    from samebits.stages.pretraining import Pretraining

    with whole_machine() as machine:
        Pretraining(params, machine).carry_out()

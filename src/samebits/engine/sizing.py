"""Choose the batch size and the epochs that params.yaml leaves open."""

import math

from samebits.config.schema import Params
from samebits.models.base import Appetite

STEPS_PER_EPOCH = 128
SMALLEST_BATCH = 32
FEWEST_EPOCHS = 2


def sizes(params: Params, rows: int, appetite: Appetite) -> tuple[int, int]:
    """Return the batch size and the epochs for this many training rows."""
    suited = 2 ** round(math.log2(max(rows / STEPS_PER_EPOCH, SMALLEST_BATCH)))
    most = 2 * rows ** (1 / 3)  # A small table is soon learnt by heart.
    epochs = max(round(min(appetite.rows / max(rows, 1), most)), FEWEST_EPOCHS)
    batch_size = params.batch_size or min(suited, appetite.largest_batch)
    return batch_size, epochs if params.epochs is None else params.epochs

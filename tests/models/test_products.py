import numpy as np
import pytest
import torch

from samebits.models.products import FEWEST_ROWS, product_threads
from samebits.models.wide import Linear


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("width", [64, 128, 312, 384, 768])
def test_products_within_the_limits_depend_neither_on_threads_nor_on_other_rows(set_threads, width):
    rng = np.random.default_rng(width)
    for rows in [FEWEST_ROWS, *rng.integers(FEWEST_ROWS, 40, 4), *rng.integers(40, 700, 3)]:
        layer = Linear(*rng.permutation([width, width * rng.integers(1, 5)]).tolist())
        x = torch.randn(rows, layer.in_features, requires_grad=True)
        dy = torch.randn(rows, layer.out_features)
        results = []
        for threads in range(1, product_threads(layer) + 1):
            set_threads(threads)
            y = layer(x)
            results.append([y, *torch.autograd.grad(y, [x, *layer.parameters()], dy)])
            assert all(map(torch.equal, results[0], results[-1], strict=True)), (
                rows,
                layer,
                threads,
            )
        assert torch.equal(layer(x[-FEWEST_ROWS:]), y[-FEWEST_ROWS:]), (rows, layer)

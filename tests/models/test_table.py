import pytest
import torch
from torch import nn

from samebits.config.schema import TableParams
from samebits.models import wide
from samebits.models.table.transformer import Layer


@pytest.mark.parametrize("is_wide", [False, *[True] * torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("first_only", [False, True])
def test_a_layer_equals_torchs_own_with_its_gradients(monkeypatch, first_only, is_wide):
    monkeypatch.setattr(wide, "IS_FASTER", is_wide)
    monkeypatch.setattr(wide, "SMALLEST_WEIGHT", 0)
    torch.manual_seed(0)
    ours = Layer(32, TableParams(heads=4, dropout=0.0))
    theirs = nn.TransformerEncoderLayer(32, 4, 32, 0.0, batch_first=True, norm_first=True)
    attention, parts = theirs.self_attn, (ours.query, ours.key, ours.value)
    attention.in_proj_weight.data = torch.cat([own.weight.data for own in parts])
    attention.in_proj_bias.data = torch.cat([own.bias.data for own in parts])
    twins = {ours.mixed: attention.out_proj, ours.up: theirs.linear1, ours.down: theirs.linear2}
    for own, twin in twins.items():
        twin.load_state_dict(own.state_dict())

    x = torch.randn(9, 5, 32, requires_grad=True)
    found, expected = ours(x, first_only), theirs(x)[:, : 1 if first_only else 5]
    torch.testing.assert_close(found, expected)
    dx, dup, *dparts = torch.autograd.grad(
        found.square().sum(), [x, ours.up.bias, *(own.weight for own in parts)]
    )
    wanted = [x, theirs.linear1.bias, attention.in_proj_weight]
    gradients = torch.autograd.grad(expected.square().sum(), wanted)
    torch.testing.assert_close((dx, dup, torch.cat(dparts)), gradients, atol=1e-4, rtol=1e-4)

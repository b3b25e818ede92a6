"""Seeded property tests: rows that are packed together never touch."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from samebits.data.sequence import share_out
from samebits.engine.sampling import balance
from samebits.models.attention import Packing, attention
from samebits.models.runs import Runs

seeded = settings(max_examples=60, deadline=None, derandomize=True)
lengths = st.lists(st.integers(1, 9) | st.integers(1, 200), min_size=1, max_size=12).map(np.array)


def one_by_one(qkv, sizes, window):
    rows = []
    for own in zip(*(x.split(sizes.tolist()) for x in qkv), strict=True):
        place = torch.arange(len(own[0]))
        near = None if window is None else (place - place[:, None]).abs() < window
        heads_first = (x.transpose(0, 1) for x in own)
        rows.append(scaled_dot_product_attention(*heads_first, near, scale=0.5).transpose(0, 1))
    return torch.cat(rows)


@seeded
@given(lengths, st.integers(1, 3), st.none() | st.integers(1, 20))
def test_packed_attention_equals_that_of_each_row_alone(sizes, heads, window):
    torch.manual_seed(0)
    qkv = [torch.randn(sizes.sum(), heads, 4, requires_grad=True) for _ in range(3)]
    expected = one_by_one(qkv, sizes, window)
    found = attention(qkv, Packing(sizes, heads, torch.device("cpu")), 0.5, 0.0, window)
    direction = torch.randn_like(found)
    ours, theirs = ([x, *torch.autograd.grad(x, qkv, direction)] for x in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    torch.testing.assert_close(Runs(sizes).attend(qkv, 0.5, window), expected, atol=1e-4, rtol=0)


@seeded
@given(lengths, st.integers(1, 9))
def test_shards_hold_each_row_once_and_are_nearly_even(costs, count):
    parts = balance(costs, count)
    assert sorted(np.concatenate(parts)) == list(range(len(costs)))
    assert np.ptp([costs[part].sum() for part in parts]) <= costs.max()


@seeded
@given(lengths, st.integers(0, 300))
def test_fields_fill_their_room_and_the_longest_give_way(sizes, room):
    (kept,) = share_out(sizes[None], room)
    assert kept.sum() == min(room, sizes.sum())
    assert (kept <= sizes).all()
    assert (kept[kept < sizes] >= kept.max() - 1).all()

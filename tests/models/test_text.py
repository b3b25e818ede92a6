import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel

from samebits import UserError
from samebits.config.schema import ModelParams
from samebits.data.fields import Fields
from samebits.models.dropout import drawing_from, dropout
from samebits.models.packed import Packed
from samebits.models.text import TextEncoder
from tests import tiny

LENGTHS = [5, 1, 70, 23, 2, 150, 24, 5, 69]  # several buckets, and longer than a sliding window


def build(folder, **settings):
    params = ModelParams(str(folder), **settings)
    return TextEncoder.build(params, Fields.fit({"a": "text"}, list, {}, params), seed=0)


def padded_reference(model, examples, pooling):
    def pad(array, value):
        rows = torch.as_tensor(array).split(examples.lengths.tolist())
        return pad_sequence(rows, batch_first=True, padding_value=value)

    tokens = examples.elements["tokens"]
    inputs = {"input_ids": pad(tokens, 1), "attention_mask": pad(np.ones_like(tokens), 0)}
    if getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = pad(examples.elements["segments"], 0)
    states, mask = model(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
    return states[:, 0] if pooling == "cls" else (states * mask).sum(dim=1) / mask.sum(dim=1)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("architecture", [*tiny.PACKED, "mpnet", "albert"])
def test_outputs_and_gradients_equal_those_of_transformers(tiny_model, architecture, pooling):
    folder, examples = tiny_model(architecture), tiny.examples(LENGTHS)
    encoder = build(folder, pooling=pooling, dropout=0.0).train()
    reference = AutoModel.from_pretrained(folder).eval()
    assert isinstance(encoder.passes, Packed) == (architecture in tiny.PACKED)

    ours, theirs = encoder(examples), padded_reference(reference, examples, pooling)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    direction = torch.randn_like(ours) / len(ours)
    ours.backward(direction)
    theirs.backward(direction)
    gradients = [
        {name: p * 0 if p.grad is None else p.grad for name, p in model.named_parameters()}
        for model in (encoder.model, reference)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", ["bert", "modernbert"])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_gradients_with_dropout_match_finite_differences(tiny_model, architecture, pooling):
    encoder = build(tiny_model(architecture), pooling=pooling, dropout=0.3).train()
    examples, direction = tiny.examples([9, 3, 12]), torch.randn(3, 32)
    table = encoder.model.get_input_embeddings().weight

    def value():
        with drawing_from(np.random.default_rng(0)):
            return (encoder(examples) * direction).sum()

    (gradient,) = torch.autograd.grad(value(), table)
    nudge = 1e-3 * gradient / gradient.norm()
    table.data += nudge
    above = value().item()
    table.data -= 2 * nudge
    assert (above - value().item()) / 2e-3 == pytest.approx(gradient.norm().item(), rel=2e-3)


def test_a_decoder_is_not_pooled_at_its_first_token(tiny_model):
    with pytest.raises(UserError, match=r"Set model\.pooling to mean"):
        build(tiny_model("gpt2"))


def test_dropout_keeps_its_rate_and_the_mean():
    with drawing_from(np.random.default_rng(0)):
        dropped = dropout(torch.ones(1001, 999), 0.1)
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert dropped.mean() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize(("architecture", "shares"), [("mpnet", False), ("flaubert", True)])
def test_models_that_draw_for_themselves_are_found_out(tiny_model, architecture, shares):
    folder = tiny_model(architecture, **({"layerdrop": 0.2} if shares else {}))
    assert build(folder).shares_state == shares


@pytest.mark.parametrize("architecture", tiny.PACKED)
def test_bf16_stays_near_float32(tiny_model, architecture):
    """The precision of GPUs, tried on the CPU."""
    encoder = build(tiny_model(architecture)).train()
    results = []
    for enabled in (False, True):
        with drawing_from(np.random.default_rng(0)), torch.autocast("cpu", enabled=enabled):
            features = encoder(tiny.examples([9, 3, 12]))
        table = encoder.model.get_input_embeddings().weight
        results.append((features, *torch.autograd.grad(features[:, 0].sum(), table)))
    for exact, rough in zip(*results, strict=True):
        assert (exact - rough).norm() < 0.05 * exact.norm()

import numpy as np
import pytest
import torch
from transformers import AutoModelForMaskedLM

from samebits.config.schema import AlignParams, MaskParams, ModelParams
from samebits.data.fields import Fields, Tally
from samebits.data.sequence import SPECIAL, field_of
from samebits.engine.batch import make_batch
from samebits.engine.objective import Objective
from samebits.models.network import Network
from samebits.models.text import TextEncoder
from samebits.tasks.align import Align
from samebits.tasks.mask import Mask
from samebits.tasks.pretext import Questions
from tests import tiny

MIXED = {"subject": "text", "body": "text", "topic": "category", "tags": "list"}


def encoded(folder, types=MIXED, table=None, **settings):
    table = tiny.tickets(3000) if table is None else table
    columns = Fields.fit(types, lambda: [table], {}, ModelParams(str(folder), **settings))
    return columns, columns.encode(table, Tally())


def values(examples, number):
    field = field_of(examples, number)
    return [tuple(row) for row in np.split(field.elements["tokens"], field.starts[1:])]


def test_masks_are_15_percent_split_80_10_10_within_each_vocabulary(tiny_model):
    columns, examples = encoded(tiny_model())
    shown, questions = Mask(MaskParams(), columns, examples).pose(
        examples, np.random.default_rng(0)
    )
    places = examples.starts[questions.rows] + questions.places
    before, after = examples.elements["tokens"], shown.elements["tokens"]
    fields = examples.elements["fields"]
    assert (np.delete(before, places) == np.delete(after, places)).all()
    assert (before[places] == questions.answers).all() and (fields[places] == questions.parts).all()
    assert SPECIAL not in questions.parts
    for number, coder in enumerate(columns.coders):
        own = places[questions.parts == number]
        masked, kept = after[own] == coder.mask, after[own] == before[own]
        assert len(own) / (fields == number).sum() == pytest.approx(0.15, abs=0.015)
        assert masked.mean() == pytest.approx(0.8, abs=0.04)
        assert kept.mean() == pytest.approx(0.1 + 0.1 / len(coder.ordinary), abs=0.04)
        assert np.isin(after[own[~masked]], coder.ordinary).all()


def test_each_field_has_a_mean_loss_of_its_own(tiny_model):
    columns, examples = encoded(tiny_model())
    mask = Mask(MaskParams(weight=2, columns=["body", "topic"]), columns, examples)
    batch = make_batch(examples, [], [mask], np.random.default_rng(0))
    assert np.bincount(batch.questions[0].parts, batch.shares[0]) == pytest.approx([0, 2, 2])


@pytest.mark.parametrize("name", ["subject", "topic"])
def test_a_swapped_field_is_another_rows_and_never_the_same_value(tiny_model, name):
    table = tiny.tickets(3000)
    table.loc[::10, name] = ""
    columns, examples = encoded(tiny_model(), table=table)
    align, number = Align(AlignParams(1, [name]), columns, examples), list(MIXED).index(name)
    labelled = Questions(*[np.arange(3000)] * 2, np.zeros(3000, int))
    batch = make_batch(examples, [(labelled, 1)], [align], np.random.default_rng(0))
    side, questions = batch.questions
    assert questions.rows.tolist() == np.flatnonzero(table[name] != "").tolist()
    assert questions.answers.mean() == pytest.approx(0.5, abs=0.03)
    swapped = questions.rows[questions.answers == 1].tolist()
    for field in range(len(MIXED)):
        before, after = values(examples, field), values(batch.examples, field)
        changed = [row for row in range(3000) if before[row] != after[row]]
        assert changed == (swapped if field == number else [])
        assert {after[row] for row in changed} <= set(before) - {()}
    assert sorted({*range(3000)} - {*side.rows}) == swapped


def test_a_rows_length_does_not_give_a_swap_away(tiny_model):
    table = tiny.tickets(3000).assign(long="my " * 40)
    columns, examples = encoded(
        tiny_model(), {"body": "text", "long": "text"}, table, max_length=32
    )
    assert set(examples.lengths) == {32}
    align = Align(AlignParams(1, ["body"]), columns, examples)
    shown, questions = align.pose(examples, np.random.default_rng(0))
    assert shown.lengths.max() <= 32
    assert abs(np.corrcoef(shown.lengths, questions.answers)[0, 1]) < 0.06


@pytest.mark.parametrize("architecture", [*tiny.PACKED, "mpnet"])
def test_a_models_own_head_gives_the_loss_and_gradient_of_transformers(tiny_model, architecture):
    folder = tiny_model(architecture, head=True)
    columns, examples = encoded(folder, {"body": "text"}, tiny.tickets(12))
    encoder = TextEncoder.build(ModelParams(str(folder), dropout=0.0), columns, seed=0)
    mask = Mask(MaskParams(), columns, examples)
    batch = make_batch(examples, [], [mask], np.random.default_rng(0))
    network = Network(encoder, [], pretexts=[mask]).train()
    ours = Objective(network, [], [mask], None, seed=0).losses(batch).sum()

    real = np.arange(examples.lengths.max()) < examples.lengths[:, None]
    tokens, labels = np.ones(real.shape, int), np.full(real.shape, -100)
    tokens[real], (asked,) = batch.examples.elements["tokens"], batch.questions
    labels[asked.rows, asked.places] = asked.answers
    reference = AutoModelForMaskedLM.from_pretrained(folder).eval()
    inputs = {"input_ids": tokens, "attention_mask": real.astype(int), "labels": labels}
    theirs = reference(**{name: torch.as_tensor(x) for name, x in inputs.items()}).loss
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    tables = (model.get_input_embeddings().weight for model in (encoder.model, reference))
    gradients = map(torch.autograd.grad, (ours, theirs), tables, strict=True)
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import samebits
from samebits.config.params import read_params
from samebits.data.markers import MARKER, TYPE_NAME
from samebits.data.reading import read_table
from samebits.engine.machine import Machine
from samebits.stages import STAGES
from samebits.stages.fine_tuning import FineTuning
from samebits.stages.pretraining import Pretraining
from tests.tiny import RELATIONS, pairs, tickets


def as_klue(table):
    def entity(name):
        own = table[[name, f"{name}_start", f"{name}_end", f"{name}_type"]].to_numpy()
        return [
            repr({"word": w, "start_idx": a, "end_idx": b - 1, "type": t}) for w, a, b, t in own
        ]

    named = {"object_entity": entity("tail"), "subject_entity": entity("head")}
    return table[["id", "text", "label"]].assign(**named)


def as_semeval(table):
    def tagged(row):
        text = row.text.replace(row.head, f"<e1>{row.head}</e1>")
        return text.replace(row.tail, f"<e2>{row.tail}</e2>")

    return table[["id", "label"]].assign(text=[tagged(row) for row in table.itertuples()])


@pytest.mark.parametrize("markers", ["plain", "typed", "punctuation"])
def test_the_model_tells_the_pairs_of_one_text_apart(project, markers):
    table = pairs(200, longest=2)
    if markers == "typed":  # Only its types say anything.
        table["label"] = table["head_type"].replace("access", "none")
        table["head_type"] = table["label"] = table["label"].sample(frac=1, random_state=0).array
    settings = (f"data.spans.markers={markers}", "tasks.link.restrict=false", "train.patience=null")
    project.run(*RELATIONS, *settings, "epochs=16", "lr=5e-3", table=table, until="evaluate")
    assert project.metrics("test")["micro_f1"] > 0.9


@pytest.mark.parametrize(("architecture", "pooling"), [("bert", "cls"), ("mpnet", "mean")])
def test_the_head_reads_the_row_and_both_opening_markers(
    project, tiny_model, architecture, pooling
):
    model = (f"model.name={tiny_model(architecture)}", f"model.pooling={pooling}")
    project.run(*RELATIONS, *model, table=pairs(), until="preprocess")
    job = FineTuning(read_params(), Machine("cpu")).job()
    encoder, examples = job.network.encoder.eval(), job.train.examples.take(np.arange(5))
    for row, found in enumerate(encoder(examples)):
        own = examples.take(np.array([row]))
        _, states = encoder.read(own, np.arange(own.lengths[0]), pooled=False)
        whole = states[0] if pooling == "cls" else states.mean(dim=0)
        entities = [states[own.elements["roles"] == role][0] for role in (1, 2)]
        torch.testing.assert_close(found, torch.cat([whole, *entities]), atol=1e-4, rtol=0)


def test_a_known_pair_of_types_allows_only_its_labels(project):
    project.run(*RELATIONS, "epochs=0", table=pairs(), until="evaluate")
    assert project.metrics("test")["accuracy"] == 1
    model, rows = samebits.load("."), pairs(8, seed=1)
    assert (model.predict(rows).filter(like="_prob_").max(axis=1) == 1).all()
    for unseen in (rows["head_type"], "planet", ""):
        assert (model.predict(rows.assign(tail_type=unseen)).filter(like="_prob_") > 0).all(
            axis=None
        )
    with pytest.raises(samebits.UserError, match="row 1: the object"):
        model.predict(rows.assign(tail="other"))
    assert model.predict(rows[:0]).empty


def test_pretraining_reads_the_marked_text_and_hides_no_marker(project):
    pd.DataFrame({"text": ["rare unseen", "<e1>a</e1> <e2>rare</e2>"]}).to_csv("more.csv")
    more = (
        "data.unlabelled=[more.csv]",
        "data.spans.markers=punctuation",
        "data.columns.id=text",
        "pretrain.align.weight=1",
    )
    pretrain = ("pretrain.epochs=1", "pretrain.mask.rate=1")
    project.run(*RELATIONS, *more, *pretrain, "epochs=1", table=pairs(), until="train")
    job = Pretraining(read_params(), Machine("cpu")).job()
    examples, draws = job.train.examples, np.random.default_rng(0)
    swapped, masked = (pretext.pose(examples, draws)[0] for pretext in job.pretexts.train)
    assert examples.sums(examples.elements["roles"] & MARKER > 0)[-3:].tolist() == [4, 0, 4]
    assert set(swapped.sums(swapped.elements["roles"] & MARKER > 0)) == {0, 4}
    hidden = masked.elements["tokens"] != examples.elements["tokens"]
    assert hidden.any()
    assert not (examples.elements["roles"][hidden] & (MARKER | TYPE_NAME)).any()


@pytest.mark.parametrize(
    ("form", "subject"),
    [
        (as_klue, ["subject_entity"]),
        (as_semeval, []),
        (
            lambda rows: rows.assign(head_end=rows["head_end"] - 1, tail_end=rows["tail_end"] - 1),
            None,
        ),
    ],
)
def test_from_a_competitions_files_to_its_submission(project, cli, monkeypatch, form, subject):
    form(pairs()).to_csv("train.csv", index=False)
    form(pairs(10, seed=1)).drop(columns="label").to_csv(
        "test.csv", index=False
    )  # with the same ids
    order = ["none", "unheard of", "about shipping", "about billing"]
    submission = ("submission.write=true", f"submission.labels={order}")
    files = ("--data=train.csv", "--test=test.csv", "--target=label", f"model.name={project.model}")
    too_few = f"submission.labels={order[1:]}"
    assert "lacks 'none'" in cli("init", "p", *files, submission[0], too_few, code=1)
    cli("init", "p", *files, *submission, "epochs=1")
    monkeypatch.chdir("p")
    params = read_params()
    assert params.data.columns == {"text": "span"}
    assert subject in (None, params.data.spans.subject.columns)
    assert (params.tasks["label"].kind, params.tasks["label"].null_label) == ("relation", "none")

    project.finish(*STAGES)
    written, predicted = (
        read_table(Path("out/predictions/submission.csv")),
        pd.read_parquet("out/predictions/test.parquet"),
    )
    assert list(written) == ["id", "pred_label", "probs"]
    assert written["id"].tolist() == predicted["id"].tolist() == pairs(10)["id"].tolist()
    assert written["pred_label"].tolist() == predicted["label"].tolist()
    expected = predicted.reindex(columns=[f"label_prob_{label}" for label in order], fill_value=0)
    assert [*map(json.loads, written["probs"])] == expected.to_numpy().tolist()
    assert read_table(Path("out/features/ids.csv"))["id"].is_unique
    cli("predict", "../test.csv", "--out", "again.csv", *submission)
    assert read_table(Path("again.csv")).equals(written)


def test_use_brings_the_recipes_sample_and_it_can_be_restored(project, cli, monkeypatch):
    cli("init", "p", model := f"model.name={project.model}")
    monkeypatch.chdir("p")
    cli("use", "relations", model)
    Path("data").rename("gone")
    assert "wordnet and wordnet_relations" in cli("init")
    project.finish("check", "preprocess")
    assert len(project.rows()) == 3000
    cli("use", "text", model)
    assert list(read_params().tasks) == ["category"]


def test_other_starts_and_ends_are_not_taken_for_entities(project, cli):
    tickets().assign(trip_start=1, trip_end=3, shift_start=2, shift_end=4).to_csv("t.csv")
    own = ("--data=t.csv", "--target=topic", f"model.name={project.model}")
    assert "topic (classify)" in cli("init", "p", *own)
    assert "No column has <e1>" in cli(
        "init", "q", *own, "--drop=trip_end", "--recipe=relations", code=1
    )

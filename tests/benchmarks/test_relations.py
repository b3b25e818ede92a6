"""The `relations` recipe on SemEval-2010 Task 8 and KLUE, read as they are."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import samebits
from samebits.data.files import read_json
from samebits.data.reading import read_table
from samebits.metrics import describe
from samebits.metrics.relations import relation_scorer
from tests.benchmarks.running import TUNED, cost, new_project, reproduce, trainer
from tests.tiny import shell

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICK = ("epochs=2", "train.frozen_layers=2", "lr=5e-4")  # chosen on validation rows


def test_semeval_relations(data, benchmark, report, tmp_path):
    files = (f"--data={data}/semeval2010/train.csv", f"--test={data}/semeval2010/test.csv")
    project = new_project(tmp_path / "project", *files, "--target=label")
    seconds, one = benchmark.pedantic(reproduce, (project, "repro"))
    report(f"semeval2010, one model, {seconds:.0f} s: {describe(one['test'])}")
    shell(project, "git", "add", ".")
    shell(project, "git", "commit", "--message", "One model")
    longer, five = reproduce(project, "exp", "run", "-S", "folds=5")
    report(f"semeval2010, five folds, {longer:.0f} s")
    for split, scores in five.items():
        report(f"  {split:10}{describe(scores)}")
    printed, _ = cost(project, "samebits", "compare", "HEAD", "--split=test", "--json")
    report(f"  over one model: {json.loads(printed)['tasks']['label']['metrics']['macro_f1']}")
    assert seconds <= 600
    assert one["test"]["macro_f1"] >= 0.83
    assert five["test"]["macro_f1"] >= one["test"]["macro_f1"] + 0.01


def test_semeval_trainer(data, benchmark, report, tmp_path):
    """The peer, with the same signs around the entities."""
    for name in ("train", "test"):
        table = read_table(data / f"semeval2010/{name}.csv")
        table["text"] = table["text"].replace({"</?e1>": " @ ", "</?e2>": " # "}, regex=True)
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    files = ("--data=train.csv", "--test=test.csv", "--target=label")
    project = new_project(tmp_path / "project", *files)
    peer = benchmark.pedantic(trainer, (project, 4, TUNED))
    labels = sorted(set(read_table(tmp_path / "train.csv")["label"]))
    actual, predicted = pd.read_csv(project / "trainer.csv", index_col=0).to_numpy().T
    scorer = relation_scorer(actual, predicted, np.eye(len(labels))[predicted], labels, "Other")
    scores = scorer(np.ones_like(actual))
    report(f"semeval2010, Trainer, {peer['seconds']:.0f} s: macro_f1 {scores['macro_f1']:.4f}")
    assert scores["accuracy"] == pytest.approx(peer["accuracy"])

    files = (f"--data={data}/semeval2010/train.csv", f"--test={data}/semeval2010/test.csv")
    project = new_project(tmp_path / "ours", *files, "--target=label", *QUICK)
    seconds, ours = reproduce(project, "repro", "evaluate")
    valid, test = (ours[split]["macro_f1"] for split in ("valid", "test"))
    report(f"  samebits, quick, {seconds:.0f} s: macro_f1 {test:.4f} (valid {valid:.4f})")
    assert test >= scores["macro_f1"]
    assert seconds <= peer["seconds"] / 3


@pytest.mark.parametrize("markers", ["plain", "typed", "punctuation"])
def test_klue(data, benchmark, report, tmp_path, markers):
    """The restriction changes no weight, so one model is scored with it and without."""
    train, dev = (data / f"klue_re/{name}_part.csv" for name in ("train", "dev"))
    order = json.dumps(read_json(data / "klue_re/relation_list.json")["relations"])
    settings = (f"model.name={MULTILINGUAL}", "epochs=3", f"data.spans.markers={markers}")
    settings += ("tasks.label.restrict=true", "submission.write=true", f"submission.labels={order}")
    project = new_project(
        tmp_path / "project", f"--data={train}", f"--test={dev}", "--target=label", *settings
    )
    seconds, restricted = benchmark.pedantic(reproduce, (project, "repro", "evaluate"))
    predictor = samebits.load(project)
    (member,) = predictor.model.folds[0].members
    member.tasks[:] = member.served[:] = [replace(task, seen=[]) for task in member.tasks]
    report(f"klue_re, {markers} markers, {seconds:.0f} s")
    report(f"  validation rows: {describe(restricted['valid'])}")
    report(f"  dev, restricted: {describe(restricted['test'])}")
    report(f"  dev, free:       {describe(predictor.evaluate(read_table(dev))['label'])}")
    assert len(read_table(project / "out/predictions/submission.csv")) == len(read_table(dev))

import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import precision_recall_fscore_support

from samebits.analysis.report.confusion import confusion
from samebits.analysis.report.tsne import tsne
from tests.tiny import tickets

HOSTILE = '</td></title></svg><script>alert("한국어")</script><img src=x onerror=a()> &amp; {0}'


class Page(HTMLParser):
    """The tags of a page, and the text, table and hints under each heading."""

    def __init__(self, html=None):
        super().__init__()
        self.tags, self.attributes, self.open = Counter(), set(), []
        self.text, self.tables, self.hints, self.heading = "", {}, {}, None
        self.feed(html or Path("out/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}
        self.open.append(tag)
        if tag == "tr":
            self.tables[self.heading].append([])

    def handle_endtag(self, tag):
        self.open = self.open[: -1 - self.open[::-1].index(tag)]

    def handle_data(self, data):
        self.text += data
        if self.open[-1:] == ["h3"]:
            self.heading, self.tables[data], self.hints[data] = data, [], []
        elif {"td", "th"} & {*self.open}:
            self.tables[self.heading][-1].append(data)
        elif self.open[-1:] == ["title"] and self.heading:
            self.hints[self.heading].append(data)

    def table(self, heading):
        return pd.DataFrame(self.tables[heading][1:], columns=self.tables[heading][0])


def test_the_training_rows_show_a_wrong_label_and_text_stays_text(project):
    table = tickets(200).replace({"topic": {"access": "접속 <b>"}})
    table.loc[0, ["id", "topic"]] = [
        "<i>",
        next(x for x in table["topic"] if x != table["topic"][0]),
    ]
    table.loc[0, "body"] += HOSTILE
    settings = ("epochs=2", "model.max_length=12", "data.split={valid: 0, test: 0}")
    before = project.run(*settings, table=table, until="evaluate")
    assert "Classes" not in Page().tables
    project.configure(*settings, "report.train=true", table=table)
    stamps = project.finish("check")
    changed = [Path(name).stem for name in stamps if stamps[name] != before[name]]
    assert changed == ["evaluate", "predict"]
    project.finish("predict", "evaluate")

    page = Page()
    worst = page.table("Most confident mistakes").iloc[0]
    assert (worst["Id"], worst["Text"]) == ("<i>", " / ".join(table.loc[0, ["subject", "body"]]))
    assert not {"script", "img", "b", "link"} & page.tags.keys()
    assert not {"src", "onerror"} & page.attributes
    assert len(page.hints["Map of the vectors"]) == 200

    predicted = pd.read_parquet("out/predictions/train.parquet")
    listed = page.table("Classes").set_index("Label").sort_index().astype(float)
    expected = precision_recall_fscore_support(table["topic"], predicted["topic"], average=None)
    np.testing.assert_allclose(listed[["Precision", "Recall", "F1", "Rows"]].T, expected, atol=1e-4)
    sure, right = predicted.filter(like="_prob_").max(axis=1), predicted["topic"] == table["topic"]
    error = (sure - right).groupby((sure * 10).astype(int)).sum().abs().sum() / 200
    assert f"calibration error is {error:.4f}" in page.text


def test_residuals_overall_and_by_any_column(project):
    tasks = "tasks={hours: {kind: regress, target: hours}, tags: {kind: multilabel, target: tags}}"
    project.run(tasks, "report.group=urgent", until="evaluate")
    page, valid = Page(), pd.read_parquet("out/predictions/valid.parquet").set_index("id")
    rows = tickets().set_index("id").loc[valid.index]
    misses = valid["hours"] - rows["hours"]
    expected = {"(all rows)": misses.mean(), **misses.groupby(rows["urgent"]).mean()}
    listed = page.table("Residuals by group").set_index("Group")["Mean residual"].astype(float)
    assert listed.to_dict() == pytest.approx(expected, abs=0.01)
    assert page.table("Largest errors")["Id"][0] == misses.abs().idxmax()
    assert "urgent" in set(page.table("Classes")["Label"])
    assert "test rows" not in page.text


def test_a_model_without_tasks_has_curves_and_a_map(project):
    project.run("tasks={}", "pretrain.epochs=1", until="evaluate")
    page = Page()
    assert "Pre-training loss" in page.tables
    assert len(page.hints["Map of the vectors"]) == (project.rows()["split"] == "valid").sum()


def test_the_matrix_names_all_of_77_classes_and_shares_are_of_a_row():
    names = [f"intent_{number:02d}" for number in range(77)]
    pairs = [(name, name) for name in names * 3] + [(names[5], names[70])]
    page = Page(html := "".join(confusion(pairs)))
    assert all(len(re.findall(f">{name}</text>", html)) == 2 for name in names)
    assert "intent_05 → intent_70: 1 (25.0%)" in page.hints["Confusion matrix"]


def test_the_map_keeps_neighbours_together():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(10, 32)).repeat(20, axis=0) + 0.5 * rng.normal(size=(200, 32))
    assert trustworthiness(vectors, tsne(vectors.astype(np.float32)), metric="cosine") > 0.97
    for count in (1, 2, 3, 50):
        assert np.isfinite(tsne(np.ones((count, 4), np.float32))).all()

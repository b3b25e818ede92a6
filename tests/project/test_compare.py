import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from samebits.analysis.documents import Markdown, Plain
from tests import tiny
from tests.tiny import shell, tickets

SPLIT = "data.split={valid: 0.3, test: 0.2}"
WEAK, STRONG = ("epochs=0", SPLIT), ("epochs=8", SPLIT)


@pytest.fixture(scope="module")
def commits(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("commits")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        project = tiny.Versioned(tiny_model())
        for name, settings in (("weak", WEAK), ("strong", STRONG)):
            for seed in (1, 0):
                project.commit(f"{name}{seed}", *settings, f"seed={seed}", table=tickets(300))
    return folder


@pytest.fixture
def history(commits, project):
    shutil.copytree(commits, ".", dirs_exist_ok=True)


def test_a_real_gain_is_called_one(history, cli):
    report = json.loads(cli("compare", "weak0", "--json"))
    assert report["parameters"] == {"epochs": {"a": [0], "b": [8]}}
    assert (report["split"], report["also_changed"]) == ("valid", [])
    assert "do not cover seed variation" in report["note"]
    task = report["tasks"]["topic"]
    for side, tag in (("a", "weak0"), ("b", "strong0")):
        recorded = json.loads(shell(".", "git", "show", f"{tag}:metrics.json"))["valid"]["topic"]
        assert {name: found[side] for name, found in task["metrics"].items()} == recorded
    accuracy = task["metrics"]["accuracy"]
    assert 0 < accuracy["low"] < accuracy["difference"] < accuracy["high"]
    assert accuracy["verdict"] == task["metrics"]["log_loss"]["verdict"] == "better"
    net = len(task["fixed"]) - len(task["broken"])
    assert net == round(accuracy["difference"] * task["rows"])
    labels = tickets(300).set_index("id")["topic"]
    assert all(labels[row["id"]] == row["b"] != row["a"] for row in task["fixed"])


def test_words_and_markdown(history, cli):
    text, markdown = cli("compare", "strong0", "weak0"), cli("compare", "strong0", "weak0", "--md")
    for report in (text, markdown):
        assert "B is worse than A in accuracy" in report
        assert "do not cover seed variation" in report
    assert "| `epochs` | `8` | `0` |" in markdown
    assert " / " in text and " / " not in markdown  # The inputs stay out of what gets posted.
    assert "A and B score the same" in cli("compare", "HEAD")


def test_test_rows_are_scored_only_when_asked_for(history, cli):
    splits = pd.read_parquet("out/prepared/rows.parquet").set_index("id")["split"]
    for split, option in (("valid", []), ("test", ["--split", "test"])):
        task = json.loads(cli("compare", "weak0", *option, "--json"))["tasks"]["topic"]
        assert set(splits[[row["id"] for row in task["fixed"]]]) == {split}


def test_several_seeds_a_side(history, cli):
    report = json.loads(cli("compare", "weak0,weak1", "strong0,strong1", "--json"))
    assert report["parameters"]["seed"] == {"a": [0, 1], "b": [0, 1]}
    assert "cover rows and seed variation" in report["note"]
    singles = [json.loads(cli("compare", f"weak{n}", "--json")) for n in (0, 1)]
    each = [single["tasks"]["topic"]["metrics"]["log_loss"]["a"] for single in singles]
    assert report["tasks"]["topic"]["metrics"]["log_loss"]["a"] == pytest.approx(sum(each) / 2)
    assert "its own seed" in cli("compare", "weak0,weak0", code=1)


def test_mistakes_are_named(history, cli):
    assert "no commit or experiment 'nothing'" in cli("compare", "nothing", code=1)
    shell(".", "git", "checkout", "weak0")
    assert "Run `dvc checkout`" in cli("compare", "strong0", code=1)
    shell(".", "git", "checkout", "strong0")
    settings = Path("params.yaml")
    settings.write_text(settings.read_text().replace("seed: 0", "seed: 7", 1))
    assert "from before your change to seed" in cli("compare", "weak0")
    shell(".", "dvc", "repro", "check")
    assert "older than its parameters" in cli("compare", "weak0", code=1)
    shutil.rmtree(".dvc/cache")
    assert "neither in DVC's cache nor on a remote" in cli("compare", "weak0", "HEAD", code=1)


@pytest.mark.parametrize("ids", ["data.id=id", "data.id=null"])
def test_only_rows_held_out_in_both_are_paired(versioned, cli, ids):
    table = tickets(200)
    versioned.commit("before", *WEAK, ids, table=table[50:])
    held_out = set(table["id"][50:][(versioned.rows()["split"] == "test").to_numpy()])
    # Row numbers shift, and one held-out row gets another label.
    table.loc[table["id"] == min(held_out), "topic"] = "other"
    versioned.commit("after", *WEAK, ids, table=table)
    report = json.loads(cli("compare", "before", "--split", "test", "--json"))
    assert report["held_out"]["both"] == report["held_out"]["a"] == len(held_out)
    assert report["held_out"]["b"] > len(held_out)
    task = report["tasks"]["topic"]
    assert (task["relabelled"], report["also_changed"]) == (1, ["data"])
    assert f"Only the {len(held_out)} that" in cli("compare", "before", "--split", "test")


@pytest.mark.parametrize(
    "task", ["{target: hours, kind: regress}", "{target: tags, kind: multilabel}"]
)
def test_groups_and_other_tasks(versioned, cli, task):
    table = tickets(200).assign(customer=[f"c{row // 5}" for row in range(200)])
    settings = ("data.split={group: customer, valid: 0.3}", f"tasks.topic={task}")
    versioned.commit("weak", *settings, "epochs=0", table=table)
    versioned.commit("strong", *settings, "epochs=8", table=table)
    found = json.loads(cli("compare", "weak", "--json"))["tasks"]["topic"]
    assert found["groups"] * 5 == found["rows"]
    assert found["verdict"].startswith("B is better")
    assert len(found["fixed"]) > len(found["broken"])


def test_users_text_stays_text():
    assert Plain().quote("a\x1b[2Jb\nc") == r"a\x1b[2Jb c"
    style = Markdown()
    cells = [style.quote(text) for text in ("@all <b> ![x](y)", "a|b", "`c`", r"d\|e")]
    assert style.table("1234", [cells]).splitlines()[2] == (
        r"| `@all <b> ![x](y)` | `a\|b` | `` `c` `` | `d\\\|e` |"
    )

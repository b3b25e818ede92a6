import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samebits import UserError
from samebits.cli import main
from samebits.config.params import parse_yaml, read_params
from samebits.data import pretrained
from samebits.data.cells import as_text
from samebits.project.guess import guess_data, guess_texts
from samebits.project.guess_task import guess_task
from samebits.stages import STAGES
from tests.tiny import ROOT, shell, tickets


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a", "b", ""], {"kind": "classify"}),
        ([1, 2, 3, 4, 5], {"kind": "classify"}),
        (list(range(77)) * 10, {"kind": "classify"}),
        ([f"{n:03d}" for n in range(0, 300, 3)], {"kind": "classify"}),
        (["Cause(e1,e2)", "Cause(e2,e1)", "Other"], {"kind": "classify"}),
        (list(range(18, 90)), {"kind": "regress"}),
        ([0.5, 1.25, 3], {"kind": "regress"}),
        (["0,5", "1,25", "3"], {"kind": "regress"}),
        (["1.234,5", "2 000,25", "3"], {"kind": "regress"}),
        (["a|b", "a"], {"kind": "multilabel"}),
        ([["a", "b"], []], {"kind": "multilabel"}),
        (["a; b", "a", "c"], {"kind": "multilabel", "separator": ";"}),
    ],
)
def test_the_task_is_guessed(cells, expected):
    assert guess_task(as_text(pd.DataFrame({"y": cells}))["y"]) == expected | {"target": "y"}


def test_inputs_are_free_text_that_does_not_spell_the_answer():
    table = tickets().rename(columns={"id": "TicketId"})
    table["topic_name"] = "it is about " + table["topic"]
    table["opened"] = pd.date_range("2024-01-01 09:30", periods=120).strftime("%Y-%m-%dT%H:%M")
    table["part"] = np.resize(["train", "test"], 120)
    guessed, left = guess_data(table := as_text(table), None, ["topic"])
    assert (guessed["id"], guessed["split"]) == ("TicketId", {"column": "part"})
    assert list(guess_texts(table, left, ["topic"])) == ["subject", "body"]


@pytest.mark.parametrize(
    ("cells", "is_id"),
    [
        ([f"T-{n}" for n in range(50)], True),
        (range(100, 250, 3), True),
        (np.random.default_rng(0).integers(10**9, 10**10, 50), True),
        (np.random.default_rng(0).permutation(9000)[:50], False),
        (np.random.default_rng(0).normal(size=50), False),
        (pd.date_range("2024-01-01", periods=50), False),
    ],
)
def test_a_first_column_is_the_id_only_if_it_holds_codes(cells, is_id):
    table = as_text(pd.DataFrame({"first": cells, "second": "x", "y": "a"}))
    assert (guess_data(table, None, ["y"])[0]["id"] == "first") == is_id


def init(project, *arguments):
    return main(["init", *arguments, f"model.name={project.model}"])


def test_init_makes_a_committed_project(project, capsys):
    Path("other").mkdir()
    tickets()[:100].to_excel("t.xlsx", index=False)
    tickets()[100:].to_excel("other/t.xlsx", index=False)
    files = ("--data", "t.xlsx", "--test", "other/t.xlsx")
    assert init(project, "new", *files, "--target", "topic", "lr=1e-3") == 0
    assert "task: topic (classify)" in capsys.readouterr().err
    params = read_params(Path("new/params.yaml"))
    assert (params.lr, params.data.id, list(params.tasks)) == (1e-3, "id", ["topic"])
    assert Path("new", params.data.train).read_bytes() == Path("t.xlsx").read_bytes()
    assert Path("new", params.data.test).read_bytes() == Path("other/t.xlsx").read_bytes()
    assert "\ntorch==" in Path("new/requirements.lock").read_text()
    assert shell("new", "git", "status", "--porcelain") == ""


def test_columns_can_be_left_out_or_named_for_the_split(project):
    days = pd.date_range("2024-01-01", periods=120).strftime("%d %b %Y")
    table = tickets().assign(Day=days, customer=[f"Ms {n // 2} Smith" for n in range(120)])
    table.to_csv("t.csv", index=False)
    own = ("--data", "t.csv", "--target", "TOPIC", "--drop", "subject")
    assert init(project, "grouped", *own, "--group", "customer", "--drop", "day") == 0
    data = read_params(Path("grouped/params.yaml")).data
    assert (list(data.columns), data.split.group) == (["body"], "customer")
    assert init(project, "timed", *own, "--time", "day", "--drop", "customer") == 0
    data = read_params(Path("timed/params.yaml")).data
    assert (list(data.columns), data.split.test_from) == (["body"], "2024-04-18")


@pytest.mark.parametrize(("url", "plugin"), [("s3://team/x", "s3"), ("ssh://me@host/x", "ssh")])
def test_a_remote_brings_its_plugin(project, url, plugin):
    assert init(project, "--remote", url) == 0
    assert f"url = {url}" in shell(".", "git", "show", "HEAD:.dvc/config")
    assert f"\ndvc-{plugin}==" in Path("requirements.lock").read_text()


def test_a_kept_hub_model_is_found_without_the_hub(project, monkeypatch):
    commit = "0123456789" * 4
    snapshot = shutil.copytree(project.model, Path("hub", commit))
    with monkeypatch.context() as patch:
        patch.setattr(pretrained, "_download", lambda *_: snapshot)
        assert main(["init", "new", "--keep-model", "model.name=someone/model"]) == 0
    shutil.rmtree("hub")
    monkeypatch.chdir("new")
    assert "pretrained.dvc" in shell(".", "git", "ls-files")
    found = pretrained.fetch(read_params().model)
    assert (found.revision, found.checksums(*pretrained.MODEL_FILES, "tokenizer*")) == (
        commit,
        pretrained.Pretrained(project.model).checksums("*"),
    )


def test_init_in_place_keeps_the_users_files(project):
    tickets().to_csv("t.csv", index=False)
    Path(".gitignore").write_text("secret")
    assert init(project, "--data", "t.csv", "--target", "topic") == 0
    assert Path(".gitignore").read_text().startswith("secret\n/data")
    assert "t.csv" not in shell(".", "git", "ls-files")

    before = Path("params.yaml").read_bytes()
    assert init(project, "--data", "t.csv", "--target", "urgent") == 1
    assert Path("params.yaml").read_bytes() == before


def test_init_stops_where_git_tracks_the_data(project, capsys):
    Path("data").mkdir()
    tickets().to_csv("data/t.csv", index=False)
    shell(".", "git", "init")
    shell(".", "git", "add", "data")
    assert init(project, "--data", "data/t.csv", "--target", "topic") == 1
    assert "git rm -r --cached data" in capsys.readouterr().err
    assert not Path("params.yaml").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "t.csv"], "together"),
        (["--data", "t.csv", "--target", "topik"], "Did you mean 'topic'"),
        (["--data", "t.csv", "--target", "topic", "epoch=1"], "Did you mean 'epochs'"),
        (["--data", "t.csv", "--target", "topic", "--test", "t.csv"], "duplicate ids"),
        (["--data", "numbers.csv", "--target", "topic", "--recipe", "text"], "No column suits"),
        (["--data", "t.csv", "--target", "topic", "--drop", "boddy"], "Did you mean 'body'"),
        (["--remote", "ssh://me:secret@host/x"], "would be committed"),
        (["--remote", "gs://bucket"], "dvc-gs is not installed"),
        (["--recipe", "txt"], "Did you mean 'text'"),
    ],
)
def test_a_refused_init_writes_nothing(project, capsys, arguments, message):
    tickets().to_csv("t.csv", index=False)
    tickets()[["hours", "topic"]].to_csv("numbers.csv", index=False)
    assert init(project, "new", *arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("new").exists()


def test_only_samples_are_restored(project, capsys):
    assert init(project) == 0
    assert Path("data.dvc").read_bytes() == (ROOT / "data.dvc").read_bytes()
    for folder in ("data", ".dvc/cache"):
        shutil.rmtree(folder)
    assert main(["init"]) == 0
    assert "up to date" in shell(".", "dvc", "status", "data.dvc")

    Path("data/mine.csv").write_text("a\n1\n")
    shell(".", "dvc", "add", "data")
    shutil.rmtree("data")
    assert main(["init"]) == 0
    assert "dvc pull" in capsys.readouterr().err
    assert not Path("data").exists()


def test_use_keeps_the_data_settings_and_the_old_file(project):
    old = project.configure("epochs=7")
    assert main(["use", "text", "seed=3"]) == 0
    new = read_params()
    assert (new.data, new.tasks, new.seed) == (old.data, old.tasks, 3)
    assert new.epochs != 7
    assert read_params(Path("params.old1.yaml")) == old


def test_the_pretrain_recipe_needs_no_target_and_takes_its_files_along(project, monkeypatch):
    table = tickets().drop(columns=["hours", "subject"])
    table.to_csv("items.csv", index=False)
    table[["body"]].to_csv("more.csv", index=False)
    Path("ids.txt").write_text("0002\n0001\n")
    assert main(["init", "new", "--data", "items.csv"]) == 1
    files = ("data.unlabelled=[more.csv]", "export.ids=ids.txt", "pretrain.epochs=1")
    assert main(["init", "new", "--recipe", "pretrain", "--data", "items.csv", *files]) == 0
    monkeypatch.chdir("new")
    params = read_params()
    assert params.data.columns == {
        "body": "text",
        "topic": "category",
        "urgent": "category",
        "tags": "list",
    }
    assert (params.data.unlabelled, params.export.ids) == (["data/more.csv"], "data/ids.txt")
    project.finish(*STAGES)
    assert Path("out/features/ids.csv").read_text() == "id\n0002\n0001\n"


def test_an_older_pipeline_still_runs_and_gains_what_it_lacks(versioned, cli):
    path = Path("dvc.yaml")
    current = parse_yaml(path)
    older = re.sub(r"  pretrain:\n(    .*\n)+|, out/(pretrain|report.html)", "", path.read_text())
    path.write_text(older.replace("plots:", "  mine:  # stays\n    cmd: ls\nplots:"))
    versioned.configure()
    assert "metrics.json" in versioned.finish(*(stage for stage in STAGES if stage != "pretrain"))
    with pytest.raises(UserError, match="`samebits pin` adds it"):
        versioned.run("pretrain.epochs=1")

    cli("pin")
    upgraded = parse_yaml(path)["stages"]
    assert upgraded.pop("mine") == {"cmd": "ls"} and "# stays" in path.read_text()
    for stages in (upgraded, current["stages"]):
        for stage in stages.values():
            stage["deps"].sort()
    assert list(upgraded.items()) == list(current["stages"].items())


def test_a_lone_column_with_no_target_keeps_its_header(project):
    texts = ["a, b", "one; two", "c | d", *tickets()["body"]]
    pd.DataFrame({"note": texts}).to_csv("notes.csv", index=False)
    assert main(["init", "new", "--recipe", "pretrain", "--data", "notes.csv"]) == 0
    assert read_params(Path("new/params.yaml")).data.columns == {"note": "text"}

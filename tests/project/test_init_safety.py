"""`init` refuses before it writes, and leaves the user's files as they were."""

from pathlib import Path

import pytest

from samebits import UserError
from samebits.config.params import read_params
from samebits.project import init as init_module
from samebits.project.data_copies import refuse_unrelated_files
from samebits.project.rollback import roll_back_on_failure, set_aside_interrupted_init
from tests.tiny import shell, tickets

INIT = ("init", "--data", "t.csv", "--target", "topic")


def snapshot_files():
    paths = (path for path in Path().rglob("*") if path.parts[:2] != (".git", "objects"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def without_dvc(monkeypatch):
    """Starting DVC takes seconds, and only its file matters here."""
    monkeypatch.setattr(init_module, "dvc", lambda root, *_: (root / "data.dvc").write_text(""))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.max_length=3"], "leave no room"),
        (["data.columns={north: latitude, east: longitude}"], "north"),
        (["data.columns={constant: number}"], "constant or id-like"),
        (["tasks.topic.threshold=0.5"], "would be ignored"),
    ],
)
def test_init_refuses_what_preprocess_would(project, cli, overrides, message):
    tickets().assign(north=range(120), east=range(120), constant=1).to_csv("t.csv", index=False)
    assert message in cli(*INIT, *overrides, code=1)
    assert list(snapshot_files()) == [Path("t.csv")]


def test_init_refuses_unrelated_files_in_data(project, cli):
    Path("data/private").mkdir(parents=True)
    Path("data/private/salaries.csv").write_text("name,salary\n")
    tickets().to_csv("data/t.csv", index=False)
    before = snapshot_files()
    output = cli("init", "--data", "data/t.csv", "--target", "topic", code=1)
    assert "does not use: 'data/private/salaries.csv'." in output
    assert snapshot_files() == before
    refuse_unrelated_files(Path("data"), {*Path("data").resolve().iterdir()})


def test_failed_commit_is_rolled_back_and_init_can_run_again(project, cli, without_dvc):
    tickets().to_csv("t.csv", index=False)
    Path(".gitignore").write_text("secret\n")
    shell(".", "git", "init")
    shell(".", "git", "add", ".gitignore")
    hook = Path(".git/hooks/pre-commit")
    hook.write_text("#!/bin/sh\necho rejected by the hook >&2\nexit 1\n")
    hook.chmod(0o755)
    before = snapshot_files()
    assert "rejected by the hook" in cli(*INIT, code=1)
    assert snapshot_files() == before

    hook.unlink()
    cli(*INIT)
    assert read_params().data.train == "data/t.csv"
    assert Path(".gitignore").read_text().count("/data\n") == 1


def test_failure_removes_new_project_directory(project, cli, monkeypatch):
    def fail(*_):
        raise UserError("No space left")

    tickets().to_csv("t.csv", index=False)
    monkeypatch.setattr(init_module, "dvc", fail)
    assert "No space left" in cli("init", "runs/first", *INIT[1:], code=1)
    assert list(snapshot_files()) == [Path("t.csv")]


def test_files_of_killed_init_are_set_aside(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    transaction = roll_back_on_failure(tmp_path, [tmp_path / "params.yaml"])
    transaction.__enter__()  # A kill never reaches the exit.
    (tmp_path / "params.yaml").write_text("edited")
    set_aside_interrupted_init(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["interrupted-init-1", "notes.txt"]
    assert (tmp_path / "interrupted-init-1/files/params.yaml").read_text() == "edited"

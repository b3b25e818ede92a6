"""Real git and dvc, in a copy of this repository and in a project made from a wheel."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from samebits.data.files import read_json
from samebits.data.reading import read_table
from tests.tiny import ROOT, Project, checksums, shell, stages_run, tickets
from tests.warm import warm_stages

COPIED = [
    "dvc.yaml",
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
]
HOSTILE = "</script><script>alert(1)"


@pytest.fixture(scope="module")
def committed(tmp_path_factory, tiny_model, warm_commands):
    """This repository's code and pipeline, run once on a small table, and committed."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".dvc", "data"):
        (folder / name).mkdir()
    for name in COPIED:
        shutil.copyfile(ROOT / name, folder / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        table = tickets(longest=150).replace({"topic": {"access": HOSTILE}})
        model = f"model.name={tiny_model(width=96)}"
        Project(tiny_model()).configure("data.train=data/train.csv", model, table=table)
        Path("train.csv").rename("data/train.csv")
    shell(folder, "git", "init")
    shell(folder, "dvc", "add", "data")
    with warm_stages(warm_commands):
        shell(folder, "dvc", "repro", env=os.environ | {"SAMEBITS_THREADS": "2"})
    shell(folder, "git", "add", ".")
    shell(folder, "git", "commit", "-m", "Train")
    return folder


@pytest.fixture
def repository(committed, tmp_path):
    return shutil.copytree(committed, tmp_path / "copy")


def test_another_folder_and_thread_count_give_the_same_bytes(committed, tmp_path):
    shell(tmp_path, "git", "clone", committed, ".")
    shutil.copytree(committed / "data", tmp_path / "data")
    environment = os.environ | {"SAMEBITS_THREADS": "5", "PYTHONHASHSEED": "5"}
    assert len(stages_run(shell(tmp_path, "dvc", "repro", env=environment))) == 7
    assert checksums(tmp_path) == checksums(committed)
    assert shell(tmp_path, "git", "status", "--porcelain") == ""


def test_an_experiment_reuses_preprocessing_and_can_be_compared(repository, warm):
    output = shell(repository, "dvc", "exp", "run", "-S", "lr=1e-4", "--name", "slow")
    assert stages_run(output) == ["check", "train", "predict", "evaluate", "export"]
    changes = json.loads(shell(repository, "dvc", "params", "diff", "--json"))["params.yaml"]
    assert {name: change["new"] for name, change in changes.items()} == {"lr": 1e-4}
    assert "test.topic.log_loss" in shell(repository, "dvc", "metrics", "diff")
    assert "slow" in shell(repository, "dvc", "exp", "show", "--csv")
    assert stages_run(shell(repository, "dvc", "repro")) == ["check"]


def test_plots(repository):
    assert "WARNING" not in shell(repository, "dvc", "plots", "show")
    page = (repository / "dvc_plots/index.html").read_text(encoding="utf-8")
    for part in ("Training loss", "Validation score", "Confusion matrix", "billing", "alert(1)"):
        assert part in page
    assert HOSTILE not in page


def test_temporary_and_queued_experiments_run_their_own_code(repository):
    source = repository / "src/samebits/stages/evaluate.py"
    original = source.read_text()
    source.write_text(original.replace("(METRICS, metrics)", "(METRICS, {'edit': 111})"))
    assert stages_run(shell(repository, "dvc", "exp", "run", "--temp", "--name", "temporary")) == [
        "check",
        "evaluate",
    ]
    source.write_text(original.replace("(METRICS, metrics)", "(METRICS, {'edit': 222})"))
    shell(repository, "dvc", "exp", "run", "--queue", "--name", "queued")
    source.write_text("raise SystemExit('the workspace was imported')")
    # As an editable install does, this offers the workspace's code to every process.
    shell(
        repository,
        "dvc",
        "exp",
        "run",
        "--run-all",
        env=os.environ | {"PYTHONPATH": str(repository / "src")},
    )
    for name, edit in (("temporary", 111), ("queued", 222)):
        shell(repository, "dvc", "exp", "apply", name)
        assert read_json(repository / "metrics.json") == {"edit": edit}


def test_an_experiment_that_is_killed_in_one_copy_resumes_in_another(
    repository, request, cli, monkeypatch
):
    settings = ("-S", "epochs=6", "-S", "train.patience=null")
    often = os.environ | {"SAMEBITS_CHECKPOINT_SECONDS": "0"}
    command = ["dvc", "exp", "run", "--temp", *settings]
    with subprocess.Popen(command, cwd=repository, env=often, start_new_session=True) as run:
        while run.poll() is None and not list(repository.glob(".work/*/*/step-000005")):
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGKILL)
    assert shell(repository, "git", "status", "--porcelain") == ""

    request.getfixturevalue("warm")
    monkeypatch.chdir(repository)
    shell(repository, "dvc", "exp", "run", "--queue", "--name", "again", *settings)
    assert "Resuming from the checkpoint" in shell(repository, "dvc", "exp", "run", "--run-all")
    assert not list(repository.glob(".work/*/"))
    assert "Verified again" in cli("verify", "again")
    assert "epochs" in cli("compare", "HEAD", "again")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["lr=abc"], "lr is set to 'abc', but it must be a number"),
        (["+epoch=1"], "Did you mean 'epochs'?"),
        (["model.name=nobody/nothing"], "could not be fetched"),
        (["model.name=./absent"], "no such folder"),
        (["+data.columns.title=text"], "needs the column 'title'"),
        (["data.columns.body=txt"], "Did you mean 'text'?"),
    ],
)
def test_mistakes_get_one_plain_message_before_training(repository, warm, settings, message):
    before = (repository / "out/model/model.safetensors").read_bytes()
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    output = shell(repository, "dvc", "exp", "run", "-S", *settings, check=False, env=offline)
    assert output.count(message) == 1
    assert "Traceback" not in output
    assert "train" not in stages_run(output)
    assert (repository / "out/model/model.safetensors").read_bytes() == before


def test_a_project_made_from_the_wheel(tmp_path, tiny_model):
    pip = (sys.executable, "-m", "pip")
    shell(tmp_path, *pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    shell(tmp_path, *pip, "install", "--no-deps", "--no-index", "--target", site, wheel)
    assert (site / "samebits/samples/wordnet/NOTICE").is_file()
    installed = os.environ | {
        "PYTHONPATH": str(site),
        "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }

    tickets(300).to_csv(tmp_path / "tickets.csv.gz", index=False)
    own_data = ("--data", "tickets.csv.gz", "--target", "topic")
    settings = (f"model.name={tiny_model()}", "lr=3e-3", "epochs=8")
    shell(tmp_path, "samebits", "init", "mine", *own_data, *settings, env=installed)
    mine = tmp_path / "mine"
    assert wheel.name in (mine / "requirements.lock").read_text()
    shell(mine, "dvc", "repro", env=installed)
    assert read_json(mine / "metrics.json")["test"]["topic"]["accuracy"] > 0.9
    shell(mine, "samebits", "predict", "../tickets.csv.gz", "--out", "p.csv", env=installed)
    assert read_table(mine / "p.csv")["id"].tolist() == tickets(300)["id"].tolist()

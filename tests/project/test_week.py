"""A team's week, with real git and dvc, on one project made by `samebits init`."""

import csv
import io
import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import boto3
import numpy as np
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

from samebits.config.params import parse_yaml
from samebits.data.files import read_json, sha256
from samebits.project.init import WORKFLOW
from tests.tiny import checksums, shell, stages_run, tickets
from tests.warm import warm_stages

pytestmark = pytest.mark.usefixtures("warm")


def save(folder, tag):
    shell(folder, "git", "add", ".")
    shell(folder, "git", "commit", "--message", tag)
    shell(folder, "git", "tag", tag)


@pytest.fixture(scope="module")
def week(tmp_path_factory, tiny_model, warm_commands):
    """Two committed results, of which the second has more rows; and the first's checksums."""
    top = tmp_path_factory.mktemp("week")
    folder, rows = top / "project", tickets(200)
    rows[:150].to_csv(top / "tickets.csv", index=False)
    model = shutil.copytree(tiny_model(), top / "tiny")
    own = ("--data", "tickets.csv", "--target", "topic", "--remote", "store", "--keep-model")
    settings = ("model.name=tiny", "lr=3e-3", "batch_size=16", "train.keep_every=5")
    shell(top, "samebits", "init", folder, *own, *settings)
    shutil.rmtree(model)  # The project has its own copy.
    with warm_stages(warm_commands):
        shell(folder, "dvc", "repro")
        save(folder, "monday")
        monday = checksums(folder)
        rows[150:].to_csv(folder / "data/tickets.csv", index=False, header=False, mode="a")
        shell(folder, "dvc", "repro")
    save(folder, "tuesday")
    shell(folder, "dvc", "push", "--all-commits")
    return folder, monday


@pytest.fixture
def mine(week, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(week[0], tmp_path / "mine"))
    return Path.cwd()


def test_an_old_commit_brings_back_its_data_model_and_metrics(week, mine):
    later = pd.read_parquet("out/prepared/rows.parquet")["split"] == "test"
    shell(".", "git", "checkout", "monday")
    shell(".", "dvc", "checkout")
    assert checksums() == week[1]
    assert len(pd.read_csv("data/tickets.csv")) == 150
    assert (pd.read_parquet("out/prepared/rows.parquet")["split"] == "test").equals(later[:150])
    assert stages_run(shell(".", "dvc", "repro")) == ["check"]


def test_a_sweep_on_two_workers_and_a_safe_clean_up(week, mine, cli):
    shell(".", "dvc", "exp", "run", "--queue", "-S", "lr=1e-4,2e-3", "-S", "seed=1")
    shell(".", "dvc", "exp", "run", "--run-all", "--jobs", "2")
    score = "valid.topic.log_loss"
    shown = csv.DictReader(io.StringIO(shell(".", "dvc", "exp", "show", "--csv")))
    runs = sorted((r for r in shown if "branch" in r["typ"]), key=lambda run: float(run[score]))
    assert len({run["lr"] for run in runs}) == len(runs) == 2

    shell(".", "dvc", "gc", "--all-commits", "--all-experiments", "--force")
    shell(".", "dvc", "remote", "remove", "storage")  # Only the cache is left to read from.
    best, second = (run["Experiment"] for run in runs[:2])
    found = json.loads(cli("compare", second, best, "--json"))["tasks"]["topic"]["metrics"]
    assert found["log_loss"]["b"] == pytest.approx(float(runs[0][score]))
    shell(".", "dvc", "exp", "apply", best)
    assert read_json(Path("metrics.json"))["valid"]["topic"]["log_loss"] == found["log_loss"]["b"]
    assert stages_run(shell(".", "dvc", "repro")) == ["check"]
    shell(".", "git", "checkout", "--force", "monday")
    shell(".", "dvc", "checkout")
    assert checksums() == week[1]


@pytest.fixture
def s3(monkeypatch, tmp_path):
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "no")),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    boto3.client("s3").create_bucket(Bucket="team")
    yield "s3://team/project"
    server.stop()


def test_a_teammate_gets_results_and_experiments_through_s3(mine, s3, tmp_path):
    shell(".", "dvc", "remote", "modify", "storage", "url", s3)
    save(".", "shared")
    expected, origin, theirs = checksums(), tmp_path / "origin.git", tmp_path / "theirs"
    shell(".", "git", "clone", "--bare", ".", origin)
    shell(".", "dvc", "push")
    shell(".", "dvc", "exp", "run", "--name", "tested", "-S", "export.splits=[test]")
    shell(".", "dvc", "exp", "push", origin, "tested")

    shell(".", "git", "clone", origin, theirs)
    shell(theirs, "dvc", "pull")
    elsewhere = os.environ | {"HF_HUB_OFFLINE": "1", "SAMEBITS_THREADS": "1"}
    assert stages_run(shell(theirs, "dvc", "repro", env=elsewhere)) == ["check"]
    assert checksums(theirs) == expected
    shell(theirs, "dvc", "exp", "pull", "origin", "tested")
    shell(theirs, "dvc", "exp", "apply", "tested")
    assert checksums(theirs) == checksums() != expected


def test_a_colleague_gets_features_with_their_provenance(week, tmp_path):
    folder, monday = week
    shell(tmp_path, "dvc", "get", "--rev", "monday", folder, "out/features")
    features, manifest = tmp_path / "features", read_json(tmp_path / "features/manifest.json")
    assert sha256(features / "features.npy") == monday["out/features/features.npy"]
    assert manifest["model_sha256"]["model.safetensors"] == monday["out/model/model.safetensors"]
    assert manifest["data_sha256"] == {"train": sha256(folder.parent / "tickets.csv")}
    assert manifest["pooling"] == "cls"
    assert manifest["shape"] == list(np.load(features / "features.npy").shape)
    rows = pd.read_parquet(folder / "out/prepared/rows.parquet")[:150]
    assert [split == "test" for split in manifest["splits"]] == list(rows["split"] == "test")


WITHOUT_DVC_OR_NETWORK = """
import sys
sys.modules["dvc"] = None
def forbid(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)
sys.addaudithook(forbid)
from samebits.cli import main
sys.exit(any(main([c, "t.csv", "--model", "model", "--out", o]) for c, o in
             (("predict", "p.csv"), ("embed", "e.npy"))))
"""


def test_a_copied_model_needs_neither_dvc_nor_a_network(week, tmp_path):
    shutil.copytree(week[0] / "out/model", tmp_path / "model")
    tickets(5).to_csv(tmp_path / "t.csv", index=False)
    shell(tmp_path, sys.executable, "-c", WITHOUT_DVC_OR_NETWORK)
    assert len(np.load(tmp_path / "e.npy")) == len(pd.read_csv(tmp_path / "p.csv")) == 5


def test_an_earlier_revision_or_checkpoint_on_new_rows(week, mine, cli):
    cli("embed", week[0].parent / "tickets.csv", "--out", "e.npy", "--rev", "monday")
    assert sha256(Path("e.npy")) == week[1]["out/features/features.npy"]

    rows = pd.read_parquet("out/prepared/rows.parquet")
    tickets(200)[rows["split"] == "valid"].to_csv("valid.csv", index=False)
    curve = pd.read_csv("out/curves/valid.csv").set_index("step")["log_loss"]
    step = curve.index[0]
    assert step % 5 == 0 and curve.nunique() == 2
    folder = f"out/checkpoints/step-{step:06d}"
    for which in ([step], [folder], [step, "--rev", "tuesday"]):
        scores = json.loads(cli("evaluate", "valid.csv", "--checkpoint", *which))
        assert scores["topic"]["log_loss"] == pytest.approx(curve[step], rel=1e-7)
    assert "'step-000005'" in cli("evaluate", "valid.csv", "--checkpoint", 4, code=1)


def test_verify_runs_the_samebits_that_the_commit_pins(mine, cli, monkeypatch):
    """The commit is made to pin another samebits, which writes other metrics."""
    (wheel,) = Path("vendor").iterdir()
    with zipfile.ZipFile(wheel) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    name = "samebits/stages/evaluate.py"
    files[name] = files[name].replace(b"(METRICS, metrics)", b"(METRICS, {'other': 7})")
    with zipfile.ZipFile(wheel, "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    save(".", "other")
    assert "pins another samebits" in shell(".", "samebits", "stage", "check")

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    output = cli("verify", "other", code=1)
    assert "Building its environment, which has another samebits." in output
    assert "first stage that differs is evaluate" in output
    assert re.search(r"other +undefined +7", output)

    cli("pin", "ruff")
    shell(".", "git", "diff", "--exit-code", "tuesday", "--", "vendor")
    assert "\nruff==" in Path("requirements.lock").read_text()


def test_the_workflow_summarises_a_pull_request(week, tmp_path):
    shell(tmp_path, "git", "clone", week[0], ".")
    settings = tmp_path / "params.yaml"
    settings.write_text(settings.read_text().replace("epochs: 2", "epochs: 0"))
    (tmp_path / "run").write_text('#!/bin/sh\nexec "$@"')  # The libraries are installed already.
    (job,) = parse_yaml(tmp_path / WORKFLOW)["jobs"].values()
    variables = os.environ | {"BASE": "tuesday", "GITHUB_STEP_SUMMARY": "summary.md"}
    for script in (step["run"] for step in job["steps"] if "run" in step):
        shell(tmp_path, "bash", "-e", "-c", script, env=variables)
    summary = (tmp_path / "summary.md").read_text()
    assert re.search(r"\| metrics.json +\| valid.topic.log_loss", summary)
    assert "| `epochs` | `2` | `0` |" in summary
    assert "B is worse than A in accuracy" in summary

"""The `couplings` recipe, on a part of Kaggle's CHAMPS files."""

import json

import pandas as pd

from samebits.data.files import read_json
from tests.benchmarks.running import cost, new_project, reproduce
from tests.tiny import shell

MOLECULES = 85_000


def test_couplings(data, benchmark, report, tmp_path):
    train = data / "champs/train.csv.gz"
    project = new_project(tmp_path / "project", "--recipe=couplings", f"--data={train}")
    seconds, scores = benchmark.pedantic(reproduce, (project, "repro"))

    def alone(checkpoint):
        command = ("samebits", "evaluate", "data/test.csv.gz", "--checkpoint", checkpoint.name)
        (own,) = json.loads(shell(project, *command)).values()
        return own["group_log_mae"]

    singles = [*map(alone, sorted(project.glob("out/checkpoints/step-*")))]
    voters = len(read_json(project / "out/model/manifest.json")["members"])
    test = scores["test"]["group_log_mae"]
    report(
        f"couplings: test {test:.4f} in {seconds:.0f} s, by {voters} snapshots (valid "
        f"{scores['valid']['group_log_mae']:.4f}); alone {', '.join(f'{x:.4f}' for x in singles)}"
    )
    report(", ".join(f"{k[8:]} {x:.2f}" for k, x in scores["test"].items() if k[:8] == "log_mae_"))
    assert seconds <= 900
    assert test <= -1.05
    assert test < min(singles)


def test_the_competitions_size(data, benchmark, report, tmp_path):
    """The training molecules, repeated under new names. It trains on a few, but holds them all."""
    pairs = pd.read_csv(data / "champs/train.csv.gz")
    atoms = pd.read_csv(data / "champs/structures.csv.gz")
    atoms = atoms[atoms["molecule_name"].isin(pairs["molecule_name"])]
    copies = -(-MOLECULES // (each := pairs["molecule_name"].nunique()))
    small = (
        "epochs=1",
        "train={snapshots: {cycles: 0}, fraction: 0.001}",
        "data.split.valid=0.002",
    )
    pairs.to_csv(tmp_path / "train.csv", index=False)
    atoms.to_csv(tmp_path / "structures.csv", index=False)
    project = new_project(tmp_path / "project", "--recipe=couplings", "--data=train.csv", *small)
    for copy in range(1, copies):
        ids = pairs["id"] + copy * (pairs["id"].max() + 1)
        for name, table in (("train", pairs.assign(id=ids)), ("structures", atoms)):
            renamed = table.assign(molecule_name=table["molecule_name"] + f"_{copy}")
            renamed.to_csv(project / f"data/{name}.csv", mode="a", header=False, index=False)

    _, costs = benchmark.pedantic(cost, (project, "samebits", "stage", "preprocess"))
    _, training = cost(project, "samebits", "stage", "train")
    speed = copies * each / costs["seconds"]
    report(
        f"{copies * each:,} molecules, {copies * len(pairs):,} pairs: preprocess {speed:,.0f} "
        f"molecules/s, {costs['mb']:,.0f} MB; train {training['mb']:,.0f} MB"
    )
    assert speed >= 500
    assert max(costs["mb"], training["mb"]) < 4000

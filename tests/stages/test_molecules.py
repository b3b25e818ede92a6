import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import samebits
from samebits.config.params import read_params
from samebits.data.files import read_json
from tests import tiny
from tests.forks import Command
from tests.molecules import AXES, COUPLINGS, SMALL, as_xyz, atoms, couplings, written

SNAPSHOTS = "train.snapshots={cycles: 2, epochs: 1}"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("couplings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        structures, pairs = written(40)
        extras = (SNAPSHOTS, "train.score_training=true", "submission.write=true")
        tiny.Project(None).run(*COUPLINGS, "epochs=4", *extras, table=pairs)
    return folder, samebits.load(folder), structures, pairs


def test_it_learns_and_reports_each_type(trained, monkeypatch, cli):
    folder, model, _, pairs = trained
    monkeypatch.chdir(folder)
    test = pd.read_parquet("out/predictions/test.parquet").astype({"id": int}).set_index("id")
    truth, scores = pairs.loc[test.index], read_json(Path("metrics.json"))["test"]["j"]
    logs = np.log((test["j"] - truth["j"]).abs().groupby(truth["type"]).mean())
    assert scores["group_log_mae"] == pytest.approx(logs.mean())
    assert [scores[f"log_mae_{name}"] for name in logs.index] == pytest.approx(logs.tolist())
    guesses = pairs.groupby("type")["j"].transform("median")
    baseline = np.log((guesses - pairs["j"]).abs().groupby(pairs["type"]).mean()).mean()
    assert scores["group_log_mae"] < baseline - 0.7
    np.testing.assert_allclose(test["j_near"] + test["j_far"], test["j"])
    assert (test["j_far"] - truth["far"]).abs().mean() < truth["far"].std()

    curve = pd.read_csv("out/curves/valid.csv")
    assert curve["epoch"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curve[["log_mae_2J", "train_log_mae_2J", "train_group_log_mae"]].notna().all(axis=None)
    submission = pd.read_csv("out/predictions/submission.csv")
    assert submission.columns.tolist() == ["id", "j"]
    assert submission["id"].tolist() == test.index.tolist()
    rows = pd.read_parquet("out/prepared/rows.parquet")
    assert rows.groupby(pairs["molecule"])["split"].nunique().max() == 1
    assert "bit for bit" in cli("debug", "--step", "37")

    for places in ([0], [9, 3], slice(None)):  # alone, or among others
        assert model.predict(truth.iloc[places])["j"].tolist() == test["j"].iloc[places].tolist()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_no_motion_renumbering_or_swap_changes_a_prediction(trained, seed):
    _, model, *_ = trained
    rng, every = np.random.default_rng(seed), atoms(1000)
    own = every[every["molecule"] == rng.choice(every["molecule"].unique())]
    own[AXES] += rng.normal(0, 0.01, (len(own), 3))
    pairs = couplings(own).astype({"first": int, "second": int})
    far = pairs.iloc[:1].assign(first=0, second=len(own) - 1)  # which need not couple
    pairs = pd.concat([pairs, far], ignore_index=True)
    model.use_structures(own)
    expected = model.predict(pairs)["j"]

    moved, numbers = own.copy(), rng.permutation(len(own))
    moved[AXES] = Rotation.random(rng=rng).apply(own[AXES].to_numpy(copy=True)) + rng.normal(
        0, 50, 3
    )
    model.use_structures(moved.assign(atom_index=numbers))
    swapped = pairs.assign(first=numbers[pairs["second"]], second=numbers[pairs["first"]])
    np.testing.assert_allclose(model.predict(swapped)["j"], expected, atol=1e-4, rtol=0)


def test_new_structures_and_missing_ones(trained, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained[0] / "out/model", "copy")
    new = atoms(43).query("molecule not in @trained[2].molecule")
    (pairs := couplings(new).drop(columns=["near", "far"])).to_csv("rows.csv", index=False)
    command = ("predict", "rows.csv", "--model", "copy", "--out", "p.csv")
    assert "ids '0', '1'" in cli(*command, code=1)

    # The first loses an atom, which leaves a radical. The last is in picometres.
    each, names = dict(list(new.groupby("molecule"))), new["molecule"].unique()
    each[names[0]] = each[names[0]][:-1]
    each[names[2]][AXES] *= 100
    Path("new.xyz").write_text("".join(as_xyz(*pair) for pair in each.items()))
    lost = (pairs["molecule"] == names[0]) & pairs[["first", "second"]].eq(len(each[names[0]])).any(
        axis=1
    )
    printed = cli(*command, "data.structures=new.xyz", code=1)
    assert "an atom in 'first'" in printed
    assert f"'{pairs['id'][lost & (pairs['first'] > pairs['second'])].iloc[-1]}'" in printed
    pairs[~lost].assign(type=pairs["type"].replace("3J", "4J")).to_csv("rows.csv", index=False)
    printed = cli(*command, "data.structures=new.xyz")
    assert "2 molecule(s) cannot be perceived" in printed
    assert names[0] in printed
    assert np.isfinite(pd.read_csv("p.csv")["j"]).sum() == (~lost).sum()


def test_kills_and_processes_change_nothing(project):
    settings = (*COUPLINGS, "epochs=1", SNAPSHOTS, "train.score_training=true", "shards=3")
    expected = project.run(*settings, table=written(20)[1], until="train")
    die = ("die_at_call", "samebits.engine.trainer:Trainer.apply", 10)
    assert Command("stage", "train", sabotage=die).wait() == [-9]
    assert "Resuming" in Command("stage", "train", processes=2).succeed()
    assert tiny.checksums() == expected


def test_molecules_and_their_atoms_share_their_folds(project):
    structures = atoms(40)
    structures.to_csv("atoms.csv", index=False)
    table = structures.groupby("molecule").size().rename("size").reset_index()
    own = "{train: atoms.csv, id: null, columns: {molecule: molecule, atom_index: atom}}"
    tasks = f"{{size: {{kind: regress, target: size}}, element: {{target: element, data: {own}}}}}"
    settings = (*SMALL, "data.id=molecule", "data.columns={molecule: molecule}", f"tasks={tasks}")
    project.run(*settings, "folds=2", "batch_size=2", "epochs=2", SNAPSHOTS, table=table[5:])
    for fold in ("", "fold-2/"):
        of_molecules, of_atoms = (
            pd.read_parquet(f"out/prepared/{fold}{name}roles.parquet")["role"]
            for name in ("", "element/")
        )
        roles = of_atoms.groupby(structures["molecule"].to_numpy()).agg(set)
        assert roles.tolist()[5:] == [{role} for role in of_molecules]
    assert read_json(Path("metrics.json"))["oof"]["element"]["accuracy"] > 0.9
    assert pd.read_csv("out/predictions/oof.csv")["id"].isin(table["molecule"]).all()
    assert samebits.load().embed(table, layers="raw").shape == (40, 1, 64)


def test_init_finds_the_competitions_files(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    assert "kaggle.com" in cli("init", "none", "--recipe", "couplings", code=1)
    assert not Path("none").exists()
    structures, pairs = written(12)
    names = {"molecule": "molecule_name", "first": "atom_index_0", "second": "atom_index_1"}
    pairs = pairs.rename(columns=names | {"j": "scalar_coupling_constant", "near": "fc"})
    parts = pairs.assign(sd=pairs["far"] / 2, pso=pairs["far"] / 2, dso=0).sample(frac=0.9)
    parts[[*names.values(), "type", "fc", "sd", "pso", "dso"]].to_csv(
        "scalar_coupling_contributions.csv", index=False
    )
    pairs.drop(columns=["fc", "far"]).to_csv("train.csv", index=False)
    structures.rename(columns=names | {"element": "atom"}).to_csv("structures.csv.gz", index=False)

    printed = cli("init", "given", "--recipe", "couplings", "--data", "train.csv")
    assert f"for {len(parts):,} rows" in printed
    target = ("--target", "scalar_coupling_constant", "--structures", "structures.csv.gz")
    cli("init", "guessed", "--data", "train.csv", *target)
    given, guessed = (read_params(Path(name, "params.yaml")) for name in ("given", "guessed"))
    assert (given.tasks, given.data.columns) == (guessed.tasks, guessed.data.columns)
    assert given.data.structures == "data/structures.csv.gz"
    assert "rdkit==" in Path("given/requirements.lock").read_text()

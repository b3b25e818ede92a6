import shutil
from pathlib import Path

import pytest
import torch

from samebits.engine.machine import Machine
from samebits.engine.optimiser import Optimiser
from samebits.engine.work import folders_of
from tests.tiny import checksums, shell, tickets

pytestmark = pytest.mark.usefixtures("warm")


def test_an_old_commit_is_rebuilt_from_its_own_data_and_nothing_is_disturbed(versioned, cli):
    versioned.commit("old", "train.report_to=[tensorboard]")
    expected = versioned.commit("new", "seed=1", table=tickets(seed=1))
    cache = sorted(Path(".dvc/cache").rglob("*"))
    assert "Verified old: all 11 outputs match" in cli("verify", "old")
    assert checksums() == expected
    assert shell(".", "git", "status", "--porcelain") == ""
    assert sorted(Path(".dvc/cache").rglob("*")) == cache
    assert len(list(Path("runs").iterdir())) == 1
    assert not folders_of()


def test_one_wrong_bit_is_traced_to_its_step_and_tensor(versioned, cli, monkeypatch):
    update, describe = Optimiser.update, Machine.describe
    name = "encoder.model.encoder.layer.1.output.dense.weight"

    def faulty(self, step, *arguments):
        update(self, step, *arguments)
        if bit := {7: 1, 9: 1 << 16}.get(step):  # The first is too small to move a score.
            (slot,) = (slot for slot in self.slots if slot.name == name)
            slot.parameter.detach().view(torch.int32)[3, 5] ^= bit

    monkeypatch.setattr(Optimiser, "update", faulty)
    monkeypatch.setattr(Machine, "describe", lambda m: describe(m) | {"processor": "Abacus"})
    versioned.commit("base", "epochs=0")
    versioned.run()
    versioned.record()  # and not committed, so that the workspace is the latest result

    output = cli("verify", code=1)
    assert "Rebuilding workspace" in output
    assert "The first stage that differs is train, in " in output
    assert "out/model/model.safetensors" in output
    assert f"at step 7:\n  1 of 38 tensors differ after it; the first is {name}" in output
    assert "processor: Abacus then" in output
    assert "valid.topic.log_loss" in output and "Moved by" in output


def commit_without_running(project, *overrides, table=None):
    project.configure(*overrides, table=table)
    shell(".", "dvc", "add", "data")
    shell(".", "git", "commit", "-am", "Change something, and forget to run")


def test_a_mismatch_is_named_even_where_the_outputs_were_never_pulled(versioned, cli):
    versioned.commit("trained", "epochs=1")
    shutil.rmtree("out"), shutil.rmtree(".dvc/cache")
    commit_without_running(versioned, "epochs=0")
    output = cli("verify", code=1)
    assert "The first stage that differs is train, in 'out/checkpoints'" in output
    assert "The training cannot be compared" in output
    assert "The platform cannot be compared" in output
    assert "Moved by" in output
    assert "neither in DVC's cache" in cli("evaluate", "data/train.csv", "--rev", "HEAD", code=1)


def test_a_commit_that_cannot_be_rebuilt_fails(versioned, cli):
    versioned.commit("trained")
    commit_without_running(versioned, "model.max_length=1", table=tickets(seed=1))
    output = cli("verify", code=1)
    assert "HEAD could not be rebuilt" in output
    assert "changed after the result was made: model.max_length" in output
    assert "  data train\n" in output
    assert "results match" not in output


def test_there_must_be_a_result(versioned, cli):
    shell(".", "git", "commit", "--allow-empty", "-m", "Nothing")
    assert "has no dvc.lock" in cli("verify", code=1)

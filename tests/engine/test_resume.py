"""A run that is cut short goes on to the bytes of an unbroken one. Real kills: test_kills.py."""

import logging
import os
import resource
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from samebits import UserError
from samebits.engine import checkpoints, work
from samebits.engine.keeper import seconds_between
from samebits.engine.machine import Machine
from samebits.engine.trainer import Trainer
from samebits.stages import fine_tuning, plan
from tests.tiny import checksums, tickets

EPOCH = 6  # steps


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def a_checkpoint_at_every_step(monkeypatch, caplog):
    monkeypatch.setenv("SAMEBITS_CHECKPOINT_SECONDS", "0")
    caplog.set_level(logging.INFO, logger="samebits")


@contextmanager
def calls_to(owner, name, before=lambda *arguments: None):
    """Yield a list of what the function returns, and call `before` ahead of it."""
    original, results = getattr(owner, name), []

    def watched(*arguments, **options):
        before(*arguments)
        results.append(original(*arguments, **options))
        return results[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, watched)
        yield results


def run_until(project, step, *overrides, method="compute", **options):
    """Die in `method`, once `step` steps are taken."""

    def die(trainer):
        if trainer.history.step == step:
            raise Killed

    with calls_to(Trainer, method, die), pytest.raises(Killed):
        project.run(*overrides, **options)


def resume(project, *overrides, **options):
    """Return the outputs' checksums, and the steps that had to be taken for them."""
    with calls_to(Trainer, "compute") as steps:
        return project.run(*overrides, until="train", **options), steps


def held():
    return sorted(int(path.name[5:]) for path in Path(".work").glob("*/checkpoints/step-*"))


@pytest.mark.parametrize(
    ("step", "method", "first"),
    [(0, "compute", 1), (EPOCH, "score", EPOCH), (EPOCH, "compute", EPOCH + 1), (9, "compute", 10)],
)
def test_weights_state_losses_and_row_order_go_on_unchanged(project, step, method, first):
    expected, unbroken = resume(project, "epochs=3")
    run_until(project, step, "epochs=3", method=method)
    found, steps = resume(project, "epochs=3")
    assert found == expected
    assert [s.number for s in steps] == list(range(first, 3 * EPOCH + 1))
    assert [s.rows.tolist() for s in steps] == [s.rows.tolist() for s in unbroken[first - 1 :]]
    assert not work.folders_of()


@pytest.mark.parametrize(
    "controls",
    [
        "{optimiser: sgd, schedule: one_cycle, sampler: balanced, clip: 0.5, clip_after: 8}",
        "{optimiser: rmsprop, schedule: restart, sampler: sequential, frozen_layers: 1}",
        "{optimiser: adam, schedule: cosine, fraction: 0.8, decay: {embeddings: true}}",
        "{schedule: plateau, evals_per_epoch: 6, patience: null, keep_best: 3, keep_every: 4}",
        "{start: {path: earlier, optimiser: true}}",
    ],
)
def test_every_control_is_exact_across_two_resumes(project, controls):
    project.run("seed=5", until="train")
    shutil.copytree(next(Path("out/checkpoints").iterdir()), "earlier")
    settings = ("epochs=3", f"train={controls}")
    expected, _ = resume(project, *settings)
    if "plateau" in controls:
        assert project.curve("train")["lr"].iloc[-1] < project.curve("train")["lr"][8] < 3e-3
    for step in (4, 11):
        run_until(project, step, *settings)
    found, steps = resume(project, *settings)
    assert (found, steps[0].number) == (expected, 12)


@pytest.mark.parametrize("architecture", ["mpnet", "flaubert"])
def test_models_that_run_padded_resume_too(project, tiny_model, architecture):
    model = f"model.name={tiny_model(architecture, layerdrop=0.2)}"
    expected, _ = resume(project, model)
    run_until(project, 8, model)
    assert resume(project, model)[0] == expected


@pytest.fixture
def scripted(monkeypatch):
    """Make the validation accuracy of each epoch what the test says."""

    def script(*accuracies):
        score = Trainer.score

        def scripted_score(trainer):
            return score(trainer) | {"accuracy": accuracies[trainer.history.step // EPOCH - 1]}

        monkeypatch.setattr(Trainer, "score", scripted_score)

    return script


def test_the_best_checkpoint_outlasts_later_ones_and_a_kill(project, scripted):
    scripted(0.9, 0.5, 0.4, 0.3)
    expected, _ = resume(project, "epochs=4")
    run_until(project, 2 * EPOCH, "epochs=4")
    assert held() == [EPOCH, 2 * EPOCH - 1, 2 * EPOCH]
    assert resume(project, "epochs=4")[0] == expected
    assert [path.name for path in Path("out/checkpoints").iterdir()] == ["step-000006"]


def test_the_best_few_and_every_nth_are_kept(project, scripted):
    scripted(0.7, 0.9, 0.4, 0.8, 0.3)
    project.run("epochs=5", "train={keep_best: 2, keep_every: 14}", until="train")
    assert list(checkpoints.checkpoints_in(Path("out/checkpoints"))) == [12, 14, 24, 28]


def test_a_run_that_had_stopped_early_takes_no_further_step(project, scripted):
    scripted(0.9, 0.5, 0.4, 0.3)
    settings = ("epochs=4", "train.patience=1")
    expected, _ = resume(project, *settings)

    def die(*_):
        raise Killed

    with calls_to(fine_tuning, "save_fold", die), pytest.raises(Killed):
        project.run(*settings)
    assert resume(project, *settings) == (expected, [])


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(b'"step": ') + 8 if path.suffix == ".json" else -5] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
@pytest.mark.parametrize(
    "name",
    ["checkpoint.json", "weights.safetensors", "optimiser.safetensors", "history.safetensors"],
)
def test_damage_is_named_and_the_checkpoint_before_is_used(project, caplog, damage, name):
    expected, _ = resume(project)
    run_until(project, 8)
    (path,) = Path(".work").glob(f"*/checkpoints/step-000008/{name}")
    damage(path)
    found, steps = resume(project)
    assert f"{path} is damaged" in caplog.text
    assert (found, steps[0].number) == (expected, 8)


def test_a_damaged_new_best_falls_back_on_the_one_it_replaced(project, scripted):
    scripted(0.5, 0.9, 0.4)
    expected, _ = resume(project, "epochs=3")
    run_until(project, 2 * EPOCH, "epochs=3")
    flip_a_bit(next(Path(".work").glob("*/*/step-000012/weights.safetensors")))
    found, steps = resume(project, "epochs=3")
    assert (found, steps[0].number) == (expected, 12)


def test_a_damaged_best_is_trained_again(project, scripted):
    scripted(0.9, 0.5)
    expected, _ = resume(project)
    run_until(project, 10)
    flip_a_bit(next(Path(".work").glob("*/*/step-000006/weights.safetensors")))
    assert resume(project)[0] == expected


@pytest.mark.parametrize("change", ["lr", "rows", "model", "code", "platform"])
def test_changed_inputs_never_resume(project, monkeypatch, change):
    shutil.copytree(project.model, "model")
    settings, table = ["model.name=model"], tickets()
    run_until(project, 8, *settings)
    if change == "lr":
        settings.append("lr=1e-3")
    elif change == "rows":
        table.loc[:, "body"] += " help"
    elif change == "model":
        flip_a_bit(Path("model/model.safetensors"))
    elif change == "code":
        monkeypatch.setattr(plan, "code_stamp", lambda stage: {"code": "edited"})
    else:
        monkeypatch.setattr(Machine, "describe", lambda self: {"processor": "another"})
    assert resume(project, *settings, table=table)[1][0].number == 1


def test_other_threads_and_export_settings_do_resume(project, monkeypatch):
    run_until(project, 8)
    monkeypatch.setenv("SAMEBITS_THREADS", "3")
    assert resume(project, "export.splits=[test]")[1][0].number == 9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_no_step(project, monkeypatch, number):
    monkeypatch.setenv("SAMEBITS_CHECKPOINT_SECONDS", "1000")
    expected, _ = resume(project)

    def send(trainer):
        if trainer.history.step == 8:
            os.kill(os.getpid(), number)

    with calls_to(Trainer, "compute", send), pytest.raises(UserError, match="after step 9"):
        project.run()
    found, steps = resume(project)
    assert (found, steps[0].number) == (expected, 10)


def test_a_disk_that_takes_no_more_gets_a_message_and_loses_nothing(project):
    expected, _ = resume(project)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(checkpoint, *_):
        if checkpoint.folder.name == "step-000009":
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))

    try:
        with (
            calls_to(checkpoints.Checkpoint, "write", fill),
            pytest.raises(UserError, match=r"Free some disk space .* from step 8"),
        ):
            project.run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert held() == [6, 7, 8]
    found, steps = resume(project)
    assert (found, steps[0].number) == (expected, 9)


def test_an_identical_run_at_the_same_time_gets_a_folder_of_its_own(
    project, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("SAMEBITS_SCRATCH", str(Path.cwd()))  # The twin changes the working folder.
    expected, _ = resume(project)
    other = shutil.copytree(".", tmp_path_factory.mktemp("other") / "copy")
    twins = []

    def run_a_twin(trainer):
        if trainer.history.step == 8 and not twins:
            twins.append(None)
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(other)
                twins.append(resume(project))
            assert held()[-2:] == [7, 8]

    with calls_to(Trainer, "compute", run_a_twin):
        assert resume(project)[0] == expected
    assert (twins[1][0], twins[1][1][0].number) == (expected, 1)
    assert checksums(other) == expected


def abandon(key, days=0.0):
    with pytest.raises(Killed), work.claimed(key) as folder:
        (folder / "state").write_bytes(bytes(100_000))
        os.utime(folder / "state", (time.time() - days * 86_400,) * 2)
        raise Killed


def left():
    with work.claimed("ff"):
        pass
    return [folder.name[:-2] for folder in work.folders_of()]


def test_abandoned_work_goes_when_it_is_old_or_too_much(project, monkeypatch):
    abandon("a", days=8)
    abandon("b", days=6)
    (work.work_root() / "notes").mkdir()
    assert left() == ["b"]
    for number in range(10):
        abandon(f"c{number}", days=1 - number / 10)
    assert left() == [f"c{number}" for number in range(9, 1, -1)]
    usage = shutil.disk_usage(".")._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert left() == ["c9", "c8"]
    assert (work.work_root() / "notes").is_dir()


def test_old_work_is_still_resumed_and_never_removed_while_in_use(project):
    abandon("a", days=30)
    with work.claimed("a") as folder:
        assert left() == ["a"]
        assert (folder / "state").is_file()


def test_checkpoints_come_once_a_minute_unless_that_would_cost_too_much():
    assert [seconds_between(cost) for cost in (0.01, 0.5, 1.5, 10)] == [2, 60, 60, 400]


def test_the_best_weights_come_back_in_every_tensor_after_a_resume(project, scripted):
    scripted(0.9, 0.5)
    run_until(project, 9)
    project.run()
    recorded = project.curve("valid")["log_loss"][0]
    assert project.metrics("valid")["log_loss"] == pytest.approx(recorded, rel=1e-7)

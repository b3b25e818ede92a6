"""Replay the steps that were asked for, and write what they show under debug/."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from samebits.config.extensions import use_code
from samebits.config.params import read_params
from samebits.data.files import untracked_folder
from samebits.debug.histograms import Histograms
from samebits.debug.probes import observe_step, watching
from samebits.debug.record import find_record
from samebits.debug.replay import Replay
from samebits.debug.summary import Summary
from samebits.engine.machine import whole_machine
from samebits.engine.progress import Progress
from samebits.engine.trainer import Diverged, training
from samebits.errors import UserError
from samebits.stages.fine_tuning import FineTuning
from samebits.stages.pretraining import Pretraining


def debug(step: str | None, epoch: int | None, stage: str, fold: int) -> None:
    params = read_params()
    use_code(params.code)
    with whole_machine() as machine:
        plan = (FineTuning if stage == "train" else Pretraining)(params, machine)
        record = find_record(plan, plan.prepared.fold(fold).number, failed=step == "failed")
        steps = record.steps(step, epoch)
        name = f"step {steps[0]}" if len(steps) == 1 else f"steps {steps[0]}-{steps[-1]}"
        kind = "pretrain " * (stage == "pretrain") + f"fold {fold} " * (fold > 1)
        folder = Path("debug", (kind + name).replace(" ", "-"))
        with training(plan.job(fold), machine) as trainer:
            replay = Replay(trainer, record)
            replay.reach(steps[0])
            shutil.rmtree(folder, ignore_errors=True)
            summary = _observe(replay, steps, untracked_folder(folder))
            tables = list(summary.tables())
            headline = [_confirmation(replay, name), *summary.findings()]

    brief = "\n".join(headline) + f"\n\n{summary.worst_rows()}"
    (folder / "summary.txt").write_text("\n\n".join([brief, *tables]) + "\n", encoding="utf-8")
    print(f"{brief}\n\nEvery layer: {folder / 'summary.txt'}")
    print(f"Histograms: tensorboard --logdir {folder}")
    if replay.mismatch is not None:
        raise UserError(
            "The replay is not the recorded run: the platform, code or rows differ. "
            "`samebits verify` says which."
        )


def _observe(replay: Replay, steps: range, folder: Path) -> Summary:
    trainer, summary = replay.trainer, Summary(replay.trainer.network)
    with (
        closing(Histograms(folder)) as histograms,
        closing(Progress(steps[-1], steps[0] - 1)) as progress,
    ):
        for step in steps:
            observed = observe_step(trainer)
            summary.add(observed)
            histograms.add(observed)
            if observed.failure:
                if step != replay.record.failed_at and replay.mismatch is None:
                    replay.mismatch = step
                break
            replay.check()
            progress.advance(step, len(observed.rows), trainer.history.steps[-1].loss)
            if step == replay.record.failed_at:  # Then it was the scoring that failed.
                with watching(trainer.network) as activations, suppress(Diverged):
                    trainer.score()
                summary.trace(activations, f"on the validation rows after step {step}")
    return summary


def _confirmation(replay: Replay, name: str) -> str:
    if replay.mismatch is not None:
        return f"Replayed {name}, but it differs from the record from step {replay.mismatch} on."
    return f"Replayed {name}: losses and weights equal the recorded ones bit for bit."
